"""Each site's score with its own model and with its group's, and the gain from one to the other."""

import io
import warnings

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from arguendo.generalizing.printing import METRIC_NAMES, by_gain, heading, verdict
from arguendo_core.formats.generalization import Generalization, Unit

_COLOURS = {"gains": "#2166ac", "loses": "#d6604d", "even": "0.5"}
_LONGEST_NAME = 32


def png(document: Generalization) -> bytes:
    picture = io.BytesIO()
    # A site's name is text, even with dollar signs or in a script that the font lacks.
    with rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _figure(document).savefig(picture, format="png", dpi=120)
    return picture.getvalue()


def _figure(document: Generalization) -> Figure:
    lines = len(document.units) + len(document.groups)
    figure = Figure(figsize=(10, 1.6 + 0.3 * lines), layout="constrained")
    scores, gains = figure.subplots(1, 2, sharey=True)
    labels: list[str] = []
    headings = []
    for group in document.groups:
        headings.append(len(labels))
        labels.append(heading(group, len(document.groups) == 1))
        if group.improvement is not None:
            reach = len(labels) - 0.5, len(labels) + len(group.sites) - 0.5
            gains.vlines(group.improvement, *reach, color="black", ls="--", lw=1.2, zorder=4)
        for site, unit in by_gain(group, document):
            _draw_unit(scores, gains, len(labels), unit)
            labels.append(site if len(site) <= _LONGEST_NAME else site[: _LONGEST_NAME - 1] + "…")

    scores.set_yticks(range(lines), labels)
    scores.set_ylim(lines - 0.4, -0.4)
    for line in headings:
        scores.get_yticklabels()[line].set_fontweight("bold")
    metric = METRIC_NAMES[document.metric or "macro-f1"]
    scores.set_xlabel(f"Cross-validated {metric}")
    gains.set_xlabel(f"Gain in {metric} (Δ)")
    gains.axvline(0, color="0.3", lw=0.8)
    gains.use_sticky_edges = False
    for axes in (scores, gains):
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(axis="y", length=0)
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.grid(axis="x", color="0.92")
        axes.set_axisbelow(True)
    keys = {
        "own model (η)": Line2D([], [], ls="", marker="o", color="0.3", mfc="white"),
        "merged model gains": Line2D([], [], ls="", marker="o", color=_COLOURS["gains"]),
        "merged model loses": Line2D([], [], ls="", marker="o", color=_COLOURS["loses"]),
        "one fold": Line2D([], [], ls="", marker=".", color="0.3"),
        "group mean (σ)": Line2D([], [], ls="--", lw=1.2, color="black"),
    }
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=len(keys), frameon=False)
    figure.suptitle("Who gains when a merged model replaces their own")
    return figure


def _draw_unit(scores: Axes, gains: Axes, line: int, unit: Unit) -> None:
    if unit.eta is None or unit.generalized is None or unit.delta is None:
        place = scores.get_yaxis_transform()
        scores.text(0.02, line, unit.unavailable or "", transform=place, va="center", color="0.4")
        return
    colour = _COLOURS[verdict(unit.delta)]
    scores.plot([unit.eta, unit.generalized], [line, line], color=colour, lw=2)
    scores.plot(unit.eta, line, "o", color="0.3", mfc="white")
    scores.plot(unit.generalized, line, "o", color=colour)
    gains.barh(line, unit.delta, 0.6, color=colour)
    deltas = [fold.delta for fold in unit.folds]
    gains.plot(deltas, [line] * len(deltas), ".", color="0.2", alpha=0.5, ms=4)
