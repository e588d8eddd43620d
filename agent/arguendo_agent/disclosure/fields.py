"""Every field of every message that an agent sends, and what it tells of the site's rows.

The gate refuses a message with a field that is not listed here.
"""

import dataclasses
import typing
from collections.abc import Iterator
from enum import Enum
from functools import cache

from arguendo_core.errors import PolicyError


class Nature(Enum):
    PUBLIC = "follows from the run's settings and questions, the site's config and its header"
    FIGURE = "a statistic or an own figure, which only the exit may fill"
    SHAPE = "the kinds of the table's columns, and its class names"
    PROPOSAL = "rules or category names, which the gate holds to the group size"
    ROWS = "whole rows, which the gate charges to the budget"
    DEBATE = "the course of a debate, which tells of less than a group only under allow_rows"
    COST = "the ledger's totals, which follow from what has left"
    WORK = "what the site did on its rows, which a run with noise does not tell"
    PARTS = "a record whose own fields are listed"


_FIELDS = {
    Nature.PUBLIC: """Ready.restricts_columns Profile.target Profile.headless ColumnProfile.name
        Profile.made_up Begun.min_group Begun.learner Begun.offer Partnered.noise_share
        Quote.partners Quote.columns PlanQuote.needs_approval Consent.needed Consent.given""",
    Nature.FIGURE: """Profile.rows Profile.unlabelled Begun.rows Begun.held_out Begun.notices
        Assessment.rows Assessment.joint Assessment.local Assessment.figures Assessment.vectors
        BaseModels.whole BaseModels.folds FoldScores.mean FoldScores.folds
        Begun.incomplete Objections.vectors Sums.vectors""",
    Nature.SHAPE: """Profile.classes Profile.codes Profile.nested Profile.rare_classes
        ColumnProfile.kind ColumnProfile.identifier ColumnProfile.mixed ColumnProfile.varied
        ColumnProfile.labelled ColumnProfile.notation ColumnProfile.missing
        Refusal.cause Refusal.text Quote.refusals""",
    Nature.PROPOSAL: """Objections.counter_rules Spellings.columns
        Hypothesis.rules Proposal.arguments Transcript.episodes""",
    Nature.ROWS: "Verdict.examples Contribution.examples",
    Nature.DEBATE: """Proposal.round Proposal.soundings Verdict.round Verdict.accepted
        Verdict.contested Verdict.counterexamples Verdict.objected Proposed.pending
        Proposed.accepted Rebutted.rows_shared Standing.arguments Needed.rules
        Hypothesis.contested Hypothesis.contradictions Transcript.total""",
    Nature.COST: """Usage.transfers Usage.rows_shared Usage.rows_exposed Usage.budget_spent
        Usage.retransmitted_bytes Quote.epsilon Quote.room Quote.room_after Quote.rows_left""",
    Nature.WORK: "Usage.rules_withheld Usage.induction_calls Usage.cpu_seconds",
    Nature.PARTS: "Ready.profile Profile.columns PlanQuote.quotes",
}
NATURES = {name: nature for nature, names in _FIELDS.items() for name in names.split()}


@cache
def natures(kind: type) -> dict[str, Nature]:
    """By field. Raises `PolicyError` if a field, or one of its parts' fields, is not listed."""
    found, hints = {}, typing.get_type_hints(kind)
    for field in dataclasses.fields(kind):
        name = f"{kind.__name__}.{field.name}"
        if name not in NATURES:
            raise PolicyError(f"{name} is not among the fields that may leave a site")
        found[field.name] = NATURES[name]
        if NATURES[name] is Nature.PARTS:
            natures((*typing.get_args(hints[field.name]), hints[field.name])[0])
    return found


def filled(record: object, prefix: str = "") -> Iterator[tuple[str, Nature]]:
    """The path and nature of each field that holds anything."""
    for name, nature in natures(type(record)).items():  # type: ignore[arg-type]
        value = getattr(record, name)
        if nature is Nature.PARTS:
            for part in value if isinstance(value, tuple) else filter(None, [value]):
                yield from filled(part, f"{prefix}{name}.")
        elif getattr(value, "size", value):
            yield prefix + name, nature
