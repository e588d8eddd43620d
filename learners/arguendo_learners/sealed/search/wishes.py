"""The user's guidance, read against the run's columns."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

from arguendo_core import text
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.errors import InputError
from arguendo_core.messages.sealed import Terms
from arguendo_core.model.linear import LinearTerm
from arguendo_core.rules.parsing import parse_body
from arguendo_core.rules.rule import Conjunction
from arguendo_core.settings.guidance import Guidance

_COMPARISON = re.compile(r"[<>=≤≥]| is ")


class Wishes:
    """`named` are further terms that must be in. A direction is 1 or −1."""

    def __init__(
        self, schema: Schema, guidance: Guidance, named: Sequence[Conjunction | LinearTerm] = ()
    ) -> None:
        self.schema = schema
        self._names = {text.key(name): name for name in schema.by_name}
        self._two_sided: set[str] = set()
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
        if not guidance.search and not self.include:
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

    def bans(self, body: Conjunction) -> bool:
        """An excluded rule bans every rule that asks the same, so that no near copy replaces it."""
        tests = body.conditions
        return any(test.column in self.banned_columns for test in tests) or any(
            all(
                any(self._alike(banned, test, len(rule.conditions) > 1) for test in tests)
                for banned in rule.conditions
            )
            for rule in self.banned_rules
        )

    def amended(self, terms: Terms) -> Terms:
        """A column's agreed terms: none if it is excluded, and with those of the included rules."""
        if len(terms.categories) == 2:
            self._two_sided.add(terms.column)
        if terms.column in self.banned_columns:
            terms = Terms(terms.column)
        rules = [item for item in self.include if isinstance(item, Conjunction)]
        tests = [test for rule in rules for test in rule.conditions if test.column == terms.column]
        cuts = {cut for t in tests if isinstance(t, Interval) for cut in (t.low, t.high)}
        names = {name for test in tests if isinstance(test, Values) for name in test.values}
        return replace(
            terms,
            thresholds=tuple(sorted({*terms.thresholds, *filter(math.isfinite, cuts)})),
            categories=tuple(sorted({*terms.categories, *names})),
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
