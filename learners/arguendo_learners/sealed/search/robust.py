"""Standard errors that hold where the residuals do not vary as the family assumes."""

from statistics import NormalDist

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.shared.rounding import rounded

_FALSE_ALARMS = 0.02  # the share of studies whose family is right, and is not believed
_FEW_ROWS = 0.4  # a variance is this far off by chance where it rests on about a dozen rows


def robust_errors(fitting: Fitting, quadratic: Quadratic) -> Floats | None:
    """Term × 1: the sandwich errors, HC3, or None if the family's own are borne out.

    The test is White's, of each weight's variance. One round trip.
    """
    sites, joint = fitting.sites, fitting.joint
    if not sites.family.has_dispersion or len(joint.entries) == 1:
        return None
    covariance = quadratic.covariance()
    assumed, found, robust, squares = sites.influences(joint, covariance)
    chance = np.sqrt(2 * np.maximum(squares - assumed**2 / sites.rows, 1e-9))
    needed = -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / (len(joint.entries) - 1))
    if rounded(np.abs(found - assumed) / chance)[1:].max() < needed:
        return None
    # A sandwich of a few rows may not lower an error: a group with no events would seem certain.
    robust = np.where(rounded(chance) > _FEW_ROWS * assumed, np.maximum(robust, assumed), robust)
    # What the rows do not account for is the prior's part of a variance.
    variances: Floats = covariance.diagonal() * (robust + (1 - assumed).clip(0))
    return np.sqrt(variances)[:, None]
