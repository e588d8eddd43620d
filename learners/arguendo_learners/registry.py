"""Learners by name: ours, and those that other packages add through an entry point."""

from importlib.metadata import EntryPoint, entry_points

from arguendo_core.errors import InputError
from arguendo_core.settings.spec import DEFAULT_LEARNER as DEFAULT_LEARNER
from arguendo_learners.base import Learner, LearnerSettings

GROUP = "arguendo.learners"

# Loaded on first use, so that a site imports only the libraries of its own learner.
_BUILT_IN = {
    "id3": "arguendo_learners.id3:Id3",
    "cart": "arguendo_learners.cart:Cart",
    "cn2": "arguendo_learners.cn2:Cn2",
    "indie": "arguendo_learners.indie:Indie",
}


def _find(name: str) -> EntryPoint:
    if name in _BUILT_IN:
        return EntryPoint(name, _BUILT_IN[name], GROUP)
    installed = entry_points(group=GROUP)
    if name not in installed.names:
        known = ", ".join([*_BUILT_IN, *sorted(installed.names - _BUILT_IN.keys())])
        raise InputError(f"there is no learner {name!r}. Choose from {known}.")
    return installed[name]


def check_learner(name: str) -> None:
    _find(name)


def make_learner(name: str, settings: LearnerSettings) -> Learner:
    point = _find(name)
    try:
        kind = point.load()
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"learner {name!r} cannot be loaded from {point.value}: {error}. "
            "Reinstall the package that provides it."
        ) from error
    learner: Learner = kind(settings)
    return learner
