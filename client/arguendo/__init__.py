"""Learn one readable rule model from tables that may not be pooled.

The names in `__all__` are the Python API, which docs/python.md describes.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from arguendo_core.errors import ArguendoError, InputError, RunError

if TYPE_CHECKING:
    from arguendo.api import Result, learn
    from arguendo.dummies.api import dummy
    from arguendo.estimator import RuleClassifier, RuleRegressor
    from arguendo.jobs import describe, refit, validate
    from arguendo.public_model import Model
    from arguendo.sites import Deployment
    from arguendo.studies import StudyResult, study

__all__ = [
    "ArguendoError",
    "Deployment",
    "InputError",
    "Model",
    "Result",
    "RuleClassifier",
    "RuleRegressor",
    "RunError",
    "StudyResult",
    "describe",
    "dummy",
    "learn",
    "refit",
    "study",
    "validate",
]

# Imported on first use: every command starts here, and most need neither pandas nor scikit-learn.
_MODULES = {
    "Model": "public_model",
    "Result": "api",
    "RuleClassifier": "estimator",
    "RuleRegressor": "estimator",
    "learn": "api",
    "describe": "jobs",
    "dummy": "dummies.api",
    "validate": "jobs",
    "refit": "jobs",
    "Deployment": "sites",
    "StudyResult": "studies",
    "study": "studies",
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
