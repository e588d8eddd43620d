"""A run's rules in words that need no mathematics, with the evidence for each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from markupsafe import Markup

from arguendo.models.scorecard import reads_as_scorecard
from arguendo.report.figures import in_turns
from arguendo.report.scorecard import ScorecardView
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.schema import Column
from arguendo_core.formats.metrics import Metrics
from arguendo_core.model.model import RatedRule, RuleModel
from arguendo_core.model.words import Words
from arguendo_core.rules.rule import Body, Conjunction, Remainder
from arguendo_core.rules.wording import spelled

# An ordered list's last rule has every earlier one as an exception: in full, the page is quadratic.
MAX_EXCEPTIONS = 8
STRONGEST = 3
# A rule on fewer rows than this is marked, even if the sites allow smaller groups.
SMALL_GROUP = 5

_AND = Markup(" <i>and</i> ")


@dataclass(frozen=True)
class RuleLine:
    """`number` is the rule's place in its model, from 1. `owner` tells several models apart."""

    number: int
    owner: str
    rated: RatedRule
    conditions: Markup
    exceptions: list[Markup]
    unlisted_exceptions: int
    weight: float | None
    small: bool


@dataclass(frozen=True)
class RuleBook:
    """A rule is `small` if it is known to cover fewer than `group` rows."""

    lines: list[RuleLine]
    weighted: bool
    group: int
    scorecard: ScorecardView | None = None

    @property
    def small(self) -> int:
        return sum(line.small for line in self.lines)

    @property
    def unreported(self) -> int:
        return sum(not line.rated.support for line in self.lines)

    @property
    def strongest(self) -> list[RuleLine]:
        """The rules that do most for the most rows, with the best for each outcome first."""
        if self.scorecard:  # which has its own, and claims no class for a rule
            return []

        def strength(line: RuleLine) -> float:
            return line.rated.correct * (1 if line.weight is None else line.weight)

        telling = (line for line in self.lines if strength(line) > 0 and not line.small)
        ranked = sorted(telling, key=strength, reverse=True)
        return in_turns(ranked, lambda line: line.rated.rule.label)[:STRONGEST]


def _value(name: str) -> Markup:
    return Markup("<bdi>{}</bdi>").format(name)


def _choices(condition: Values, column: Column) -> Markup:
    *others, last = map(_value, spelled(condition, column))
    if not others:
        return "not " + last if condition.negated else last
    start, joint = ("neither ", "nor") if condition.negated else ("", "or")
    return Markup("{}{} {} {}").format(start, Markup(", ").join(others), joint, last)


def _condition(words: Words, condition: Condition) -> Markup:
    condition, column = words.shorter(condition), words.schema.by_name[condition.column]
    if condition.no_value:
        test = Markup("not recorded" if condition.missing else "impossible")
    elif condition.any_value:
        test = Markup("recorded")
    else:
        if isinstance(condition, Interval):
            test = _value(words.band(condition))
        else:
            test = _choices(condition, column)
        test += " (or not recorded)" if condition.missing else ""
    return Markup("<b>{}</b> is {}").format(words.name(column.name), test)


def _lines(model: RuleModel, owner: str, group: int) -> Iterator[RuleLine]:
    word = cache(partial(_condition, model.words))  # thousands of rules share their conditions

    def worded(body: Body) -> Markup:
        if isinstance(body, Remainder):
            return worded(body.base)
        if isinstance(body, Conjunction):
            return _AND.join(map(word, body.conditions))
        return _AND.join(model.words.phrases(body))

    for number, rated in enumerate(model.rules, 1):
        body = rated.rule.body
        exceptions = body.exceptions if isinstance(body, Remainder) else ()
        yield RuleLine(
            number,
            owner,
            rated,
            worded(body),
            [worded(exception) for exception in exceptions[:MAX_EXCEPTIONS]],
            len(exceptions[MAX_EXCEPTIONS:]),
            model.weight(rated) if rated.weights else None,
            0 < rated.support < group,
        )


def rule_book(
    models: Mapping[str, RuleModel], metrics: Metrics, times: Sequence[float] = ()
) -> RuleBook:
    """`models` are by file name, which is model-OWNER.json if there are several."""
    group = max(SMALL_GROUP, *(site.min_group for site in metrics.sites.values()))
    lines: list[RuleLine] = []
    for name, model in models.items():
        owner = name.removeprefix("model-").removesuffix(".json") if len(models) > 1 else ""
        lines += _lines(model, owner, group)
    first, *others = models.values()
    scorecard = ScorecardView(first, times) if reads_as_scorecard(first) and not others else None
    return RuleBook(lines, any(model.weighted for model in models.values()), group, scorecard)
