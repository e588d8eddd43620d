"""Cohorts of every outcome, and models of named terms that were learned from others."""

from functools import cache

import numpy as np

import arguendo
from support.cohorts import SETTINGS, cohort

Z = 1.96


def table_of(kind, rows, seed):
    table = cohort("number" if kind == "class" else kind, rows, seed)
    if kind == "class":
        table["pressure"] = np.where(table.pressure > 130, "yes", "no")
    return table


@cache
def model_of(kind, *terms):
    settings = SETTINGS.get(kind, {"target": "pressure"})
    guidance = {"include": list(terms), "search": False}
    return arguendo.learn([table_of(kind, 200, 1)], **settings, guidance=guidance).model


def margin(estimate):
    return (estimate["high"] - estimate["low"]) / 2
