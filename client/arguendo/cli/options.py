"""Options that several commands share."""

import getpass
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, get_args, get_origin

import click
from click.core import ParameterSource
from pydantic import BaseModel

from arguendo.launch.settings import DEFAULT_EPSILON, Completion, run_spec, unchanged
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError
from arguendo_core.families import FAMILIES
from arguendo_core.settings.guidance import read_guidance
from arguendo_core.settings.spec import DEFAULT_LEARNER, DEFAULT_MIN_GROUP, RunSpec
from arguendo_core.settings.strategies import STRATEGIES, ignored

if TYPE_CHECKING:
    from arguendo.deploy.control import Control

_Command = TypeVar("_Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)


def together(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    """Several options as one decorator."""

    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def setting(
    name: str, help: str, of: type[BaseModel] = RunSpec, **more: Any
) -> Callable[[_Command], _Command]:
    """The option for a setting, with the type, limits and default of its field."""
    field = of.model_fields[name]
    kind: Any = field.annotation
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    ge, gt, le, lt = (
        next((getattr(limit, key) for limit in field.metadata if hasattr(limit, key)), None)
        for key in ("ge", "gt", "le", "lt")
    )
    if get_origin(kind) is Literal:
        kind = click.Choice(get_args(kind))
    elif kind is float:  # the setting's own check gives one line, where click adds its usage
        more = {"metavar": "N"} | more
    elif kind is int:
        low, high = gt if ge is None else ge, lt if le is None else le
        kind = click.IntRange(low, high, min_open=gt is not None, max_open=lt is not None)
        more = {"metavar": "N"} | more
    form = {"type": kind, "is_flag": kind is bool, "default": field.default, "show_default": True}
    return click.option(_flag(name), help=help, **form | more)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def given() -> list[str]:
    """The parameters of this command that the user typed."""
    context = click.get_current_context()
    source = context.get_parameter_source
    return [name for name in context.params if source(name) is ParameterSource.COMMANDLINE]


def warn_ignored(*strategies: str) -> None:
    """Warn of each option that was typed, and that none of the strategies uses."""
    for name, warning in ignored(given(), *strategies):
        click.echo(f"Warning: {_flag(name)} {warning}", err=True)


target_option = click.option(
    "--target", required=True, metavar="COLUMN", help="The column to predict."
)
out_option = click.option("--out", required=True, type=PATH, metavar="DIR", help="For the results.")
reading_option = click.option(
    "--schema", "study", type=FILE, help="A study schema that says how to read FILE."
)

# What every kind of run takes. Pass them all on to `build_spec`.
study_options = together(
    target_option,
    click.option(
        "--learner",
        metavar="NAME[,NAME...]",
        help="id3, cart, cn2, indie or a plug-in: one for all sites, or a list that is dealt to "
        f"the sites in turn. Not used by sealed.  [default: {DEFAULT_LEARNER}]",
    ),
    setting("seed", "For every random choice."),
    setting("max_rules", "The most rules in the model, linear terms included."),
    click.option("--schema", type=PATH, metavar="FILE", help="A study schema (arguendo schema)."),
)


def _outcomes() -> str:
    """Each kind of outcome, with the options that go with it alone."""
    kinds = []
    for name, family in FAMILIES.items():
        flags = ", ".join(map(_flag, family.options))
        kinds.append(f"{name} (takes {flags})" if flags else name)
    return ", ".join(kinds)


outcome_options = together(
    setting(
        "outcome",
        f"What the target holds: {_outcomes()}.",
        type=click.Choice(FAMILIES),
        metavar="KIND",
    ),
    setting(
        "event",
        "For a time: the column that is 1 for an event, and 0 if censored.",
        metavar="COLUMN",
    ),
    setting(
        "cause",
        "Where --event holds several kinds of event: the one to model. The others compete.",
        metavar="VALUE",
    ),
    setting(
        "entry",
        "For a time: the column after which a row is at risk, as in start and stop rows.",
        metavar="COLUMN",
    ),
    setting("exposure", "The column, such as years at risk, behind a count.", metavar="COLUMN"),
)


noise_options = together(
    click.option(
        "--exact",
        is_flag=True,
        help="Ask for exact sums, with no noise. Each deployed site must allow that "
        "(policy.allow_exact). On files it is the default.",
    ),
    setting(
        "epsilon",
        "The bound of the noise that makes all that leaves the sites differentially private for "
        "each row. 1 is strong; more is weaker, and more accurate.  "
        f"[default: {DEFAULT_EPSILON:g} on a deployment; on files, no noise]",
        metavar="E",
    ),
    setting(
        "delta",
        "With noise: the chance that the bound fails.  [default: 1e-6, or a tenth of 1/rows]",
        metavar="D",
    ),
    setting(
        "person",
        "The column that says whose a row is. Intervals are then cluster-robust, and a person's "
        "rows are held out together. With noise the bound is for each person.",
        metavar="COLUMN",
    ),
    setting(
        "weights",
        "The column that says what a row weighs, such as a sampling weight. Intervals are then "
        "sandwich ones.",
        metavar="COLUMN",
    ),
)

at_option = setting(
    "at",
    "For a time: judge the risks by this one, in the target's unit or as in 5y.  "
    "[default: a late, round one]",
    metavar="TIME",
    type=str,
)

subgroups_option = setting("subgroups", "Also score each part of this column.", metavar="COLUMN")

strategy_options = together(
    outcome_options,
    at_option,
    setting(
        "strategy",
        "What crosses sites, of those below.",
        type=click.Choice(STRATEGIES),
        metavar="NAME",
    ),
    setting(
        "holdout",
        "Each site keeps back this share of its rows, such as 0.2, and scores the joint model and "
        "its own on them.",
        metavar="SHARE",
    ),
    click.option(
        "--validate",
        "validation",
        type=click.Choice(["folds", "sites"]),
        help="Cross-validate in five folds of each site's rows, or by leaving out each "
        "site in turn.",
    ),
    subgroups_option,
    setting(
        "formula",
        'Fit these terms, with no search, as in "age + rcs(bmi, 4) + log(crp) + sex * treated".',
        type=str,
        metavar="TERMS",
    ),
    click.option(
        "--missing",
        type=click.Choice(["drop", "impute", "indicator"]),
        help="Drop a row that lacks a predictor, impute the gap (with --formula and exact sums), "
        "or give it a term of its own.  "
        "[default: drop with a formula, else indicator]",
    ),
    setting("max_conditions", "The most conditions in a rule."),
    setting("balance", "Give rare classes equal weight."),
    noise_options,
    setting("rules_only", "Use no linear terms, only rules."),
    setting("points", "Make a card of at most N conditions, each worth a few whole points."),
    setting("site_effects", "Give each site its own baseline, so that terms hold within sites."),
    click.option(
        "--guidance",
        type=PATH,
        metavar="FILE",
        help="A TOML file of terms to include or exclude, and of monotone columns.",
    ),
    setting("hub", "For centralized and dagger: the site that receives the rows.", metavar="SITE"),
    click.option("--sorts", type=PATH, metavar="FILE", help="The sort hierarchy of nested rows."),
)

local_options = together(
    click.option(
        "--min-group",
        type=click.IntRange(min=1),
        default=DEFAULT_MIN_GROUP,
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
    help="Allow links with no TLS, on which anyone can pose as a party.",
)
coordinator_option = click.option(
    "--coordinator", metavar="HOST:PORT", help="The coordinator.  [default: 127.0.0.1:7300]"
)
# Pass these on to `connect`.
operator_options = together(coordinator_option, config_option, plaintext_option)


def found_config(help: str, *places: Path) -> Callable[[_Command], _Command]:
    """--config, which may be left out where there is a file at one of these places."""

    def find(context: click.Context, parameter: click.Parameter, given: Path | None) -> Path:
        if found := given or next(filter(Path.is_file, places), None):
            return found
        raise click.MissingParameter(f"There is no {places[0]} here.", context, parameter)

    help = f"{help}  [default: {places[0]}]"
    return click.option("--config", type=PATH, metavar="FILE", callback=find, help=help)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""


# Where `init` writes.
LEAD_FOLDER = Path("arguendo-lead")
_LEAD_CONFIG = LEAD_FOLDER / "operator/config.toml"
# Where `join` writes, and a site's commands look: from outside the folder, or from within.
SITE_FOLDER = Path("arguendo-site")
SITE_CONFIGS = SITE_FOLDER / "config.toml", Path("config.toml")
site_config = found_config("The agent's config.", *SITE_CONFIGS)
by_option = click.option(
    "--by",
    metavar="NAME",
    default=_login,
    help="Who decides, for the ledger.  [default: your login]",
)


def connect(
    coordinator: str | None, config: Path | None, insecure_plaintext: bool | None
) -> "Control":
    from arguendo.deploy.control import Control, OperatorConfig
    from arguendo_core.net import credentials
    from arguendo_core.net.settings import load_config

    flags = {"coordinator": coordinator, "insecure_plaintext": insecure_plaintext}
    if not (config or coordinator or insecure_plaintext) and _LEAD_CONFIG.is_file():
        config = _LEAD_CONFIG
    settings = load_config(OperatorConfig, config, flags)
    control = Control(settings)
    for warning in credentials.warnings(settings.tls):
        click.echo(f"Warning: {warning}", err=True)
    return control


def names_in(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",")]


def build_spec(
    sites: Sequence[str],
    *,
    deployed: bool = False,
    exact: bool = False,
    complete: Completion = unchanged,
    learner: str | None = None,
    schema: Path | None = None,
    sorts: Path | None = None,
    guidance: Path | None = None,
    **settings: Any,
) -> tuple[RunSpec, StudySchema]:
    """A run's settings, and the whole study schema, of which they hold the part that travels."""
    from arguendo_core.data.sorts import load_sorts
    from arguendo_core.reading import load_study

    learners = names_in(learner) if learner else []
    if len(learners) > len(sites):
        raise InputError(f"--learner names {len(learners)} learners for {len(sites)} sites.")
    study = load_study(schema) if schema else StudySchema()
    settings |= {
        "sites": sites,
        "learners": {s: learners[i % len(learners)] for i, s in enumerate(sites) if learners},
        "study": study.shared(),
        "guidance": read_guidance(guidance),
        "sorts": load_sorts(sorts) if sorts else {},
    }
    spec = run_spec(settings, deployed=deployed, exact=exact, complete=complete)
    warn_ignored(spec.strategy)
    return spec, study
