"""The sites' scores, taken together."""

from dataclasses import dataclass

from arguendo_core.formats.metrics import Metrics
from arguendo_core.validation.intervals import wilson


@dataclass(frozen=True)
class Overall:
    """Accuracy over the `rows` of the `sites` that reported. `local` needs held-out rows."""

    sites: int
    rows: int
    joint: float
    local: float | None

    @property
    def interval(self) -> tuple[float, float]:
        """The joint accuracy's 95% interval."""
        return wilson(self.joint, self.rows)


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


def fair_test(metrics: Metrics) -> str:
    """The option that would score such a run on unseen rows."""
    exact = metrics.strategy == "sealed" and metrics.privacy.epsilon is None
    return "--validate folds" if exact else "--holdout 0.2"
