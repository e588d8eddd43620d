"""The coordinator's part in each strategy: a function from the sites to a model."""

from importlib import import_module

from arguendo_coordinator.runs.federation import Federation, Outcome
from arguendo_core.model.model import RuleModel

# Loaded on first use, so that the coordinator imports only what its runs need.
_STRATEGIES = {
    "sealed": "sealed:sealed",
    "adi": "debate:debate",
    "radi": "debate:debate",
    "frugal": "debate:frugal",
    "merge": "merge:merge",
    "centralized": "baselines:at_hub",
    "dagger": "baselines:at_hub",
    "union": "baselines:union",
    "individual": "baselines:individual",
    "describe": "jobs:describe",
    "validate": "jobs:given",
}

MODEL_FILE = "model.json"


def learn(federation: Federation) -> Outcome:
    module, _, name = _STRATEGIES[federation.spec.strategy].partition(":")
    result: RuleModel | Outcome = getattr(import_module(f"{__name__}.{module}"), name)(federation)
    if isinstance(result, Outcome):
        return result
    return Outcome({MODEL_FILE: result}, dict.fromkeys(federation.sites, MODEL_FILE))
