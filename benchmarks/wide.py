"""`sealed` on made-up tables in which 5 normal columns matter, and the rest are noise.

Usage: python benchmarks/wide.py [COLUMNS[@EPSILON]...]

Each table has 1,000 rows at two sites, and a real column's standard deviation moves the log odds by
0.8. A figure is the mean of three tables, with the AUC on 4,000 new rows. Under noise the study has
a codebook. The peer is a logistic regression that is told which five columns matter.
"""

import logging
import sys
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import arguendo

ROWS, NEW_ROWS, TABLES = 1000, 4000, 3
EFFECTS = (0.8, -0.8, 0.8, -0.8, 0.8)
CASES = ("30", "300", "1000", "30@4", "100@4", "300@4")


def measure(columns: int, epsilon: float | None, seed: int) -> tuple[float, ...]:
    """The real columns found, the terms that test another, the AUC, and the peer's."""
    rng = np.random.default_rng([seed, columns])
    x = pd.DataFrame(rng.normal(size=(ROWS + NEW_ROWS, columns)).round(2)).add_prefix("x")
    real = rng.choice(x.columns, len(EFFECTS), replace=False).tolist()
    ill = rng.logistic(size=len(x)) < x[real].to_numpy() @ EFFECTS
    table = x.assign(y=np.where(ill, "yes", "no"))[:ROWS]
    codebook = {name: {"type": "number", "range": [-4, 4]} for name in x}
    schema = {"columns": codebook | {"y": {"categories": ["no", "yes"]}}}
    noise: dict[str, Any] = {"epsilon": epsilon, "schema": schema} if epsilon else {"exact": True}
    model = arguendo.learn({"a": table[::2], "b": table[1::2]}, "y", **noise).model
    tested = [{*names} for names in model.terms["formula"].str.findall(r"x\d+")]
    peer = LogisticRegression().fit(x[real][:ROWS], ill[:ROWS])
    return (
        len(set().union(*tested) & {*real}),
        sum(not names <= {*real} for names in tested),
        roc_auc_score(ill[ROWS:], model.predict_proba(x[ROWS:])["yes"]),
        roc_auc_score(ill[ROWS:], peer.decision_function(x[real][ROWS:])),
    )


def main(*asked: str) -> None:
    logging.disable(logging.WARNING)
    print("| Columns | ε | Real ones found | Noise terms | AUC | Peer |\n" + "|---:" * 6 + "|")
    for case in asked or CASES:
        columns, _, given = case.partition("@")
        runs = [measure(int(columns), float(given) if given else None, s) for s in range(TABLES)]
        found, noise, own, peer = np.mean(runs, axis=0)
        figures = f"{found:.1f} | {noise:.1f} | {own:.3f} | {peer:.3f}"
        print(f"| {int(columns):,} | {given or 'Exact'} | {figures} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
