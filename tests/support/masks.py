"""Runs without masks, and the totals that the coordinator reads from masked replies."""

from dataclasses import replace

from arguendo_coordinator.runs import opening
from arguendo_core.messages.statistics import Vector
from arguendo_core.statistics.totals import Totals
from arguendo_core.wire.codec import decode, encode


def switch_off(monkeypatch):
    """As with a site of the first release."""
    monkeypatch.setattr(opening, "_protection", lambda *_: (Protection(), []))


def as_one_site(questions, answers):
    """The questions, and the replies that one site with all the rows would have sent unmasked.

    `answers` holds each site's packets. The sites' own counter-rules are left out.
    """
    asked, told, question = [], [], None
    for request, *packets in zip(questions, *answers, strict=True):
        question = question if request.kind == "Pooled" else request
        if packets[0].kind not in ("Shares", "Partnered"):
            replies = dict(enumerate(map(decode, packets)))
            first, totals = replies[0], Totals(replies)
            names = (v.name for v in getattr(first, "vectors", ()) if hasattr(first, v.name))
            sums = {name: totals.whole(name, -1) for name in names if name != "confusion"}
            if "hessian" in (vector.name for vector in getattr(first, "vectors", ())):
                sums["vectors"] = (Vector("hessian", values=totals.whole("hessian", -1)),)
            sums |= {"counter_rules": ()} if hasattr(first, "counter_rules") else {}
            asked.append(question)
            told.append(encode(replace(first, **sums)).packet)
    return asked, told
