"""What the tables' headers say against a plan, before anything is spent."""

from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from itertools import filterfalse

from arguendo.deploy import dry_run
from arguendo.plans.file import about
from arguendo_coordinator.runs.discovery.headers import public_kind
from arguendo_coordinator.runs.formula import bound
from arguendo_core import text
from arguendo_core.data.schema import Column, Schema
from arguendo_core.errors import InputError
from arguendo_core.messages.dry_run import Quote
from arguendo_core.settings.formula import Formula
from arguendo_core.settings.plan import Analysis, Plan
from arguendo_core.settings.spec import RunSpec
from arguendo_learners.sealed.search.constraints import is_rule

# The columns that each of an analysis's sites offers it.
Headers = Callable[[Analysis], dict[str, tuple[str, ...]]]


def check(plan: Plan, answers: Mapping[str, dry_run.Answers]) -> None:
    """With what the sites said of each analysis, by its name."""

    def headers(analysis: Analysis) -> dict[str, tuple[str, ...]]:
        said = answers[analysis.name].items()
        return {site: answer.columns for site, answer in said if isinstance(answer, Quote)}

    check_headers(plan, headers)


def check_headers(plan: Plan, headers: Headers) -> None:
    """A model may come to use any column that its analysis has, and needs it wherever it goes."""
    usable: dict[str, set[str]] = {}
    for analysis in plan.analyses:
        spec = analysis.spec
        with about(analysis.name):
            offered = headers(analysis)
            earlier = [name for name in (analysis.model, analysis.against) if name]
            offers = [name for columns in offered.values() for name in columns]
            common = dry_run.needed(spec, () if earlier else offers).values()
            reasons = dict.fromkeys(common, "" if spec.model else ", which another site has")
            for name in earlier:
                reasons |= dict.fromkeys(usable[name], f", which the model of {name!r} may use")
            reasons |= dict.fromkeys(_named(spec), "")
            for site, columns in offered.items():
                for name, reason in sorted(reasons.items()):
                    _check_offered(site, name, reason, columns, spec)
            _check_formula(spec)
            usable[analysis.name] = _usable(spec, common)


def _check_formula(spec: RunSpec) -> None:
    """Those of its terms whose columns the schema gives a type."""
    if spec.formula is None:
        return
    kinds = {name: public_kind(name, spec, None) for name in spec.formula.columns}
    terms = [
        term
        for term in spec.formula.terms()
        if all(kinds[name] for variable in term for name in variable.expression.columns)
    ]
    if terms:
        columns = (Column(spec.study.column(name)[0], kind) for name, kind in kinds.items() if kind)
        typed = spec.model_copy(update={"formula": Formula.of(spec.formula.text, terms)})
        bound(typed, Schema(spec.target, (), tuple(columns), study=spec.study))


def _named(spec: RunSpec) -> list[str]:
    """The columns that the settings name, and that a site does not look for in its header."""
    guidance = spec.guidance
    terms = (*guidance.include, *guidance.exclude, *guidance.increasing, *guidance.decreasing)
    names = (*filterfalse(is_rule, terms), spec.against_column, spec.subgroups)
    return [name for name in names if name]


def _usable(spec: RunSpec, columns: Collection[str]) -> set[str]:
    guidance = spec.guidance
    if not (guidance.search or spec.formula or any(map(is_rule, guidance.include))):
        return set(guidance.include)
    unused = set(map(spec.study.key, guidance.exclude))
    return {name for name in columns if spec.study.key(name) not in unused}


def _check_offered(
    site: str, name: str, reason: str, columns: Collection[str], spec: RunSpec
) -> None:
    if columns and spec.study.key(name) not in map(text.key, columns):
        close = get_close_matches(name, columns, 1)
        raise InputError(
            f"site {site} offers no column {name!r}{reason}. "
            + (f"It has {close[0]!r}. " if close else "")
            + "Check its spelling, or add it there. The schema can rename it, or ignore it."
        )
