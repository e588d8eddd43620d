"""The settings of a run."""

from itertools import combinations
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from arguendo_core import text
from arguendo_core.data.response import CENSORED, Response
from arguendo_core.data.study import StudySchema
from arguendo_core.families import FAMILIES, made
from arguendo_core.families.base import SETTINGS, Family
from arguendo_core.model.card import MOST_CONDITIONS
from arguendo_core.settings.formula import Formula
from arguendo_core.settings.guidance import Guidance
from arguendo_core.settings.merge import MergeSettings
from arguendo_core.settings.strategies import DEFAULT_STRATEGY, STRATEGIES, TRAITS, Traits

COORDINATOR = "coordinator"
MAX_RUNS = 16  # at once
MOST_RULES = 1000
# Where a site's own config is silent.
DEFAULT_MIN_GROUP = 5
DEFAULT_LEARNER = "id3"
DEFAULT_DELTA = 1e-6


def check_name(name: str) -> str:
    """Site and operator names appear in file names, logs and terminals."""
    if not 0 < len(name) <= 64 or not name.isprintable() or set(name) & set("/\\"):
        raise ValueError("a name has 1 to 64 printable characters, and no slash")
    if name == COORDINATOR:
        raise ValueError(f"the name {COORDINATOR!r} is taken")
    return name


Name = Annotated[str, AfterValidator(check_name)]
ColumnHolds = Literal["score", "reversed-score", "prediction"]


class RunSpec(BaseModel):
    """The same settings on the same tables give the same model file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: Literal[1] = 1
    target: str = Field(min_length=1)
    sites: Annotated[tuple[Name, ...], AfterValidator(lambda names: tuple(sorted(names)))]
    strategy: str = DEFAULT_STRATEGY
    outcome: str = "class"
    # The column that says whether a time ended in the event, and the one that a count grows with.
    event: str | None = Field(None, min_length=1)
    exposure: str | None = Field(None, min_length=1)
    # For a time whose event column holds several kinds of event: the one that the model is about.
    cause: str | None = Field(None, min_length=1)
    # For a time: the column after which a row is at risk.
    entry: str | None = Field(None, min_length=1)
    # For a time: the one by which the model's risks are validated.
    at: float | None = Field(None, gt=0)
    # By site. A site that is not named uses the learner of its own config.
    learners: dict[str, str] = {}
    seed: int = Field(0, ge=0, lt=2**32)
    holdout: float = Field(0, ge=0, lt=1)
    max_rules: int = Field(30, ge=1, le=MOST_RULES)
    max_conditions: int = Field(4, ge=1, le=16)
    balance: bool = False
    # With these, all that leaves the sites is (ε, δ)-differentially private for each row.
    epsilon: float | None = Field(None, ge=0.001, le=10**6)
    delta: float | None = Field(None, ge=1e-30, le=0.1)
    # The column that says whose a row is. Intervals are then cluster-robust, and under noise the
    # bound is for each person, with all their rows.
    person: str | None = Field(None, min_length=1)
    # The column that says what a row weighs. Only the weights' ratios matter.
    weights: str | None = Field(None, min_length=1)
    rules_only: bool = False
    # The model is then a card of points with at most so many conditions.
    points: int | None = Field(None, ge=1, le=MOST_CONDITIONS)
    site_effects: bool = False
    guidance: Guidance = Guidance()
    # The model's terms, with no search.
    formula: Formula | None = None
    # What becomes of a row that lacks a predictor: by default `drop` with a formula.
    missing: Literal["drop", "impute", "indicator"] | None = None
    # The site that receives the rows of `centralized` and `dagger`: by default the first.
    hub: str | None = None
    # The fewest sites with which the run may go on: by default all.
    quorum: int | None = Field(None, ge=1)
    study: StudySchema = StudySchema()
    sorts: dict[str, str] = {}
    merge: MergeSettings = MergeSettings()
    # Cross-validation: of each site's rows in folds, or leaving out whole sites.
    validation: Literal["folds", "sites"] | None = None
    # For a job about a given model: the text of its file, which the sites are not sent.
    model: str | None = Field(None, repr=False)
    # For `sealed` with a given model: fit only its intercept, and one factor for its other weights.
    recalibrate: bool = False
    # For `validate`: risks at which to flag rows, a column, and the class whose risk is judged.
    # The column also serves for a cross-validation, or for held-out rows.
    thresholds: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = Field((), max_length=100)
    subgroups: str | None = None
    positive: str | None = None
    # For `validate`: the file of a model to compare with, which may stand in for a column.
    against: str | None = Field(None, repr=False)
    against_column: str | None = Field(None, min_length=1)
    column_holds: ColumnHolds = "score"
    # Off, as in experiments, the run ends with the model: no scores, spellings or transcript.
    report: bool = True

    @property
    def traits(self) -> Traits:
        return TRAITS[self.strategy]

    @property
    def response(self) -> Response | None:
        """None for a target of classes."""
        return self.family.response

    @property
    def family(self) -> Family:
        """That of the outcome, before anything is fitted."""
        return made(self.outcome, {name: getattr(self, name) or "" for name in SETTINGS})

    @property
    def outcome_columns(self) -> list[str]:
        return [name for name in (self.target, self.event, self.exposure, self.entry) if name]

    @property
    def one_model(self) -> bool:
        """Whether all the sites get the same model, so that their figures are needed as totals."""
        grouped = self.strategy == "merge" and bool(self.merge.groups or self.merge.cluster)
        return self.strategy != "individual" and not grouped

    @property
    def masked(self) -> bool:
        """Whether the sites mask their sums, so that only the totals can be read."""
        return self.one_model and len(self.sites) > 1

    @property
    def hub_site(self) -> str:
        return self.hub or self.sites[0]

    def is_person(self, column: str) -> bool:
        """Whether this is the person's column, under any of its names."""
        return self.study.is_any(column, self.person)

    def is_apart(self, column: str) -> bool:
        """Whether it is or is derived from the person or the weights, which no model may use."""
        behind = self.study.derivations.behind([column])
        return any(self.study.is_any(name, self.person, self.weights) for name in behind)

    @property
    def takes_every_column(self) -> bool:
        """Whether its columns are the tables', and not those that a formula or a model names."""
        if self.formula:
            return self.formula.has_dot
        return self.guidance.search and self.strategy != "validate"

    @property
    def kept_out(self) -> list[str]:
        """The columns that a derivation ties to the outcome, unless the run asks for them.

        A description predicts nothing, and so keeps none out.
        """
        derivations = self.study.derivations
        if not (derivations.columns and self.takes_every_column) or self.strategy == "describe":
            return []
        asked = self.formula.columns if self.formula else self.guidance.include
        named = (*self.outcome_columns, *asked)
        telling = derivations.telling(self.outcome_columns)
        return sorted(name for name in telling if not self.study.is_any(name, *named))

    def leaves_out(self, column: str) -> bool:
        """Whether the run has no use for a column, which then is not even read."""
        if self.is_apart(column) or self.study.derivations.name(column) in self.kept_out:
            return True
        if self.formula is None or self.formula.has_dot:
            return False
        needed = (*self.formula.columns, *self.outcome_columns, self.subgroups)
        return not self.study.is_any(column, *needed)

    @property
    def drops(self) -> bool:
        """Whether a row is left out if it lacks a predictor."""
        return self.missing == "drop" or (self.missing is None and self.formula is not None)

    @property
    def imputes(self) -> bool:
        """Whether the run's fit imputes gaps. Scoring and recalibration take a model's fills."""
        return self.missing == "impute" and self.strategy == "sealed" and not self.recalibrate

    @property
    def scores_coarsely(self) -> bool:
        """Whether it is a formula's run whose exact scores keep to a few sums about outcomes.

        Scores that are fit to publish need narrow bands, and so do the jackknife's intervals.
        """
        judged = self.holdout or self.validation or self.thresholds or self.strategy != "sealed"
        finer = judged or self.event or self.person or self.weights or self.points
        return bool(self.formula) and not (finer or self.epsilon)

    def recipients_of(self, site: str) -> tuple[str, ...]:
        """The other sites to which this one may have to send rows."""
        if not self.traits.sends_rows:
            return ()
        candidates = (self.hub_site,) if self.traits.has_hub else self.sites
        return tuple(other for other in candidates if other != site)

    def told(self) -> "RunSpec":
        """As the sites are sent it."""
        return self.model_copy(update={"model": None, "against": None})

    def without_terms(self) -> "RunSpec":
        """For a fit of the baseline alone."""
        nothing = {"guidance": Guidance(search=False), "formula": None, "recalibrate": False}
        return self.model_copy(update=nothing)

    def without(self, absent: tuple[str, ...]) -> "RunSpec":
        sites = tuple(site for site in self.sites if site not in absent)
        learners = {site: name for site, name in self.learners.items() if site in sites}
        return self.model_copy(update={"sites": sites, "learners": learners})

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.strategy not in TRAITS:
            known = ", ".join(STRATEGIES)
            raise ValueError(f"there is no strategy {self.strategy!r}. Choose from {known}.")
        if len(set(self.sites)) != len(self.sites):
            raise ValueError("a site is named twice")
        if not 1 <= len(self.sites) <= self.traits.max_sites:
            raise ValueError(
                f"{self.strategy} takes 1 to {self.traits.max_sites} sites, not {len(self.sites)}"
            )
        for name in (*self.learners, self.hub_site):
            if name not in self.sites:
                raise ValueError(f"{name!r} is not one of the sites: {', '.join(self.sites)}")
        if self.delta and not self.epsilon:
            raise ValueError("delta goes with epsilon")
        if self.epsilon and self.traits.uses_learner:
            raise ValueError(
                f"{self.strategy} cannot keep to an epsilon. Use the sealed strategy, or --exact"
            )
        if self.epsilon and self.quorum:
            raise ValueError(
                "a quorum needs --exact, since under noise a restart would spend epsilon twice"
            )
        if self.quorum is not None and self.quorum > len(self.sites):
            raise ValueError(f"the quorum is more than the {len(self.sites)} sites")
        return self

    @model_validator(mode="after")
    def _coherent_outcome(self) -> Self:
        if self.outcome not in FAMILIES:
            known = ", ".join(FAMILIES)
            raise ValueError(f"there is no outcome {self.outcome!r}. Choose from {known}")
        options = FAMILIES[self.outcome].options
        if "event" in options and not self.event:
            raise ValueError(
                f"--outcome {self.outcome} needs --event COLUMN: the column that is 1 where the "
                "time ended in the event, and 0 where the row was censored"
            )
        # `validate` learns the outcome from its model, later.
        for option in (*SETTINGS, *(() if self.strategy == "validate" else ("at",))):
            if getattr(self, option) and option not in options:
                takers = [name for name, family in FAMILIES.items() if option in family.options]
                raise ValueError(f"--{option} goes with --outcome {' or '.join(takers)}")
        for first, second in combinations(("target", "event", "exposure", "entry"), 2):
            column, other = getattr(self, first), getattr(self, second)
            if column and self.study.is_any(column, other):
                raise ValueError(f"--{second} cannot be the {first} too")
        if self.cause:
            listed = self.study.column(self.event or "")[1].categories
            causes = [name for name in listed if text.key(name) not in CENSORED]
            if text.key(self.cause) in CENSORED:
                raise ValueError(f"--cause {self.cause!r} marks a censored row. Name an event")
            if listed and text.key(self.cause) not in map(text.key, causes):
                raise ValueError(
                    f"--cause {self.cause!r} is none of the categories of {self.event!r}. These "
                    f"can be named: {text.listed(map(repr, causes))}"
                )
        if self.response and self.traits.uses_learner:
            raise ValueError(
                f"{self.strategy} learns only classes. --outcome {self.outcome} needs the sealed "
                "strategy"
            )
        if self.balance and "balance" not in options:
            raise ValueError(f"--balance weighs classes, and --outcome {self.outcome} has none")
        return self

    @model_validator(mode="after")
    def _coherent_sampling(self) -> Self:
        if self.weights and self.strategy == "describe":
            raise ValueError(
                "describe counts rows, and takes no --weights. Without it, the weights are "
                "described as any column is"
            )
        for option in ("person", "weights"):
            if getattr(self, option) and self.traits.uses_learner:
                raise ValueError(
                    f"{self.strategy} counts every row once and by itself, so it takes no "
                    f"--{option}. Use the sealed strategy"
                )
        for part in ("target", "event", "exposure", "entry", "subgroups", "weights"):
            if (column := getattr(self, part)) and self.is_person(column):
                raise ValueError(
                    f"--person cannot be the {part} too. Name the column that says whose a row is"
                )
            if column and part != "weights" and self.study.is_any(column, self.weights):
                raise ValueError(
                    f"--weights cannot be the {part} too. Give the weights a column of their own"
                )
        return self

    @model_validator(mode="after")
    def _coherent_derivations(self) -> Self:
        derivations = self.study.derivations
        if self.person and derivations.get(self.person):
            raise ValueError("--person cannot be derived. Name the column that says whose a row is")
        if any(map(self.is_person, derivations.behind([*derivations.tested, self.weights or ""]))):
            raise ValueError(f"no criterion or weight can read {self.person!r}, which is --person")
        for name in filter(None, (*self.outcome_columns, self.subgroups)):
            if self.is_apart(name):
                raise ValueError(f"{name!r} cannot be derived from --person or --weights")
        return self

    @model_validator(mode="before")
    @classmethod
    def _without_search(cls, settings: Any) -> Any:
        """A formula names every term, however many there are."""
        if not (isinstance(settings, dict) and settings.get("formula")):
            return settings
        named = Guidance(search=False)
        if Guidance.model_validate(settings.get("guidance", {})) not in (Guidance(), named):
            raise ValueError("a formula names every term, so it takes no --guidance. Choose one")
        return settings | {"guidance": named, "max_rules": MOST_RULES}

    @model_validator(mode="after")
    def _coherent_formula(self) -> Self:
        if (self.formula or self.missing in ("drop", "impute")) and self.traits.uses_learner:
            option = "--formula" if self.formula else f"--missing {self.missing}"
            raise ValueError(f"{self.strategy} takes no {option}. Use the sealed strategy")
        if self.formula and self.rules_only:
            raise ValueError("a formula names every term, so it takes no --rules-only. Choose one")
        for name in sorted(self.formula.columns) if self.formula else ():
            if self.is_apart(name) or self.study.is_any(name, *self.outcome_columns):
                raise ValueError(
                    f"the formula names {name!r}, which another option gives a part of its own, "
                    "as the outcome, the person or the weights, or which is derived from one of "
                    "the last two. Leave it out of the formula"
                )
        return self

    @model_validator(mode="after")
    def _can_impute(self) -> Self:
        if self.imputes and self.guidance.search:
            raise ValueError(
                "--missing impute needs a --formula: a search would choose other terms in each "
                "imputation, and those cannot be pooled"
            )
        if self.imputes and self.epsilon:
            raise ValueError(
                "imputation needs --exact sums: under noise each of its hundreds of fits would "
                "spend epsilon again. Ask for --exact, or fit the formula with --missing drop"
            )
        return self

    @model_validator(mode="after")
    def _can_be_a_card(self) -> Self:
        if not self.points:
            return self
        if self.strategy != "sealed":
            raise ValueError(f"{self.strategy} makes no card of --points. Use the sealed strategy")
        if self.response and not self.event:
            raise ValueError(
                f"a card of --points gives a risk, which --outcome {self.outcome} does not have. "
                "Leave it out, or derive a yes or no from the target in a study schema"
            )
        if self.event and not self.at:
            raise ValueError("--points needs --at TIME: the time by which the card gives the risk")
        if self.cause:
            raise ValueError(
                "--points does not go with --cause: a risk among competing causes depends on each "
                "cause's own terms, and so on no one total. Make a card for any event, or leave "
                "out --points"
            )
        if self.site_effects:
            raise ValueError(
                "--points does not go with --site-effects: a card has one table of risks for all "
                "sites. Make the card without them, and give a site its own table by refit "
                "--recalibrate"
            )
        if self.missing == "impute":
            raise ValueError(
                "--points does not go with --missing impute, which nobody can do by hand. With "
                "--missing indicator, a gap can have points of its own"
            )
        return self

    @model_validator(mode="after")
    def _can_be_validated(self) -> Self:
        if (self.against or self.against_column) and self.strategy != "validate":
            raise ValueError("a comparison goes with validate")
        if self.subgroups and self.strategy != "validate":
            if self.strategy != "sealed" or not (self.validation or self.holdout):
                raise ValueError(
                    "subgroups go with validate, or with a sealed run that has --validate or "
                    "--holdout"
                )
            if self.study.is_any(self.subgroups, *self.outcome_columns):
                raise ValueError("the outcome cannot make the subgroups. Name another column")
        if not self.validation:
            return self
        if self.strategy != "sealed":
            raise ValueError(f"{self.strategy} cannot be cross-validated. Use sealed, or a holdout")
        if self.holdout:
            raise ValueError("cross-validation takes the place of a holdout. Choose one of them")
        if self.epsilon:
            raise ValueError(
                "cross-validation does not go with epsilon, which each fold would spend again. "
                "Use --holdout, validate the model at other sites, or ask for --exact sums"
            )
        if self.validation == "sites" and len(self.sites) < 2:
            raise ValueError("leaving out a site needs two or more. Validate by folds")
        return self


# For signatures, so that a default is written only above.
DEFAULTS = RunSpec.model_construct(target="", sites=())
