"""A validation in tables and in sentences."""

from collections.abc import Iterator, Mapping

from arguendo.results.tables import NO_FIGURE, ResultTable, whole
from arguendo_core import text
from arguendo_core.formats.validation import Decision, Estimate, Figures, Validation

# By field of `Figures`: its label, and its format.
MEASURES = {
    "auc": ("AUC", ".3f"),
    "average_precision": ("Area under precision-recall", ".3f"),
    "calibration_slope": ("Calibration slope", ".2f"),
    "calibration_intercept": ("Calibration intercept", ".2f"),
    "observed_expected": ("Observed / expected", ".2f"),
    "log_loss": ("Log loss", ".3f"),
    "brier": ("Brier score", ".3f"),
    "accuracy": ("Accuracy", ".1%"),
}
# The first three that a model has are shown for each site, subgroup and class.
_LEADING = ("auc", "calibration_slope", "observed_expected", "log_loss", "brier", "accuracy")
_AT_A_THRESHOLD = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "positive_predictive_value": "PPV",
    "negative_predictive_value": "NPV",
}
ROWS_SCORED = {
    "training": "the training rows",
    "held-out": "held-out rows",
    "folds": "rows left out of each fold",
    "sites": "sites left out in turn",
    "given": "these sites' rows",
}
_DASH = f"{NO_FIGURE} marks a figure that is undefined, or withheld for being about too few rows."


def number(value: float, form: str) -> str:
    return format(value, f"z{form}").replace("-", "−")


def span(low: float, high: float, form: str) -> str:
    return f"{number(low, form)} to {number(high, form)}"


def written(estimate: Estimate | None, form: str) -> str:
    if estimate is None:
        return NO_FIGURE
    return f"{number(estimate.value, form)} ({span(estimate.low, estimate.high, form)})"


def of(validation: Validation) -> dict[str, ResultTable]:
    """By name, those that have any row."""
    overall = validation.overall
    tables = (
        _performance(validation),
        _decisions(validation),
        _classes(overall),
        _each("subgroups", "In subgroups", "Subgroup", validation.subgroups, overall),
        _each("sites", "At each site", "Site", validation.sites, overall),
        _between_sites(validation),
        _recurrence(validation),
    )
    return {table.name: table for table in tables if table.rows}


def _performance(validation: Validation) -> ResultTable:
    overall, guessing, rows = validation.overall, validation.guessing, []
    for name, (label, form) in MEASURES.items():
        if estimate := getattr(overall, name):
            guessed = getattr(guessing, name, None)
            rows.append(
                [label, written(estimate, form), "" if guessed is None else number(guessed, form)]
            )
    notes = []
    if guessing:
        notes.append(
            f"Always guessing gives every row the class {guessing.label!r}, and the same risks."
        )
    if overall.calibration_slope:
        notes.append("Ideal calibration has a slope of 1, an intercept of 0 and a ratio of 1.")
    if overall.classes and overall.auc:
        notes.append("The two areas are means over the classes, each against the rest.")
    if overall.partial:
        notes.append("Sites with too few rows to score are not in these figures.")
    if validation.noisy:
        notes.append("The figures come from noisy counts, and the intervals allow for that.")
    title = f"Performance on {ROWS_SCORED[validation.scored_on]}"
    header = ["Measure", "Model (95% interval)", "Always guessing"]
    return ResultTable("performance", title, header, rows, " ".join(notes))


def _at(decision: Decision) -> list[str]:
    mark = "*" * decision.partial
    return [written(getattr(decision, name), ".1%") + mark for name in _AT_A_THRESHOLD]


def _partial_note(partial: bool) -> str:
    return " * Some sites withheld their part, so the figure is not about every row." * partial


def _decisions(validation: Validation) -> ResultTable:
    overall, rows, partial = validation.overall, [], False
    for label, figures in (overall.classes or {"": overall}).items():
        for decision in figures.decisions[bool(label) :]:
            when = "The model's class"
            if decision.threshold is not None:
                when = f"Risk {f'of {label} ' * bool(label)}≥ {100 * decision.threshold:g}%"
            rows.append([when, *_at(decision)])
            partial |= decision.partial
    title = f"Finding {validation.event!r}" if validation.event else "At thresholds"
    note = "PPV and NPV are the shares of flagged and of other rows that the model has right."
    header = ["Flagged by", *_AT_A_THRESHOLD.values()]
    return ResultTable("thresholds", title, header, rows, note + _partial_note(partial))


def leading(overall: Figures) -> list[str]:
    return [name for name in _LEADING if getattr(overall, name)][:3]


def _measures(figures: Figures, names: list[str]) -> Iterator[str]:
    return (written(getattr(figures, name), MEASURES[name][1]) for name in names)


def _classes(overall: Figures) -> ResultTable:
    names = [n for n in _LEADING[:3] if any(getattr(f, n) for f in overall.classes.values())]
    rows, partial = [], False
    for label, figures in overall.classes.items():
        own = figures.decisions[0] if figures.decisions else Decision()
        rows.append([label, whole(figures.events), _at(own)[0], *_measures(figures, names)])
        partial |= own.partial
    header = ["Class", "Rows", "Sensitivity", *(MEASURES[name][0] for name in names)]
    note = _DASH + _partial_note(partial)
    return ResultTable("classes", "Each class against the rest", header, rows, note)


def _each(
    name: str, title: str, noun: str, parts: Mapping[str, Figures], overall: Figures
) -> ResultTable:
    names, events = leading(overall), overall.events is not None
    rows = [
        [
            part,
            whole(figures.rows) + "*" * figures.partial,
            *[whole(figures.events)] * events,
            *_measures(figures, names),
        ]
        for part, figures in parts.items()
    ]
    header = [noun, "Rows", *["Events"] * events, *(MEASURES[name][0] for name in names)]
    note = _DASH + _partial_note(any(figures.partial for figures in parts.values()))
    return ResultTable(name, title, header, rows, note)


def _between_sites(validation: Validation) -> ResultTable:
    rows = []
    for name, effects in validation.between_sites.items():
        label, form = MEASURES[name]
        new_site = span(*effects.new_site, form) if effects.new_site else NO_FIGURE
        rows.append([label, str(len(effects.sites)), written(effects.mean, form), new_site])
    header = ["Measure", "Sites", "Average site", "A new site (95%)"]
    note = (
        "Random-effects summaries of the sites that have enough rows of each class. The interval "
        "for a new site needs three of them, and is wide unless there are many."
    )
    return ResultTable("between-sites", "Between sites", header, rows, note)


def _recurrence(validation: Validation) -> ResultTable:
    found = validation.cross_validation
    rows = [
        [
            term.term + " (not in the final model)" * (not term.in_model),
            f"{term.same} of {found.folds}",
            f"{term.similar} of {found.folds}",
        ]
        for term in (found.terms if found else ())
        if found
    ]
    header = ["Term", "Folds with this term", "With any on its columns"]
    note = "A term that seldom recurs owes much to chance, or has near equals that do as well."
    return ResultTable("recurrence", "How often each term recurs", header, rows, note)


def headline(validation: Validation) -> str:
    """What was scored."""
    overall, found = validation.overall, validation.cross_validation
    if not overall.rows:
        return "Too few rows could be scored to give AUC or calibration."
    rows = "about " * validation.noisy + text.count(overall.rows, "row")
    if validation.event and overall.events is not None:
        rows += f", {overall.events:,} of them {validation.event!r}"
    if found:
        how = f"in {found.folds} folds"
        if found.left_out:
            each = (
                "each site"
                if max(map(len, found.left_out)) == 1
                else f"{found.folds} groups of sites"
            )
            how = f"leaving out {each} in turn"
        apparent = f" On its own training rows its AUC is {found.apparent_auc or 0:.3f}."
        return (
            f"The model was cross-validated on {rows}, {how}.{apparent * bool(found.apparent_auc)}"
        )
    return {
        "training": f"Scored on the training rows, which flatter the model: {rows}.",
        "held-out": f"Scored on rows that took no part in learning: {rows}.",
    }.get(validation.scored_on, f"Scored on {rows}.")
