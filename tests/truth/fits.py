"""The trials that fit a model, and how to read one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import arguendo
from arguendo_core.settings.spec import DEFAULT_MIN_GROUP
from truth import oracles
from truth.entries import Trial
from truth.shapes import matching
from truth.studies import Study

_NEW_ROWS = 4000


@dataclass
class Fitted:
    """A run's result, with what several entries need of it."""

    study: Study
    result: arguendo.Result
    within_sites: bool
    noisy: bool
    min_group: int

    @cached_property
    def model(self):
        return self.result.model

    @property
    def stored(self):
        return self.model._model

    @cached_property
    def terms(self):
        """With several classes, the last one's."""
        terms = self.model.terms
        return terms[~terms.index.duplicated(keep="last")]

    def weight(self, column):
        """The weight of treatment, or of a column's natural unit, and its standard error."""
        terms = self.terms
        own = terms[terms.formula.str.match(rf"{column}( is (yes|no)| [-+] .*)?$")]
        if len(own) != 1:
            return None, None
        term, unit = own.iloc[0], self.study.shape.unit if column == "age" else 1
        weight = term.coefficient * unit * (-1 if term.formula.endswith("is no") else 1)
        return weight, None if np.isnan(term.standard_error) else term.standard_error * unit

    @cached_property
    def oracle(self):
        study, robust = self.study, self.stored.family.robust
        return oracles.regression(study.shape, study.pooled, self.within_sites, robust)

    @cached_property
    def new_rows(self):
        population = self.study.shape.population
        return population.iloc[:: len(population) // _NEW_ROWS]

    def predicted(self, table):
        """The last class's risk, or else the target's mean."""
        if self.study.shape.outcome == "class":
            return self.model.predict_proba(table).iloc[:, -1].to_numpy()
        return self.model.predict(table).to_numpy()


def fitting(
    search=False, site_effects=False, epsilon=None, codebook=True, min_group=DEFAULT_MIN_GROUP
):
    def run(study):
        shape = study.shape
        result = arguendo.learn(
            study.sites,
            **shape.settings,
            guidance=None if search else {"include": list(shape.effects), "search": False},
            site_effects=site_effects,
            epsilon=epsilon,
            min_group=min_group,
            schema=shape.codebook if epsilon and codebook else None,
        )
        return Fitted(study, result, site_effects, bool(epsilon), min_group)

    return run


def _once(*patterns):
    return dict.fromkeys(matching(*patterns), 1)


_OF_SITES = ("*/4-sites", "*/12-sites", "*/60-sites")
_NOT_FOR_NAMING = (*_OF_SITES, "*/wide*", "number/constant")

NAMED = Trial(
    "named",
    fitting(),
    matching("*", but=(*_NOT_FOR_NAMING, "*/large")),
    draws=12,
    quick=_once(
        "*/plain",
        "class/gaps",
        "*/wild",
        "*/wild-exposure",
        "class/wild-age",
        "number/mostly-zero",
        "number/huge-*",
    )
    | _once(*(f"time/{name}" for name in ("small", "rare", "ties", "plateau", "marker"))),
)
UNGROUPED = Trial(
    "named with no minimum group",
    fitting(min_group=1),
    matching(*(f"time/{name}" for name in ("small", "rare", "ties", "plateau", "short", "marker"))),
    draws=8,
    quick=_once("time/small", "time/rare"),
)
WITHIN_SITES = Trial(
    "named within sites",
    fitting(site_effects=True),
    matching(*_OF_SITES, "time/uneven", but=["classes/60-sites"]),
    draws=20,
    quick=_once("*/4-sites", "class/12-sites"),
)
SEARCHED = Trial(
    "searched",
    fitting(search=True),
    matching(
        *(
            "*/plain",
            "*/absent",
            "*/wide*",
            "*/wild",
            "*/wild-exposure",
            "*/mostly-zero",
            "class/huge-unit",
        ),
        *("number/skewed", "time/marker", "time/plateau", "time/ties"),
        but=["classes/wide"],
    ),
    draws=3,
    quick=_once(
        *("class/huge-unit", "count/wild", "number/mostly-zero"),
        *("time/marker", "time/plateau"),
    ),
)
NOISY = Trial(
    "noisy named",
    fitting(epsilon=4),
    matching("*", but=(*_NOT_FOR_NAMING, "*/tiny-unit", "classes/[!p]*")),
    draws=14,
    quick={"count/bent": 4, "number/skewed": 5, "time/ties": 5, "class/plain": 2},
    may_refuse=True,
)
VERY_NOISY = Trial(
    "noisy named at ε = 1, with no codebook",
    fitting(epsilon=1, codebook=False),
    matching("*/large", "*/bent", "number/skewed", but=["classes/*"]),
    draws=20,
    quick={"number/skewed": 2},
    may_refuse=True,
)
BARELY_NOISY = Trial(
    "named with next to no noise",
    fitting(epsilon=1e6),
    matching("*/plain", "*/correlated", "number/skewed", but=["classes/*"]),
    draws=3,
    quick=_once("class/plain", "number/skewed", "count/correlated", "time/plain"),
)
NOISY_WITHIN_SITES = Trial(
    "noisy named within sites",
    fitting(site_effects=True, epsilon=4),
    matching("*/4-sites", "*/12-sites", "class/60-sites", but=["classes/*"]),
    draws=20,
    quick={"class/4-sites": 4},
)
NOISY_SEARCHED = Trial(
    "noisy searched",
    fitting(search=True, epsilon=4),
    matching("*/plain", "*/large", "*/absent", "number/skewed", "number/constant", "*/huge-target"),
    draws=10,
    quick={"number/constant": 4, "number/huge-target": 1},
)
