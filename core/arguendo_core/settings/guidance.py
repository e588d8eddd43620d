"""What an expert tells `sealed` about the model."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from arguendo_core import text
from arguendo_core.host import files

# One name may stand without its brackets.
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
]


class Guidance(BaseModel):
    """`include` and `exclude` hold column names, or rules as `arguendo show` words them.

    The risk may only rise with an `increasing` column, and only fall with a `decreasing` one. Of
    two classes, `risk_of` names the one meant: by default the event. Without `search`, the model
    has just the included terms. `penalty` is the ridge on those.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    version: Literal[1] = 1
    include: Names = ()
    exclude: Names = ()
    increasing: Names = ()
    decreasing: Names = ()
    risk_of: str | None = None
    search: bool = True
    penalty: float = Field(0, ge=0)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for first, second in (("include", "exclude"), ("increasing", "decreasing")):
            keys = set(map(text.key, getattr(self, first)))
            for name in getattr(self, second):
                if text.key(name) in keys:
                    raise ValueError(f"{name!r} is under both {first} and {second}")
        return self


def read_guidance(source: str | os.PathLike[str] | Mapping[str, Any] | None) -> Guidance:
    """From a TOML file, or from the same settings as a mapping."""
    if isinstance(source, str | os.PathLike):
        return files.validated(Guidance, files.read_toml(Path(source)), source)
    return files.validated(Guidance, source or {}, "guidance")
