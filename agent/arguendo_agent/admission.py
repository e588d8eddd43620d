"""What a site brings to a run, and what it checks before it takes part."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches

from arguendo_agent.disclosure.keys import Credentials, unproved
from arguendo_agent.disclosure.ledger import Ledger
from arguendo_agent.disclosure.policy import Policy
from arguendo_core import text
from arguendo_core.data import declared
from arguendo_core.data.profile import Profile
from arguendo_core.data.schema import Schema
from arguendo_core.data.site_data import RowData, SiteData
from arguendo_core.errors import DataError, PolicyError, ProtocolError
from arguendo_core.model.consistency import check_model
from arguendo_core.model.model import RuleModel
from arguendo_core.reading import identifiers
from arguendo_core.reading.nested.flattening import source_path
from arguendo_core.settings.spec import RunSpec
from arguendo_learners.registry import DEFAULT_LEARNER, check_learner


@dataclass(frozen=True)
class Agent:
    """What a site brings to every run.

    `open_data` reads only the columns that the policy lists, and under noise reads by row.
    """

    name: str
    open_data: Callable[[RunSpec], SiteData]
    policy: Policy
    ledger: Ledger
    learner: str = DEFAULT_LEARNER
    takes_mail: bool = True
    # In one run: the sites whose mail, to and from this one, passes through the coordinator.
    relayed: frozenset[str] = frozenset()
    # Read for each run. Without TLS there are none, and keys go unsigned.
    credentials: Callable[[], Credentials | None] = lambda: None
    # Whether mail goes only to the keys that the owner has accepted, whatever the CA vouches for.
    proves_recipients: bool = False


def check_run(agent: Agent, spec: RunSpec) -> None:
    if agent.name not in spec.sites:
        raise ProtocolError("the run does not name this site")
    agent.policy.check(agent.name, spec)
    recipients = spec.recipients_of(agent.name) if agent.proves_recipients else ()
    if recipients and (strangers := set(recipients) - agent.ledger.partners().keys()):
        raise unproved(min(strangers))
    direct = {s for s in spec.sites if agent.name in spec.recipients_of(s)} - agent.relayed
    if direct and not agent.takes_mail:
        raise no_route(spec.strategy, direct if agent.policy.relay else ())
    check_learner(spec.learners.get(agent.name, agent.learner))


def no_route(strategy: str, not_relaying: Iterable[str] = ()) -> PolicyError:
    """For a site with no port. With no sites named, it is this one that does not relay."""
    where = ", ".join(sorted(not_relaying)) or "every site"
    return PolicyError(
        f"{strategy} needs a port for peers, and `listen` is not set. To do without one, set "
        f"policy.relay at {where}"
    )


def outline(data: RowData, spec: RunSpec) -> Profile:
    """The columns that a header offers to a run."""
    profile = data.outline(spec.target, spec.response)
    derivations = spec.study.derivations
    for name in derivations.columns if spec.formula or spec.takes_every_column else ():
        if declared.kind_of(spec.study, name) and not spec.leaves_out(name):
            data.kinds(name)  # raises if the header lacks what it is derived from
    check_named(profile, spec)
    kept = (c for c in profile.columns if not (_is_apart(c.name, spec) or is_unread(spec, c.name)))
    return replace(profile, columns=tuple(kept))


def is_unread(spec: RunSpec, column: str) -> bool:
    """An identifier is read though a formula does not name it, to see whether it repeats."""
    watched = not (spec.person or spec.is_apart(column)) and identifiers.may_repeat(column)
    return spec.leaves_out(column) and not watched


def absent(profile: Profile, spec: RunSpec) -> list[str]:
    """The formula's columns that a table with a header does not offer."""
    if spec.formula is None or profile.headless or profile.nested:
        return []
    offered = {text.key(column.name) for column in profile.columns}
    names = sorted(spec.formula.columns)
    return [name for name in names if spec.study.key(name) not in offered]


def check_named(header: Profile, spec: RunSpec) -> None:
    for name in absent(header, spec):
        close = get_close_matches(name, [column.name for column in header.columns], 1)
        hint = f"Did you mean {close[0]!r}?" if close else "Check its spelling, and policy.columns."
        if spec.missing == "impute":
            hint += " If this site never measured it, add it as an empty column, to be imputed."
        fault = f"the formula names {name!r}, which is not a column of the table. {hint}"
        raise DataError(fault, fault.removesuffix("."))


def _is_apart(column: str, spec: RunSpec) -> bool:
    """In JSON Lines, a summary such as max(id) holds the same values."""
    return spec.is_apart(column) or spec.is_apart(source_path(text.key(column)))


def check_schema(schema: Schema, spec: RunSpec) -> None:
    """The policy was checked against the spec, so the schema may not stray from it."""
    if text.key(schema.target) != text.key(spec.target) or schema.study != spec.study:
        raise ProtocolError("the schema does not match the run's settings")
    if not schema.classes or list(schema.classes) != sorted(set(schema.classes)):
        raise ProtocolError("the schema's classes are not sorted and distinct")
    if spec.response and schema.classes != (schema.target,):
        raise ProtocolError("the schema has classes, and the run's outcome has none")
    apart = filter(None, (spec.target, spec.event, spec.entry))
    outcome = set(map(spec.study.key, apart))
    if spec.response and outcome & set(map(spec.study.key, schema.by_name)):
        raise ProtocolError("the schema has the target or the event among its columns")
    if any(_is_apart(column, spec) for column in schema.by_name):
        raise ProtocolError("the schema has the person or the weights among its columns")
    # Nested rows are read without what the study ignores.
    if not schema.nested and any(spec.study.column(n)[1].type == "ignore" for n in schema.by_name):
        raise ProtocolError("the schema has a column that the study ignores")


def check_survey(columns: Collection[str], offered: Profile, spec: RunSpec) -> None:
    """A policy that lists `validate` alone permits no survey but of the subgroups' column."""
    if any(_is_apart(column, spec) for column in columns):
        raise ProtocolError("the coordinator asked about the person's column or the weights")
    names = [offered.target, *(column.name for column in offered.columns)]
    if spec.strategy == "validate":
        names = [spec.study.column(spec.subgroups)[0]] if spec.subgroups else []
    elif offered.headless:
        return
    if not set(map(text.key, columns)) <= set(map(text.key, names)):
        raise ProtocolError("the coordinator asked about a column that the run does not have")


def check_models(models: Iterable[RuleModel]) -> None:
    """Models that the coordinator sends to be scored."""
    try:
        for model in models:
            check_model(model)
    except ValueError as error:
        raise ProtocolError("a malformed model to score") from error
