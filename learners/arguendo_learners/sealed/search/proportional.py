"""Checks that a fit's hazard ratios are the same at all times, and says what to do if not."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import Floats, significant
from arguendo_core.families import score_residuals, trends
from arguendo_core.formats.hazards import ALL_TERMS, HazardsCheck, Trend
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.effects.whole_terms import WholeTerm
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.sites import symmetric
from arguendo_learners.sealed.shared.slopes import Term

_FAINT = 1e-4  # of a term's information: less is left only by the sums' rounding
_LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class Tested:
    """By whole term, and then by weight: the line that makes its score from those of a fit."""

    lines: Mapping[str, Mapping[str, Floats]]

    @classmethod
    def of(
        cls,
        wholes: Sequence[WholeTerm],
        allowed: AllowedTerms,
        terms: Sequence[Term],
        kept: Collection[Term],
    ) -> Self:
        """Of the fit's `terms`, those that are `kept`, in the coordinates that are published."""
        parts = {part.term: part for whole in wholes for part in whole.parts}
        factors = [[part.factors.get(term, 0) for term in parts] for part in parts.values()]
        chosen = np.array([[own == term for term in terms] for own in parts], np.float64)
        unmixed = dict(zip(parts, np.linalg.solve(np.transpose(factors), chosen), strict=True))
        lines: dict[str, dict[str, Floats]] = defaultdict(dict)
        for whole in wholes:
            for part in (part for part in whole.parts if part.term in kept):
                own, words = lines[whole.label], allowed.worded(part.term)
                level = words.removeprefix(whole.label)
                if part.key == words and level not in ("", words) and not part.nonlinear:
                    words = f"{whole.label}: {level}"  # a formula's name for it is R's, as stageII
                own[f"{words} ({len(own) + 1})" if words in own else words] = unmixed[part.term]
        return cls(lines)

    def trends(
        self, scores: Floats, variance: Floats, scale: Floats
    ) -> tuple[list[Trend], Trend | None]:
        """Of each whole term, and of all, but for what has next to no variance on this `scale`."""
        from scipy.special import chdtrc  # slow to import

        def trend(name: str, lines: Sequence[Floats]) -> Trend | None:
            axes = np.linalg.qr((np.array(lines) * scale).T)[0] / scale[:, None]
            sizes, ways = np.linalg.eigh(axes.T @ variance @ axes)
            seen = sizes > _FAINT
            square = float((((scores @ axes @ ways)[seen]) ** 2 / sizes[seen]).sum())
            if not (df := int(seen.sum())):
                return None
            rising = bool(lines[0] @ scores > 0) if len(lines) == 1 else None
            chance = significant(float(chdtrc(df, square)), 3)
            return Trend(term=name, chi_square=round(square, 3), df=df, p=chance, rising=rising)

        found = []
        for label, own in self.lines.items():
            if whole := trend(label if len(own) > 1 else next(iter(own)), [*own.values()]):
                parts = (trend(name, [line]) for name, line in own.items() if len(own) > 1)
                found.append(whole.model_copy(update={"within": [*filter(None, parts)]}))
        every = [line for own in self.lines.values() for line in own.values()]
        return found, trend(ALL_TERMS, every) if found else None


def exact_check(
    fitting: Fitting, allowed: AllowedTerms, wholes: Sequence[WholeTerm]
) -> HazardsCheck | None:
    """One question. With weights, or people who have several events, the variance is a sandwich.

    A person's start and stop rows need none: what happens in one says nothing of another's chances.
    """
    sites, joint, spec = fitting.sites, fitting.joint, fitting.sites.spec
    weighed = zip(joint.terms[1:], joint.weights[1:, 0], strict=True)
    kept = [
        t for t, weight in dict(weighed).items() if weight and t not in fitting.ridges.unbounded
    ]
    steps, pace = sites.family.risk_sets, sites.family.pace()
    if not (steps and kept and spec.report) or spec.recalibrate:
        return None
    if sum(steps.events) < sites.min_group or not pace.any():
        return HazardsCheck(reason="there are too few events, or all are at one time")
    terms = [*dict.fromkeys(joint.terms)]
    size, sampled = len(terms), bool(spec.person or spec.weights)
    totals = sites.trends(joint, pace, sampled)
    scores: Floats = totals.real("observed", 2, size)
    parts: Floats = totals.real("squares", 3, size, size)
    if not sites.within:
        cells = totals.real("cells", size, steps.size)
        scores, parts = trends.netted(steps, cells, pace, scores, parts)
    variance: Floats = np.block([[parts[0], parts[1]], [parts[1], parts[2]]])
    if robust := bool(spec.weights or (sampled and totals.real("repeated", 1)[0])):
        extra = 0 if sites.within else score_residuals.part_count(steps)
        variance = symmetric(totals, 2 * size + extra)
        if not sites.within:
            variance = score_residuals.netted(variance, steps, cells, np.array([pace**0, pace]))
    # What the weights themselves could take up is no trend. The intercept has no information.
    scale = np.sqrt(parts[0].diagonal().clip(1e-3))
    scale[0] = np.inf
    units = np.outer(scale, scale)
    follows = parts[1] @ (np.linalg.pinv(parts[0] / units, _FAINT, hermitian=True) / units)
    net = np.hstack([-follows, np.eye(size)])[1:]
    tested = Tested.of(wholes, allowed, terms[1:], kept)
    found, overall = tested.trends(net @ scores.ravel(), net @ variance @ net.T, scale[1:])
    if not overall:
        return HazardsCheck(reason="the events say nothing of how the terms change with time")
    return HazardsCheck(method="robust score" if robust else "score", terms=found, overall=overall)


def verdict(check: HazardsCheck) -> Iterator[str]:
    """A warning where all the terms fail it, or one does when their number is allowed for."""
    if check.reason:
        yield f"Proportional hazards were not checked: {check.reason}."
    least = min((trend.p for trend in check.terms), default=1)
    if not check.overall or min(check.overall.p, least * len(check.terms)) >= _LEVEL:
        return
    ways = {None: "changes", True: "rises", False: "falls"}
    failing = [f"that of {t.term} {ways[t.rising]}" for t in check.terms if t.p < _LEVEL]
    which = f": {text.listed(failing)} with time" if failing else ""
    yield (
        f"Warning: the hazard ratios are not the same at all times{which}. Read such a ratio as "
        "an average over the follow-up, and check the calibration at the time that you care "
        "about. To let it change, split each row at a chosen time, give the starts as --entry, "
        "and add a column that holds the term's value in the later rows and 0 in the earlier."
    )
