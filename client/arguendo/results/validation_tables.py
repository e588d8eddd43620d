"""A validation in tables and in sentences."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from arguendo.results.tables import DASH, NO_FIGURE, ResultTable, whole
from arguendo_core import text
from arguendo_core.formats.validation import HEADLINE, Decision, Estimate, Figures, Validation

_OWN_UNITS = "own units"
_DROWNED = f"{NO_FIGURE} marks a figure that is undefined, or that the noise has drowned."
# By field of `Figures`: its label, and its format.
MEASURES = {
    "auc": ("AUC", ".3f"),
    "concordance": ("Concordance", ".3f"),
    "r2": ("R²", ".3f"),
    "deviance_explained": ("Deviance explained", ".3f"),
    "rmse": ("RMSE", _OWN_UNITS),
    "mae": ("MAE", _OWN_UNITS),
    "average_precision": ("Area under precision-recall", ".3f"),
    "calibration_slope": ("Calibration slope", ".2f"),
    "calibration_intercept": ("Calibration intercept", ".2f"),
    "observed_expected": ("Observed / expected", ".2f"),
    "log_loss": ("Log loss", ".3f"),
    "brier": ("Brier score", ".3f"),
    "accuracy": ("Accuracy", ".1%"),
    "interval_coverage": ("Within the 95% prediction interval", ".1%"),
}
# The first three that a model has are shown for each site, subgroup and class.
_LEADING = (
    *("auc", "concordance", "r2", "deviance_explained", "rmse"),
    *("calibration_slope", "observed_expected", "log_loss", "brier", "accuracy", "mae"),
)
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


def number(value: float, form: str) -> str:
    if form == _OWN_UNITS:
        form = ",.0f" if abs(value) >= 100 else "#.3g"
    return format(value, f"z{form}").replace("-", "−")


def span(low: float, high: float, form: str) -> str:
    """A limit of a ratio that few rows or sites bound has no digits worth giving."""
    top = "over 1,000" if form == ".2f" and low < 1000 < high else number(high, form)
    return f"{number(low, form)} to {top}"


def written(estimate: Estimate | None, form: str) -> str:
    if estimate is None:
        return NO_FIGURE
    return f"{number(estimate.value, form)} ({span(estimate.low, estimate.high, form)})"


def of(validation: Validation) -> dict[str, ResultTable]:
    """By name, those that have any row."""
    overall = validation.overall
    tables = (
        _performance(validation),
        _risk_groups(validation),
        _decisions(validation),
        _classes(overall),
        _each("subgroups", "In subgroups", "Subgroup", validation.subgroups, overall),
        _each("sites", "At each site", "Site", validation.sites, overall),
        _between_sites(validation),
        _recurrence(validation),
    )
    found = {table.name: table for table in tables if table.rows}
    if validation.noisy:
        found = {n: replace(t, note=t.note.replace(DASH, _DROWNED)) for n, t in found.items()}
    return found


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
    notes += _notes(validation)
    title = f"Performance on {ROWS_SCORED[validation.scored_on]}"
    header = ["Measure", "Model (95% interval)", "Always guessing"]
    if not guessing:
        header, rows = header[:2], [row[:2] for row in rows]
    return ResultTable("performance", title, header, rows, " ".join(notes))


def _notes(validation: Validation) -> Iterator[str]:
    overall = validation.overall
    if overall.r2 or overall.deviance_explained:
        yield "One prediction for all the rows would explain 0."
        yield f"Errors are in the units of {validation.target!r}."
    if overall.concordance:
        yield "Concordance is the chance that, of two rows, the earlier event had the higher risk."
        if validation.coarse:
            yield "It comes from wide bins here, and so tends to be a little too low."
    if validation.horizon and overall.observed_expected:
        yield f"Observed / expected is of the risk by {horizon(validation)}."
    if overall.calibration_intercept:
        yield "Ideal calibration has a slope of 1, an intercept of 0 and a ratio of 1."
    elif overall.calibration_slope or overall.observed_expected:
        yield "A calibration slope, or a ratio, of 1 is ideal."
    if overall.classes and overall.auc:
        yield "The two areas are means over the classes, each against the rest."
    if overall.partial:
        yield "Sites with too few rows to score are not in these figures."
    if validation.noisy:
        yield "The figures come from noisy counts, and the intervals allow for that."
        yield "A measure that the noise has drowned is left out."
    if validation.unseen:
        yield (
            "Far values are clipped, at limits that a first look found. A group of under "
            f"{text.count(validation.unseen, 'row')} far beyond the rest would not have shown."
        )


def horizon(validation: Validation) -> str:
    return f"{text.number(validation.horizon or 0)} ({validation.target})"


def _risk_groups(validation: Validation) -> ResultTable:
    """The figures behind the calibration plot of a number, a count or a time."""
    form, by = (
        (".1%", f" risk by {horizon(validation)}") if validation.horizon else (_OWN_UNITS, "")
    )
    rows = [
        [str(at), whole(group.rows), number(group.risk, form), written(group.observed, form)]
        for at, group in enumerate(validation.calibration, 1)
    ]
    header = ["Group", "Rows", f"Predicted{by or ' mean'}", "Observed (95% interval)"]
    return ResultTable("calibration", "In groups by the prediction", header, rows)


def _mark(record: Decision | Figures) -> str:
    return "*" if record.partial else ""


def _at(decision: Decision) -> list[str]:
    return [written(getattr(decision, name), ".1%") + _mark(decision) for name in _AT_A_THRESHOLD]


def _marked(
    name: str, title: str, header: list[str], rows: list[list[str]], note: str
) -> ResultTable:
    """A stored run may have `partial` figures."""
    if any(cell.endswith("*") for row in rows for cell in row[1:]):
        note += " * Some sites withheld their part, so the figure is not about every row."
    return ResultTable(name, title, header, rows, note)


def _decisions(validation: Validation) -> ResultTable:
    overall, rows = validation.overall, []
    for label, figures in (overall.classes or {"": overall}).items():
        for decision in figures.decisions[bool(label) :]:
            when, risk = "The model's class", f"Risk of {label}" if label else "Risk"
            if decision.threshold is not None:
                when = f"{risk} ≥ {100 * decision.threshold:g}%"
            rows.append([when, *_at(decision)])
    if validation.noisy:
        rows = [row for row in rows if {*row[1:]} != {NO_FIGURE}]
    title = f"Finding {validation.event!r}" if validation.event else "At thresholds"
    note = "PPV and NPV are the shares of flagged and of other rows that the model has right."
    if any(NO_FIGURE in row for row in rows):
        note += f" {DASH}"
    return _marked("thresholds", title, ["Flagged by", *_AT_A_THRESHOLD.values()], rows, note)


def leading(overall: Figures) -> list[str]:
    return [name for name in _LEADING if getattr(overall, name)][:3]


def cards(overall: Figures) -> list[tuple[str, str, Estimate]]:
    """The leading measures, each with its label and format."""
    return [(*MEASURES[name], getattr(overall, name)) for name in leading(overall)]


def _measures(figures: Figures, names: list[str]) -> Iterator[str]:
    return (written(getattr(figures, name), MEASURES[name][1]) for name in names)


def _classes(overall: Figures) -> ResultTable:
    names = [n for n in _LEADING if any(getattr(f, n) for f in overall.classes.values())][:3]
    rows = []
    for label, figures in overall.classes.items():
        own = figures.decisions[0] if figures.decisions else Decision()
        rows.append([label, whole(figures.events), _at(own)[0], *_measures(figures, names)])
    header = ["Class", "Rows", "Sensitivity", *(MEASURES[name][0] for name in names)]
    return _marked("classes", "Each class against the rest", header, rows, DASH)


def _each(
    name: str, title: str, noun: str, parts: Mapping[str, Figures], overall: Figures
) -> ResultTable:
    names, counts = leading(overall), [] if overall.events is None else ["events"]
    rows = [
        [
            part,
            whole(figures.rows) + _mark(figures),
            *(whole(getattr(figures, count)) for count in counts),
            *_measures(figures, names),
        ]
        for part, figures in parts.items()
    ]
    header = [noun, "Rows", *map(str.title, counts), *(MEASURES[name][0] for name in names)]
    return _marked(name, title, header, rows, DASH)


def _between_sites(validation: Validation) -> ResultTable:
    rows = []
    for name, effects in validation.between_sites.items():
        label, form = MEASURES[name]
        new_site = span(*effects.new_site, form) if effects.new_site else NO_FIGURE
        rows.append([label, str(len(effects.sites)), written(effects.mean, form), new_site])
    header = ["Measure", "Sites", "Average site", "A new site (95%)"]
    note = (
        "Random-effects summaries of the sites that have enough rows and events. The interval "
        "for a new site needs three of them, and is wide unless there are many."
    )
    return ResultTable("between-sites", "Between sites", header, rows, note)


def _recurrence(validation: Validation) -> ResultTable:
    found = validation.cross_validation
    rows = [
        [
            term.term if term.in_model else f"{term.term} (not in the final model)",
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
        return "Too few rows could be scored to give any figure."
    rows = ("about " if validation.noisy else "") + text.count(overall.rows, "row")
    if validation.event and overall.events is not None:
        rows += f", {overall.events:,} of them {validation.event!r}"
    elif validation.horizon and overall.events is not None:
        rows += f", with {text.count(overall.events, 'event')}"
    if found:
        how = f"in {found.folds} folds"
        if found.left_out:
            each = (
                "each site"
                if max(map(len, found.left_out)) == 1
                else f"{found.folds} groups of sites"
            )
            how = f"leaving out {each} in turn"
        told = f"The model was cross-validated on {rows}, {how}."
        name = next((word for key, word in HEADLINE.items() if getattr(overall, key)), None)
        if name and (score := found.apparent_auc or found.apparent):
            told += f" On its own training rows its {name} is {score:.3f}."
        return told
    told = {
        "training": f"Scored on the training rows, which flatter the model: {rows}.",
        "held-out": f"Scored on rows that took no part in learning: {rows}.",
    }.get(validation.scored_on, f"Scored on {rows}.")
    if validation.noisy and not any(getattr(overall, name) for name in HEADLINE):
        told += " Scores that the noise has drowned are left out: they need more rows, a higher ε"
        told += ", or --holdout." if validation.scored_on == "training" else ", or --exact."
    return told
