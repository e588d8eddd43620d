"""Differences and tests between groups, from the rows. Each takes a Series for each group."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.oneway import anova_oneway


def by_group(table, column, target):
    """Numbers are shifted and scaled, which moves no figure and lets any size be squared."""
    values = table[column].dropna()
    if pd.api.types.is_datetime64_any_dtype(values):
        values = (values - values.min()).dt.days.astype(float)
    if pd.api.types.is_float_dtype(values):
        values = (values - values.median()) / (values.max() - values.min())
    return [own for _, own in values.groupby(table[target])]


def counted(groups):
    return pd.concat([own.value_counts() for own in groups], axis=1).fillna(0).to_numpy().T


def mean_difference(groups):
    pairs = combinations(groups, 2)
    return np.mean([abs(a.mean() - b.mean()) / np.sqrt((a.var() + b.var()) / 2) for a, b in pairs])


def share_difference(groups):
    """Yang and Dalton's Mahalanobis distance, without the first category."""
    counts, sizes = counted(groups), []
    for p, q in combinations(counts[:, 1:] / counts.sum(axis=1, keepdims=True), 2):
        covariance = (np.diag(p) - np.outer(p, p) + np.diag(q) - np.outer(q, q)) / 2
        sizes.append(np.sqrt((p - q) @ np.linalg.pinv(covariance) @ (p - q)))
    return np.mean(sizes)


def welch(groups):
    if len(groups) == 2:
        return stats.ttest_ind(*groups, equal_var=False).pvalue
    return anova_oneway(groups, use_var="unequal").pvalue


def pearson(groups):
    return stats.chi2_contingency(counted(groups), correction=False).pvalue
