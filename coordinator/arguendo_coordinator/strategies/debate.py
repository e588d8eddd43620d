"""Paces ADI, RADI and frugal. The debates move in step; the arguments go between the agents."""

from dataclasses import replace
from itertools import count

from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.strategies.hypotheses import collect, unite
from arguendo_core.formats.metrics import SiteProgress
from arguendo_core.messages.debate import (
    Needed,
    Propose,
    Proposed,
    Rebut,
    Rebutted,
    Recount,
    Settle,
    Settled,
    Transcript,
    Winnow,
)
from arguendo_core.model.model import RuleModel

# The report shows this many episodes, shared among the sites.
EPISODES = 400
# Debates on consistent data stay under a third of the rows at two sites.
NOISY_SHARE = 0.4


def _argue(federation: Federation, settle: bool = False) -> None:
    """Rounds go on until every site's rules stand."""
    proposed = federation.ask_all(Propose(1), Proposed)
    for round_ in count(1):
        if not any(reply.pending for reply in proposed.values()):
            break
        rebutted = federation.ask_all(Rebut(round_), Rebutted)
        if settle:
            federation.ask_all(Settle(), Settled)
        proposed = federation.ask_all(Propose(round_ + 1), Proposed)
        sites = {
            site: SiteProgress(rules=reply.accepted, rows_shared=rebutted[site].rows_shared)
            for site, reply in proposed.items()
        }
        federation.end_round(sum(reply.accepted for reply in proposed.values()), sites)

    share = (
        federation.history[-1].rows_shared / sum(s.rows for s in federation.sites.values())
        if federation.history
        else 0
    )
    if share >= NOISY_SHARE:
        federation.notes.append(
            f"The data looks noisy: the sites sent {share:.0%} of their rows to fit it exactly. "
            "Try --strategy sealed, which sends none and gives far fewer rules."
        )
    if federation.spec.report:
        federation.transcripts = federation.ask_all(
            Recount(EPISODES // len(federation.sites)), Transcript
        )


def debate(federation: Federation) -> RuleModel:
    _argue(federation)
    return unite(federation, collect(federation).values())


def frugal(federation: Federation) -> RuleModel:
    """As `debate`, but then drops each rule that no site needs to cover its rows."""
    _argue(federation, settle=True)
    model = unite(federation, collect(federation).values())
    replies = federation.ask_all(Winnow(tuple(rated.rule for rated in model.rules)), Needed)
    needed = {position for reply in replies.values() for position in reply.rules}
    return replace(model, rules=tuple(r for i, r in enumerate(model.rules) if i in needed))
