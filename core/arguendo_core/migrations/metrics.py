"""metrics.json, from version 1 to version 2."""

from typing import Any


def upgraded(metrics: Any) -> Any:
    """A parsed file as version 2. What is malformed is left for the reader to refuse."""
    match metrics:
        case {"privacy": {"unprotected": _, **privacy}}:
            # The columns that a run with noise took from the files. Its notes name them too.
            metrics = {**metrics, "privacy": privacy}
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
