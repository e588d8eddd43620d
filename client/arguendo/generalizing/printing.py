"""Which sites gain by a generalised model and which lose, in words."""

import shlex
import textwrap
from collections.abc import Sequence
from pathlib import Path

from arguendo.results.summary import aligned
from arguendo_core import text
from arguendo_core.formats.generalization import GENERALIZATION_FILE, Generalization, Group, Unit

PLOT_FILE = "generalization.png"
METRIC_NAMES = {"macro-f1": "macro-F1", "accuracy": "accuracy"}


def signed(gain: float) -> str:
    return f"{round(gain, 3) + 0.0:+.3f}"


def verdict(gain: float) -> str:
    shown = round(gain, 3)
    return "gains" if shown > 0 else "loses" if shown < 0 else "even"


def by_gain(group: Group, document: Generalization) -> list[tuple[str, Unit]]:
    """Those who gain most come first, and those with no score last."""
    units = [(site, document.units[site]) for site in group.sites]
    return sorted(units, key=lambda pair: (pair[1].delta is None, -(pair[1].delta or 0)))


def heading(group: Group, alone: bool) -> str:
    name = "All sites" if alone else f"Group {group.name}"
    return name if group.improvement is None else f"{name}: σ = {signed(group.improvement)}"


def _row(site: str, unit: Unit, scored: bool) -> list[str]:
    row = [site, f"{unit.rows:,}", f"{unit.rules:,}"]
    if unit.eta is None or unit.generalized is None or unit.delta is None:
        return [*row, "-", "-", "-", "no score"] if scored else row
    scores = [f"{unit.eta:.3f}", f"{unit.generalized:.3f}", signed(unit.delta)]
    return [*row, *scores, verdict(unit.delta)]


def _group(group: Group, document: Generalization, folder: Path) -> str:
    scored = document.metric is not None
    header = ["Site", "Rows", "Rules", *(["Own model", "Merged", "Gain", ""] if scored else [])]
    rows = [_row(site, unit, scored) for site, unit in by_gain(group, document)]
    return "\n".join(
        [
            heading(group, len(document.groups) == 1),
            aligned([header, *rows]),
            f"Its {text.count(group.rules, 'rule')}: "
            f"arguendo show {shlex.quote(str(folder / group.model))}",
        ]
    )


def summary(document: Generalization, notes: Sequence[str], folder: Path) -> str:
    opening = (
        f"Merged {text.count(len(document.units), 'model')} into {len(document.groups):,}, "
        f"resolving conflicts by {document.conflicts}."
    )
    where = [["Details:", str(folder / GENERALIZATION_FILE)]]
    if document.metric:
        opening += (
            f"\nScores are {METRIC_NAMES[document.metric]} on each site's own rows, over ten "
            "folds. σ is a group's mean gain:\nabove zero, its model does better on average than "
            "those it would replace."
        )
        where.append(["Plot:", str(folder / PLOT_FILE)])
    bullets = (textwrap.fill(n, 100, initial_indent="- ", subsequent_indent="  ") for n in notes)
    groups = (_group(group, document, folder) for group in document.groups)
    return "\n\n".join([opening, *groups, "\n".join(bullets), aligned(where, left=2)])
