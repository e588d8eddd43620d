"""A run's settings from what its operator asked for. On a deployment, noise is the default."""

from collections.abc import Callable, Mapping
from typing import Any

from arguendo.launch import times
from arguendo_core.data import durations
from arguendo_core.errors import InputError
from arguendo_core.host.files import validated
from arguendo_core.settings.spec import RunSpec

# The least at which small studies keep most of their signal.
DEFAULT_EPSILON = 4.0

# Adds what follows from a job's given model.
Completion = Callable[[RunSpec], RunSpec]


def unchanged(spec: RunSpec) -> RunSpec:
    return spec


def _unit(spec: RunSpec) -> str | None:
    """The target's unit of time."""
    if spec.model is None:
        return durations.stated(*spec.study.column(spec.target))
    from arguendo_core.formats import model_file

    schema = model_file.loads(spec.model).schema
    return schema.units.get(schema.target)


def run_spec(
    settings: Mapping[str, Any], *, deployed: bool, exact: bool, complete: Completion = unchanged
) -> RunSpec:
    """The checked settings. Whoever holds the files gets noise only by giving an epsilon."""
    if isinstance(written := settings.get("formula"), str):
        from arguendo.launch.formulas import check_outcome, parse_formula  # slow to import

        formula, outcome = parse_formula(written)
        spec = run_spec(
            {**settings, "formula": formula}, deployed=deployed, exact=exact, complete=complete
        )
        check_outcome(outcome, spec)
        return spec
    if (at := settings.get("at")) is not None and (length := times.parsed(at))[1]:
        spec = run_spec(
            {**settings, "at": length[0]}, deployed=deployed, exact=exact, complete=complete
        )
        return spec.model_copy(update={"at": times.in_unit(at, _unit(spec), spec.target)})
    epsilon = settings.get("epsilon")
    if exact and epsilon is not None:
        raise InputError("--exact asks for no noise, and --epsilon for noise. Choose one.")
    if exact or not deployed:
        return complete(validated(RunSpec, settings))
    of_noise = dict.fromkeys(("epsilon", "delta"))
    noiseless = complete(validated(RunSpec, {**settings, **of_noise}))
    if noiseless.traits.uses_learner:  # no such strategy has a form with noise
        return complete(validated(RunSpec, settings))
    if epsilon is None:
        settings = {**settings, "epsilon": DEFAULT_EPSILON}
    try:
        return complete(validated(RunSpec, settings))
    except InputError as error:
        raise InputError(
            f"{str(error).rstrip('.')}. A run on a deployment has noise, unless --exact "
            "(exact=True in Python) asks for exact sums and every site allows them."
        ) from error
