"""generalization.json: how the sites' models were merged, and what replacing them would gain."""

from typing import Literal

from pydantic import BaseModel

from arguendo_core.settings.merge import Conflicts, Criterion, Metric

GENERALIZATION_FILE = "generalization.json"


class Fold(BaseModel):
    """One turn of the evaluation at one site. `group` is the site's group in that turn."""

    group: str
    eta: float
    generalized: float
    delta: float


class Unit(BaseModel):
    """`eta` scores the site's own model, `generalized` its group's, and `delta` is the gain.

    Each is a mean over the ten folds, or None for the reason in `unavailable`. `folds` is empty
    where one fold has fewer rows than the site's minimum group.
    """

    group: str
    rows: int
    rules: int
    eta: float | None = None
    generalized: float | None = None
    delta: float | None = None
    unavailable: str | None = None
    folds: list[Fold] = []


class MergeStep(BaseModel):
    """One site's decision table, of `rules` rules, meets the table combined so far.

    The intersection has `created` rules, of which `conflicts` had two classes to choose from.
    The cap kept `capped` rules from being added, and `table_rules` are left after joining.
    """

    site: str
    rules: int
    created: int = 0
    conflicts: int = 0
    capped: int = 0
    table_rules: int
    skipped: bool = False


class Group(BaseModel):
    """`improvement` is σ, the mean `delta` of the sites that have one.

    `agreement` is the share of the final table's examples to which the model gives the table's
    class. `steps` are in the order of merging.
    """

    name: str
    sites: tuple[str, ...]
    improvement: float | None
    model: str
    learner: str
    rules: int
    table_rules: int
    agreement: float | None
    steps: list[MergeStep]


class Generalization(BaseModel):
    """`metric` is None if nothing was scored."""

    format: Literal["arguendo-generalization"] = "arguendo-generalization"
    version: Literal[1] = 1
    metric: Metric | None
    conflicts: Conflicts
    grouping: Literal["one", "named"] | Criterion
    table_cap: int
    groups: list[Group]
    units: dict[str, Unit]
    notes: list[str]
