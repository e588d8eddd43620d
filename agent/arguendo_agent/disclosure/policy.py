"""What a site's owner allows. It lives in the site's own config, and no message can change it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from arguendo_core import text
from arguendo_core.errors import PolicyError, ProtocolError
from arguendo_core.messages.statistics import Protection
from arguendo_core.settings.spec import DEFAULT_MIN_GROUP, RunSpec
from arguendo_core.settings.strategies import STRATEGIES


class Policy(BaseModel):
    """A list that is left out allows anything. By default no row may leave."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    strategies: tuple[str, ...] | None = None
    # As the site's own table names them, the target included.
    columns: tuple[str, ...] | None = None
    # The columns that a run may take as its target, event or exposure. It discloses class names.
    targets: tuple[str, ...] | None = None
    # The sites that may be sent rows.
    recipients: tuple[str, ...] | None = None
    min_group: int = Field(DEFAULT_MIN_GROUP, ge=1)
    allow_rows: bool = False
    # The most distinct rows that may ever leave, sent or exposed, over all runs.
    row_budget: int | None = Field(None, ge=0)
    # Where `min_group` counts. Under "study", the site adds even one row to a masked total.
    groups: Literal["site", "study"] = "site"
    require_masks: bool = False
    # The only other sites with which this one takes part, and the fewest of them.
    partners: tuple[str, ...] | None = None
    min_partners: int = Field(0, ge=0)
    # Whether anything may leave that is about this site alone: its row count, scores or rules.
    own_figures: bool = True
    # Whether rows may pass through the coordinator, encrypted from site to site.
    relay: bool = False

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
        return cls(min_group=min_group, allow_rows=STRATEGIES[strategy].small_rules, groups="study")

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
        self._check_company(site, spec)
        for column in spec.outcome_columns:
            self._check_target(column, spec)

    def _check_target(self, column: str, spec: RunSpec) -> None:
        # The study may give the target other names, and any of them could be a column here.
        name, settings = spec.study.column(column)
        names = (name, *settings.names)
        for other in names:
            if not _lists(self.targets, other):
                raise PolicyError(f"policy.targets does not list {other!r}")
        if not any(_lists(self.columns, other) for other in names):
            part = "target" if column == spec.target else "event" if spec.event else "exposure"
            raise PolicyError(f"policy.columns does not list the {part} {column!r}")

    def _check_company(self, site: str, spec: RunSpec) -> None:
        others = [other for other in spec.sites if other != site]
        for other in others:
            if self.partners is not None and other not in self.partners:
                raise PolicyError(f"policy.partners does not list {other}")
        if len(others) < self.min_partners:
            raise PolicyError(
                f"policy.min_partners is {self.min_partners}, and the run has "
                f"{text.count(len(others), 'other site')}"
            )
        if self.own_figures:
            return
        if spec.traits.uses_learner:
            raise PolicyError(
                f"{spec.strategy} sends this site's own rules, and policy.own_figures is false. "
                "The sealed strategy can do without them"
            )
        if (spec.quorum or len(spec.sites)) < len(spec.sites):
            raise PolicyError(
                "policy.own_figures is false, and under a quorum the totals with and without this "
                "site would show its own. Run without --quorum"
            )

    def check_protection(self, protection: Protection, spec: RunSpec) -> None:
        if protection.masked and len(spec.sites) < 2:
            raise ProtocolError("masks need two sites")
        if protection.study_groups and (not protection.masked or spec.traits.small_rules):
            raise ProtocolError("this run cannot count groups over the study")
        if protection.study_groups and self.groups != "study":
            raise PolicyError('policy.groups is "site", so groups may not count over the study')
        demands = {"require_masks": self.require_masks, "own_figures": not self.own_figures}
        for name in filter(demands.get, () if protection.masked else demands):
            raise PolicyError(
                f"policy.{name} demands masks, and this run has none. Masks need two or more sites "
                "that learn one model, with Arguendo 0.2 or later at each and at the coordinator"
            )


def _lists(allowed: tuple[str, ...] | None, column: str) -> bool:
    return allowed is None or text.key(column) in map(text.key, allowed)
