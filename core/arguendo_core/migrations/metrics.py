"""metrics.json, from version 1 to version 2."""

from typing import Any


def upgraded(metrics: Any) -> Any:
    """A parsed file as version 2. What is malformed is left for the reader to refuse."""
    match metrics:
        case {"privacy": {"unprotected": list(columns), **privacy}, "notes": list(notes)}:
            metrics = {**metrics, "privacy": privacy, "notes": _naming_all(columns, notes)}
    if not isinstance(metrics, dict) or metrics.get("version") != 1:
        return metrics
    # A file that counts no terms is about a model of rules alone.
    upgrade = {"terms": metrics.get("rules"), **metrics, "version": 2}
    match metrics:
        case {"privacy": {"groups": "study" | None}}:
            pass
        case {"confusion": {"counts": list(counts), "withheld": withheld} as confusion} if withheld:
            # Each site gave 0 for a cell that it withheld. So a 0 may stand for some rows, and
            # with several sites any other cell may lack some.
            cells = [[c or None for c in row] if isinstance(row, list) else row for row in counts]
            several = isinstance(sites := metrics.get("sites"), dict) and len(sites) > 1
            upgrade["confusion"] = {"partial": several, **confusion, "counts": cells}
    return upgrade


def _naming_all(columns: list[Any], notes: list[Any]) -> list[Any]:
    """The columns that a run with noise took from the files are kept in the note on them.

    As it was written, it names the first five.
    """
    if not columns:
        return notes
    start = "Not protected: the names, types and category lists of "
    whole = f"{start}{', '.join(map(str, columns))}. They were taken from the sites' files, "
    whole += "without noise. To protect them too, declare them in a study schema."
    named = [whole if str(note).startswith(start) else note for note in notes]
    return named if whole in named else [*named, whole]
