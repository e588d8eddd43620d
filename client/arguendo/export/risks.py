"""A model's risks by a time, from its family's own formula, in another language."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

from arguendo_core.model.model import RuleModel

_Code = TypeVar("_Code")


@dataclass(frozen=True)
class _Written(Generic[_Code]):
    code: _Code
    joined: Callable[[str, _Code, _Code | float], _Code]

    def _with(self, operator: str, other: Any) -> Self:
        operand = other.code if isinstance(other, _Written) else float(other)
        return replace(self, code=self.joined(operator, self.code, operand))

    def __add__(self, other: Any) -> Self:
        return self._with("+", other)

    def __sub__(self, other: Any) -> Self:
        return self._with("-", other)

    def __mul__(self, other: Any) -> Self:
        return self._with("*", other)

    def __truediv__(self, other: Any) -> Self:
        return self._with("/", other)


def risks(
    model: RuleModel,
    ratios: Sequence[_Code],
    times: Mapping[str, float],
    joined: Callable[[str, _Code, _Code | float], _Code],
    chance: Callable[[_Code], _Code],
) -> dict[str, _Code]:
    """By name, from the hazard ratio in each of the model's parts.

    `joined` writes an operator and its two operands, and `chance` writes 1 - exp(-x).
    """
    amounts = [_Written(ratio, joined) for ratio in ratios]
    parts = [part.family for part in model.parts]
    return {
        name: model.family.incidence(
            amounts, parts, (None, time), lambda hazard: _Written(chance(hazard.code), joined)
        ).code
        for name, time in times.items()
    }
