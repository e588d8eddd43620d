"""`make truth`: the whole suite, with a table of each figure's bias and coverage."""

import math
import sys
import time
from fnmatch import fnmatch

import click
from tabulate import tabulate

from truth import entries
from truth.r import MissingR
from truth.running import findings
from truth.shapes import SHAPES, matching
from truth.verdicts import coverage

_HEADER = ("shape", "figure", "given", "bias", "deviation", "coverage", "from oracle", "")
_USUAL_SITES, _USUAL_COLUMNS = 4, 100


def _draws(trial, shape):
    """A run's cost grows with its sites and its columns, so a large shape gets fewer."""
    share = min(_USUAL_SITES / len(shape.sizes), _USUAL_COLUMNS / len(shape.effects), 1)
    return math.ceil(trial.draws * share)


def _line(shape, label, v):
    numbers = (None if n is None else f"{n:.3g}" for n in (v.bias, v.spread))
    share = None if v.coverage is None else f"{v.coverage:.1%}"
    worst = None if v.worst is None else f"{v.worst:.2g}"
    return shape, label, f"{v.given}/{v.draws}", *numbers, share, worst, "WRONG" if v.faults else ""


def _tried(trial, shapes, draws):
    """Prints the trial's table, and gives its faults."""
    lines, faults, pooled, start = [], [], {}, time.process_time()
    for shape in shapes:
        found = findings(trial, shape, draws or _draws(trial, SHAPES[shape]))
        lines += [_line(shape, label, verdict) for label, verdict in found.verdicts.items()]
        faults += [f"{shape}: {fault}" for fault in found.faults + [MissingR()] * found.lacks_r]
        for label, readings in found.readings.items():
            pooled.setdefault(label, []).extend(readings.values())
    for label, readings in pooled.items():
        share, wrong = coverage(readings)
        if share is not None and len(shapes) > 1:
            verdict = "WRONG" if wrong else ""
            lines.append(("all", label, len(readings), None, None, f"{share:.1%}", None, verdict))
            faults += [f"all shapes: {label}: {fault}" for fault in wrong]
    click.echo(f"\n{trial.name} ({time.process_time() - start:.0f} s)\n")
    click.echo(tabulate(lines, _HEADER, disable_numparse=True))
    return [f"{trial.name}, {fault}" for fault in faults]


@click.command()
@click.option("--trial", "trials", multiple=True, default=["*"], help="Such as 'named*'.")
@click.option("--shape", "shapes", multiple=True, default=["*"], help="Such as 'time/*'.")
@click.option(
    "--draws", type=click.IntRange(1), help="Of each shape. By default, each trial's own."
)
def main(trials, shapes, draws):
    """Hold every figure to the truth, in simulated studies."""
    try:
        chosen = matching(*shapes)
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    work = [
        (trial, own)
        for trial in entries.load()
        if any(fnmatch(trial.name, pattern) for pattern in trials)
        if (own := [shape for shape in trial.shapes if shape in chosen])
    ]
    if not work:
        raise click.UsageError("no such trial has such a shape")
    faults = [fault for trial, own in work for fault in _tried(trial, own, draws)]
    click.echo("\n" + "\n".join(faults or ["No figure is wrong."]))
    sys.exit(bool(faults))


main()
