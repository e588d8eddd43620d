"""Which items of TRIPOD+AI (Collins and others, BMJ 2024) a study's report covers, and where."""

from collections.abc import Iterator
from typing import NamedTuple

from arguendo.results.analyses import StudyResults
from arguendo.results.tables import ResultTable

# The checklist's numbers, with our own short names for their topics.
TOPICS = {
    "1": "Title",
    "2": "Abstract",
    "3a": "Clinical context",
    "3b": "Intended population and use",
    "3c": "Known health inequalities",
    "4": "Objectives",
    "5a": "Sources of the data",
    "5b": "Dates of the data",
    "6a": "Setting and centres",
    "6b": "Eligibility",
    "6c": "Treatments",
    "7": "Preparing and checking the data",
    "8a": "The outcome's definition",
    "8b": "Who assessed the outcome",
    "8c": "Blinding to assess the outcome",
    "9a": "Choice of predictors",
    "9b": "The predictors' definitions",
    "9c": "Who assessed the predictors",
    "10": "Why this sample size",
    "11": "Missing data",
    "12a": "Division of the data",
    "12b": "Form of the predictors",
    "12c": "Building and internally validating the model",
    "12d": "Methods for differences between sites",
    "12e": "Measures of performance",
    "12f": "Methods of updating",
    "12g": "How predictions were worked out",
    "13": "Class imbalance",
    "14": "Fairness",
    "15": "The model's output and thresholds",
    "16": "How the evaluation's data differ",
    "17": "Ethical approval",
    "18a": "Funding",
    "18b": "Conflicts of interest",
    "18c": "Protocol",
    "18d": "Registration",
    "18e": "Access to the data",
    "18f": "Access to the code",
    "19": "Involvement of patients and the public",
    "20a": "Flow of participants",
    "20b": "Their characteristics",
    "20c": "Evaluation's participants beside development's",
    "21": "Participants and events in each analysis",
    "22": "The full model",
    "23a": "Performance",
    "23b": "Performance across sites",
    "24": "Results of updating",
    "25": "Interpretation",
    "26": "Limitations",
    "27a": "Poor or missing inputs in use",
    "27b": "What users must do and know",
    "27c": "Next steps",
}
SECTIONS = {
    "flow": "Flow",
    "rows": "Characteristics",
    "models": "Models",
    "validation": "Validation",
    "methods": "Methods",
}


class Covered(NamedTuple):
    """An item that these `sections` cover: wholly, unless something is `left` for the authors."""

    number: str
    sections: tuple[str, ...]
    left: str


def covered(study: StudyResults) -> list[Covered]:
    if not study.done:
        return []
    found = {n: Covered(n, (*where.split(),), left) for n, where, left in _covered(study)}
    return [found[number] for number in TOPICS if number in found]


def _covered(study: StudyResults) -> Iterator[tuple[str, str, str]]:
    yield "6a", "methods", "The kind of care, and where the sites are"
    if any(own.metrics.flow for own in study.done):
        yield "6b", "flow methods", "How rows came to be in the sites' tables"
    if study.derived:
        yield "7", "flow methods", "What the sites did before, and any checks by social group"
        yield "9b", "flow", "How and when the sites' own columns were measured"
    yield "8a", "methods", "How and when it was assessed, and why it was chosen"
    yield "11", "flow methods", "Why values are missing"
    yield "18c", "methods", "Where the plan, which is in study.json, can be had"
    yield "18f", "methods", "Where the plan and the software can be had"
    yield "20a", "flow", "Anyone who never reached a table, the outcomes' counts, and any follow-up"
    if study.descriptions:
        yield "20b", "rows", "Key dates, treatments, and any site or group that is not shown"
    yield from _of_models(study)
    yield from _of_tests(study)


def _of_models(study: StudyResults) -> Iterator[tuple[str, str, str]]:
    if not study.models:
        return
    yield "12a", "flow methods", "Whether each part is large enough"
    yield "12c", "methods", "Why this kind of model"
    yield "21", "flow models", "Any count of events that is not given"
    if any(own.model.balanced for own in study.models):
        yield "13", "methods", "Why the classes were balanced"
    yield "9a", "methods", "Why these predictors were considered"
    yield "12b", "models methods", ""
    yield "15", "models", "The reasons for any thresholds"
    yield "22", "models", "Any limits on its use"
    yield "27a", "models", "How to judge the quality of an input"


def _of_tests(study: StudyResults) -> Iterator[tuple[str, str, str]]:
    tests = [own.validation for own in study.scored if own.validation and not own.seen]
    between = any(test.between_sites for test in tests)
    if between or any(own.model.site_effects for own in study.models):
        yield "12d", "methods", "Whether the effects differ between sites"
    if between:
        yield "23b", "validation", ""
    if any(own.documents.tables.get("performance") for own in study.scored if not own.seen):
        yield "12e", "validation methods", "Why these measures"
        subgroups = any(test.subgroups for test in tests)
        yield "23a", "validation", "Any other key subgroups" if subgroups else "Key subgroups"
    if any(own.external for own in study.scored):
        yield "16", "flow methods", "How the sites' settings and measurements differ"
    if any(not own.learns for own in study.scored):
        yield "12g", "methods", "Where readers can get the model's file"


def table(study: StudyResults) -> ResultTable:
    """Every item, for the authors to complete."""
    rows = {number: [number, topic, "no", "", "All"] for number, topic in TOPICS.items()}
    for number, sections, left in covered(study):
        where = ", ".join(SECTIONS[section] for section in sections)
        rows[number][2:] = ["in part" if left else "yes", where, left]
    header = ["Item", "Topic", "Covered", "Where", "Left for the authors"]
    return ResultTable("tripod", "TRIPOD+AI", header, [*rows.values()])
