"""What a study found, in a line for each analysis, and what it warns of."""

from collections import defaultdict
from collections.abc import Iterator

from arguendo.models import notes
from arguendo.results import remarks
from arguendo.results.analyses import Finished, StudyResults
from arguendo.results.tables import NO_FIGURE
from arguendo.results.validation_tables import cards, written


def of(study: StudyResults, own: Finished) -> str:
    return " ".join(_sentences(study, own))


def _sentences(study: StudyResults, own: Finished) -> Iterator[str]:
    where = study.where(own)
    if description := own.documents.description:
        yield f"Described {own.counted(description.flow.used)} at {where}."
    elif own.learns:
        rows = own.counted(own.rows)
        yield f"{notes.size_of(own.model)}, from {rows} at {where}."
        if study.untested(own):
            yield "It was not validated on new rows alone."
    if found := own.validation:
        test = own.test[0].upper() + own.test[1:]
        about = "" if own.learns else f" of {own.subject} at {where}"
        if found.comparison and not study.repeats(own):
            about += ", on the rows that both sides could score"
        figures = [f"{label} {written(e, form)}" for label, form, e in cards(found.overall)]
        told = "" if study.repeats(own) else f": {'; '.join(figures) or 'no figure could be given'}"
        yield f"{test}{about}{told}."
        if compared := own.documents.tables.get("comparison"):
            given = (f"{row[0]} {row[-1]}" for row in compared.rows if row[-1] != NO_FIGURE)
            yield f"Difference from {own.against}: {next(given, 'none could be given')}."
    elif not (own.learns or description):
        yield f"No score could be given for {own.subject} at {where}."


def warnings(study: StudyResults) -> list[str]:
    """Each once, after the analyses that gave it."""
    given: dict[str, list[str]] = defaultdict(list)
    for own in study.done:
        for warning in remarks.warnings(own.metrics):
            given[warning[:1].upper() + warning[1:]].append(own.name)
    return [f"{warning} (In {', '.join(names)}.)" for warning, names in given.items()]
