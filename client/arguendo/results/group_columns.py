"""The last columns of Table 1: each standardised difference and test, with their footnotes."""

from arguendo.results.tables import NO_FIGURE, p_value
from arguendo_core import text
from arguendo_core.formats.description import Description, GroupTest, TestName

_TESTS: dict[TestName, str] = {
    "welch": "Welch’s t-test",
    "anova": "Welch’s one-way ANOVA",
    "wilcoxon": "Wilcoxon’s rank-sum test on binned values",
    "kruskal": "Kruskal and Wallis’s test on binned values",
    "pearson": "Pearson’s chi-square test",
    "fisher": "Fisher’s exact test",
    "simulated": "Fisher’s exact test by simulation",
}
_MARKS, _PARTIAL = "ᵃᵇᶜᵈᵉᶠᵍ", "†"
_UNTESTED = {
    "people": "No P is given, since one person’s rows are not independent.",
    "periods": "No P is given, since with entry times several rows may be one person’s.",
}


class GroupColumns:
    """There are none unless they are `shown`, and the description has comparisons."""

    def __init__(self, description: Description, shown: bool = True) -> None:
        self._description = description
        self._found = description.comparisons if shown else {}
        tests = (test for own in self._found.values() for test in (own.test, own.rank_test))
        self._marks = dict(zip(dict.fromkeys(t.name for t in tests if t), _MARKS, strict=False))
        self.header = ["SMD"] if self._found else []
        if self._found and not description.untested:
            self.header.append("P")

    def cells(self, column: str) -> list[str]:
        if not (own := self._found.get(column)):
            return []
        size = NO_FIGURE
        if own.difference is not None:
            margin = f" ± {max(own.margin, 0.01):.2f}" if own.margin else ""
            size = f"{own.difference:,.2f}{margin}"
        size += _PARTIAL if own.partial else ""
        return [size, self._p(own.test)][: len(self.header)]

    def rank_cells(self, column: str) -> list[str]:
        """For the line of medians. Under noise there is no rank test."""
        own = self._found.get(column)
        if own is None or self._description.noisy or self._description.untested:
            return []
        return ["", self._p(own.rank_test)]

    def _p(self, test: GroupTest | None) -> str:
        return f"{p_value(test.p_value)}{self._marks[test.name]}" if test else NO_FIGURE

    def methods(self) -> str:
        if not self._found:
            return ""
        tests = (
            text.listed([_TESTS[name] for name in self._marks], most=None) if self._marks else ""
        )
        means = " and by ".join(filter(None, ["standardised differences", tests]))
        noise = ", allowing for the noise" if self._description.noisy else ""
        return f"The outcome’s groups were compared by {means}{noise}."

    def footnotes(self) -> list[str]:
        description = self._description
        if not self._found:
            return []
        lines = ["SMD is the absolute standardised difference between the groups"]
        lines[0] += ", averaged over their pairs." if len(description.by_class) > 2 else "."
        if self._marks:
            tests = ", ".join(f"{mark}{_TESTS[name]}" for name, mark in self._marks.items())
            lines.append(f"P is from {tests}. Missing values are left out.")
        if description.untested:
            lines.append(_UNTESTED[description.untested])
        if description.noisy:
            lines.append("These figures allow for the noise.")
        if description.endings:
            lines.append("The groups are how follow-up ended, whatever its length.")
        if any(own.partial for own in self._found.values()):
            lines.append(
                f"{_PARTIAL} Withheld categories are joined, and groups with no figure are left "
                "out. P takes withheld gaps as would make it highest"
                + ("." if description.noisy else ", and ± is how far they could move the SMD.")
            )
        return lines
