"""What each version can do. Parties say so when they connect, as they upgrade at different times.

An ability is a strategy, a setting of a run, or a feature. A name never changes its meaning.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from arguendo_core import __version__
from arguendo_core.errors import InputError
from arguendo_core.settings.spec import RunSpec
from arguendo_core.settings.strategies import TRAITS

# What this version can do that no strategy or setting names. One to a line.
FEATURES: tuple[str, ...] = (
    "category lists",
    "linear terms",  # and sites' own baselines
    "masks",  # and groups that count over the study
    "relay",
    "review",  # a model's AUC and calibration, and the checks of the tables
)


@dataclass(frozen=True)
class Build:
    """The software that one party runs."""

    version: str
    abilities: frozenset[str]

    @classmethod
    def announced(cls, version: str, abilities: Iterable[str]) -> "Build":
        """From another party's words, which reach terminals. The first release says nothing."""
        if not version:
            return FIRST_RELEASE
        shown = "".join(c for c in version[:32] if c.isprintable())
        return cls(shown, frozenset(name for name in abilities if name.isprintable()))

    def can(self, ability: str) -> bool:
        return ability in self.abilities

    def readable(self, spec: RunSpec) -> RunSpec:
        """A version with no linear terms learns rules only, and would refuse to be told so."""
        return spec if self.can("linear terms") else spec.model_copy(update={"rules_only": False})

    def check(self, spec: RunSpec, party: str) -> None:
        """Refuse a run that needs more than this party, such as "site north", can do."""
        if lacking := needed_by(self.readable(spec)) - self.abilities:
            raise InputError(
                f"{party} runs Arguendo {self.version}, which lacks {', '.join(sorted(lacking))}. "
                f"Upgrade it to {__version__}, or run without that."
            )


def _named(strategies: Iterable[str], settings: Iterable[str]) -> frozenset[str]:
    return frozenset([*(f"strategy {s}" for s in strategies), *(f"setting {s}" for s in settings)])


THIS_BUILD = Build(__version__, _named(TRAITS, RunSpec.model_fields).union(FEATURES))

FIRST_RELEASE = Build(
    "0.1.0",
    _named(
        "sealed adi radi frugal merge centralized dagger union individual".split(),  # noqa: SIM905
        "version target sites strategy learners seed holdout max_rules max_conditions "  # noqa: SIM905
        "balance hub quorum study sorts merge report".split(),
    ),
)


def needed_by(spec: RunSpec) -> frozenset[str]:
    """What every party must be able to do. A setting travels only when it is not at its default.

    A new value of an old setting, or a new key inside one, needs a feature and a line here.
    """
    needed = _named([spec.strategy], spec.model_dump(exclude_defaults=True))
    if spec.study.lists_categories:
        needed |= {"category lists"}
    return needed
