"""A run's remarks, sorted into those that point to a fault and the rest."""

from arguendo_core.formats.metrics import Metrics

MARK = "Warning: "


def warnings(metrics: Metrics) -> list[str]:
    """Those of the checks, and then the notes that the fit marked."""
    marked = (note.removeprefix(MARK) for note in metrics.notes if note.startswith(MARK))
    return [*metrics.warnings, *marked]


def notes(metrics: Metrics) -> list[str]:
    return [n for n in metrics.notes if n not in metrics.warnings and not n.startswith(MARK)]
