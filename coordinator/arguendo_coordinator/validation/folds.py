"""Cross-validation: the strategy runs again without each fold, and every row stays home."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from arguendo_coordinator import strategies
from arguendo_coordinator.runs.federation import Federation, Outcome
from arguendo_core import text
from arguendo_core.data.schema import Schema
from arguendo_core.errors import DataError, InputError, PolicyError
from arguendo_core.formats.validation import Recurrence
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.validation import FOLDS, BeginFold
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.wording import describe_body

# Each fold costs a whole search, so more sites than this are left out in groups.
MOST_SITE_FOLDS = 10


class Folds(NamedTuple):
    """The sites that each fold leaves out, its model and, by name, why any has none.

    Where the models are cards of points, they were made from the `full` ones.
    """

    left_out: list[tuple[str, ...]]
    models: list[RuleModel | None]
    full: list[RuleModel | None]
    unlearned: dict[str, str]


def left_out(federation: Federation) -> list[tuple[str, ...]]:
    """The sites that each fold leaves out. The largest go first, each to the smallest fold."""
    if federation.spec.validation == "folds":
        return [()] * FOLDS
    rows = {name: site.rows for name, site in federation.sites.items()}
    if len(rows) <= MOST_SITE_FOLDS:
        return [(name,) for name in rows]
    groups: list[list[str]] = [[] for _ in range(MOST_SITE_FOLDS)]
    for name in sorted(rows, key=lambda name: -rows[name]):
        min(groups, key=lambda group: sum(rows[site] + 1 for site in group)).append(name)
    return sorted(tuple(sorted(group)) for group in groups)


def learn_each(federation: Federation) -> Folds:
    """There are none unless the run is cross-validated.

    A site that is left out still answers, about no rows, so that the masks cancel.
    """
    folds = left_out(federation) if federation.spec.validation else []
    outcomes, unlearned = list[Outcome | None](), dict[str, str]()
    for number, sites in enumerate(folds):
        rows, *_ = federation.total(BeginFold(number, sites), Sums).whole("rows", 3).tolist()
        fold = replace(
            federation,
            spec=federation.spec.model_copy(update={"report": False}),
            rows=rows,
            notes=[],
            warnings=[],
            details={},
            history=[],
            transcripts={},
            marginals={},
        )
        found = _learned(fold)
        outcomes.append(None if isinstance(found, str) else found)
        if isinstance(found, str):
            name = f"the fold without {text.listed(sites)}" if sites else f"fold {number + 1}"
            unlearned[name] = found
    models = [own.models[strategies.MODEL_FILE] if own else None for own in outcomes]
    return Folds(folds, models, [own.full if own else None for own in outcomes], unlearned)


def _learned(fold: Federation) -> Outcome | str:
    """Its outcome, or why its rows give no model. A site's refusal still ends the run."""
    try:
        outcome = strategies.learn(fold)
    except (DataError, PolicyError):
        raise
    except InputError as error:
        # What follows the first sentence is advice for a whole study.
        return str(error).partition(". ")[0].removesuffix(".")
    (model,) = outcome.models.values()
    if len(model.shares) > 1 and sum(share > 0 for share in model.shares) == 1:
        return "every training row has the same class"
    return outcome


def recurrence(model: RuleModel, folds: Sequence[RuleModel], schema: Schema) -> list[Recurrence]:
    """The model's terms, and then those that it lacks although most folds have them."""
    each = [_terms(fold, schema) for fold in folds]
    same = Counter(term for terms in each for term in terms)
    similar = Counter(columns for terms in each for columns in set(terms.values()))
    own = _terms(model, schema)
    common = {t: c for terms in each for t, c in terms.items() if 2 * same[t] > len(folds)}
    return [
        Recurrence(term=term, in_model=term in own, same=same[term], similar=similar[columns])
        for term, columns in (own | common).items()
    ]


def _terms(model: RuleModel, schema: Schema) -> dict[str, Hashable]:
    """Each term's words, and its columns."""
    rules = {
        describe_body(rated.rule.body, schema): frozenset(c.column for c in rated.rule.conditions())
        for rated in model.rules
    }
    return {f"{t.column}, as a number": frozenset([t.column]) for t in model.linear} | {**rules}
