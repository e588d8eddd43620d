"""The sites' scores, taken together."""

import math
from dataclasses import dataclass

from arguendo_core.formats.metrics import Metrics

_Z = 1.96  # a 95% interval


@dataclass(frozen=True)
class Overall:
    """Accuracy over the `rows` of the `sites` that reported. `local` needs held-out rows."""

    sites: int
    rows: int
    joint: float
    local: float | None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's interval for the joint accuracy. scipy.stats would slow every run's report."""
        share, spread = self.joint, _Z**2 / self.rows
        centre = share + spread / 2
        margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
        return max((centre - margin) / (1 + spread), 0), min((centre + margin) / (1 + spread), 1)


def overall(metrics: Metrics) -> Overall | None:
    if study := metrics.scores:
        return Overall(len(metrics.sites), study.rows, study.accuracy, study.local_accuracy)
    reports = [site.scores for site in metrics.sites.values() if site.scores]
    joint = [(report.rows, report.joint.accuracy) for report in reports if report.joint]
    local = [(report.rows, report.local.accuracy) for report in reports if report.local]
    rows = sum(size for size, _ in joint)
    if not rows:
        return None

    def mean(scores: list[tuple[int, float]]) -> float:
        return sum(round(size * accuracy) for size, accuracy in scores) / rows

    return Overall(len(joint), rows, mean(joint), mean(local) if len(local) == len(joint) else None)
