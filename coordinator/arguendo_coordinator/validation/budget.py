"""What a run with noise that learns a model may spend on scoring it."""

from dataclasses import replace

from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.mechanism import Mechanism

# Scores on the training rows take this share from learning, if it leaves the rows so many times
# the noise on a count. With fewer, an AUC's interval would be wider than about ±0.1.
_TRAINING_SHARE, _LEAST_NOISES = 0.03, 100


def scoring_budget(spec: RunSpec, whole: Mechanism, rows: int) -> Mechanism:
    """It is taken out of the `whole`, unless it is for held-out rows, which learning never sees."""
    if spec.holdout:
        return replace(whole)
    wanted = spec.report and spec.strategy != "describe"
    if wanted and rows >= _LEAST_NOISES * whole.noise(_TRAINING_SHARE):
        return whole.part(_TRAINING_SHARE)
    return Mechanism(0)
