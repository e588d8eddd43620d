"""Options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from arguendo_core.errors import InputError
from arguendo_core.settings.strategies import DEFAULT_STRATEGY, STRATEGIES

if TYPE_CHECKING:
    from arguendo.deploy.control import Control
    from arguendo_core.data.study import StudySchema
    from arguendo_core.settings.spec import RunSpec

_Command = TypeVar("_Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)


def together(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


STRATEGY_HELP = "\b\nStrategies:\n" + "\n".join(
    f"  {name:13}{traits.summary}" for name, traits in STRATEGIES.items()
)

# What every kind of run takes. Pass them all on to `build_spec`.
study_options = together(
    click.option("--target", required=True, metavar="COLUMN", help="The column to predict."),
    click.option(
        "--learner",
        metavar="NAME[,NAME...]",
        help="id3 (the default), cart, cn2, indie or a plug-in: one for all sites, or a list that "
        "is dealt to the sites in turn. Not used by sealed.",
    ),
    click.option("--seed", type=int, default=0, show_default=True, help="For every random choice."),
    click.option(
        "--max-rules",
        type=int,
        default=30,
        show_default=True,
        help="The most rules in a sealed or merged model.",
    ),
    click.option("--schema", type=PATH, metavar="FILE", help="A study schema (arguendo schema)."),
)

strategy_options = together(
    click.option(
        "--strategy",
        type=click.Choice(list(STRATEGIES)),
        default=DEFAULT_STRATEGY,
        show_default=True,
        metavar="NAME",
        help="What crosses sites: see below.",
    ),
    click.option(
        "--holdout",
        type=float,
        default=0,
        metavar="SHARE",
        help="Each site keeps back this share of its rows, such as 0.2, and scores the joint "
        "model and its own on them.",
    ),
    click.option(
        "--max-conditions",
        type=int,
        default=4,
        show_default=True,
        help="The most conditions in a sealed rule.",
    ),
    click.option("--balance", is_flag=True, help="sealed: give rare classes equal weight."),
    click.option(
        "--hub", metavar="SITE", help="centralized, dagger: the site that receives the rows."
    ),
    click.option("--sorts", type=PATH, metavar="FILE", help="The sort hierarchy of nested rows."),
)

local_options = together(
    click.option(
        "--min-group",
        type=click.IntRange(min=1),
        default=5,
        show_default=True,
        metavar="K",
        help="Each site's minimum group size.",
    ),
    click.option("--in-process", is_flag=True, help="Run in one process, with no network."),
)

config_option = click.option(
    "--config", type=PATH, metavar="FILE", help="A TOML config. Flags override it."
)
plaintext_option = click.option(
    "--insecure-plaintext",
    is_flag=True,
    default=None,
    help="Allow links with no TLS beyond this machine.",
)
coordinator_option = click.option(
    "--coordinator", metavar="HOST:PORT", help="The coordinator.  [default: 127.0.0.1:7300]"
)
# Pass these on to `connect`.
operator_options = together(coordinator_option, config_option, plaintext_option)


def connect(
    coordinator: str | None, config: Path | None, insecure_plaintext: bool | None
) -> "Control":
    from arguendo.deploy.control import Control, OperatorConfig
    from arguendo_core.net.settings import load_config

    flags = {"coordinator": coordinator, "insecure_plaintext": insecure_plaintext}
    return Control(load_config(OperatorConfig, config, flags))


def names_in(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",")]


def build_spec(
    sites: Sequence[str],
    learner: str | None = None,
    schema: Path | None = None,
    sorts: Path | None = None,
    **settings: Any,
) -> "tuple[RunSpec, StudySchema]":
    """A run's settings, and the whole study schema, of which they hold the part that travels."""
    from arguendo_core.data.sorts import load_sorts
    from arguendo_core.data.study import StudySchema
    from arguendo_core.host.files import validated
    from arguendo_core.reading import load_study
    from arguendo_core.settings.spec import RunSpec

    learners = names_in(learner) if learner else []
    if len(learners) > len(sites):
        raise InputError(f"--learner names {len(learners)} learners for {len(sites)} sites.")
    study = load_study(schema) if schema else StudySchema()
    settings |= {
        "sites": sites,
        "learners": {s: learners[i % len(learners)] for i, s in enumerate(sites) if learners},
        "study": study.shared(),
        "sorts": load_sorts(sorts) if sorts else {},
    }
    return validated(RunSpec, settings), study
