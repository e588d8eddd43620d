"""Measures how far out a site's rows lie, and leaves out those that prove wild."""

import logging
from dataclasses import replace
from functools import cached_property

import numpy as np

from arguendo_agent.admission import check_models
from arguendo_agent.roles.base import Site, out_of_turn
from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.bits import Mask
from arguendo_core.data.table import Examples, Numbers
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.wild_rows import STRATEGIES, CountMisfits, Gauge, LeaveOut
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic
from arguendo_core.statistics.wild import bands_of, counted

log = logging.getLogger("arguendo.reading")

# On suspicion, and then for good. More would let a coordinator ask with and without each row.
_MOST_REQUESTS = 2


class WildRows:
    """`site` is as the run began. Its `held_out` rows are judged with the others, and come last."""

    def __init__(self, site: Site, held_out: Examples | None) -> None:
        self._site, self._held_out, self._requests = site, held_out, 0
        self._is_out = np.zeros(site.examples.size + (held_out.size if held_out else 0), np.bool_)

    @cached_property
    def _rows(self) -> Examples:
        training = self._site.examples
        return training if self._held_out is None else Examples.concat([training, self._held_out])

    def count(self, question: CountMisfits) -> Draft:
        gauged, misfits = self._measured(question)
        tame = ~self._fenced(question, gauged)
        lines = [*gauged, *(line[tame] for line in misfits)]
        moved = self._parts(self._wild(question, gauged, misfits) != self._is_out)
        figures = {"bands": [*map(counted, lines)], "moved": [part.sum() for part in moved]}
        return Draft(Sums(), {n: Statistic(np.array(v, np.int64)) for n, v in figures.items()})

    def without(self, request: LeaveOut) -> tuple[Examples, Examples | None]:
        """The training rows and the held-out ones that are not wild."""
        self._requests += 1
        if self._requests > _MOST_REQUESTS:
            raise ProtocolError("the coordinator asked too often to leave out wild rows")
        self._is_out = self._wild(request, *self._measured(request))
        training, held_out = map(np.flatnonzero, self._parts(~self._is_out))
        return self._site.examples.take(training), self._held_out and self._held_out.take(held_out)

    def _parts(self, rows: Mask) -> list[Mask]:
        return np.split(rows, [self._site.examples.size])

    def _wild(
        self, request: CountMisfits | LeaveOut, gauged: list[Floats], misfits: list[Floats]
    ) -> Mask:
        wild, fences, spec = self._fenced(request, gauged), request.fences, self._site.spec
        if not misfits:
            return wild
        to_guess, to_model = map(bands_of, misfits)
        far = (to_guess >= fences.guess_fence) & (to_model >= fences.model_fence)
        # What all a site's rows share is its baseline, or else is for a validation to show.
        if (spec.site_effects or spec.strategy == "validate") and len(far) > 1 and far.all():
            return wild
        return wild | far

    def tell_owner(self) -> None:
        if self._is_out.any():
            rows = text.listed(f"row {number}" for number in sorted(self._rows.ids[self._is_out]))
            log.warning("Site %s left out as wild: %s. Check the values.", self._site.name, rows)

    def _fenced(self, request: CountMisfits | LeaveOut, gauged: list[Floats]) -> Mask:
        wild = np.zeros(self._rows.size, dtype=np.bool_)
        for gauge, distances in zip(request.fences.gauges, gauged, strict=True):
            wild |= bands_of(distances) >= gauge.fence
        return wild

    @np.errstate(all="ignore")  # what overflows is in the last band
    def _measured(self, request: CountMisfits | LeaveOut) -> tuple[list[Floats], list[Floats]]:
        """Each row's distance by each gauge, and its misfits to any guess and to the models."""
        site, fences = self._site, request.fences
        if site.spec.strategy not in STRATEGIES:
            raise out_of_turn(request)
        gauged = [self._distances(gauge) for gauge in fences.gauges]
        if (guess := fences.guess) is None:
            return gauged, []
        models = [replace(model, schema=site.schema) for model in request.models]
        check_models(models)
        family, targets = site.spec.family, self._rows.outcomes
        suited = {(m.family.name, m.weighted) for m in models} == {(family.name, True)}
        if targets is None or not suited or len(models) > 2 or guess.unit <= 0:
            raise ProtocolError(f"a malformed {type(request).__name__}")
        models = [model.at_site(site.name) for model in models]
        to_guess = family.misfits(targets, np.array(guess.expected), guess.unit)
        to_models = [
            family.misfits(targets, family.expected(m.scores(self._rows.table)[0]), guess.unit)
            for m in models
        ]
        return gauged, [to_guess, np.choose(np.abs(to_models).argmin(axis=0), to_models)]

    def _distances(self, gauge: Gauge) -> Floats:
        cells = self._rows.table.columns.get(gauge.column)
        if not isinstance(cells, Numbers) or gauge.unit <= 0:
            raise ProtocolError("a gauge does not fit the run's columns")
        return (cells.values - gauge.centre) / gauge.unit
