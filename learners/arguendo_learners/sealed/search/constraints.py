"""The user's guidance, read against the run's columns."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

from arguendo_core import text
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.errors import InputError
from arguendo_core.messages.queries import Binning
from arguendo_core.model.linear import LinearTerm
from arguendo_core.rules.parsing import parse_body
from arguendo_core.rules.rule import Conjunction
from arguendo_core.rules.wording import describe_body
from arguendo_core.settings.guidance import Guidance
from arguendo_core.settings.spec import RunSpec

_COMPARISON = re.compile(r"[<>=≤≥]| is ")


def is_rule(words: str) -> bool:
    """Whether an entry of the guidance reads as a rule, and not as a column's name."""
    return bool(_COMPARISON.search(words))


def too_many(terms: int, max_rules: int) -> InputError:
    return InputError(
        f"guidance: include makes {terms} terms, counting each category, but --max-rules is "
        f"{max_rules}. Raise it, or include fewer."
    )


def conflict(included: str, cause: str) -> InputError:
    return InputError(f"guidance: {included!r} is included, against {cause}. Take one of them out.")


def _cuts(rule: Conjunction) -> set[tuple[str, float]]:
    tests = (t for t in rule.conditions if isinstance(t, Interval) and not t.no_value)
    return {(t.column, cut) for t in tests for cut in (t.low, t.high) if math.isfinite(cut)}


class Constraints:
    """The terms that must be in the model, those that may not, and the monotone columns.

    `named` are more terms that must be in, and `further` the columns of any others, such as a
    formula's. Only a `bare` fit may have none and no search. A direction is 1 or −1, and `risk_of`
    is the place of the class that it is about, if the guidance names one.
    """

    def __init__(
        self,
        schema: Schema,
        guidance: Guidance,
        named: Sequence[Conjunction | LinearTerm] = (),
        further: Collection[str] = (),
        bare: bool = False,
    ) -> None:
        self.schema, self._further = schema, set(further)
        self._names = {text.key(name): name for name in schema.by_name}
        self._two_sided = {column.name for column in schema.columns if column.pair}
        self.include = [*(self._read(words, "include") for words in guidance.include), *named]
        exclude = [self._read(words, "exclude") for words in guidance.exclude]
        self.banned_columns = {item for item in exclude if isinstance(item, str)}
        self.banned_rules = [item for item in exclude if isinstance(item, Conjunction)]
        self.directions = {self._number(name, "increasing"): 1 for name in guidance.increasing}
        self.directions |= {self._number(name, "decreasing"): -1 for name in guidance.decreasing}
        if self.directions and len(schema.classes) > 2:
            raise InputError(
                "guidance: increasing and decreasing are about one risk, but the target has "
                f"{len(schema.classes)} classes. Leave them out, or make the target a yes or no."
            )
        self.risk_of = None if guidance.risk_of is None else self._class(guidance.risk_of)
        for item in self.include:
            self.check_included(item)
        if not (guidance.search or self.include or further or bare):
            raise InputError("guidance: with search = false, list the predictors under include.")

    def _read(self, words: str, key: str) -> str | Conjunction:
        if text.key(words) in self._names or not _COMPARISON.search(words):
            return self._column(words, key)
        try:
            return parse_body(words, self.schema)
        except InputError as error:
            raise InputError(f"guidance: {key}: {error}") from None

    def _column(self, words: str, key: str) -> str:
        if text.key(words) in self._names:
            return self._names[text.key(words)]
        close = get_close_matches(text.key(words), self._names, 1)
        hint = f"Did you mean {self._names[close[0]]!r}?" if close else "Check its spelling."
        raise InputError(f"guidance: {key} names {words!r}, which is not a predictor. {hint}")

    def _number(self, words: str, key: str) -> str:
        name = self._column(words, key)
        if self.schema.by_name[name].kind is Kind.CATEGORY:
            raise InputError(
                f"guidance: {key} names {name!r}, whose categories have no order. Give them one in "
                "the study schema (categories = [...], ordered = true), or leave the column out."
            )
        return name

    def _class(self, name: str) -> int:
        keys = [text.key(label) for label in self.schema.classes]
        if len(keys) != 2 or text.key(name) not in keys:
            raise InputError(
                f"guidance: risk_of names {name!r}, which is not one of two classes of "
                f"{self.schema.target!r}. Check its spelling, or leave it out."
            )
        return keys.index(text.key(name))

    def check_included(self, item: str | Conjunction | LinearTerm) -> None:
        """Refuse a term that other guidance forbids.

        A rule may have another threshold than an excluded one, since that is how one is moved.
        """
        if not isinstance(item, Conjunction):
            name = item if isinstance(item, str) else item.column
            if name in self.banned_columns:
                raise conflict(name, "an excluded column")
            return
        words = describe_body(item, self.schema)
        if not self.banned_columns.isdisjoint(item.by_column):
            raise conflict(words, "an excluded column")
        for rule in self.banned_rules:
            if self._uses(item, rule) and _cuts(rule) <= _cuts(item):
                raise conflict(words, f"the excluded {describe_body(rule, self.schema)!r}")
        needed = {
            way * self.directions[test.column]
            for test in item.conditions
            if isinstance(test, Interval) and test.column in self.directions and not test.no_value
            for way, end in ((1, test.low), (-1, test.high))
            if math.isfinite(end)
        }
        if len(needed) > 1:
            raise conflict(words, "increasing or decreasing")

    def bans(self, body: Conjunction) -> bool:
        """Whether a rule is excluded, or asks the same as one that is, as a near copy would."""
        return not self.banned_columns.isdisjoint(body.by_column) or any(
            self._uses(body, rule) for rule in self.banned_rules
        )

    def _uses(self, body: Conjunction, rule: Conjunction) -> bool:
        return all(
            any(self._alike(banned, test, len(rule.conditions) > 1) for test in body.conditions)
            for banned in rule.conditions
        )

    def columns(self, search: bool) -> set[str]:
        """The predictors that a term may use."""
        used = set(self.schema.by_name) - self.banned_columns if search else set()
        used |= self._further
        for item in self.include:
            if isinstance(item, Conjunction):
                used.update(item.by_column)
            else:
                used.add(item if isinstance(item, str) else item.column)
        return used

    def check_room(self, spec: RunSpec, categories: Mapping[str, Sequence[str]]) -> None:
        """Refuse, from what is public and so before anything is spent, what cannot be included."""
        terms = 0
        for item in self.include:
            terms += max(len(categories.get(item, ())) - 1, 1) if isinstance(item, str) else 1
            name = item.column if isinstance(item, LinearTerm) else item
            numeric = isinstance(name, str) and self.schema.by_name[name].kind is not Kind.CATEGORY
            if spec.rules_only and numeric:
                raise InputError(
                    f"guidance: including {name!r} needs a linear term, which --rules-only does "
                    "not allow. Include a rule on that column instead."
                )
        if terms > spec.max_rules:
            raise too_many(terms, spec.max_rules)

    def amended(self, binning: Binning) -> Binning:
        """A column's binning, with the thresholds and names of the included rules."""
        if len(binning.categories) == 2:
            self._two_sided.add(binning.column)
        rules = [item for item in self.include if isinstance(item, Conjunction)]
        tests = [
            test for rule in rules for test in rule.conditions if test.column == binning.column
        ]
        cuts = {cut for t in tests if isinstance(t, Interval) for cut in (t.low, t.high)}
        names = {name for test in tests if isinstance(test, Values) for name in test.values}
        others = len(binning.categories) + 1, len(names.union(binning.categories)) + 1
        return replace(
            binning,
            thresholds=tuple(sorted({*binning.thresholds, *filter(math.isfinite, cuts)})),
            categories=tuple(sorted({*binning.categories, *names})),
            skipped=tuple(others[1] if cell == others[0] else cell for cell in binning.skipped),
        )

    def _alike(self, banned: Condition, test: Condition, joining: bool) -> bool:
        """Whether a test asks the same of its column, or the opposite, whatever its threshold."""
        if banned.column != test.column:
            return False
        if banned.no_value or banned.any_value:
            return test.no_value or test.any_value or test.missing
        if test.no_value or test.any_value:
            return False
        if isinstance(banned, Values) and isinstance(test, Values) and not joining:
            return banned.column in self._two_sided or not banned.values.isdisjoint(test.values)
        return True
