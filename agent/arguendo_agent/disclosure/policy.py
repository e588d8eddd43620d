"""What a site's owner allows. It lives in the site's own config, and no message can change it."""

from pydantic import BaseModel, ConfigDict, Field, field_validator

from arguendo_core import text
from arguendo_core.errors import PolicyError
from arguendo_core.settings.spec import DEFAULT_MIN_GROUP, RunSpec
from arguendo_core.settings.strategies import STRATEGIES


class Policy(BaseModel):
    """A list that is left out allows anything. By default no row may leave."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    strategies: tuple[str, ...] | None = None
    # As the site's own table names them, the target included.
    columns: tuple[str, ...] | None = None
    # The columns that a run may predict. A run discloses the names of its target's classes.
    targets: tuple[str, ...] | None = None
    # The sites that may be sent rows.
    recipients: tuple[str, ...] | None = None
    min_group: int = Field(DEFAULT_MIN_GROUP, ge=1)
    allow_rows: bool = False
    # The most distinct rows that may ever leave, sent or exposed, over all runs.
    row_budget: int | None = Field(None, ge=0)

    @field_validator("strategies")
    @classmethod
    def _known(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        for name in names or ():
            if name not in STRATEGIES:
                raise ValueError(f"there is no strategy {name!r}")
        return names

    @classmethod
    def granting(cls, strategy: str, min_group: int = DEFAULT_MIN_GROUP) -> "Policy":
        """What someone who holds all the files allows by naming a strategy."""
        return cls(min_group=min_group, allow_rows=STRATEGIES[strategy].small_rules)

    def check(self, site: str, spec: RunSpec) -> None:
        if self.strategies is not None and spec.strategy not in self.strategies:
            raise PolicyError(f"policy.strategies does not list {spec.strategy}")
        if spec.traits.sends_rows and not self.allow_rows:
            raise PolicyError(
                f"{spec.strategy} sends rows, and policy.allow_rows is false. "
                "The sealed strategy sends none"
            )
        for recipient in spec.recipients_of(site):
            if self.recipients is not None and recipient not in self.recipients:
                raise PolicyError(f"policy.recipients does not list {recipient}")
        # The study may give the target other names, and any of them could be a column here.
        name, settings = spec.study.column(spec.target)
        names = (name, *settings.names)
        for other in names:
            if not _lists(self.targets, other):
                raise PolicyError(f"policy.targets does not list {other!r}")
        if not any(_lists(self.columns, other) for other in names):
            raise PolicyError(f"policy.columns does not list the target {spec.target!r}")


def _lists(allowed: tuple[str, ...] | None, column: str) -> bool:
    return allowed is None or text.key(column) in map(text.key, allowed)
