"""What lenders ask for: a scaled score."""

import numpy as np

from truth.entries import Agrees, entry
from truth.validation_entries import VALIDATE


@entry("Model.predict_score", trials=[VALIDATE])
def scaled_scores(study, run):
    if event := run.found.event:
        scores = run.model.predict_score(study.pooled.drop(columns="site"), bad=event).score
        risks = 1 / (1 + 50 * 2 ** ((scores - 600) / 20))
        yield Agrees("the risk of a score", np.abs(risks - run.predictions[event]).max(), 0, 1e-9)
