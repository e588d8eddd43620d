"""The `experiment` command."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from arguendo.cli import options
from arguendo_core.settings.spec import DEFAULT_LEARNER, RunSpec
from arguendo_core.settings.strategies import MAX_SITES, STRATEGIES

_Command = TypeVar("_Command", bound=Callable[..., Any])


def _list_option(
    flag: str, name: str, kind: "click.ParamType[Any]", **settings: Any
) -> Callable[[_Command], _Command]:
    """An option whose values come with commas between them, or by repeating it."""

    def split(
        ctx: click.Context, param: click.Parameter, given: tuple[str, ...]
    ) -> tuple[Any, ...]:
        items = (item.strip() for value in given for item in value.split(","))
        return tuple(dict.fromkeys(kind(item, param, ctx) for item in items))

    return click.option(flag, name, multiple=True, callback=split, **settings)


@click.command()
@click.argument("files", nargs=-1, required=True, type=options.FILE, metavar="FILE...")
@options.target_option
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    metavar="DIR",
    help="The folder for the results, tables and plot.",
)
@_list_option(
    "--strategy",
    "strategies",
    click.Choice(list(STRATEGIES)),
    metavar="NAME[,NAME...]",
    help=f"Any of {', '.join(STRATEGIES)}. By default all, but adi only on small tables.",
)
@_list_option(
    "--learner",
    "learner",
    click.STRING,
    default=[DEFAULT_LEARNER],
    show_default=True,
    metavar="NAME[,NAME...]",
    help="The learners to try in turn: id3, cart, cn2, indie or a plug-in.",
)
@_list_option(
    "--sites",
    "sites",
    click.IntRange(1, MAX_SITES),
    default=["2"],
    show_default=True,
    metavar="N[,N...]",
    help="The numbers of sites to deal the training rows to.",
)
@_list_option(
    "--epsilon",
    "epsilons",
    click.FLOAT,
    metavar="E[,E...]",
    help="Compare sealed at these privacy bounds, and with no noise, in place of strategies.",
)
@options.setting("delta", "With --epsilon: as for `run`.", metavar="D")
@click.option(
    "--folds", type=click.IntRange(2), default=10, show_default=True, metavar="K", help="Folds."
)
@options.setting("seed", "Other folds, and other deals to the sites.")
@options.setting("max_rules", "The most rules, for strategies that limit them.")
@click.option("--sorts", type=options.FILE, help="The sort hierarchy of the files that are nested.")
@options.reading_option
@click.option(
    "--jobs",
    type=click.IntRange(1),
    default=os.cpu_count() or 1,
    metavar="N",
    help="Worker processes. By default one for each core.",
)
def experiment(
    files: tuple[Path, ...],
    out: Path,
    strategies: tuple[str, ...],
    learner: tuple[str, ...],
    epsilons: tuple[float, ...],
    delta: float | None,
    sorts: Path | None,
    study: Path | None,
    jobs: int,
    **settings: Any,
) -> None:
    """Compare strategies and learners by cross-validation.

    Each FILE is a whole data set, not a site. In each fold its training rows are dealt at random
    to simulated sites. Tables of accuracy and cost go to standard output. DIR also gets
    results.csv, with a line for each run, and a plot of accuracy against rows shared.
    With --epsilon the plot is of AUC against ε. Use public or made-up data for that: an experiment
    protects no row.

    \b
    Examples:
      arguendo experiment patients.csv --target outcome --out trial/
      arguendo experiment zoo.csv car.csv --target class --out grid/ \\
          --learner id3,cn2 --strategy centralized,radi,sealed --sites 2,8
      arguendo experiment public.csv --target outcome --out noise/ --epsilon 0.5,1,2,4
    """
    # The workers inherit this: each has a core, and its CPU time is measured on one thread.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    from arguendo.experiment.plan import ADI_MAX_ROWS, Plan, read_data
    from arguendo_core.data.sorts import load_sorts
    from arguendo_core.data.study import StudySchema
    from arguendo_core.host.files import validated
    from arguendo_core.reading import load_study
    from arguendo_learners.registry import check_learner

    if epsilons and set(strategies) - {"sealed"}:
        raise click.UsageError("Only sealed can keep to an --epsilon. Leave --strategy out.")
    for epsilon in epsilons or [None]:
        bound = {"epsilon": epsilon, "delta": delta}
        validated(RunSpec, {"target": settings["target"], "sites": ("any",), **bound})
    strategies = ("sealed",) if epsilons else strategies
    for name in learner:
        check_learner(name)
    data = read_data(
        files,
        settings["target"],
        load_study(study) if study else StudySchema(),
        load_sorts(sorts) if sorts else {},
    )
    if not strategies:
        large = any(data_set.examples.size > ADI_MAX_ROWS for data_set in data.values())
        strategies = tuple(name for name in STRATEGIES if not (large and name == "adi"))
        if large:
            click.echo(
                f"Note: adi is left out, as it is slow on over {ADI_MAX_ROWS:,} rows. "
                "Name it in --strategy to run it.",
                err=True,
            )

    from arguendo.experiment.noise import NoisePlan
    from arguendo.experiment.running import execute

    options.warn_ignored(*strategies)
    settings |= {"data": tuple(data), "learners": learner, "strategies": strategies}
    plan = NoisePlan(epsilons=epsilons, delta=delta, **settings) if epsilons else Plan(**settings)
    click.echo(execute(plan, data, jobs, out).encode(), nl=False)
    picture = "auc-vs-epsilon.png" if epsilons else "accuracy-vs-rows.png"
    click.echo(f"Wrote results.csv, tables.md and {picture} in {out}.", err=True)
