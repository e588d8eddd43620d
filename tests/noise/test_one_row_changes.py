"""Any one row, or one person's rows, move the statistics within their bounds, and nothing else."""

from collections import Counter
from contextlib import closing
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from odd_rows import HEADER, PERSON, histories, line, of_person, saved, tables, usual_rows

from arguendo.launch.formulas import parse_formula
from arguendo.launch.local import MemoryNetwork, run_in_process
from arguendo_agent.admission import Agent
from arguendo_agent.disclosure import noise
from arguendo_agent.disclosure.ledger import Ledger
from arguendo_agent.disclosure.policy import Policy
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.study import StudySchema
from arguendo_core.messages.session import Begun, Refusal
from arguendo_core.messages.statistics import Partners
from arguendo_core.reading import Faults, read
from arguendo_core.settings.spec import RunSpec
from arguendo_core.wire.codec import decode, encode
from support.runs import unbatched
from support.saved import listed

NAMED = StudySchema(columns={name: {} for name in HEADER})
CODEBOOK = StudySchema(
    columns={
        "seen": {"type": "date"},
        "dose": {"type": "number"},
        "ward": {"categories": ["Cardiology", "Oncology"]},
        "y": {"categories": ["well", "Relapsed"]},
    }
)
COHORT = StudySchema(
    where=["seen > '2019-01-01' or ward == 'Oncology'", "rate is known", "died != 1 or dose > 1"],
    read={"date_order": "dmy"},
    columns={"rate": {"from": "dose / span"}, "band": {"from": "'high' if rate > 2 else 'low'"}},
)
RUNS = {
    "criteria": (",", {"study": COHORT}),
    "criteria, records": ("jsonl", {"study": COHORT.over(NAMED)}),
    "classes, no schema": (",", {}),
    "classes, a codebook": (";", {"study": CODEBOOK}),
    "classes, records": ("jsonl", {"study": NAMED}),
    "classes, all held out": (",", {"holdout": 1 - 1e-12}),
    "a description": (";", {"strategy": "describe"}),
    "a count": (",", {"outcome": "count", "exposure": "span"}),
    "a time, records": ("jsonl", {"outcome": "time", "event": "died", "study": NAMED}),
    "causes": (",", {"outcome": "time", "event": "ward", "cause": "Oncology"}),
    "a number": ("\t", {"outcome": "number"}),
}
SAMPLED = {
    "weights": (",", {"outcome": "number", "weights": "span"}),
    "periods": (",", {"outcome": "time", "event": "died", "entry": "span"}),
}
# With so little noise, the unadjusted fits share its round trips and the hazards are checked.
FORMULA = {"formula": parse_formula("log(dose) + I(dose > 3)")[0], "epsilon": 1000}
SAMPLED |= {
    "a formula": ("jsonl", {"study": NAMED} | FORMULA),
    "a formula of periods": (",", SAMPLED["periods"][1] | FORMULA),
}


def every_run(*quick):
    """Those that are not named are slow."""
    slow = (name for name in RUNS | SAMPLED if name not in quick)
    return [*quick, *(pytest.param(name, marks=pytest.mark.slow) for name in slow)]


def by_row(path, study):
    return read(path, study, faults=Faults(by_row=True))


@pytest.fixture(
    scope="module",
    params=every_run(
        "classes, no schema",
        "classes, all held out",
        "a description",
        "a count",
        "a time, records",
        "causes",
    ),
)
def run(request, tmp_path_factory):
    return recorded(*(RUNS | SAMPLED)[request.param], tmp_path_factory.mktemp("run"))


# People are mixed in one way for every statistic, so a few kinds of run show it.
@pytest.fixture(
    scope="module",
    params=every_run("classes, no schema", "classes, all held out", "weights", "periods"),
)
def run_by_person(request, tmp_path_factory):
    form, chosen = (RUNS | SAMPLED)[request.param]
    return recorded(form, chosen | {"person": PERSON}, tmp_path_factory.mktemp("run"))


def recorded(form, chosen, folder):
    """A run's form of file, its settings, and all that its coordinator asked of usual tables."""
    spec, asked = RunSpec(target="y", sites=("a", "b"), **{"epsilon": 8} | chosen), []
    rows = usual_rows(300, spec.outcome)
    if spec.person:
        rows = (
            of_person(row, f"p{n % (100 if spec.entry else 280)}") for n, row in enumerate(rows)
        )
    path = saved(folder, [line(row, form) for row in rows], form)
    data = {site: by_row(path, spec.study) for site in spec.sites}
    run_in_process(spec, data, observer=lambda _, to, packet: to == "a" and asked.append(packet))
    assert {"CountKinds", "Begin"} <= {packet.kind for packet in asked}
    assert not spec.formula or "Batch" in {packet.kind for packet in asked}
    return form, spec, asked, folder


def answers(path, spec, asked):
    """Each statistic before its noise, and each reply's size and all else that is in it."""
    statistics, sent, offers = [], [], ()

    def spy(figures, *others, noisy=noise.noisy):
        statistics.extend(figures.values())
        # A site's own statistics go unmasked, so they are taken out here.
        rest = {n: replace(s, values=0 * s.values) if s.own else s for n, s in figures.items()}
        return noisy(rest, *others)

    policy = Policy.granting(spec.strategy, spec=spec)
    with (
        closing(Ledger(None)) as first,
        closing(Ledger(None)) as second,
        mock.patch.object(noise, "noisy", spy),
        mock.patch.object(noise, "discrete_gaussian", lambda key, variance, size: [0] * size),
    ):
        ledgers = {"a": first, "b": second}
        network = MemoryNetwork(
            {s: Agent(s, lambda _: by_row(path, spec.study), policy, ledgers[s]) for s in ledgers}
        )
        for step, packet in enumerate(asked):
            if packet.kind == Partners.__name__:
                packet = encode(replace(decode(packet), offers=offers)).packet
            replies = network.exchange(step, dict.fromkeys(ledgers, packet))
            for reply in map(decode, unbatched(replies["a"])):
                assert not isinstance(reply, Refusal), reply
                if isinstance(reply, Begun):
                    offers = tuple(decode(own).offer for own in replies.values())
                    reply = replace(reply, offer=replace(reply.offer, key=b""))
                if vectors := getattr(reply, "vectors", ()):
                    blanks = (replace(v, masked=b"", questions=b"") for v in vectors)
                    reply = replace(reply, vectors=tuple(blanks))
                sent.append((len(replies["a"].data), encode(reply).packet))
    return statistics, sent


@settings(max_examples=10)
@given(data=st.data())
def test_one_row_moves_each_statistic_within_its_bound_and_changes_nothing_else(run, data):
    form, spec, *_ = run
    rows = data.draw(tables(form, spec.outcome, least=1))
    place = data.draw(st.integers(0, len(rows) - 1))
    assert_near(answered(run, rows), answered(run, rows[:place] + rows[place + 1 :]))


@settings(max_examples=5)
@given(data=st.data())
def test_one_person_moves_each_statistic_within_its_bound_and_changes_nothing_else(
    run_by_person, data
):
    form, spec, *_ = run_by_person
    names = [*data.draw(st.sets(st.sampled_from(["p1", "p2", "p3", ""]))), "Ann", "Ann"]
    *others, own, changed = (data.draw(histories(name, form, spec.outcome)) for name in names)
    rest = [row for rows in others for row in rows]
    without, present, other, shorter = (
        answered(run_by_person, [*rows[:1], *rest, *rows[1:]])
        for rows in ([], own, changed, own[1:])
    )
    assert_near(present, without)
    assert_near(other, without)
    assert_near(present, other, people=2)  # one leaves, and another comes
    assert_near(present, shorter)  # a ledger adds up runs for people and runs for rows


def answered(run, rows):
    form, spec, asked, folder = run
    return answers(saved(folder, rows, form), spec, asked)


def assert_near(first, second, people=1):
    (before, sent), (after, sent_after) = first, second
    assert sent == sent_after
    assert len(before) > 4
    for one, other in zip(before, after, strict=True):
        assert one.sensitivity == other.sensitivity
        moved = np.linalg.norm((other.values - one.values).astype(float))
        assert moved <= people * one.sensitivity


SCHEMA = Schema(
    "y",
    ("Relapsed", "well"),
    (
        Column("died", Kind.CATEGORY, ("no", "yes"), "yes/no"),
        Column("dose", Kind.NUMBER),
        Column("seen", Kind.DATE, notation="dmy"),
        Column("span", Kind.NUMBER, notation=","),
        Column("unused", Kind.DATE),
        Column("ward", Kind.CATEGORY),
    ),
)


def yielded(path, study):
    """All that the rows give to a survey, and to a run."""
    data = by_row(path, study).by_row()
    surveyed = [way for c in HEADER for way in (data.kinds(c).tolist(), data.names(c).tolist())]
    examples = data.examples(replace(SCHEMA, study=study))
    used = map(listed, [examples.labels, *examples.table.columns.values()])
    return Counter(zip(*surveyed, strict=True)) + Counter(zip(*used, strict=True))


@pytest.mark.parametrize("form", [",", pytest.param(";", marks=pytest.mark.slow), "jsonl"])
@pytest.mark.parametrize("study", [StudySchema(), CODEBOOK], ids=["no schema", "a codebook"])
def test_a_table_yields_what_its_rows_would_each_yield_alone(tmp_path, form, study):
    @settings(max_examples=25)
    @given(tables(form))
    @example([b'1,"2,x,,1,1,well\n', b"1,2,x,,1,1,well\n", b'1,",2",x,,1,1,well\n'])
    def check(rows):
        alone = [yielded(saved(tmp_path, [row], form), study) for row in rows]
        assert yielded(saved(tmp_path, rows, form), study) == sum(alone, Counter())

    check()
