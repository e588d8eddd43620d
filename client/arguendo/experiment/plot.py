"""Test accuracy against the share of rows sent: a subplot for each data set and number of sites."""

import io
import math
import warnings
from itertools import cycle, product

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from arguendo.experiment.plan import NO_LEARNER
from arguendo.experiment.results import Results
from arguendo_core import text
from arguendo_core.settings.strategies import STRATEGIES

# By registry order, so that a strategy has the same colour in every experiment.
_COLOURS = {strategy: f"C{at}" for at, strategy in enumerate(STRATEGIES)}


def png(results: Results) -> bytes:
    plan = results.plan
    subplots = list(product(plan.data, plan.sites))
    columns = len(plan.sites) if len(plan.sites) > 1 else math.ceil(len(subplots) ** 0.5)
    rows = math.ceil(len(subplots) / columns)
    figure = Figure(figsize=(4.6 * columns + 1.8, 3.6 * rows + 0.6), layout="constrained")
    markers = dict(zip(plan.learners, cycle("os^Dv<>"), strict=False)) | {NO_LEARNER: "*"}
    for at, (data, sites) in enumerate(subplots, 1):
        _draw(figure.add_subplot(rows, columns, at), results, data, sites, markers)

    shown = {cell.learner for cell in results.measured}
    keys = {name: Line2D([], [], color=_COLOURS[name], lw=6) for name in plan.strategies}
    for learner, marker in markers.items():
        if learner in shown:
            keys[learner or "no learner"] = Line2D([], [], color="0.35", ls="", marker=marker)
    figure.legend(keys.values(), keys, loc="outside right upper", frameon=False)

    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # in a file's name
        figure.savefig(picture, format="png", dpi=120)
    return picture.getvalue()


def _draw(axes: Axes, results: Results, data: str, sites: int, markers: dict[str, str]) -> None:
    for cell in results.measured:
        if (cell.data, cell.sites) == (data, sites):
            x, y = (100 * results.mean([cell], name) for name in ("share_of_rows", "test_accuracy"))
            axes.scatter(
                x,
                y,
                s=70 if cell.learner else 170,
                c=_COLOURS[cell.strategy],
                marker=markers[cell.learner],
                edgecolors="white",
                linewidths=0.6,
                alpha=0.85,
                zorder=2,
            )
    title = f"{data}, {text.count(sites, 'site')}".encode(errors="replace").decode()
    axes.set_title(title, parse_math=False, wrap=False)
    axes.set(xlim=(-5, 105), xlabel="Rows shared (%)", ylabel="Test accuracy (%)")
    low, high = axes.get_ylim()
    axes.set_ylim(low, min(high, 100 + (high - low) / 20))
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
