"""How a debate's work grows when one site is large and noisy, and the others are tiny."""

import numpy as np
import pytest

from arguendo_learners.id3 import growth
from support.runs import Run, planted, sites_of


def measured(size, seed, noise):
    """As `planted`, but no two rows share a number."""
    jitter = np.random.default_rng(seed).random((size, 2)).tolist()
    rows = zip(planted(size, seed, noise), jitter, strict=True)
    return [(colour, x + dx, y + dy, label) for (colour, x, y, label), (dx, dy) in rows]


@pytest.mark.parametrize("rows_of", [planted, measured])
def test_radi_works_about_in_proportion_to_the_large_sites_rows(monkeypatch, rows_of):
    def work(rows):
        splits.clear()
        data = sites_of(large=rows_of(rows, 0, noise=0.1), tiny=rows_of(30, 1, noise=0.1))
        return len(splits) if Run(data, "radi", report=False).metrics.rows_shared else 0

    splits, best_split = [], growth.best_split
    monkeypatch.setattr(growth, "best_split", lambda *given: splits.append(1) or best_split(*given))
    # Four times the rows: linear work would be 4 times as much, and quadratic 16.
    assert 0 < work(1000) < 8 * work(250)
