"""Subsumption and anti-unification. Both take polynomial time, whatever the sets hold."""

from collections.abc import Sequence

from arguendo_core.data.feature_term import Term


def subsumes(general: Term, specific: Term) -> bool:
    """Whether `specific` says all that `general` does. Set members map to distinct members."""
    if general.sort != specific.sort[: len(general.sort)]:
        return False
    if general.bounds and not (
        specific.bounds
        and general.bounds[0] <= specific.bounds[0]
        and specific.bounds[1] <= general.bounds[1]
    ):
        return False
    for name, wanted in general.features:
        offered = specific.by_name.get(name, ())
        if len(wanted) > len(offered):
            return False
        if len(wanted) == 1:
            for member in offered:
                if subsumes(wanted[0], member):
                    break
            else:
                return False
        elif not _matched(wanted, offered):
            return False
    return True


def _matched(wanted: Sequence[Term], offered: Sequence[Term]) -> bool:
    """Bipartite matching by augmenting paths, which compares each pair at most once."""
    verdicts: dict[tuple[int, int], bool] = {}

    def fits(asker: int, offer: int) -> bool:
        if (asker, offer) not in verdicts:
            verdicts[asker, offer] = subsumes(wanted[asker], offered[offer])
        return verdicts[asker, offer]

    free = list(range(len(offered)))
    holder: dict[int, int] = {}  # offered member -> the wanted member that has it
    held: dict[int, int] = {}
    for start in range(len(wanted)):
        displaced_by: dict[int, int] = {}
        queue = [start]
        for asker in queue:
            offer = next((i for i in free if fits(asker, i)), None)
            if offer is not None:
                break
            for taken, other in holder.items():
                if other not in displaced_by and fits(asker, taken):
                    displaced_by[other] = asker
                    queue.append(other)
        if offer is None:
            return False
        free.remove(offer)
        while asker != start:
            holder[offer] = asker
            held[asker], offer = offer, held[asker]
            asker = displaced_by[asker]
        holder[offer], held[start] = start, offer
    return True


def anti_unify(a: Term, b: Term) -> Term:
    """A term that subsumes both: the lowest common sort, and the features that they share.

    Two sets can have several most specific generalisations. This finds one greedily.
    """
    if a is b:
        return a
    bounds: tuple[float, ...] = ()
    if a.bounds and b.bounds:
        bounds = min(a.bounds[0], b.bounds[0]), max(a.bounds[1], b.bounds[1])
    features: list[tuple[str, tuple[Term, ...]]] = []
    for name, ours in a.features:
        if theirs := b.by_name.get(name):
            if len(ours) == len(theirs) == 1:
                features.append((name, (anti_unify(ours[0], theirs[0]),)))
            else:
                features.append((name, _paired(ours, theirs)))
    sort = a.sort if a.sort == b.sort else _common_sort(a.sort, b.sort)
    if sort == a.sort and bounds == a.bounds and tuple(features) == a.features:
        return a
    return Term(sort, tuple(features), bounds)


def _common_sort(a: tuple[str, ...], b: tuple[str, ...]) -> tuple[str, ...]:
    shared = 0
    while shared < min(len(a), len(b)) and a[shared] == b[shared]:
        shared += 1
    return a[:shared]


def _paired(ours: Sequence[Term], theirs: Sequence[Term]) -> tuple[Term, ...]:
    """Pair members one to one, starting with the pairs that have the most in common."""
    pairs = []
    for i, a in enumerate(ours):
        for j, b in enumerate(theirs):
            shared = anti_unify(a, b)
            facts, slack = _detail(shared)
            pairs.append((-facts, slack, i, j, shared))
    members: dict[int, Term] = {}
    taken: set[int] = set()
    for _, _, i, j, shared in sorted(pairs):
        if i not in members and j not in taken:
            members[i] = shared
            taken.add(j)
    return tuple(sorted(members.values()))


def size(term: Term) -> int:
    """How many facts a term states. An example states more than any other that subsumes it."""
    return _detail(term)[0]


def _detail(term: Term) -> tuple[int, float]:
    """How many facts a term states, and the total width of its ranges."""
    facts, slack = len(term.sort), 0.0
    if term.bounds:
        facts, slack = facts + 1, term.bounds[1] - term.bounds[0]
    for _, members in term.features:
        for member in members:
            more, wider = _detail(member)
            facts, slack = facts + 1 + more, slack + wider
    return facts, slack
