"""An outcome in several parts: finds them, fits each with the one engine, and joins the models.

With exact sums no question depends on which part the run is about. So runs about different parts
have the same models, and what they predict together is coherent.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from arguendo_coordinator.runs.discovery.names import find_names
from arguendo_coordinator.runs.discovery.surveyor import FAINT, Surveyor
from arguendo_coordinator.runs.federation import Federation
from arguendo_core import lockstep, text
from arguendo_core.data import declared
from arguendo_core.errors import DataError, InputError, PolicyError
from arguendo_core.messages.parts import KINDS, SetParts
from arguendo_core.messages.queries import MOST_FITS, Binning, Histogram
from arguendo_core.messages.statistics import Sums
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics.distribution import Frequencies
from arguendo_learners.sealed.search.exact.marginals import find_marginals
from arguendo_learners.sealed.search.result import Fit
from arguendo_learners.sealed.search.sites import Opening

_MOST_PARTS = 12  # the rarer kinds go together
# Shares of a budget: the most for the kinds' names, for their counts, and for all the other parts.
# The run's own part pays for what they share.
_FOR_NAMES, _FOR_COUNTS, _FOR_OTHERS = 0.1, 0.02, 0.35
_RAREST = 0.02  # of the rows: a kind that is worth looking for under noise
_LEGIBLE = 10  # a part with fewer rows than so many times its noise is given no terms
_PLAIN_WEIGHT = 0.3  # of the share that a part with terms gets

# Fits one part, from the part's given model if the run has one, and is told if it is the run's own.
Learner = Callable[[Opening, RuleModel | None, bool], Fit]


@dataclass(frozen=True)
class _Part:
    """The kind with this `key`, or else all those that are left. A `plain` one has no terms."""

    key: str | None
    name: str
    rows: float
    plain: bool = False


def learn_parts(federation: Federation, opening: Opening, learn: Learner) -> list[Fit]:
    """The fit of the run's own part, whose model has the others', and then their fits."""
    family = opening.spec.family
    if not family.has_parts:
        return [learn(opening, federation.given, True)]
    parts = _found(federation)
    own = next(at for at, part in enumerate(parts) if part.key == text.key(family.part))
    order = [own, *(at for at in range(len(parts)) if at != own)]
    told = SetParts(tuple(part.key for part in parts if part.key is not None))

    def fit(at: int, start: Opening) -> Fit:
        start = replace(start, fit=start.fit + at * MOST_FITS)
        return _fitted(parts[at], start, federation.given, learn)

    if opening.mechanism.exact:
        jobs = (partial(fit, at, opening) for at in range(len(parts)))
        _, fits = lockstep.both(
            lambda: federation.total(told, Sums), lambda: lockstep.together(jobs)
        )
        fits = [fits[at] for at in order]
    else:
        federation.total(told, Sums)
        weights = [_PLAIN_WEIGHT if parts[at].plain else 1 for at in order[1:]]
        others = [_FOR_OTHERS * weight / max(sum(weights), 1) for weight in weights]
        whole = opening.mechanism.part(1)
        fits = [
            fit(at, replace(opening, mechanism=whole.part(share)))
            for at, share in zip(order, [1 - sum(others), *others], strict=True)
        ]
    first, *rest = (fit.model for fit in fits)
    summaries = {s.column: s for model in (*rest, first) for s in model.summaries}
    ordered = tuple(summaries[c.name] for c in first.schema.columns if c.name in summaries)
    return [replace(fits[0], model=replace(first, parts=tuple(rest), summaries=ordered)), *fits[1:]]


def _fitted(
    part: _Part,
    opening: Opening,
    given: RuleModel | None,
    learn: Learner,
) -> Fit:
    """A part other than the run's own has no terms if it can have none, or was given none."""
    key, is_own = text.key(part.name), part.key == text.key(opening.spec.family.part)
    known = (m for m in (given.every_part if given else ()) if text.key(m.family.part) == key)
    start, fit, why = next(known, None), None, ""
    if given and not (is_own or (start and start.terms)):
        why = "The given model has none."
    elif is_own or not part.plain:
        try:
            fit = learn(
                replace(opening, bare=bool(given)), start and replace(start, parts=()), is_own
            )
        except (DataError, PolicyError):
            raise
        except InputError as error:
            if is_own or not opening.mechanism.exact:
                raise
            why = f"They were refused: {str(error).removesuffix('.')}."
    fit = fit or learn(replace(opening, spec=opening.spec.without_terms(), bare=True), None, False)
    if why and not part.plain:
        fit = replace(fit, remarks=(f"No terms were fitted for {part.name!r}. {why}",))
    return replace(fit, model=replace(fit.model, family=fit.model.family.of_part(part.name)))


def _found(federation: Federation) -> list[_Part]:
    """Those that can be fitted, by key. The rest come last, if they are a group."""
    family, budget = federation.spec.family, federation.mechanism
    own, counts = text.key(family.part), _counts(federation)
    least = max(federation.min_group, FAINT * counts.noise)
    named = sorted(
        (k for k, n in counts.counts.items() if n >= least), key=lambda k: -counts.counts[k]
    )
    names = {key: counts.spellings.get(key, key) for key in {*named, own}}
    listed = declared.categories_of(federation.spec.study, family.part_column)
    if own not in named and (budget.exact or not listed):
        raise family.no_such_part([names[key] for key in named], not budget.exact)
    keys = sorted({own, *named[:_MOST_PARTS]})
    legible = _LEGIBLE * budget.noise(_FOR_OTHERS / max(len(keys) - 1, 1))
    parts = [
        _Part(key, names[key], counts.counts[key], key != own and counts.counts[key] < legible)
        for key in keys
    ]
    left = counts.other + sum(n for key, n in counts.counts.items() if key not in keys)
    if left >= least:
        parts.append(_Part(None, family.other_parts, left, plain=True))
        left = 0
    unplaced = bool(left) and budget.exact
    kindless = not budget.exact or unplaced or sum(part.rows for part in parts) < federation.rows
    plain = [part.name for part in parts if part.plain]
    federation.notes += family.parted([part.name for part in parts], plain, unplaced, kindless)
    return parts


def _counts(federation: Federation) -> Frequencies:
    """Under noise, the kinds are those that the study schema lists, or else those that show."""
    spec, budget, group = federation.spec, federation.mechanism, federation.min_group
    if budget.exact:
        found = find_marginals(federation.total, {KINDS: True}, federation.rows, group)[KINDS]
        assert isinstance(found, Frequencies)
        return found
    names = [*declared.categories_of(spec.study, spec.family.part_column)]
    if not names:
        surveyor = Surveyor(federation.total, budget, federation.rows, 0, group)
        names = [*find_names(surveyor, [KINDS], _FOR_NAMES, _RAREST, fewest=2)[KINDS]]
    spellings = {text.key(name): name for name in (spec.family.part, *names)}
    binning = Binning(KINDS, categories=tuple(sorted(spellings)))
    totals = federation.total(Histogram((binning,), rho=budget.spend(_FOR_COUNTS)), Sums)
    _, *rows, other = totals.real("counts", binning.size).tolist()
    counts = dict(zip(binning.categories, rows, strict=True))
    return Frequencies(counts, other, 0, spellings, noise=totals.noise("counts"))
