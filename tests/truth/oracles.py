"""What statsmodels and R make of the pooled rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm

from truth.r import r


class Regression(NamedTuple):
    """`weights` and their `errors` are by column. `fit` is statsmodels', where it made them."""

    weights: pd.Series
    errors: pd.Series
    fit: object = None


def design(shape, table):
    """The predictors as numbers, with age in years. Missing values get a term of their own."""
    columns = table[list(shape.effects)].copy()
    if "treated" in columns:
        columns["treated"] = columns.treated == "yes"
    if "age" in columns:
        columns["age"] = columns.age / shape.unit
    if shape.gaps:
        columns["gap"] = columns.x0.isna()
    return columns.astype(float).fillna(0)


def regression(shape, table, within_sites=False, robust=False):
    """The usual fit for the outcome. With several classes, the last one's against their mean."""
    columns = design(shape, table)
    names, two_classes = list(columns), shape.outcome == "class" and table.y.nunique() == 2
    terms = " + ".join(names + ["strata(site)"] * within_sites)
    if shape.outcome == "time":
        return _by_r(f"coxph(Surv(y, died) ~ {terms}, d, ties = 'efron')", columns, table)
    if two_classes and within_sites:
        return _by_r(f"clogit(y == 'yes' ~ {terms}, d)", columns, table)
    levels = pd.get_dummies(table.site, dtype=float) if within_sites else None
    columns = sm.add_constant(columns) if levels is None else columns.join(levels)
    if shape.outcome == "number":
        fit = sm.OLS(table.y, columns).fit()
    elif shape.outcome == "count":
        model = sm.GLM(table.y, columns, sm.families.Poisson(), exposure=table.years)
        fit = model.fit()
        fit = model.fit(scale=max(float(fit.pearson_chi2 / fit.df_resid), 1.0))
    elif two_classes:
        fit = sm.GLM((table.y == "yes") * 1.0, columns, sm.families.Binomial()).fit()
    else:
        return _multinomial(table.y, columns, names)
    errors = _sandwich(fit, columns, shape.outcome == "count") if robust else fit.bse
    return Regression(fit.params[names], errors[names], fit)


def _by_r(model, columns, table):
    code = f"f <- {model}; c(coef(f), sqrt(diag(vcov(f))))"
    found = r(code, columns.join(table.filter(["y", "died", "site"])))
    return Regression(*(pd.Series(half, list(columns)) for half in found.reshape(2, -1)))


def _sandwich(fit, columns, poisson):
    """HC3. For a GLM, statsmodels gives HC0 under that name."""
    x, means = columns.to_numpy(), np.asarray(fit.fittedvalues)
    weights = means if poisson else np.ones(len(x))
    moves = x @ np.linalg.pinv((x.T * weights) @ x)
    left_out = (fit.model.endog - means) / (1 - weights * (moves * x).sum(axis=1))
    return pd.Series(np.sqrt(left_out**2 @ moves**2), columns.columns)


def _multinomial(labels, columns, names):
    fit = sm.MNLogit(pd.Categorical(labels).codes, columns).fit(disp=0)
    count = labels.nunique()
    contrast = np.kron(np.eye(count - 1)[-1] - 1 / count, np.eye(columns.shape[1]))
    weights = pd.Series(contrast @ fit.params.to_numpy().ravel("F"), columns.columns)
    variances = np.diag(contrast @ np.asarray(fit.cov_params()) @ contrast.T)
    return Regression(weights[names], pd.Series(variances**0.5, columns.columns)[names], fit)


def kaplan_meier(table, times):
    """The risk by each of the times, which rise."""
    times = ", ".join(map(str, times))
    code = f"summary(survfit(Surv(y, died) ~ 1, d), times = c({times}), extend = TRUE)$surv"
    return 1 - r(code, table[["y", "died"]])


def cox_risks(shape, table, times):
    """The rows' mean risk by each of the times, under Cox's model with Efron's baseline."""
    columns, times = design(shape, table), ", ".join(map(str, times))
    code = f"""
        f <- coxph(Surv(y, died) ~ {" + ".join(columns)}, d, ties = 'efron');
        h <- summary(survfit(f), times = c({times}), extend = TRUE)$cumhaz;
        rowMeans(1 - exp(-outer(h, exp(f$linear.predictors))))
    """
    return r(code, columns.join(table[["y", "died"]]))
