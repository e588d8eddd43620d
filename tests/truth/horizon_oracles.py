"""Figures of times, row by row or by R.

A table has `entry`, `y`, an `ending` that is 0 if censored, 1 for the event and 2 for a competing
one, and a predicted `risk`. Its `score` is in the order of that, but keeps apart risks near 1.
"""

import numpy as np
import statsmodels.api as sm
from scipy.special import logit
from sklearn import metrics

from truth.r import r

# R takes no row that ends when it enters, so those that are there from the start enter earlier.
_ROWS = "d$entry[d$entry <= 0] <- -1; d$id <- seq_len(nrow(d));"
_COLUMNS = ["entry", "y", "ending", "score"]


def incidence(table, times):
    """By the multi-state `survfit`."""
    return r(
        f"""{_ROWS} fit <- survfit(Surv(entry, y, factor(ending, 0:2)) ~ 1, d, id = id,
            se.fit = FALSE, timefix = FALSE);
        c(0, fit$pstate[, 2])[findInterval(c({", ".join(map(repr, times))}), fit$time) + 1]""",
        table[_COLUMNS[:3]],
    )


def concordance(table):
    """A row with a competing event stays at risk for ever."""
    (found,) = r(
        f"""{_ROWS} d$y[d$ending == 2] <- 2 * max(d$y);
        concordance(Surv(entry, y, ending == 1) ~ round(score, 9), d, reverse = TRUE,
            timefix = FALSE)$concordance""",
        table[_COLUMNS],
    )
    return found


def cox_slope(table):
    code = f"{_ROWS} coef(coxph(Surv(entry, y, ending == 1) ~ score, d))"
    return r(code, table[_COLUMNS])[0]


def follow_up(table, lower=0.0):
    """The quartiles of reverse Kaplan–Meier: the first times at which it has fallen so far."""
    return r(
        f"""fit <- survfit(Surv(y - entry, ending == 0) ~ 1, d);
        sapply(3:1 / 4 - {lower}, function(p) c(fit$time[fit$surv <= p + 1e-9], Inf)[1])""",
        table[_COLUMNS[:3]],
    )


def at_risk(table, time):
    return int((((table.entry < time) | (table.entry == 0)) & (table.y >= time)).sum())


def weights(table, horizon):
    """The inverse of the chances of having entered and of not being censored, by product limits.

    At one time, events come first, then censorings, and then entries.
    """
    entry, time, ending = (table[name].to_numpy() for name in _COLUMNS[:3])
    entry = np.where(entry > 0, entry, -1)
    seen_at = np.minimum(time, horizon)
    chance = np.ones(len(table))
    for when in np.unique(time[(ending == 0) & (time < horizon)]):
        censored = (time == when) & (ending == 0)
        staying = (entry < when) & (time > when)
        chance[seen_at > when] *= staying.sum() / (staying | censored).sum()
    for when in np.unique(entry[(entry > 0) & (entry < horizon)]):
        staying = (entry <= when) & (time > when)
        chance[seen_at <= when] *= (staying & (entry < when)).sum() / staying.sum()
    known = (entry < horizon) & ((ending > 0) | (time >= horizon)) & (chance > 0)
    inverse = known / np.where(known, chance, 1)
    return inverse / inverse.sum()


def by_the_horizon(table, horizon, shares, threshold):
    """Of rows that stand for these `shares` of the population."""
    events, risks = ((table.ending == 1) & (table.y <= horizon)).to_numpy(), table.risk.to_numpy()
    flagged = risks >= threshold
    parts = {
        "sensitivity": events,
        "specificity": ~events,
        "positive_predictive_value": flagged,
        "negative_predictive_value": ~flagged,
    }
    right = shares * (flagged == events)
    return {
        "observed_risk": shares @ events,
        "auc": metrics.roc_auc_score(events, table.score.round(9), sample_weight=shares),
        "brier": shares @ (events - risks) ** 2,
        **{n: right[among].sum() / s for n, among in parts.items() if (s := shares[among].sum())},
    }


def logistic_slope(table, horizon, shares):
    events, design = (table.ending == 1) & (table.y <= horizon), sm.add_constant(logit(table.risk))
    fit = sm.GLM(events * 1.0, design, sm.families.Binomial(), var_weights=shares * len(table))
    return fit.fit().params.iloc[1]
