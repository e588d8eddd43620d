"""The check of proportional hazards, as metrics.json holds it."""

from typing import Literal

from pydantic import BaseModel

ALL_TERMS = "All terms"


class Trend(BaseModel):
    """The test that a term's hazard ratios do not change with time.

    With one weight, it says whether that ratio is `rising`. With several, it has those `within`.
    """

    term: str
    chi_square: float
    df: int
    p: float
    rising: bool | None = None
    within: list["Trend"] = []


class HazardsCheck(BaseModel):
    """Of the model or, where events compete, of that of one `cause`. Or the `reason` for none."""

    cause: str = ""
    method: Literal["score", "robust score", "early against late"] | None = None
    terms: list[Trend] = []
    overall: Trend | None = None
    reason: str = ""
