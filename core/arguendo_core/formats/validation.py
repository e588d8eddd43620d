"""validation.json: how well a model discriminates, and how well it is calibrated.

A figure is null if it is withheld or undefined, and `reasons` then says why. docs/validation.md has
the methods.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict

VALIDATION_FILE = "validation.json"
# The measures that sum a model up, and their words. The first that it has leads.
HEADLINE = {
    "concordance": "concordance",
    "auc": "AUC",
    "r2": "R²",
    "deviance_explained": "deviance explained",
}
Reason = Literal[
    # The rows cannot give the figure.
    "no rows",
    "no events",
    "one class",
    "one side",
    "no pairs",
    "none flagged",
    "all flagged",
    "none expected",
    "constant",
    "constant target",
    "separated",
    "not followed",
    "not reached",
    "entered late",
    "in pieces",
    "beyond the model",
    "too far",
    "fold not learned",
    "noise",
    "needs exact sums",
    # The group rule withholds it.
    "few rows",
    "few events",
    "few censored",
    "few by the horizon",
    "few spared",
    "few in a cell",
    "covers",
    "few or covers",
]


class Estimate(BaseModel):
    """With its 95% interval."""

    model_config = ConfigDict(allow_inf_nan=False)

    value: float
    low: float
    high: float


class Decision(BaseModel):
    """Rows are flagged from a risk of `threshold` up, or where it is null, by the model's class.

    Only a stored run can be `partial`: some sites withheld their part, and it is of `rows` only.
    """

    threshold: float | None = None
    rows: int | None = None
    flagged: int | None = None
    partial: bool = False
    sensitivity: Estimate | None = None
    specificity: Estimate | None = None
    positive_predictive_value: Estimate | None = None
    negative_predictive_value: Estimate | None = None
    reasons: dict[str, Reason] = {}


class Figures(BaseModel):
    """Of one set of rows. With three classes or more, `classes` has each against the rest."""

    rows: int | None = None
    # Only in a stored run: whether sites with too few such rows kept them out.
    partial: bool = False
    events: int | None = None
    expected: float | None = None
    auc: Estimate | None = None
    average_precision: Estimate | None = None
    log_loss: Estimate | None = None
    brier: Estimate | None = None
    calibration_slope: Estimate | None = None
    calibration_intercept: Estimate | None = None
    observed_expected: Estimate | None = None
    accuracy: Estimate | None = None
    # Of a number, a count or a time.
    r2: Estimate | None = None
    deviance_explained: Estimate | None = None
    concordance: Estimate | None = None
    rmse: Estimate | None = None
    mae: Estimate | None = None
    interval_coverage: Estimate | None = None
    # Kaplan–Meier's or Aalen–Johansen's, by the horizon. A time's AUC and Brier score are at that.
    observed_risk: Estimate | None = None
    decisions: list[Decision] = []
    classes: dict[str, "Figures"] = {}
    # By field: why it is null. If all of them are, the reason is under `rows`.
    reasons: dict[str, Reason] = {}


class Guessing(BaseModel):
    """The scores of giving every row the commonest class, and each class's share as its risk."""

    label: str
    accuracy: float
    auc: float = 0.5
    average_precision: float
    log_loss: float
    brier: float


class Stability(BaseModel):
    """The population stability `index`, over so many `bands` of the training rows' scores.

    It is corrected for any noise in the old or the new shares, and has a 95% `margin` for that.
    """

    index: float
    bands: int
    margin: float | None = None


class RiskGroup(BaseModel):
    """`risk` is the mean prediction: for a number or a count, of that."""

    rows: int
    risk: float
    observed: Estimate


class SurvivalCurve(BaseModel):
    """The share that has not had the event, of rows whose mean predicted risk is `risk`.

    It is Kaplan–Meier's or, with competing events, 1 less Aalen–Johansen's cumulative incidence.
    `at_risk` are the rows that were followed into the interval that ends at each of the `times`,
    and `at_ticks` those at risk at each of the validation's `ticks`.
    """

    rows: int
    risk: float
    times: list[float]
    survival: list[float]
    at_risk: list[int | None]
    at_ticks: list[int | None] = []


class FollowUp(BaseModel):
    """By reverse Kaplan–Meier, to two digits. Under noise, each has a 95% margin for that."""

    quartiles: list[float | None] = [None, None, None]
    margins: list[float | None] = []
    reason: Reason | None = None


class Cutoff(BaseModel):
    """A point of the ROC curve and of the decision curve."""

    risk: float
    sensitivity: float
    specificity: float
    net_benefit: float


class Curves(BaseModel):
    share: float
    cutoffs: list[Cutoff]
    calibration: list[RiskGroup]


class RandomEffects(BaseModel):
    """The average site, and the 95% interval for a new one.

    `spread` is the standard deviation between sites, on the `scale` on which they were pooled.
    """

    sites: list[str]
    scale: Literal["logit", "log", "identity"]
    mean: Estimate
    spread: float
    new_site: tuple[float, float] | None


class Recurrence(BaseModel):
    """The folds whose model has this very term, and those with any term on the same columns."""

    term: str
    in_model: bool
    same: int
    similar: int


class CrossValidation(BaseModel):
    folds: int
    # The sites that each fold left out, if whole sites were.
    left_out: list[tuple[str, ...]] = []
    # By the name of a fold that gave no model: why. The rows that it left out are not scored.
    unlearned: dict[str, str] = {}
    # The AUC of the final model on its own training rows.
    apparent_auc: float | None = None
    # Or its R², deviance explained or concordance there.
    apparent: float | None = None
    terms: list[Recurrence]


class Contrast(BaseModel):
    """One measure of both sides, and the model's less its rival's, or the `reason` for a gap."""

    model: Estimate | None = None
    against: Estimate | None = None
    difference: Estimate | None = None
    reason: Reason | None = None


class Comparison(BaseModel):
    """With another model or else, where it is named, with what a `column` holds. By measure."""

    column: str | None = None
    holds: str | None = None
    overall: dict[str, Contrast]
    subgroups: dict[str, dict[str, Contrast]] = {}


# The rows that were scored. "given" rows were named by `arguendo validate`.
Scored = Literal["training", "held-out", "folds", "sites", "given"]


class Validation(BaseModel):
    format: Literal["arguendo-validation"] = "arguendo-validation"
    version: Literal[1] = 1
    scored_on: Scored
    outcome: str = "class"
    # Of any other outcome: its column, and for a time, the one by which risks are judged.
    target: str | None = None
    horizon: float | None = None
    # Of a time, if the model knows it.
    unit: str | None = None
    # Of a time: the kind of event, if others compete with it, and the column of any late entries.
    cause: str | None = None
    entry: str | None = None
    follow_up: FollowUp | None = None
    # Only in a stored run: whether a time's bins were so wide that its concordance is too low.
    coarse: bool = False
    # Of two classes, the one whose risk is judged.
    event: str | None = None
    # Whether the figures come from noisy counts. Their intervals allow for that.
    noisy: bool = False
    # The columns that said whose a row is, and what it weighs. The intervals allow for both.
    person: str | None = None
    weights: str | None = None
    # Under noise, of a number or a count: so many far rows could be clipped without being seen.
    unseen: int | None = None
    # If any site was scored with its own baseline: for each site, whether it was.
    own_baselines: dict[str, bool] = {}
    overall: Figures
    guessing: Guessing | None = None
    # Of a given model of two classes, where it has an AUC.
    gini: Estimate | None = None
    ks: Estimate | None = None
    stability: Stability | None = None
    # Of a time: the Brier score of giving every row the observed risk.
    null_brier: float | None = None
    # By class. A time has those of its event, at the horizon.
    curves: dict[str, Curves] = {}
    # Of the other outcomes, in rising order of the prediction.
    calibration: list[RiskGroup] = []
    survival: list[SurvivalCurve] = []
    ticks: list[float] = []
    sites: dict[str, Figures] = {}
    between_sites: dict[str, RandomEffects] = {}
    subgroups: dict[str, Figures] = {}
    cross_validation: CrossValidation | None = None
    comparison: Comparison | None = None
    # The rows that the model or its rival cannot score. Under noise, only if they stand out.
    unscored: int | None = None
