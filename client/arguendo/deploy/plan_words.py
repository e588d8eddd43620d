"""What a plan asks of one site, in plain words for the person who must approve it.

It all follows from the settings and their trees. The operator's own words are only ever quoted.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from arguendo.results.protection import best_guess
from arguendo.results.summary import filled
from arguendo_agent.disclosure.policy import Policy, subtractable
from arguendo_agent.disclosure.scope import planned_sources
from arguendo_core import text
from arguendo_core.data.expression import Expression, apply, column
from arguendo_core.data.printing import printed
from arguendo_core.data.study import StudySchema
from arguendo_core.rules.wording import visible
from arguendo_core.settings.formula import Formula, Variable
from arguendo_core.settings.plan import Analysis, Plan
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.accounting import epsilon_for
from arguendo_core.validation.plan import BANDS


@dataclass(frozen=True)
class Section:
    """Plain text, with no control character in it."""

    heading: str
    lines: tuple[str, ...]


def describe(plan: Plan, site: str, policy: Policy) -> str:
    """The `sections`, for a terminal."""
    return "\n\n".join(f"{s.heading}\n{filled(s.lines)}" for s in sections(plan, site, policy))


def sections(plan: Plan, site: str, policy: Policy) -> list[Section]:
    own = [analysis for analysis in plan.analyses if site in analysis.spec.sites]
    exact = [analysis for analysis in own if not analysis.spec.epsilon]
    partners = [other for other in plan.sites if other != site]
    found: dict[str, Iterable[str]] = {
        f"The plan {title(plan)}": [
            f"Digest: {plan.digest}",
            f"Partners: {_quoted(partners) or 'none'}",
            f"Analyses at your site: {', '.join(f'[{one.name}]' for one in own)}",
        ],
        "What would be read": _merged(own, own, lambda one: _read(one, plan, policy)),
        "What would leave": [
            *(_leaving(one, site, plan) for one in own),
            *_merged(own, own, lambda one: _counted(one.spec)),
        ],
        "What could be learned from the sums with noise": _noise(plan, site, policy),
        "What could be learned from the exact sums, which no ε bounds": [
            *_merged(exact, own, lambda one: _learned(one.spec, policy)),
            *(_together(plan, site, exact) if exact else ()),
        ],
    }
    made = (Section(heading, tuple(map(visible, lines))) for heading, lines in found.items())
    return [section for section in made if section.lines]


def title(plan: Plan) -> str:
    """In quotes, and with no padding that a terminal would wrap into a line like one of ours."""
    return re.sub(" +", " ", repr(plan.title))


def _quoted(names: Iterable[str]) -> str:
    """Every one of them, however many there are."""
    return ", ".join(map(repr, names))


def _merged(
    analyses: Sequence[Analysis],
    among: Sequence[Analysis],
    lines_of: Callable[[Analysis], Iterable[str]],
) -> Iterator[str]:
    """Each line once. One that does not hold for all that they are `among` says where it does."""
    names = defaultdict(list)
    for analysis in analyses:
        for line in lines_of(analysis):
            names[line].append(analysis.name)
    for line, own in names.items():
        yield line if len(own) == len(among) else f"[{', '.join(own)}] {line}"


def _read(analysis: Analysis, plan: Plan, policy: Policy) -> Iterator[str]:
    spec, study = analysis.spec, analysis.spec.study
    derivations, models = study.derivations, planned_sources(plan, analysis)
    yield from (f"Only the rows in which {printed(criterion)}" for criterion in study.where)
    if not study.where:
        yield "Every row"

    def headers(names: Iterable[str]) -> str:
        """The schema may let another of the table's columns stand for each."""
        known = dict(map(study.column, names))
        return ", ".join(" or ".join(map(repr, (n, *known[n].names))) for n in sorted(known))

    yield f"The outcome: {headers(spec.outcome_columns)}"
    formulas = [own.formula for own in models if own and own.formula and not own.formula.has_dot]
    if models and len(formulas) == len(models):
        others = filter(None, (spec.subgroups, spec.against_column, spec.person, spec.weights))
        used = {*others, *spec.outcome_columns, *derivations.tested}
        used = used.union(*(formula.columns for formula in formulas))
        yield (
            f"The columns {headers(derivations.raw(used))}. Of the others, at most their names, "
            "their types and faults, and whether an identifier repeats"
        )
    else:
        used = set(study.columns)
        yield f"Every column {'of the table' if policy.columns is None else 'in policy.columns'}"
        if renamed := [name for name, own in study.columns.items() if own.names]:
            yield f"Each under either name: {headers(renamed)}"
    behind = derivations.behind(used)
    yield from (f"Worked out: {own.words}" for n, own in derivations.columns.items() if n in behind)
    yield from _recoded(study, {study.column(name)[0] for name in behind})


def _recoded(study: StudySchema, columns: Collection[str]) -> Iterator[str]:
    """A code for a missing value can leave rows out, and an alias can single one value out."""
    if study.missing:
        yield f"Taken as missing in every column: {_quoted(study.missing)}"
    for name, own in study.columns.items():
        readings = [(own.missing, "missing"), *((o, repr(c)) for c, o in own.aliases.items())]
        for cells, meaning in readings:
            if cells and name in columns:
                yield f"Taken as {meaning} in {name!r}: {_quoted(cells)}"


def _leaving(analysis: Analysis, site: str, plan: Plan) -> str:
    spec = analysis.spec
    others = [other for other in spec.sites if other != site]
    sums = "sums with noise" if spec.epsilon else "exact sums"
    if not others:
        sums += " of your site alone"
    elif spec.sites != plan.sites:
        sums += f", added to those of {_quoted(others)}"
    else:
        sums += ", added to your partners'"
    return f"[{analysis.name}] As {sums}: {'. '.join(_sums(analysis))}."


def _counted(spec: RunSpec) -> Iterator[str]:
    if spec.study.where:
        yield "Counts of the rows that meet each criterion, and of those that do not."
    if spec.person:
        yield f"Counts of the people, by {spec.person!r}, who have each number of rows."
    if spec.weights:
        yield f"In the sums, each row counts as much as its {spec.weights!r} says."


def _sums(analysis: Analysis) -> Iterator[str]:
    spec = analysis.spec
    if analysis.job == "describe":
        yield "a table of each column's counts, means and quartiles, by outcome"
        return
    if analysis.job == "learn":
        yield "a search for a model, which adds up the outcomes in very many small sets of rows"
        if spec.guidance.include:
            yield f"It is told to include {_quoted(spec.guidance.include)}"
    elif spec.formula and analysis.job == "formula":
        yield f"a regression on {_terms(spec.formula)}"
        yield (
            f"Its fit takes {'sums over time' if spec.event else 'a few sums about outcomes'} for "
            "each term, with the others and alone, and counts of outcomes at each level"
        )
    else:
        yield f"a test of {' against '.join(_tested(analysis))}"
    if spec.points:
        yield (
            f"A card of up to {text.count(spec.points, 'condition')} is then made from that model. "
            "For it, your site answers a search's questions on the columns that are read"
        )
    apart = f", also by {spec.subgroups!r}" if spec.subgroups else ""
    bands = f"about {BANDS} wide bands" if spec.scores_coarsely else "bands"
    yield f"Scoring counts the outcomes in {bands} of predicted risk or value{apart}"
    if spec.holdout:
        yield f"It is of {100 * spec.holdout:g}% of the rows, which are held out of the fit"
    if spec.imputes:
        yield "Imputing the gaps sends far more: hundreds of fits, of the columns on each other too"
    if spec.validation:
        left_out = "site" if spec.validation == "sites" else "fifth of the rows"
        yield f"The model is learned again without each {left_out}"


def _tested(analysis: Analysis) -> Iterator[str]:
    """The model, and any rival."""
    names = [analysis.model, analysis.against] if analysis.job == "compare" else [analysis.model]
    if rival := analysis.spec.against_column:
        names = names[:1]
    for name in names:
        yield f"the model of [{name}]" if name else "a model that the plan does not show"
    if rival:
        yield f"the column {rival!r}"


def _terms(formula: Formula) -> str:
    if formula.has_dot:
        made = ["every column", *(_variable(v) for v in formula.variables if not v.column)]
        crossed = any(step in ("*", ":", "/") or isinstance(step, tuple) for step in formula.steps)
        return ", ".join([*made, "and their products"] if crossed else made)
    return ", ".join(" × ".join(map(_variable, term)) for term in formula.terms())


def _variable(variable: Variable) -> str:
    def as_written(node: Expression) -> Expression:
        if node.op != "is":
            return node
        return apply("==", column(node.name), Expression("text", level=node.level))

    words = printed(variable.expression.mapped(as_written))
    if variable.knots:
        return f"a curve of {words}"
    if variable.factor:
        return f"each value of {words}"
    return words if variable.expression.op in ("column", "log", "exp", "abs") else f"({words})"


def _noise(plan: Plan, site: str, policy: Policy) -> Iterator[str]:
    if rho := plan.rho_at(site):
        each = f", for each value of {plan.person!r}" if plan.person else ""
        yield (
            f"They cost your site ε = {epsilon_for(rho, policy.delta):.3g} at δ = {policy.delta:g}"
            f"{each}, of its budget of {policy.epsilon_budget:g}, and that does not come back."
        )
        yield best_guess(rho, plan.person)
        yield "Beside them, only the names in your table's header leave without noise."


def _learned(spec: RunSpec, policy: Policy) -> Iterator[str]:
    """From one analysis with exact sums."""
    yield (
        "The coordinator gets totals however few rows lie behind them. A row with a rare outcome, "
        "or with a rare or a wild value, can be singled out."
    )
    if spec.strategy == "sealed" and (spec.points or not spec.formula):
        yield (
            "A search sends enough for someone at the coordinator who knows people's other "
            "columns to work out nearly everyone's outcome."
        )
    elif spec.scores_coarsely:
        yield (
            "A formula sends few sums about outcomes. In our tests, someone who knew people's "
            "other columns guessed their outcomes little better from them than from the model. "
            "That does not hold for a study of a few dozen rows, or with only a few events."
        )
    elif spec.strategy == "describe":
        yield (
            "To find its quartiles, the table counts the outcomes below so many values that "
            "someone at the coordinator who knows people's other columns may work out their "
            "outcomes. In a study of a few hundred rows, that is everyone's."
        )
    else:
        yield (
            "The bands of the scores are so narrow that someone at the coordinator who knows "
            "people's other columns may work out their outcomes. For a yes or no, in a study of "
            "up to a few thousand rows, that is nearly everyone's."
        )
    if spec.event and spec.strategy != "describe":
        yield (
            "The coordinator and your partners see when the study's events happened, and the "
            "coordinator can work out the other columns of a row that had one."
        )
    if spec.imputes:
        yield "Imputation can give away the outcome and the other values of a row with a gap."
    if not spec.masked:
        yield "No partner's sums hide yours, so every total is about your site alone."
    elif spec.validation == "sites":
        yield "The totals with and without your site can be subtracted, to give your own."
    elif len(spec.sites) == 2:
        yield "Your one partner can subtract its own part from any total that it sees."
    if policy.own_figures and spec.scores_coarsely:
        yield "The coordinator also gets your own counts of rows."
    elif policy.own_figures:
        yield (
            "The coordinator also gets your own counts of rows, and your own scores and summaries "
            f"if they are of {text.count(policy.min_group, 'row')} or more."
        )
    if policy.own_figures and spec.site_effects:
        yield "Your site's own baseline, such as how common the outcome is there, is published."


def _together(plan: Plan, site: str, analyses: Sequence[Analysis]) -> Iterator[str]:
    """From all those with exact sums."""
    if len(names := subtractable(plan, site)) > 1:
        yield (
            f"[{', '.join(names)}] These run at different sites, so their totals can be "
            "subtracted to give your site's own."
        )
    if len({analysis.spec.scores_coarsely for analysis in analyses}) > 1:
        yield "A formula's few sums protect no outcome that another of these analyses gives away."
    if len(analyses) > 1:
        yield "Two analyses that differ by a few rows can be subtracted, to give sums of those."
    if len(plan.sites) > 1:
        yield "Partners see the questions: the values, names and weights that are tried."
    yield (
        "Your site refuses questions that the plan does not call for. That does not keep a "
        "dishonest coordinator from working out what is read of single people, so approve only if "
        "you trust whoever runs it."
    )
