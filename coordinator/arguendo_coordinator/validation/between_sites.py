"""Random-effects summaries of the sites' own figures."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.formats.validation import Estimate, Figures, RandomEffects
from arguendo_core.validation import intervals
from arguendo_core.validation.intervals import expit, logit

Scale = Literal["logit", "log", "identity"]
_SCALES: dict[Scale, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "logit": (logit, expit),
    "log": (np.log, lambda value: np.exp(np.minimum(value, 20))),
    "identity": (np.asarray, np.asarray),
}
_POOLED_ON: dict[str, Scale] = {
    "auc": "logit",
    "concordance": "logit",
    "calibration_slope": "identity",
    "observed_expected": "log",
}


def summaries(sites: Mapping[str, Figures], min_group: int) -> dict[str, RandomEffects]:
    found = {}
    for measure, scale in _POOLED_ON.items():
        estimates = {
            site: estimate
            for site, figures in sites.items()
            if (estimate := getattr(figures, measure))
            # A site with few events withholds them, so those that tell would be the high ones.
            and (measure != "observed_expected" or (figures.expected or 0) >= 2 * min_group)
        }
        if summary := random_effects(estimates, scale):
            found[measure] = summary
    return found


def random_effects(estimates: Mapping[str, Estimate], scale: Scale) -> RandomEffects | None:
    """REML, with Hartung and Knapp's interval, and Higgins's for a new site."""
    from scipy.special import stdtrit  # slow to import

    forth, back = _SCALES[scale]
    usable = {
        s: e if e.value or scale != "log" else _half_an_event(e) for s, e in estimates.items()
    }
    usable = {s: e for s, e in usable.items() if e.low < e.value and (e.low or scale != "log")}
    if len(usable) < 2:
        return None
    values, lows = np.array([(e.value, e.low) for e in usable.values()]).T
    if scale == "logit":
        # A perfect score has no logit, so half a pair counts as wrong. Wilson's limit gives the
        # rows of the smaller class.
        rows = intervals.Z**2 * lows / (1 - lows)
        values = np.where(
            values >= 1, np.maximum(1 - 0.5 / rows.clip(1) ** 2, (lows + 1) / 2), values
        )
    values = forth(values)
    variances = np.maximum(((values - forth(lows)) / intervals.Z) ** 2, 1e-12)
    spread = _between(values, variances)
    weights, size = 1 / (variances + spread), len(values)
    mean = weights @ values / weights.sum()
    variance = max(weights @ (values - mean) ** 2 / (size - 1), 1) / weights.sum()
    # Sites with a perfect score, or with no events, have stand-ins that could lead it astray.
    given = [estimates[site].value for site in usable]
    if not min(given) <= round(float(back(mean)), 6) <= max(given):
        return None
    margin = stdtrit(size - 1, 0.975) * math.sqrt(variance)
    new_site = None
    if size > 2:
        reach = stdtrit(size - 2, 0.975) * math.sqrt(spread + variance)
        new_site = round(float(back(mean - reach)), 6), round(float(back(mean + reach)), 6)
    return RandomEffects(
        sites=list(usable),
        scale=scale,
        mean=intervals.estimate(back(mean), back(mean - margin), back(mean + margin)),
        spread=round(math.sqrt(spread), 6),
        new_site=new_site,
    )


def _half_an_event(ratio: Estimate) -> Estimate:
    """A ratio of 0 has no logarithm. Its upper limit is that of a Poisson count of 0."""
    value = ratio.high / intervals.NO_EVENTS / 2
    return intervals.estimate(value, *intervals.on_logs(value, value * math.sqrt(2)))


def _between(values: Floats, variances: Floats) -> float:
    """The variance between sites, by iterating the REML equation."""
    spread = float(values.var())
    for _ in range(200):
        weights = 1 / (variances + spread)
        excess = (values - weights @ values / weights.sum()) ** 2 - variances
        last = spread
        spread = max(float(weights**2 @ excess / (weights**2).sum() + 1 / weights.sum()), 0)
        if abs(spread - last) < 1e-9:
            break
    return spread
