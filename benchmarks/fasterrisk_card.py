"""FasterRisk's side of cards.py, which starts it in an environment of its own.

Usage: python fasterrisk_card.py ROWS.npy CONDITIONS

The last column of the rows is the class, as −1 or 1. It prints the points of each other column.
"""

import sys

import numpy as np
from fasterrisk.fasterrisk import RiskScoreOptimizer

if __name__ == "__main__":
    rows = np.load(sys.argv[1])
    optimizer = RiskScoreOptimizer(X=rows[:, :-1], y=rows[:, -1], k=int(sys.argv[2]))
    optimizer.optimize()
    _, _, points = optimizer.get_models(model_index=0)
    print(*points)
