"""A validation in tables and in sentences."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest

from arguendo.results.reasons import explained
from arguendo.results.tables import NO_FIGURE, ResultTable, whole
from arguendo_core import text
from arguendo_core.data.durations import worded
from arguendo_core.formats.validation import (
    HEADLINE,
    Decision,
    Estimate,
    Figures,
    FollowUp,
    Validation,
)

_OWN_UNITS = "own units"
_MANY_DIGITS = 1e6
# For a stored run, which has no reasons.
_DASH = f"{NO_FIGURE} marks a figure that is undefined, withheld or drowned by noise."
FOR_LENDERS = {"gini": "Gini", "ks": "Kolmogorov–Smirnov"}
# By field of `Figures`: its label, and its format.
MEASURES = {
    "concordance": ("Concordance", ".3f"),
    "auc": ("AUC", ".3f"),
    "r2": ("R²", ".3f"),
    "deviance_explained": ("Deviance explained", ".3f"),
    "rmse": ("RMSE", _OWN_UNITS),
    "mae": ("MAE", _OWN_UNITS),
    "average_precision": ("Area under precision-recall", ".3f"),
    "calibration_slope": ("Calibration slope", ".2f"),
    "calibration_intercept": ("Calibration intercept", ".2f"),
    "observed_risk": ("Observed risk", ".1%"),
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


def number(value: float, form: str, spread: float = 0) -> str:
    """A figure in its own units has the digits to show the `spread` of its kind."""
    if form == _OWN_UNITS or abs(value) >= _MANY_DIGITS:
        return text.rounded(value, spread)
    return format(value, f"z{form}").replace("-", "−")


def span(low: float, high: float, form: str, spread: float = 0) -> str:
    """A limit of a ratio that few rows or sites bound has no digits worth giving."""
    top = "over 1,000" if form == ".2f" and low < 1000 < high else number(high, form, spread)
    return f"{number(low, form, spread)} to {top}"


def written(estimate: Estimate | None, form: str, spread: float = 0) -> str:
    if estimate is None:
        return NO_FIGURE
    ends = span(estimate.low, estimate.high, form, spread)
    return f"{number(estimate.value, form, spread)} ({ends})"


def of(validation: Validation) -> dict[str, ResultTable]:
    """By name, those that have any row."""
    tables = (
        _performance(validation),
        _risk_groups(validation),
        _decisions(validation),
        _classes(validation),
        _each("subgroups", "In subgroups", "Subgroup", validation.subgroups, validation),
        _each("sites", "At each site", "Site", validation.sites, validation),
        _between_sites(validation),
        _recurrence(validation),
    )
    return {table.name: table for table in tables if table.rows}


def _performance(validation: Validation) -> ResultTable:
    overall, guessing, rows = validation.overall, validation.guessing, []
    for name, (label, form) in MEASURES.items():
        if estimate := getattr(overall, name):
            guessed = getattr(guessing, name, validation.null_brier if name == "brier" else None)
            rows.append(
                [label, written(estimate, form), "" if guessed is None else number(guessed, form)]
            )
    rows += _for_lenders(validation)
    notes = []
    if guessing:
        notes.append(
            f"Always guessing gives every row the class {guessing.label!r}, and the same risks."
        )
    notes += _notes(validation)
    title = f"Performance on {ROWS_SCORED[validation.scored_on]}"
    header = ["Measure", "Model (95% interval)", "Always guessing" if guessing else "Null model"]
    if not any(row[2] for row in rows):
        header, rows = header[:2], [row[:2] for row in rows]
    return ResultTable("performance", title, header, rows, " ".join(notes))


def _for_lenders(validation: Validation) -> Iterator[list[str]]:
    for name, label in FOR_LENDERS.items():
        if found := getattr(validation, name):
            yield [label, written(found, ".3f"), "0.000" if validation.guessing else ""]
    if shift := validation.stability:
        margin = "" if shift.margin is None else f" ± {shift.margin:.3f}"
        yield ["Population stability index", f"{shift.index:.3f}{margin}", ""]


def _notes(validation: Validation) -> Iterator[str]:
    overall = validation.overall
    if overall.r2 or overall.deviance_explained:
        yield "One prediction for all the rows would explain 0."
        yield f"Errors are in the units of {validation.target!r}."
    if validation.horizon:
        yield from _of_times(validation)
    if overall.calibration_intercept:
        yield "Ideal calibration has a slope of 1, an intercept of 0 and a ratio of 1."
    elif overall.calibration_slope or overall.observed_expected:
        yield "A calibration slope, or a ratio, of 1 is ideal."
    if shift := validation.stability:
        yield f"The stability index is over {shift.bands} bands of the training rows' scores."
        if shift.margin is not None:
            yield "Its margin is for the noise alone."
    elif validation.gini:
        yield "The model holds no bands of its training scores, and so has no stability index."
    if validation.gini and not validation.ks:
        yield "Kolmogorov–Smirnov is not given: the rows are too few, or too noisy."
    if overall.classes and overall.auc:
        yield "The two areas are means over the classes, each against the rest."
    if validation.weights:
        yield f"Figures are weighted by {validation.weights!r}, and counts are not."
        yield "The intervals allow for the weights."
    if validation.person:
        yield f"The intervals allow for rows that share a {validation.person!r}."
    if overall.partial:
        yield "Sites with too few rows to score are not in these figures."
    if validation.noisy:
        yield "The figures come from noisy counts, and the intervals allow for that."
    if validation.unseen:
        yield (
            "Far values are clipped, at limits that a first look found. A group of under "
            f"{text.count(validation.unseen, 'row')} far beyond the rest would not have shown."
        )


def _of_times(validation: Validation) -> Iterator[str]:
    overall, by = validation.overall, horizon(validation)
    if overall.concordance:
        yield "Concordance is the chance that, of two rows, the earlier event had the higher risk."
        if validation.coarse:
            yield "It comes from wide bins here, and so tends to be a little too low."
    if overall.observed_risk or overall.observed_expected:
        whose = "Aalen–Johansen's" if validation.cause else "Kaplan–Meier's"
        yield f"The observed risk is {whose}, and risks are by {by}."
    if validation.entry and overall.observed_expected:
        yield "Observed and expected events are counted from each row's entry."
    if overall.auc or overall.brier:
        lost = "censoring and late entry" if validation.entry else "censoring"
        yield f"The AUC and the Brier score are at {by}, with inverse weights for {lost}."
    if validation.null_brier is not None:
        yield "The null model gives every row the observed risk."
    if validation.cause:
        yield f"Risks are of {validation.cause!r}, and a row with a competing event never has it."
    if validation.cause and overall.calibration_slope:
        yield (
            f"The calibration slope is that of the risks by {by}, on the logit scale, so it need "
            "not be 1 even on the training rows."
        )


def horizon(validation: Validation) -> str:
    return worded(validation.horizon or 0, validation.unit, validation.target or "")


def _follow_up(validation: Validation) -> Iterator[str]:
    found = validation.follow_up
    if not (found and found.quartiles[1]):
        return
    low, median, high = (
        text.number(time) + (f" ± {text.number(margin)}" if margin else "") if time else "unknown"
        for time, margin in zip_longest(found.quartiles, found.margins)
    )
    unit = f" {validation.unit}" if validation.unit else ""
    yield (
        f"Median follow-up is about {median}{unit} (quartiles {low} and {high}), by reverse "
        "Kaplan–Meier."
    )


def _risk_groups(validation: Validation) -> ResultTable:
    """The figures behind the calibration plot of a number, a count or a time."""
    form, by = (
        (".1%", f" risk by {horizon(validation)}") if validation.horizon else (_OWN_UNITS, "")
    )
    spread = 10 * validation.overall.rmse.value if validation.overall.rmse else 0
    rows = [
        [str(at), whole(g.rows), number(g.risk, form, spread), written(g.observed, form, spread)]
        for at, g in enumerate(validation.calibration, 1)
    ]
    header = ["Group", "Rows", f"Predicted{by or ' mean'}", "Observed (95% interval)"]
    return ResultTable("calibration", "In groups by the prediction", header, rows)


def _mark(record: Decision | Figures) -> str:
    return "*" if record.partial else ""


def _at(decision: Decision) -> list[str]:
    return [written(getattr(decision, name), ".1%") + _mark(decision) for name in _AT_A_THRESHOLD]


def _marked(
    name: str, title: str, header: list[str], rows: list[list[str]], notes: list[str]
) -> ResultTable:
    """A stored run may have `partial` figures."""
    if any(cell.endswith("*") for row in rows for cell in row[1:]):
        notes = [*notes, "* Some sites withheld their part, so the figure is not about every row."]
    return ResultTable(name, title, header, rows, " ".join(notes))


def _gaps(
    records: Mapping[str, Figures | Decision],
    labels: Mapping[str, str],
    noisy: bool,
    follow_up: FollowUp | None = None,
) -> list[str]:
    """Why the records, by their rows in a table, lack the fields that have these labels."""
    gaps = [
        (label, row, record.reasons[name])
        for row, record in records.items()
        for name, label in {"rows": "", **labels}.items()
        if name in record.reasons
    ]
    if follow_up and follow_up.reason:
        what = "A quartile of follow-up" if follow_up.quartiles[1] else "Median follow-up"
        gaps.append((what, "", follow_up.reason))
    return list(explained(gaps, noisy))


def _dashes(rows: list[list[str]], gaps: list[str]) -> list[str]:
    return gaps if gaps or not any(NO_FIGURE in row for row in rows) else [_DASH]


def _flagged_by(overall: Figures) -> dict[str, Decision]:
    named = {}
    for label, figures in (overall.classes or {"": overall}).items():
        for decision in figures.decisions[bool(label) :]:
            when, risk = "The model's class", f"Risk of {label}" if label else "Risk"
            if decision.threshold is not None:
                when = f"{risk} ≥ {100 * decision.threshold:g}%"
            named[when] = decision
    return named


def _decisions(validation: Validation) -> ResultTable:
    """Empty if it would be all dashes. The `headline` then says why."""
    decisions = _flagged_by(validation.overall)
    rows = [[when, *_at(decision)] for when, decision in decisions.items()]
    if all({*row[1:]} == {NO_FIGURE} for row in rows):
        rows = []
    title = f"Finding {validation.event!r}" if validation.event else "At thresholds"
    if validation.horizon:
        title = f"Finding events by {horizon(validation)}"
    notes = ["PPV and NPV are the shares of flagged and of other rows that the model has right."]
    notes += _dashes(rows, _gaps(decisions, _AT_A_THRESHOLD, validation.noisy))
    return _marked("thresholds", title, ["Flagged by", *_AT_A_THRESHOLD.values()], rows, notes)


def leading(overall: Figures) -> list[str]:
    """A time's AUC says much the same as its concordance."""
    names = (name for name in _LEADING if name != "auc" or not overall.concordance)
    return [name for name in names if getattr(overall, name)][:3]


def cards(overall: Figures) -> list[tuple[str, str, Estimate]]:
    """The leading measures, each with its label and format."""
    return [(*MEASURES[name], getattr(overall, name)) for name in leading(overall)]


def _measures(figures: Figures, names: list[str]) -> Iterator[str]:
    return (written(getattr(figures, name), MEASURES[name][1]) for name in names)


def _labels(names: Iterable[str]) -> dict[str, str]:
    return {name: MEASURES[name][0] for name in names}


def _classes(validation: Validation) -> ResultTable:
    overall, noisy = validation.overall, validation.noisy
    names = [n for n in _LEADING if any(getattr(f, n) for f in overall.classes.values())][:3]
    rows = []
    for label, figures in overall.classes.items():
        own = figures.decisions[0] if figures.decisions else Decision()
        rows.append([label, whole(figures.events), _at(own)[0], *_measures(figures, names)])
    header = ["Class", "Rows", "Sensitivity", *(MEASURES[name][0] for name in names)]
    firsts = {label: own.decisions[0] for label, own in overall.classes.items() if own.decisions}
    gaps = _gaps(overall.classes, {"events": "Rows", **_labels(names)}, noisy)
    gaps += _gaps(firsts, {"sensitivity": "Sensitivity"}, noisy)
    return _marked("classes", "Each class against the rest", header, rows, _dashes(rows, gaps))


def _each(
    name: str, title: str, noun: str, parts: Mapping[str, Figures], validation: Validation
) -> ResultTable:
    overall = validation.overall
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
    gaps = _gaps(parts, dict.fromkeys(counts, "Events") | _labels(names), validation.noisy)
    return _marked(name, title, header, rows, _dashes(rows, gaps))


def _between_sites(validation: Validation) -> ResultTable:
    rows = []
    for name, effects in validation.between_sites.items():
        label, form = MEASURES[name]
        new_site = span(*effects.new_site, form) if effects.new_site else NO_FIGURE
        rows.append([label, str(len(effects.sites)), written(effects.mean, form), new_site])
    header = ["Measure", "Sites", "Average site", "A new site (95%)"]
    note = (
        "Random-effects summaries of the sites that have enough rows and events. The interval "
        "for a new site needs three of them, and is wide unless there are many. An average "
        "that would lie outside the sites' own figures, as when all are perfect, is left out."
    )
    return ResultTable("between-sites", "Between sites", header, rows, note)


def _recurrence(validation: Validation) -> ResultTable:
    found = validation.cross_validation
    rows = [
        [
            term.term if term.in_model else f"{term.term} (not in the final model)",
            f"{term.same} of {found.folds - len(found.unlearned)}",
            f"{term.similar} of {found.folds - len(found.unlearned)}",
        ]
        for term in (found.terms if found else ())
        if found
    ]
    header = ["Term", "Folds with this term", "With any on its columns"]
    note = "A term that seldom recurs owes much to chance, or has near equals that do as well."
    return ResultTable("recurrence", "How often each term recurs", header, rows, note)


def headline(validation: Validation) -> str:
    """What was scored, and why any of its figures is not given."""
    overall, noisy = validation.overall, validation.noisy
    told = [_scored(validation)]
    gaps = _gaps({"": overall}, _labels(MEASURES), noisy, validation.follow_up)
    if not overall.rows:
        return told[0]
    told += _follow_up(validation)
    if own := validation.own_baselines:
        common = [site for site in own if not own[site]]
        but = f", but {text.listed(common)} with the common one" if common else ""
        told.append(
            f"Each site was scored with its own baseline{but}. The figures so count what the "
            "baselines explain, which a prediction for a new site lacks."
        )
    if not _decisions(validation).rows:
        reasons = dict.fromkeys(
            r for d in _flagged_by(overall).values() for r in d.reasons.values()
        )
        gaps += explained((("sensitivity and specificity", "", r) for r in reasons), noisy)
    if validation.horizon:
        gaps.append(f"Risks are by the horizon of {horizon(validation)}, which --at can change.")
    if noisy and not any(getattr(overall, name) for name in HEADLINE):
        last = "--holdout" if validation.scored_on == "training" else "--exact"
        gaps.append(f"Scores that the noise has drowned need more rows, a higher ε, or {last}.")
    return " ".join(told + gaps)


def _scored(validation: Validation) -> str:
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
        if name and (score := found.apparent or found.apparent_auc):
            told += f" On its own training rows its {name} is {score:.3f}."
        return told
    return {
        "training": f"Scored on the training rows, which flatter the model: {rows}.",
        "held-out": f"Scored on rows that took no part in learning: {rows}.",
    }.get(validation.scored_on, f"Scored on {rows}.")
