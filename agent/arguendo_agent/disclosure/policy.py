"""What a site's owner allows. It lives in the site's own config, and no message can change it."""

from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from arguendo_core import text
from arguendo_core.data import declared
from arguendo_core.data.study import ColumnSettings, StudySchema
from arguendo_core.errors import PolicyError
from arguendo_core.reading import load_study
from arguendo_core.settings.plan import Plan
from arguendo_core.settings.spec import DEFAULT_DELTA, DEFAULT_MIN_GROUP, RunSpec
from arguendo_core.settings.strategies import MAX_SITES, TRAITS

# Four runs at the operator's default of ε = 4.
DEFAULT_EPSILON_BUDGET = 10.0


class Policy(BaseModel):
    """A site's level of trust, and its limits. A list that is left out allows anything.

    By default only totals with noise leave, within `epsilon_budget`. `allow_exact` trusts the
    coordinator's host with exact totals, and `allow_rows` trusts other sites with rows. Neither
    implies the other. The owner's approval of a plan stands in for `allow_exact`, in that plan.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    strategies: tuple[str, ...] | None = None
    # As the site's own table names them, the target included.
    columns: tuple[str, ...] | None = None
    # What a run may take as its target, event, exposure or entry. It discloses class names.
    targets: tuple[str, ...] | None = None
    # The sites that may be sent rows.
    recipients: tuple[str, ...] | None = None
    min_group: int = Field(DEFAULT_MIN_GROUP, ge=1)
    # Whether a run that sends no row may go without noise.
    allow_exact: bool = False
    # Whether the strategies that send rows, or rules about less than a group, may do so.
    allow_rows: bool = False
    # The most distinct rows that may ever leave, sent or exposed, over all runs.
    row_budget: int | None = Field(None, ge=0)
    require_masks: bool = False
    # The only other sites with which this one takes part, and the fewest of them. These are
    # names, which prove nothing: noise is shared only with keys that the owner has accepted.
    partners: tuple[str, ...] | None = None
    min_partners: int = Field(0, ge=0)
    # Whether anything may leave that is about this site alone: its row count, scores or rules.
    own_figures: bool = True
    # Whether rows may pass through the coordinator, encrypted from site to site.
    relay: bool = False
    # The most that one run with noise may cost, and that all those in the ledger may together.
    max_epsilon: float | None = Field(None, gt=0, le=10**6)
    epsilon_budget: float = Field(DEFAULT_EPSILON_BUDGET, gt=0, le=10**6)
    # At which both caps are measured.
    delta: float = Field(DEFAULT_DELTA, ge=1e-30, le=0.1)
    # Whether to refuse every run without noise. It overrules `allow_rows`.
    require_noise: bool = False
    # Whether to take part only in plans that the owner has approved, even with noise.
    require_approval: bool = False
    # The column, as the site's own table names it, that every run with noise must take as --person.
    person: str | None = Field(None, min_length=1)
    # How many accepted partners may give their noise away, with the bound still whole.
    colluders: int = Field(1, ge=0, le=MAX_SITES)
    # The only study schema that a run may use. A config gives the path of its file.
    study_schema: StudySchema | None = None

    @field_validator("study_schema", mode="before")
    @classmethod
    def _read(cls, schema: object) -> object:
        return load_study(Path(schema)) if isinstance(schema, str | Path) else schema

    @model_validator(mode="after")
    def _noise_is_bounded(self) -> Self:
        if self.require_noise and self.allow_exact:
            raise ValueError("require_noise contradicts allow_exact. Take one of them out")
        return self

    @field_validator("strategies")
    @classmethod
    def _known(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        for name in names or ():
            if name not in TRAITS:
                raise ValueError(f"there is no strategy {name!r}")
        return names

    @classmethod
    def granting(
        cls, strategy: str, min_group: int = DEFAULT_MIN_GROUP, spec: RunSpec | None = None
    ) -> "Policy":
        """What someone who holds all the files allows: exact sums, or one run at its epsilon."""
        if spec and spec.epsilon:
            delta = spec.delta or DEFAULT_DELTA
            return cls(min_group=min_group, epsilon_budget=spec.epsilon, delta=delta)
        return cls(min_group=min_group, allow_exact=True, allow_rows=TRAITS[strategy].small_rules)

    def check(self, site: str, spec: RunSpec) -> None:
        """Refuse a run that the policy forbids. The ledger holds it to the budgets."""
        if self.require_approval:
            raise PolicyError(
                "policy.require_approval is true, so it takes part only in plans that its owner "
                "has approved. Write the analysis in a plan, for `arguendo study`"
            )
        if self.strategies is not None and spec.strategy not in self.strategies:
            raise PolicyError(f"policy.strategies does not list {spec.strategy}")
        if self.strategies is not None and spec.subgroups and "validate" not in self.strategies:
            raise PolicyError("policy.strategies does not list validate, which --subgroups needs")
        if spec.epsilon is None:
            self._check_trust(spec)
        for recipient in spec.recipients_of(site):
            if self.recipients is not None and recipient not in self.recipients:
                raise PolicyError(f"policy.recipients does not list {recipient}")
        self._check_company(site, spec)
        self._check_masks(spec)
        self._check_study(spec)
        for column in spec.outcome_columns:
            self._check_target(column, spec)
        self._check_person(spec)
        derivations = spec.study.derivations
        if spec.weights:
            self._check_offered(spec.weights, "the weights", spec)
        for column in sorted(derivations.tested):
            self._check_offered(column, "a criterion's column", spec)
        for column in sorted(spec.formula.columns) if spec.formula else ():
            if derivations.get(column):
                self._check_offered(column, "the formula's column", spec)

    def needs_approval(self, site: str, plan: Plan) -> bool:
        exact = any(site in own.spec.sites and not own.spec.epsilon for own in plan.analyses)
        return self.require_approval or (exact and not self.allow_exact)

    def once_approved(self) -> Self:
        """What holds for an approved plan. `require_noise` still refuses exact sums."""
        return self.model_copy(update={"allow_exact": True, "require_approval": False})

    def check_plan(self, site: str, plan: Plan) -> None:
        """Refuse what no single analysis shows: exact totals that, by subtraction, are unmasked."""
        if (self.require_masks or not self.own_figures) and (names := subtractable(plan, site)):
            key = "require_masks is true" if self.require_masks else "own_figures is false"
            raise PolicyError(
                f"policy.{key}, and the exact totals of {text.listed(map(repr, names))}, whose "
                "sites differ, could be subtracted to give this site's own. Run them at the same "
                "sites, or at sites that do not overlap"
            )

    def person_headers(self, spec: RunSpec) -> tuple[str, ...]:
        """What the person's column may be called here. No study schema can overrule the owner."""
        if not spec.person:
            return ()
        if self.person and spec.is_person(self.person):
            return (self.person,)
        name, settings = spec.study.column(spec.person)
        return name, *settings.names

    def _check_person(self, spec: RunSpec) -> None:
        if spec.epsilon and self.person and not spec.is_person(self.person):
            raise PolicyError(
                f"policy.person demands a bound for each person. Add --person {self.person}"
            )
        if spec.person and not any(_lists(self.columns, h) for h in self.person_headers(spec)):
            raise PolicyError(f"policy.columns does not list the person's column {spec.person!r}")

    def _check_trust(self, spec: RunSpec) -> None:
        """A run without noise needs the level of trust that its strategy stands on."""
        traits = spec.traits
        if self.require_noise:
            raise PolicyError("policy.require_noise is true. Run sealed, without --exact")
        if traits.sends_rows and not self.allow_rows:
            raise PolicyError(
                f"{spec.strategy} sends rows, and policy.allow_rows is false. "
                "The sealed strategy sends none"
            )
        if self.allow_exact or (self.allow_rows and traits.small_rules):
            return
        if traits.uses_learner:
            raise PolicyError(
                f"{spec.strategy} sends this site's own rules with no noise, and "
                "policy.allow_exact is false. Run sealed, or ask the site's owner to set it"
            )
        raise PolicyError(
            "the run asks for exact sums, and policy.allow_exact is false. Run without --exact, "
            "or write the analysis in a plan, for `arguendo study`, which the site's owner can "
            "approve for one use"
        )

    def _check_masks(self, spec: RunSpec) -> None:
        if spec.masked or (self.own_figures and not self.require_masks):
            return
        name = "require_masks" if self.require_masks else "own_figures"
        raise PolicyError(
            f"policy.{name} demands masks, and this run has none. Masks need two or more sites "
            "that learn one model"
        )

    def _check_target(self, column: str, spec: RunSpec) -> None:
        """It holds for the table's own columns, whatever is derived from them."""
        for raw in sorted(spec.study.derivations.raw([column])):
            # The study may give the target other names, and any of them could be a column here.
            name, settings = spec.study.column(raw)
            for other in (name, *settings.names):
                if not _lists(self.targets, other):
                    whose = (
                        f", which {column!r} is derived from"
                        if spec.study.derivations.get(column)
                        else ""
                    )
                    raise PolicyError(f"policy.targets does not list {other!r}{whose}")
        parts = ("target", "event", "exposure", "entry")
        part = next(part for part in parts if getattr(spec, part) == column)
        self._check_offered(column, f"the {part}", spec)

    def _check_offered(self, column: str, part: str, spec: RunSpec) -> None:
        """The table is read without the other columns. This says so before it is opened."""
        derivations = spec.study.derivations
        for raw in sorted(derivations.raw([column])):
            name, settings = spec.study.column(raw)
            if not any(_lists(self.columns, header) for header in (name, *settings.names)):
                what = f"{part} {column!r}"
                if derivations.get(column):
                    what = f"{raw!r}, which {what} is derived from"
                raise PolicyError(f"policy.columns does not list {what}")

    def _check_study(self, spec: RunSpec) -> None:
        """A run may leave out a column that the pinned schema only names, as `init` adds some."""
        if not (pinned := self.study_schema):
            return
        run, bare = spec.study.columns, ColumnSettings()
        columns = {name: own for name, own in pinned.columns.items() if own != bare or name in run}
        if pinned.shared().model_copy(update={"columns": columns}) != spec.study:
            raise PolicyError("the run's --schema is not the one in policy.study_schema")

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
        if spec.epsilon and spec.site_effects:
            raise PolicyError(
                "policy.own_figures is false, and under noise --site-effects measures this site's "
                "own baseline. Run without it, or with --exact"
            )
        unlisted = not (spec.response or declared.classes_of(spec.study, spec.target))
        if spec.study.where and unlisted and not spec.epsilon:
            raise PolicyError(
                "policy.own_figures is false, and its class names would show which of this site's "
                f"rows meet the criteria. List the categories of {spec.target!r} in the schema"
            )
        if spec.validation == "sites":
            raise PolicyError(
                "policy.own_figures is false, and the totals with and without this site would "
                "show its own. Use --validate folds"
            )
        if (spec.quorum or len(spec.sites)) < len(spec.sites):
            raise PolicyError(
                "policy.own_figures is false, and under a quorum the totals with and without this "
                "site would show its own. Run without --quorum"
            )


def subtractable(plan: Plan, site: str) -> list[str]:
    """The exact analyses whose totals, added and subtracted, give a site's part alone.

    That may take several: the total of A, B and C, less that of A and that of B, is C's.
    """
    exact = [analysis for analysis in plan.analyses if not analysis.spec.epsilon]
    totals = np.array([[name in own.spec.sites for own in exact] for name in plan.sites], float)
    alone = np.array([name == site for name in plan.sites], float)
    factors = np.linalg.lstsq(totals, alone)[0]
    if not np.allclose(totals @ factors, alone):
        return []
    return [own.name for own, factor in zip(exact, factors.round(6), strict=True) if factor]


def _lists(allowed: tuple[str, ...] | None, column: str) -> bool:
    return allowed is None or text.key(column) in map(text.key, allowed)
