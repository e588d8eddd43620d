"""Generalise base models (the paper's section 3.3): one model for each group of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from arguendo_coordinator.merging.build import Built, build_model, language_of
from arguendo_coordinator.merging.combine import (
    RESOLVERS,
    create_rules,
    resolve_conflicts,
    within_cap,
)
from arguendo_coordinator.merging.extract import Extracted, extract
from arguendo_coordinator.merging.group import make_groups
from arguendo_coordinator.merging.join import join_rules
from arguendo_coordinator.merging.table import BaseModel, DecisionTable
from arguendo_core.data.schema import Schema
from arguendo_core.formats.generalization import MergeStep
from arguendo_core.model.model import RatedRule
from arguendo_core.rules.rule import Conjunction, Rule
from arguendo_core.settings.merge import MergeSettings

Order = Callable[[Mapping[str, BaseModel]], Sequence[str]]


@dataclass(frozen=True)
class Merged:
    """One group's generalised model, and how it came about."""

    sites: tuple[str, ...]
    built: Built
    language: str
    steps: list[MergeStep]

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(rated.rule for rated in self.built.rules)


def largest_first(models: Mapping[str, BaseModel]) -> list[str]:
    """The best supported models make the first cuts, while the cap leaves most room."""
    return sorted(models, key=lambda site: (-models[site].counts.sum(), site))


def combine_tables(
    tables: Mapping[str, Extracted], settings: MergeSettings
) -> tuple[DecisionTable | None, list[MergeStep]]:
    """Combine the tables in turn. One that would leave nothing is skipped."""
    voting, cap = settings.conflicts == "votes", settings.table_cap
    combined: DecisionTable | None = None
    steps: list[MergeStep] = []
    merged: list[Extracted] = []
    for turn, (site, extracted) in enumerate(tables.items(), 1):
        table = extracted.table
        step = MergeStep(site=site, rules=len(extracted.stated), table_rules=0)
        step.capped = extracted.capped
        if combined is None:
            combined, step.created = (table, len(table)) if step.rules else (None, 0)
        elif any(map(extracted.meets, merged)) and len(
            (pairs := create_rules(combined, table)).left
        ):
            step.created, step.conflicts = len(pairs.left), int(pairs.conflicts.sum())
            labels = resolve_conflicts(pairs, RESOLVERS[settings.conflicts])
            # Half the cap is let out table by table, so that the last can still add its cuts.
            room = max(len(combined), cap * (len(tables) + turn) // (2 * len(tables)))
            combined = within_cap(pairs, labels, room, voting)
            step.capped += step.created - len(combined)
        step.skipped = not step.created
        merged += [] if step.skipped else [extracted]
        # Joining would average a narrow lead with a wide one, so votes are all counted first.
        if combined is not None and (turn == len(tables) or (turn > 1 and not voting)):
            combined = join_rules(combined)
        step.table_rules = 0 if combined is None else len(combined)
        steps.append(step)
    return combined, steps


def generalize(
    models: Mapping[str, BaseModel],
    schema: Schema,
    settings: MergeSettings,
    max_rules: int,
    seed: int,
    order: Order = largest_first,
) -> dict[str, Merged]:
    """Each group's model, by the group's name."""
    merged = {}
    for name, sites in make_groups(models, schema, settings, seed).items():
        members = {site: models[site] for site in order({site: models[site] for site in sites})}
        table, steps = combine_tables(extract(members, schema, settings.table_cap), settings)
        language = language_of(model.learner for model in members.values())
        if table is None:
            always = Rule(Conjunction(), commonest_class(models, schema))
            built = Built((RatedRule(always),), None)
        else:
            built = build_model(table, schema.classes, language, max_rules, seed)
        merged[name] = Merged(sites, built, language, steps)
    return merged


def commonest_class(models: Mapping[str, BaseModel], schema: Schema) -> str:
    counts = np.vstack([model.counts for model in models.values()])
    return schema.classes[int(counts.sum(axis=0).argmax())]
