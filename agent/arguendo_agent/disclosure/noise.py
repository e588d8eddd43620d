"""A site's share of the noise. docs/differential-privacy.md has the guarantee and its proof."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

import numpy as np

from arguendo_agent.disclosure import fields
from arguendo_agent.disclosure.derivation import derive
from arguendo_agent.disclosure.fields import Nature
from arguendo_agent.disclosure.sampling import discrete_gaussian
from arguendo_core.errors import InputError, PolicyError
from arguendo_core.messages import Message
from arguendo_core.messages.parts import SetParts
from arguendo_core.messages.queries import SetBins
from arguendo_core.messages.sampling import Rescale
from arguendo_core.messages.session import Account, Begin, Refusal, Usage
from arguendo_core.messages.statistics import Partners, Vector
from arguendo_core.messages.survey import Survey
from arguendo_core.statistics.accounting import site_variance
from arguendo_core.statistics.statistic import Statistic

_MOST_VARIANCE = 2**100  # the noise of all the sites then stays far inside 64 bits
# Their replies hold only what `public_part` lets through.
_FREE = (Survey, Begin, Partners, Rescale, SetBins, SetParts, Account)


def check_question(question: Message, rho: float) -> None:
    """Before it meets a row: how it failed on the rows would show in the refusal."""
    if not (rho > 0 or isinstance(question, _FREE)):
        raise PolicyError(f"this {type(question).__name__} is not covered by the privacy bound")


def noisy(
    statistics: Mapping[str, Statistic], rho: float, key: bytes, honest: int | Fraction
) -> dict[str, Vector]:
    """The statistics with this site's noise. The noise of `honest` sites makes them cost `rho`.

    `key` is secret, and follows from the table and from every question so far. So a replay repeats
    the noise, and nothing else does.
    """
    for name, statistic in statistics.items():
        if statistic.sensitivity is None or not (rho > 0 and statistic.share > 0):
            raise PolicyError(f"the figure {name} is not covered by the privacy bound")
    vectors, shares = {}, sum(Fraction(statistic.share) for statistic in statistics.values())
    for name, statistic in statistics.items():
        assert statistic.sensitivity is not None
        part = Fraction(rho) * Fraction(statistic.share) / shares
        variance = site_variance(statistic.sensitivity, part, 1 if statistic.own else honest)
        if variance > _MOST_VARIANCE:
            raise InputError("a question's budget is too small for its noise. Raise --epsilon")
        values = statistic.values.ravel()
        noise = np.array(discrete_gaussian(derive(key, name), variance, len(values)), np.int64)
        vectors[name] = Vector(
            name, statistic.steps, values + noise, variance=float(variance), own=statistic.own
        )
    return vectors


def public_part(reply: Message) -> Message:
    """What may leave beside the noisy figures: nothing that a row has any bearing on."""
    if isinstance(reply, Usage):
        return replace(reply, rules_withheld=0, induction_calls=0, cpu_seconds=0)
    if not isinstance(reply, Refusal):
        for path, nature in fields.filled(reply):
            if nature is not Nature.PUBLIC:
                raise PolicyError(f"{path} is not covered by the privacy bound")
    return reply
