"""The choices that the `merge` strategy leaves to its user."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

FOLDS = 10

Conflicts = Literal["votes", "examples", "volume"]
Criterion = Literal["size", "agreement"]
Metric = Literal["macro-f1", "accuracy"]


class MergeSettings(BaseModel):
    """With neither `groups` nor `cluster`, all the sites form one group."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    conflicts: Conflicts = "votes"
    # The most rules in one site's model, and in any decision table.
    base_rules: int = Field(30, ge=1, le=1000)
    table_cap: int = Field(2000, ge=1, le=20_000)
    # Each site's group.
    groups: dict[str, str] = {}
    cluster: Criterion | None = None
    # How many groups `cluster` makes: by default as many as separate the models best.
    clusters: int | None = Field(None, ge=1)
    # Whether to score, over ten folds, how well each group's model replaces its sites' own.
    evaluate: bool = False
    metric: Metric = "macro-f1"

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.groups and self.cluster:
            raise ValueError("name the groups or cluster the sites, not both")
        if self.clusters and not self.cluster:
            raise ValueError("a number of clusters needs a criterion to cluster by")
        names = set(self.groups.values())
        # A group's name becomes part of a file name, and some file systems ignore case.
        for name in sorted(names):
            if not 0 < len(name) <= 64 or not name.isprintable() or set(name) & set("/\\"):
                raise ValueError(
                    f"a group's name has 1 to 64 printable characters and no slash, unlike {name!r}"
                )
        if len({name.casefold() for name in names}) < len(names):
            raise ValueError("two groups' names differ only in case")
        return self
