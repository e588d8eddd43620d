"""Finds large weights that cancel: a reader has to take in both to learn that little happens."""

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.joint import Derivatives
from arguendo_learners.sealed.shared.slopes import columns_of
from arguendo_learners.sealed.shared.tuning import TUNING


def cancelled(derivatives: Derivatives, weights: Floats, members: int) -> Floats:
    """For each entry, the most that it takes back of a member's weight, or a member of its own.

    The first entries are the `members`. Only terms that share a column count, and not two rules
    on that column alone, which will become bands.
    """
    terms = [entry.term for entry in derivatives.entries]
    columns = [set(columns_of(term)) for term in terms]
    rules = np.array([not isinstance(term, Slope) for term in terms])
    lone = rules & np.array([len(tested) == 1 for tested in columns])
    related = np.array([[bool(own & other) for other in columns[:members]] for own in columns])

    shared, length = derivatives.curvature.sum(axis=0), np.linalg.norm(weights, axis=1)
    # Rule × term: what the term adds, on average over the rule's rows, against the rule's weight.
    mean = shared / np.maximum(shared.diagonal(), 1e-6)[:, None]
    against = -mean * (weights @ weights.T) / np.maximum(length, 1e-6)[:, None]
    undone = np.minimum(against, length[:, None]) * rules[:, None] * ~np.outer(lone, lone)
    either = np.maximum(undone, undone.T)[:, :members] * related
    return np.asarray((either.max(axis=1) - TUNING.harmless_cancelling).clip(0))
