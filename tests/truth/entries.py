"""What an entry is made of. Each file called `*_entries.py` holds some."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

TRIALS = []
# By figure: the entries that hold it to the truth, or why it needs none.
ENTERED, EXCUSED = {}, {}


@dataclass(frozen=True)
class Estimated:
    """A figure beside the truth, with its 95% interval if it has one. It is judged over many draws.

    Its bias may be half its standard deviation, at which an interval still covers 92%, or else up
    to `bias`. A `cautious` interval may cover over 98%. A `value` of None was not given, which is a
    fault unless it is `optional`.
    """

    label: str
    value: float | None
    truth: float
    low: float | None = None
    high: float | None = None
    bias: float = 0
    cautious: bool = False
    optional: bool = False


@dataclass(frozen=True)
class Agrees:
    """A figure that is `within` so much of an oracle's, in every draw. None agrees with None."""

    label: str
    value: float | None
    oracle: float | None
    within: float = 0


@dataclass(eq=False)
class Trial:
    """One way to run the product. `run` takes a study, and all the entries share what it returns.

    The whole suite makes so many `draws` of each of the `shapes`, and fewer of those with many
    sites or columns. `quick` has the draws of the quick sample, by shape. Unless it `may_refuse`, a
    refusal is a fault, as any other error is.
    """

    name: str
    run: Callable
    shapes: Sequence[str]
    draws: int
    quick: Mapping[str, int]
    may_refuse: bool = False
    entries: list = field(default_factory=list)

    def __post_init__(self):
        TRIALS.append(self)


def entry(*figures, trials):
    """Enter a function of a study and a trial's result, which yields `Estimated` and `Agrees`."""

    def entered(function):
        for trial in trials:
            trial.entries.append(function)
        for figure in figures:
            ENTERED.setdefault(figure, []).append(function)
        return function

    return entered


def no_estimate(reason, *figures):
    """Excuse numbers that estimate nothing, such as a setting or a cost."""
    EXCUSED.update(dict.fromkeys(figures, reason))


def load():
    for file in sorted(Path(__file__).parent.glob("*_entries.py")):
        import_module(f"truth.{file.stem}")
    return TRIALS
