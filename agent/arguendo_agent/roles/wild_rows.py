"""Measures how far out a site's training rows lie, and leaves out those that prove wild."""

import logging
from dataclasses import replace

import numpy as np

from arguendo_agent.admission import check_models
from arguendo_agent.roles.base import Site, out_of_turn
from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.bits import Mask
from arguendo_core.data.table import Examples, Numbers
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.wild_rows import CountMisfits, Gauge, LeaveOut
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic
from arguendo_core.statistics.wild import bands_of, counted

log = logging.getLogger("arguendo.reading")

# On suspicion, and then for good. More would let a coordinator ask with and without each row.
_MOST_REQUESTS = 2


class WildRows:
    """`site` is as the run began. `left_out` are the numbers of the rows that are now left out."""

    def __init__(self, site: Site) -> None:
        self._site, self._requests = site, 0
        self.left_out: list[int] = []

    def count(self, question: CountMisfits) -> Draft:
        gauged, misfits = self._measured(question)
        tame = ~self._fenced(question, gauged)
        lines = [*gauged, *(line[tame] for line in misfits)]
        return Draft(Sums(), {"bands": Statistic(np.array([*map(counted, lines)], np.int64))})

    def without(self, request: LeaveOut) -> Examples:
        (gauged, misfits), fences = self._measured(request), request.fences
        wild, examples = self._fenced(request, gauged), self._site.examples
        if misfits:
            to_guess, to_model = map(bands_of, misfits)
            far = (to_guess >= fences.guess_fence) & (to_model >= fences.model_fence)
            # Where a site has its own baseline, that explains what all its rows share.
            if not (self._site.spec.site_effects and len(far) > 1 and far.all()):
                wild |= far
        self._requests += 1
        if self._requests > _MOST_REQUESTS:
            raise ProtocolError("the coordinator asked too often to leave out wild rows")
        self.left_out = examples.ids[wild].tolist()
        return examples.take(np.flatnonzero(~wild))

    def tell_owner(self) -> None:
        if self.left_out:
            rows = text.listed(f"row {number}" for number in self.left_out)
            log.warning("Site %s left out as wild: %s. Check the values.", self._site.name, rows)

    def _fenced(self, request: CountMisfits | LeaveOut, gauged: list[Floats]) -> Mask:
        wild = np.zeros(self._site.examples.size, dtype=np.bool_)
        for gauge, distances in zip(request.fences.gauges, gauged, strict=True):
            wild |= bands_of(distances) >= gauge.fence
        return wild

    @np.errstate(all="ignore")  # what overflows is in the last band
    def _measured(self, request: CountMisfits | LeaveOut) -> tuple[list[Floats], list[Floats]]:
        """Each row's distance by each gauge, and its misfits to any guess and to the models."""
        site, fences = self._site, request.fences
        if site.spec.strategy != "sealed":
            raise out_of_turn(request)
        gauged = [self._distances(gauge) for gauge in fences.gauges]
        if (guess := fences.guess) is None:
            return gauged, []
        models = [replace(model, schema=site.schema) for model in request.models]
        check_models(models)
        family, targets = site.spec.family, site.examples.outcomes
        suited = {(m.family.name, m.weighted) for m in models} == {(family.name, True)}
        if targets is None or not suited or len(models) > 2 or guess.unit <= 0:
            raise ProtocolError(f"a malformed {type(request).__name__}")
        models = [model.at_site(site.name) for model in models]
        to_guess = family.misfits(targets, np.array(guess.expected), guess.unit)
        to_models = [
            family.misfits(targets, family.expected(m.scores(site.examples.table)[0]), guess.unit)
            for m in models
        ]
        return gauged, [to_guess, np.choose(np.abs(to_models).argmin(axis=0), to_models)]

    def _distances(self, gauge: Gauge) -> Floats:
        cells = self._site.examples.table.columns.get(gauge.column)
        if not isinstance(cells, Numbers) or gauge.unit <= 0:
            raise ProtocolError("a gauge does not fit the run's columns")
        return (cells.values - gauge.centre) / gauge.unit
