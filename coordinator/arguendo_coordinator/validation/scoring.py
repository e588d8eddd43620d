"""Asks the sites to score a model, and publishes what the group rule allows of the totals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress

import numpy as np

from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.validation import between_sites
from arguendo_core.arrays import Floats
from arguendo_core.formats.metrics import Confusion, SiteScores, StudyScores
from arguendo_core.formats.validation import Figures, Scored, Validation
from arguendo_core.messages.session import Assess, Assessment, Beside
from arguendo_core.model.model import RuleModel
from arguendo_core.model.training import ScoreBands
from arguendo_core.rules.rule import Conjunction
from arguendo_core.statistics.totals import Totals
from arguendo_core.validation import levels
from arguendo_core.validation.measures import MEASURED, OF_EVENTS, Measures, Setting, Survey
from arguendo_core.validation.plan import Pilot
from arguendo_core.validation.registry import measures_for
from arguendo_core.validation.suppression import clear, hidden, suppress
from arguendo_core.validation.totals import SetTotals

# Noise gives rows to an empty subgroup, so one needs so many times that on a whole histogram.
_SUBGROUP_NOISES = 3


@dataclass
class Scores:
    """What a run publishes. `apparent` is of the training rows, where folds were scored."""

    validation: Validation | None = None
    apparent: Figures | None = None
    study: StudyScores | None = None
    confusion: Confusion | None = None
    sites: Mapping[str, SiteScores] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    bands: ScoreBands | None = None
    # What the figures came from, for a comparison.
    measures: Measures | None = None
    question: Assess | None = None
    sets: Sequence[SetTotals] = ()


def planned(federation: Federation, model: RuleModel) -> Measures:
    spec, mechanism = federation.spec, federation.scoring
    setting = Setting(
        rows=federation.rows_held_out if spec.holdout else federation.rows,
        rho=mechanism.rho / mechanism.excess,
        positive=spec.positive or "",
        thresholds=spec.thresholds,
        at=spec.at,
        held_out=bool(spec.holdout),
        weighted=bool(spec.weights),
        clustered=bool(spec.person),
        paired=bool(spec.against),
        one_row_each=bool(spec.person and not federation.periods),
        coarse=spec.scores_coarsely,
    )
    return measures_for(model, setting)


def score(
    federation: Federation,
    measures: Measures,
    scored_on: Scored,
    subgroups: Mapping[str, Conjunction],
    folds: Sequence[RuleModel | None] = (),
    beside: Beside | None = None,
) -> Scores:
    """With `folds`, each of those scores the rows that it left out, besides the model."""
    model, least = measures.model, 0 if measures.noisy else federation.min_group
    rows = federation.rows_held_out if scored_on == "held-out" else federation.rows
    look = partial(_look, federation, beside)
    measures = measures.focused(Survey(rows, federation.scoring, look, least))
    models, unstable = tuple(fold or model for fold in folds), 0.0
    if folds:
        total = _levels(federation, Assess(model, measures.plan, folds=models))
        shifts = zip(folds, levels.shifts(model, total), strict=True)
        measures = measures.changed(shifts=[shift if fold else () for fold, shift in shifts])
        unstable = levels.instability(model, total)
    question = Assess(model, measures.plan, tuple(subgroups.values()), models, beside=beside)
    # Which sets have the folds' scores on one level, and those of the model itself.
    ranked, own = (1, 2) if folds else (0, 0)
    sets = [SetTotals() for _ in question.parts]
    if measures.pilot_share:
        _ask(federation, measures, question, measures.pilot_share * federation.scoring.left, sets)
    question = replace(question, pilots=tuple(measures.pilot(lot, least) for lot in sets))
    replies = _ask(federation, measures, question, 1, sets)

    figures = [measures.counted(totals) for totals in sets]
    parts = slice(own + 1, own + 1 + len(subgroups))
    if folds:
        levelled = [figures[ranked], *figures[parts.stop :]]
        for pair in zip([figures[0], *figures[parts]], levelled, strict=True):
            levels.rank_by(*pair, unstable)
    claims = [measures.claim(f, t.rows, least) for f, t in zip(figures, sets, strict=True)]
    filled = sum(bool(lot.rows) for lot in figures[parts])
    for group in (*([claim] for claim in claims[: own + 1]), claims[parts]):
        suppress(group, least)
    # If a subgroup is withheld, leaving out the empty ones would show which has a few rows.
    if withheld := sum(bool(lot.rows) for lot in figures[parts]) < filled:
        for lot in figures[parts]:
            lot.reasons = lot.reasons if lot.rows else {"rows": "few or covers"}
    noises = (sets[0].rows.noise[n] * lot.size**0.5 for n, lot in sets[0].rows.values.items())
    unseen = _SUBGROUP_NOISES * max(noises)
    replies = _covered(replies, figures[0].rows or 0, least)
    sites = {site: reply.figures for site, reply in replies.items() if reply.figures}
    if measures.events_are_rows:
        _cover_events(figures[0], list(sites.values()), least)
    validation = Validation(
        scored_on=scored_on,
        outcome=model.family.name,
        target=None if model.family.has_classes else model.schema.target,
        noisy=measures.noisy,
        overall=figures[0],
        sites=sites,
        between_sites=between_sites.summaries(sites, least),
        subgroups={
            name: lot
            for name, lot in zip(subgroups, figures[parts], strict=True)
            if (lot.rows or 0) > unseen or withheld
        },
    )
    measures.complete(validation, sets[ranked], least)

    found = Scores(validation, figures[own], measures=measures, question=question, sets=sets)
    if scored_on == "given":
        found.warnings += measures.warnings(figures[0], sets[0])
    # Under noise those sums count people, or clip weights, and new rows' exact ones would not.
    elif not (measures.noisy and (federation.spec.person or federation.spec.weights)):
        found.bands = measures.bands(sets[own], least)
    if confusion := measures.confusion(sets[own], least):
        found.sites, trained = {} if measures.plan.coarse else _site_scores(replies), figures[own]
        if trained.accuracy and measures.plan.weighted:  # the matrix and the sites' have none
            trained = measures.figures(sets[own].rows)
        if trained.rows and trained.accuracy:
            found.confusion, loss = confusion, trained.log_loss and trained.log_loss.value
            accuracy = trained.accuracy.value
            found.study = StudyScores(rows=trained.rows, accuracy=accuracy, log_loss=loss)
            if scored_on == "held-out" and not measures.noisy:
                (right,) = Totals(replies).whole("right alone", 1).tolist()
                found.study.local_accuracy = round(right / trained.rows, 6)
    return found


def _covered(replies: Mapping[str, Assessment], rows: int, least: int) -> dict[str, Assessment]:
    """Without the least site's scores, if the `rows` of the sites that give none are only a few.

    The study's scores, less the sites', would otherwise be those of the few.
    """
    told = [(r.figures.rows if r.figures else r.rows) or 0 for r in replies.values()]
    hide = hidden(np.array([*told, rows - sum(told)])[:, None], least)
    covered = dict(replies)
    for site, reply in compress(replies.items(), hide):
        covered[site] = replace(reply, joint=None, local=None)
        if reply.figures:
            clear(reply.figures, MEASURED, "covers")
    return covered


def _cover_events(overall: Figures, sites: Sequence[Figures], least: int) -> None:
    """Clear a site's figures of a class, where subtraction would count another's few events."""
    for label in overall.classes or [""]:
        lots = [figures.classes.get(label, figures) for figures in (overall, *sites)]
        whole, *told = np.array(
            [(0, 0) if f.events is None else (f.events, (f.rows or 0) - f.events) for f in lots]
        )
        hide = hidden(np.array([*told, whole - sum(told)]), least)
        for figures in compress(lots[1:], hide):
            clear(figures, OF_EVENTS, "covers")


def _levels(federation: Federation, question: Assess) -> Floats:
    none = [np.zeros((len(question.model.intercepts), 0))] * (1 + len(question.folds))
    like, totals = levels.histogram(question.model, none), federation.total(question, Assessment)
    return like.received(totals.real("levels", like.entries))


def _look(
    federation: Federation, beside: Beside | None, measures: Measures, share: float
) -> SetTotals:
    totals = SetTotals()
    _ask(
        federation, measures, Assess(measures.model, measures.plan, beside=beside), share, [totals]
    )
    return totals


def _ask(
    federation: Federation,
    measures: Measures,
    question: Assess,
    share: float,
    sets: list[SetTotals],
) -> dict[str, Assessment]:
    """One pass, whose totals are added to the `sets`."""
    replies = federation.ask_all(replace(question, rho=federation.scoring.spend(share)), Assessment)
    totals, pilots = Totals(replies), question.pilots or [None] * len(sets)
    shapes = [*map(partial(measures.histograms, measures.no_rows()), pilots, question.parts)]
    for name in shapes[0]:
        entries = [lot[name].entries for lot in shapes]
        parts = np.split(totals.real(name, sum(entries)), np.cumsum(entries)[:-1])
        for found, lot, part in zip(sets, shapes, parts, strict=True):
            found.add(name, lot[name].received(part), totals.noise(name))
    return replies


def score_each(federation: Federation, models: Mapping[str, RuleModel]) -> Scores:
    """Where each site has a model of its own, its figures are unmasked, and it guards them."""
    plan, classes = planned(federation, next(iter(models.values()))).plan, federation.schema.classes
    questions = {site: Assess(model, plan, pilots=(Pilot(),)) for site, model in models.items()}
    replies = federation.ask(questions, Assessment)
    told, found = {s: r for s, r in replies.items() if r.rows}, Scores(sites=_site_scores(replies))
    if told:
        counts = Totals(told).whole("confusion", len(classes), len(classes))
        withheld = sum(reply.rows for reply in told.values()) - int(counts.sum())
        found.confusion = Confusion(
            classes=classes,
            counts=np.where((counts == 0) & bool(withheld), np.array(None), counts).tolist(),
            withheld=withheld,
            partial=bool(withheld) and len(replies) > 1,
        )
    return found


def _site_scores(replies: Mapping[str, Assessment]) -> dict[str, SiteScores]:
    return {s: SiteScores(rows=r.rows, joint=r.joint, local=r.local) for s, r in replies.items()}
