"""Oracles for survival. They stand on statsmodels, as lifelines would hold pandas back."""

import numpy as np
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight


def cox(table, predictors):
    predictors = np.asarray(predictors, dtype=float).reshape(len(table), -1)
    return PHReg(table.days.to_numpy(), predictors, table.died.to_numpy(), ties="efron").fit()


def cox_risks(table, predictors, weights, time):
    """With Breslow's baseline."""
    ratios, days = np.exp(np.asarray(predictors, dtype=float) @ weights), table.days.to_numpy()
    deaths = days[(table.died.to_numpy() == 1) & (days <= time)]
    return 1 - np.exp(-ratios * (1 / ((days >= deaths[:, None]) @ ratios)).sum())


def kaplan_meier(table, times):
    curve = SurvfuncRight(table.days.to_numpy(), table.died.to_numpy())
    return np.append(1, curve.surv_prob)[np.searchsorted(curve.surv_times, times, side="right")]


def concordance(table, risks):
    """Harrell's, over every pair in which one row is known to have had its event first."""
    days, died, risks = table.days.to_numpy(), table.died.to_numpy() == 1, np.asarray(risks)
    first = died[:, None] & ((days[:, None] < days) | ((days[:, None] == days) & ~died))
    return (np.sign(risks[:, None] - risks)[first].mean() + 1) / 2
