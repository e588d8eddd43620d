"""What a card of points loses against the full model that it was made from."""

from collections.abc import Sequence
from dataclasses import replace

from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.validation.scoring import planned, score
from arguendo_core import text
from arguendo_core.formats.validation import HEADLINE, Validation
from arguendo_core.model.card import FULL_MODEL_FILE
from arguendo_core.model.model import RuleModel

_FULL_SHARE = 0.35  # under noise: of the budget for the scores
_ROWS = {
    "training": "On the training rows, which flatter both",
    "held-out": "On the held-out rows",
    "folds": "In cross-validation",
    "sites": "In cross-validation",
}


def set_aside(federation: Federation) -> Federation:
    """For scoring the full model. Under noise it takes a share from the card's scores."""
    return replace(federation, scoring=federation.scoring.part(_FULL_SHARE))


def loss(
    federation: Federation, card: Validation, full: RuleModel, folds: Sequence[RuleModel | None]
) -> str:
    """Score the full model on the same rows as the card, and say how they compare."""
    found = score(federation, planned(federation, full), card.scored_on, {}, folds).validation
    assert found
    other = f"the full model of {text.count(full.terms, 'term')} ({FULL_MODEL_FILE})"
    for name, words in HEADLINE.items():
        if (own := getattr(card.overall, name)) and (its := getattr(found.overall, name)):
            federation.details[f"full_model_{name}"] = its.value
            gap = round(its.value, 3) - round(own.value, 3)
            verdict = f"That is a {'loss' if gap >= 0 else 'gain'} of {abs(gap):.3f}."
            if card.noisy:
                spans = (f"{one.low:.2f} to {one.high:.2f}" for one in (own, its))
                verdict = f"Each has noise of its own: their intervals are {' and '.join(spans)}."
            return (
                f"{_ROWS[card.scored_on]}, the card's {words} is {own.value:.3f}, against "
                f"{its.value:.3f} for {other}. {verdict}"
            )
    return f"The rows that were scored cannot show what the card loses against {other}."
