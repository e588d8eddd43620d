"""The record of a generalisation, with the improvement scores of the paper's section 3.4."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from arguendo_coordinator.merging.process import Merged
from arguendo_coordinator.merging.table import BaseModel
from arguendo_core import text
from arguendo_core.formats.generalization import Fold, Generalization, Group, Unit
from arguendo_core.messages.merge import FoldScores
from arguendo_core.settings.merge import MergeSettings


def group_of(groups: Mapping[str, Merged]) -> dict[str, str]:
    return {site: name for name, merged in groups.items() for site in merged.sites}


def model_files(groups: Mapping[str, Merged]) -> dict[str, str]:
    return {name: f"model-{name}.json" if len(groups) > 1 else "model.json" for name in groups}


def unscored_units(
    models: Mapping[str, BaseModel], groups: Mapping[str, Merged]
) -> dict[str, Unit]:
    names = group_of(groups)
    return {
        site: Unit(group=names[site], rows=round(model.counts.sum()), rules=len(model.rules))
        for site, model in sorted(models.items())
    }


def scored(unit: Unit, scores: FoldScores, groups: Sequence[str]) -> Unit:
    """`groups` names the site's group in each fold."""
    if scores.mean is None:
        return unit.model_copy(update={"unavailable": "too few rows for ten folds"})
    folds = [
        Fold(group=group, eta=c.base, generalized=c.generalized, delta=c.generalized - c.base)
        for group, c in zip(groups, scores.folds, strict=False)
    ]
    eta, generalized = scores.mean.base, scores.mean.generalized
    return unit.model_copy(
        update={"eta": eta, "generalized": generalized, "delta": generalized - eta, "folds": folds}
    )


def improvement(units: Iterable[Unit]) -> float | None:
    """σ. Clusters can differ from fold to fold, so each unit's Δ was averaged first."""
    deltas = [unit.delta for unit in units if unit.delta is not None]
    return fmean(deltas) if deltas else None


def _group_notes(group: Group, cap: int, alone: bool) -> Iterable[str]:
    whose = "" if alone else f" of group {group.name}"
    if silent := [step.site for step in group.steps if not step.rules]:
        yield f"Skipped {', '.join(silent)}: there was no rule to merge."
    if apart := [step.site for step in group.steps if step.skipped and step.rules]:
        yield f"Skipped {', '.join(apart)}: no rule overlaps the table combined so far."
    if group.agreement is None:
        yield f"The model{whose} has no table behind it, and always gives the commonest class."
        return
    if capped := sum(step.capped > 0 for step in group.steps):
        yield (
            f"The cap of {text.count(cap, 'rule')} held the decision table{whose} back at "
            f"{capped} of {text.count(len(group.steps), 'step')}."
        )
    yield (
        f"The model{whose} has {text.count(group.rules, 'rule')}, and agrees with the combined "
        f"table of {group.table_rules:,} on {group.agreement:.1%} of generated examples."
    )


def _score_notes(units: Mapping[str, Unit]) -> Iterable[str]:
    if unscored := [site for site, unit in units.items() if unit.unavailable]:
        yield f"No score, and no part in σ, for {', '.join(unscored)}: too few rows for ten folds."
    if brief := [site for site, unit in units.items() if unit.delta is not None and not unit.folds]:
        yield (
            f"Only means over the ten folds for {', '.join(brief)}: a fold has fewer rows than "
            "the minimum group."
        )


def _regrouping_notes(
    groups: Mapping[str, Merged], folds: Sequence[Mapping[str, Merged]]
) -> Iterable[str]:
    final = {merged.sites for merged in groups.values()}
    if other := sum({merged.sites for merged in fold.values()} != final for fold in folds):
        yield (
            f"The clusters were not these in {other} of {len(folds)} folds, where a site's gain "
            "is from the cluster that it was in then. To score just these groups, name them."
        )


def record(
    groups: Mapping[str, Merged],
    units: Mapping[str, Unit],
    settings: MergeSettings,
    folds: Sequence[Mapping[str, Merged]] = (),
) -> Generalization:
    files = model_files(groups)
    entries = [
        Group(
            name=name,
            sites=merged.sites,
            improvement=improvement(units[site] for site in merged.sites),
            model=files[name],
            learner=merged.language,
            rules=len(merged.rules),
            table_rules=merged.steps[-1].table_rules,
            agreement=merged.built.agreement,
            steps=merged.steps,
        )
        for name, merged in groups.items()
    ]
    alone = len(entries) == 1
    notes = [note for entry in entries for note in _group_notes(entry, settings.table_cap, alone)]
    return Generalization(
        metric=settings.metric if settings.evaluate else None,
        conflicts=settings.conflicts,
        grouping=settings.cluster or ("named" if settings.groups else "one"),
        table_cap=settings.table_cap,
        groups=entries,
        units=dict(units),
        notes=[*notes, *_regrouping_notes(groups, folds), *_score_notes(units)],
    )
