"""The jobs that learn nothing. What follows every run then checks the tables and scores a model."""

from dataclasses import replace

from arguendo_coordinator.description.table_one import table_one
from arguendo_coordinator.runs.federation import Federation, Outcome
from arguendo_core.errors import InputError
from arguendo_core.formats.description import DESCRIPTION_FILE
from arguendo_core.model.model import RuleModel


def describe(federation: Federation) -> Outcome:
    return Outcome({}, {}, {DESCRIPTION_FILE: table_one(federation)})


def given(federation: Federation) -> RuleModel:
    """The model, with only what a site needs to score it."""
    if federation.given is None:
        raise InputError("validate needs a model. Use `arguendo validate MODEL`.")
    return replace(federation.given, schema=federation.schema, summaries=())
