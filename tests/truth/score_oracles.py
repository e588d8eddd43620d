"""What scikit-learn, statsmodels and R make of a model's predictions for the pooled rows."""

import warnings

import numpy as np
import statsmodels.api as sm
from scipy import stats
from scipy.special import logit
from sklearn import metrics

from truth.oracles import kaplan_meier
from truth.r import r


def predicted(model, outcome, table, horizon=None):
    """Row × class for classes. Otherwise the mean, or the cumulative hazard at the horizon."""
    table = table.drop(columns="site", errors="ignore")
    if outcome == "class":
        return model.predict_proba(table)
    found = model.predict(table)
    if outcome == "time":  # from a low risk, since the greatest may round to 1
        ratios = found[:100]
        risk = model.predict_risk(table[:100], horizon).to_numpy().min()
        found = found * -np.log1p(-risk) / ratios.min()
    return found


def as_means(outcome, predictions):
    """What the outcome should be on average."""
    return -np.expm1(-predictions) if outcome == "time" else predictions


def measures(outcome, table, predictions, horizon=None):
    """By the name of each field of `Figures`. What the rows cannot give is left out."""
    if outcome == "time":
        return _of_times(table, predictions, horizon)
    if outcome != "class":
        return (_of_numbers if outcome == "number" else _of_counts)(table, predictions)
    truth = (table.y.to_numpy()[:, None] == predictions.columns.to_numpy()) * 1.0
    risks, lone = predictions.to_numpy(), predictions.shape[1] == 2
    each = [of_risks(truth[:, at], risks[:, at]) for at in range(lone, risks.shape[1])]
    areas = ("auc", "average_precision")
    means = {name: np.mean([own.get(name, np.nan) for own in each]) for name in areas}
    return (each[0] if lone else means) | {
        "accuracy": np.mean(truth.argmax(axis=1) == risks.argmax(axis=1)),
        "log_loss": -np.log((truth * risks).sum(axis=1)).mean(),
        "brier": ((truth - risks) ** 2).sum(axis=1).mean() / (2 if lone else 1),
    }


def of_risks(events, risks):
    events, found = np.asarray(events, float), {"observed_expected": events.sum() / risks.sum()}
    if not 0 < events.mean() < 1:
        return found
    # Rows with one risk are fitted together, which is much quicker.
    logits, among, rows = np.unique(logit(risks).round(9), return_inverse=True, return_counts=True)
    shares, fit = np.bincount(among, events) / rows, {"family": sm.families.Binomial()}
    with warnings.catch_warnings(action="ignore"):
        level = sm.GLM(shares, 0 * logits + 1, offset=logits, var_weights=rows, **fit).fit()
        if len(logits) > 1:
            line = sm.GLM(shares, sm.add_constant(logits), var_weights=rows, **fit).fit()
            found["calibration_slope"] = line.params[1]
    return found | {
        "auc": metrics.roc_auc_score(events, among),
        "average_precision": metrics.average_precision_score(events, among),
        "calibration_intercept": level.params[0],
    }


def of_flags(events, flagged):
    events, flagged = np.asarray(events), np.asarray(flagged)
    shares = {
        "sensitivity": flagged[events],
        "specificity": ~flagged[~events],
        "positive_predictive_value": events[flagged],
        "negative_predictive_value": ~events[~flagged],
    }
    return {name: right.mean() for name, right in shares.items() if len(right)}


def _of_errors(table, means):
    return {
        "rmse": metrics.mean_squared_error(table.y, means) ** 0.5,
        "mae": metrics.mean_absolute_error(table.y, means),
    }


def _of_numbers(table, means):
    found = _of_errors(table, means) | {"r2": metrics.r2_score(table.y, means)}
    if np.ptp(means) > 1e-9 * np.abs(means).max():
        found["calibration_slope"] = stats.linregress(means, table.y).slope
    return found


def _of_counts(table, means):
    found = _of_errors(table, means) | {"observed_expected": table.y.sum() / means.sum()}
    if table.y.any():
        one_rate = table.years * table.y.sum() / table.years.sum()
        left, null = (metrics.mean_poisson_deviance(table.y, m) for m in (means, one_rate))
        found["deviance_explained"] = 1 - left / null
    return found


def _of_times(table, hazards, horizon):
    scored = table[["y", "died"]].assign(p=np.log(hazards).round(9))
    risks = as_means("time", hazards)
    observed, *ranking = r(
        f"""s <- Surv(d$y, d$died);
        c(1 - summary(survfit(s ~ 1, se.fit = FALSE), times = {horizon}, extend = TRUE)$surv,
          concordancefit(s, d$p, reverse = TRUE, std.err = FALSE)$concordance,
          coxph.fit(cbind(d$p), s, NULL, NULL, 0, coxph.control(), NULL, 'efron', NULL,
                    resid = FALSE)$coefficients)""",
        scored,
    )
    found = dict(zip(("concordance", "calibration_slope"), ranking, strict=True))
    found |= {"observed_risk": observed, "observed_expected": observed / risks.mean()}
    return {name: value for name, value in found.items() if np.isfinite(value)}


def mean_outcome(outcome, table, horizon=None):
    """What a point of a calibration plot observes."""
    if outcome == "time":
        return kaplan_meier(table, [horizon])[0]
    return (table.y == "yes").mean() if outcome == "class" else table.y.mean()
