"""Competing risks: a cause-specific hazard for each kind of event, and cumulative incidences."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Self

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.bits import Mask
from arguendo_core.data.response import CENSORED
from arguendo_core.data.schema import Schema
from arguendo_core.errors import InputError
from arguendo_core.families.arithmetic import Amount, total
from arguendo_core.families.base import Family, Targets
from arguendo_core.families.survival import Survival


class Competing(Survival):
    """The hazard of one `cause`, for which a row that has another event is censored there."""

    has_parts = True
    other_parts = "(rare causes)"

    def check(self) -> None:
        super().check()
        if not self.cause:
            raise ValueError("competing risks name their cause")

    @property
    def part_column(self) -> str:
        return self.event

    @property
    def part(self) -> str:
        return self.cause

    def of_part(self, name: str) -> Self:
        return self.replace(cause=name)

    def in_part(self, targets: Targets, members: Mask) -> Targets:
        return np.vstack([targets[0], members, *targets[2:]])

    def across_sites(self) -> Self:
        """One cause's hazard gives no mean risk to match, so Breslow's baseline must do."""
        return self

    def incidence(
        self,
        ratios: Sequence[Amount],
        parts: Sequence[Family],
        span: tuple[float | Floats | None, float],
        chance: Callable[[Amount], Amount],
    ) -> Amount:
        """While no hazard changes, each cause has its share of those who have any event.

        That is exact, so the causes add up to the risk of any. Where a baseline steps, it is the
        exponential of the hazards' matrix, as in R's multi-state `survfit`.
        """
        (since, time), causes = span, [self, *parts]
        cuts = sorted({0.0, time, *(t for c in causes for t in c.baseline_times if t < time)})
        upto = np.array([cause.cumulative_hazard(np.array(cuts)) for cause in causes]).T
        before = [0 if since is None else cause.cumulative_hazard(since) for cause in causes]

        def weighed(hazards: Sequence[Floats]) -> Amount:
            return total(ratio * hazard for ratio, hazard in zip(ratios, hazards, strict=True))

        @lru_cache(2)  # one stretch ends where the next starts
        def gone(cut: int) -> Amount:
            return chance(
                weighed([np.maximum(h - b, 0) for h, b in zip(upto[cut], before, strict=True)])
            )

        rises = np.diff(upto, axis=0)
        if not (stretches := np.flatnonzero(rises[:, 0] > 0).tolist()):
            return ratios[0] * 0.0
        shares = (ratios[0] * float(rises[at, 0]) / weighed(rises[at]) for at in stretches)
        pairs = zip(stretches, shares, strict=True)
        return total((gone(at + 1) - gone(at)) * share for at, share in pairs)

    def no_such_part(self, names: Sequence[str], noisy: bool) -> InputError:
        few = "too few rows to show through the noise" if noisy else "no group of rows"
        known = (
            f"These can be named: {text.listed(map(repr, names))}" if names else "None has enough"
        )
        return InputError(
            f"--cause {self.cause!r} is the value of {self.event!r} in {few}. {known}. A study "
            "schema can join several values by aliases."
        )

    def parted(
        self, names: Sequence[str], plain: Sequence[str], unplaced: bool, kindless: bool
    ) -> Iterator[str]:
        if others := [name for name in names if text.key(name) != text.key(self.cause)]:
            yield (
                f"Competing events in {self.event!r}, each with a hazard of its own: "
                f"{', '.join(map(repr, others))}. If one of these means that the row was censored, "
                "give it that alias in a study schema."
            )
        else:
            yield (
                f"Warning: no other kind of event has enough rows to compete with {self.cause!r}. "
                f"{text.listed(map(repr, CENSORED))} in {self.event!r} mark a censored row. If one "
                "of those is an event, give it another name by an alias in a study schema."
            )
        words = [name for name in names if name != self.other_parts and not name.isdigit()]
        if words and any(name.isdigit() for name in others):
            yield (
                f"Warning: {self.event!r} holds both numbers and words. If the sites write one "
                "kind of event in two ways, it competes with itself and every risk is too low. "
                "Join the two by an alias in a study schema."
            )
        if plain:
            yield f"Too rare for terms, and given only a baseline hazard: {', '.join(plain)}."
        if unplaced:
            yield "Less than a group of events, of kinds too rare to name, count as censored."
        if not kindless:
            yield (
                f"Warning: no row is censored. Only {text.listed(map(repr, CENSORED))} in "
                f"{self.event!r} mean that, and any other value is a competing event, which lowers "
                'every risk. A study schema can add others, as in aliases = { censored = ["2"] }.'
            )

    def described(self, schema: Schema) -> str:
        return f"the time to {self.cause!r} ({schema.shown(self.event)}), among competing events"

    def regression(self, schema: Schema, exact: bool, by_site: bool) -> str:
        return (
            f"cause-specific {super().regression(schema, exact, by_site)}. The competing events "
            "had hazards of their own, and risks are cumulative incidences"
        )

    def cautions(self) -> Iterator[str]:
        yield from super().cautions()
        yield (
            "Hazard ratios are cause-specific: they compare rows that have had no event yet. A "
            f"risk is the cumulative incidence of {self.cause!r}, and so depends on the competing "
            "events' terms too. A term may raise the hazard and yet lower the risk."
        )
