"""Why a score is not given, in sentences."""

from collections.abc import Iterable, Iterator

from arguendo_core import text
from arguendo_core.formats.validation import Reason

_WORDS: dict[Reason, str] = {
    "no rows": "there is no row to score",
    "no events": "no row has an event",
    "one class": "the rows are all of the class, or none is",
    "one side": "every row that is followed has the event by the horizon, or none has",
    "no pairs": "no row is known to have outlasted another's event",
    "none flagged": "no row is flagged",
    "all flagged": "every row is flagged",
    "none expected": "the model expects no event",
    "constant": "the model predicts the same for every row",
    "constant target": "the target hardly varies, beside its distance from the predictions",
    "separated": "the predictions put the rows in perfect order, so the slope has no limit",
    "not followed": "nobody is followed up to the horizon",
    "not reached": "too many rows have an event before they could be censored",
    "entered late": "hardly any row is at risk for part of the time up to the horizon",
    "in pieces": (
        "a row may be only a piece of a person's follow-up, whose columns change with time. If "
        "nobody has several rows, --person can show that"
    ),
    "beyond the model": "the horizon lies beyond the follow-up that the model was learned from",
    "too far": "a target lies too far from the predictions to work it out",
    "fold not learned": "no model could be learned without it",
    "noise": "the noise has drowned it",
    "needs exact sums": "it needs exact sums (--exact)",
    "few rows": "it would be about too few rows",
    "few events": "it would be about too few events, or too few rows without one",
    "few censored": "it would show that only a few rows are censored",
    "few by the horizon": "it would be about the few events that precede the horizon",
    "few spared": "it would be about the few rows that are known to be spared by the horizon",
    "few in a cell": "it would count the few rows that are missed, found, cleared or false alarms",
    "covers": "with the other figures it would give away one that is about a few rows",
    "few or covers": "it would be about too few rows, or would give away a figure that is",
}
_UNDER_NOISE: dict[Reason, str] = {
    "not followed": "any rows that are followed up to the horizon do not stand out from the noise"
}


def explained(gaps: Iterable[tuple[str, str, Reason]], noisy: bool = False) -> Iterator[str]:
    """From each missing figure's name, its row of the table and its reason. Either may be empty."""
    words = _WORDS | _UNDER_NOISE if noisy else _WORDS
    return worded((name, row, words[reason]) for name, row, reason in gaps)


def worded(gaps: Iterable[tuple[str, str, str]]) -> Iterator[str]:
    """As `explained`, from reasons that are in words already."""
    by_row: dict[tuple[str, str], list[str]] = {}
    for name, row, reason in gaps:
        by_row.setdefault((reason, row), []).append(name)
    alike: dict[tuple[str, str], list[str]] = {}
    for (reason, row), names in by_row.items():
        alike.setdefault((reason, ", ".join(names)), []).append(row)
    for (reason, what), rows in alike.items():
        where = f" for {text.listed(rows)}" if any(rows) else ""
        yield f"Not given{where}{f' ({what})' if what else ''}: {reason}."
