"""Merging model files, with no data and no sites."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from arguendo.launch.launcher import site_names
from arguendo.results import output
from arguendo_coordinator.merging import report
from arguendo_coordinator.merging.group import check_groups
from arguendo_coordinator.merging.process import commonest_class, generalize
from arguendo_coordinator.merging.table import BaseModel
from arguendo_core import text
from arguendo_core.data.schema import Column, Schema
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError
from arguendo_core.formats import model_file
from arguendo_core.formats.generalization import GENERALIZATION_FILE, Generalization
from arguendo_core.model.model import Combination, Origin, RuleModel
from arguendo_core.rules.patterns.pattern import Pattern
from arguendo_core.rules.rule import Remainder, Rule
from arguendo_core.settings.spec import RunSpec


def load_models(files: Sequence[Path]) -> dict[str, RuleModel]:
    """By the name of the one site that each model came from or, failing that, of its file."""
    models = [model_file.load(file) for file in files]
    for file, model in zip(files, models, strict=True):
        if model.combination is Combination.WEIGHTED:
            raise InputError(
                f"{file} cannot be merged: its rules add their weights, so they are not the rows "
                "of a decision table. Use models from --strategy individual or merge."
            )
        if any(isinstance(rated.rule.body, Pattern) for rated in model.rules):
            raise InputError(
                f"{file} cannot be merged: its rules are patterns over nested rows, not regions "
                "of a decision table. Use models that id3, cart or cn2 learned."
            )
    names = site_names(files)
    own = [model.origin.sites[0] for model in models if len(model.origin.sites) == 1]
    return dict(zip(own if len(set(own)) == len(files) else names, models, strict=True))


def common_schema(models: Mapping[str, RuleModel], study: StudySchema) -> Schema:
    """Every model's columns and classes. They must agree on whatever they have in common."""
    (first_name, first), *_ = ordered = sorted(models.items())
    owners: dict[str, tuple[str, Column]] = {}
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    classes: dict[str, str] = {}
    for name, model in ordered:
        schema = model.schema
        if text.key(schema.target) != text.key(first.schema.target):
            raise InputError(
                f"{name} predicts {schema.target!r} and {first_name} predicts "
                f"{first.schema.target!r}. Merge models of one target."
            )
        if schema.nested != first.schema.nested:
            raise InputError(
                f"only one of {first_name} and {name} is for nested rows. Merge models of one kind."
            )
        for column in schema.columns:
            owner, known = owners.setdefault(text.key(column.name), (name, column))
            if (known.name, known.kind) != (column.name, column.kind):
                raise InputError(
                    f"{owner} has the {known.kind} column {known.name!r} and {name} has the "
                    f"{column.kind} column {column.name!r}. Learn both with one study schema."
                )
            spellings[column.name] |= {text.key(word): word for word in column.spellings}
        classes = {text.key(label): label for label in schema.classes} | classes
        study = study.over(schema.study)
    columns = (
        replace(column, spellings=tuple(sorted(spellings[column.name].values())))
        for _, column in owners.values()
    )
    return replace(
        first.schema,
        classes=tuple(sorted(classes.values())),
        columns=tuple(sorted(columns, key=lambda column: column.name)),
        study=study,
    )


def _base_model(model: RuleModel, schema: Schema, learner: str | None) -> BaseModel:
    """A file counts only a rule's own class, so its other rows are shared among the rest."""
    position = {text.key(label): index for index, label in enumerate(schema.classes)}
    known = [position[text.key(label)] for label in model.schema.classes]
    rules, counts = [], np.zeros((len(model.rules), len(schema.classes)))
    for row, index in zip(counts, model.by_priority(), strict=True):
        rated = model.rules[index]
        label = position[text.key(rated.rule.label)]
        row[known] = (rated.support - rated.correct) / max(len(known) - 1, 1)
        row[label] = rated.correct
        rules.append(Rule(rated.rule.body, schema.classes[label]))
    is_list = any(isinstance(rule.body, Remainder) for rule in rules)
    language = learner or ("cn2" if is_list else "cart")
    # An unpruned model claims only what it has seen. Without its default, intersection would
    # lose every row with a missing value or a category that one of the sites never met.
    default = schema.classes[position[text.key(model.default)]]
    return BaseModel(tuple(rules), counts, language, default)


def merge_models(models: Mapping[str, RuleModel], spec: RunSpec) -> dict[str, bytes]:
    """The output files, by name. `spec.learners` overrides the language that a file suggests."""
    check_groups(models, spec.merge)
    schema = common_schema(models, spec.study)
    bases = {
        name: _base_model(models[name], schema, spec.learners.get(name)) for name in spec.sites
    }
    groups = generalize(bases, schema, spec.merge, spec.max_rules, spec.seed)
    document = report.record(groups, report.unscored_units(bases, groups), spec.merge)
    document.notes.append(
        "With no rows to count, each rule's support and precision are estimates from the models."
    )
    files = {GENERALIZATION_FILE: (document.model_dump_json(indent=2) + "\n").encode()}
    for group in document.groups:
        default = commonest_class({site: bases[site] for site in group.sites}, schema)
        model = RuleModel.ranked(schema, groups[group.name].built.rules, default)
        made_up = any(models[site].origin.made_up for site in group.sites)
        origin = Origin("merge", group.sites, made_up=made_up)
        files[group.model] = model_file.dumps(replace(model, origin=origin))
    return files


def save(folder: Path, files: Mapping[str, bytes], inputs: Sequence[Path]) -> None:
    """Write in place of an earlier merge of model files, and over nothing else of ours."""
    earlier: set[str] = set()
    with suppress(OSError, ValueError):
        document = Generalization.model_validate_json((folder / GENERALIZATION_FILE).read_bytes())
        earlier = {Path(group.model).name for group in document.groups}
    touched = {os.path.realpath(folder / name) for name in (*files, *earlier)}
    sources = {os.path.realpath(p / "model.json" if p.is_dir() else p) for p in inputs}
    if touched & sources or (folder / "metrics.json").exists():
        raise InputError(
            f"{folder} holds a run's results, or one of the models to merge. Choose another --out."
        )
    output.replace(folder, files, earlier)
