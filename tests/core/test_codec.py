import dataclasses
import importlib
import pkgutil
import subprocess
import typing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arguendo_core import messages
from arguendo_core.data.conditions import Interval, Values
from arguendo_core.data.expression import Expression
from arguendo_core.data.table import Examples
from arguendo_core.errors import ProtocolError
from arguendo_core.messages import Message
from arguendo_core.messages.debate import Contribution, Proposal, RuleArgument, Verdict
from arguendo_core.messages.session import Assess, Tally
from arguendo_core.model.model import RatedRule, RuleModel
from arguendo_core.net import parts
from arguendo_core.rules.rule import Conjunction, Rule
from arguendo_core.wire.codec import Packet, decode, encode, proto_class
from arguendo_core.wire.v1 import session_pb2
from support import tables
from support.tables import SCHEMA, examples_of

ROOT = Path(__file__).parents[2]

for module in pkgutil.iter_modules(messages.__path__):
    importlib.import_module(f"{messages.__name__}.{module.name}")


def through_the_wire(message):
    return decode(encode(message).packet, SCHEMA)


WRITTEN_APART = (Rule, Conjunction, Examples, Expression)


def mismatches(kind, descriptor):
    fields = {name: f for name, f in descriptor.fields_by_name.items() if name != "symbols"}
    if fields.keys() != {field.name for field in dataclasses.fields(kind)}:
        yield kind.__name__
    for name, hint in typing.get_type_hints(kind).items():
        for inner in (hint, *typing.get_args(hint)):
            if dataclasses.is_dataclass(inner) and inner not in (*WRITTEN_APART, kind):
                yield from mismatches(inner, fields[name].message_type)


@pytest.mark.parametrize("name", sorted(Message.kinds))
def test_a_message_has_the_fields_of_its_protobuf_twin(name):
    kind = Message.kinds[name]
    assert list(mismatches(kind, proto_class(kind).DESCRIPTOR)) == []


def test_only_messages_between_agents_can_hold_a_row():
    def holds_rows(descriptor):
        inner = [field.message_type for field in descriptor.fields if field.message_type]
        return descriptor.name == "Examples" or any(map(holds_rows, set(inner) - {descriptor}))

    carriers = {n for n, kind in Message.kinds.items() if holds_rows(proto_class(kind).DESCRIPTOR)}
    assert carriers == {"Verdict", "Contribution"}


def test_the_generated_code_is_fresh(tmp_path, unavailable):
    if not (ROOT / ".cache/protoc/.installed").exists():
        unavailable("the pinned generator is not installed: run `make proto`")
    subprocess.run(["make", "-s", "proto", f"PROTO_OUT={tmp_path}"], cwd=ROOT, check=True)
    fresh, committed = (
        {path.name: path.read_text() for path in (base / "arguendo_core/wire/v1").glob("*_pb2*")}
        for base in (tmp_path, ROOT / "core")
    )
    assert fresh == committed


@given(st.lists(tables.rules, max_size=8))
def test_rules_and_models_survive_the_wire(rules):
    proposal = Proposal(3, tuple(RuleArgument("north", i, rule) for i, rule in enumerate(rules)))
    assert through_the_wire(proposal) == proposal
    model = RuleModel(SCHEMA, tuple(RatedRule(rule, 7, 5, contested=True) for rule in rules), "b")
    assert through_the_wire(Assess(model)).model == model


@given(tables.noisy_rows(min_size=0))
def test_rows_survive_the_wire(rows):
    sent = examples_of(rows)
    received = through_the_wire(Verdict(1, examples=sent)).examples
    assert received.ids.tolist() == sent.ids.tolist()
    assert received.labels.tolist() == [row[3] for row in rows]
    assert received.table.columns["colour"].tolist() == [row[0] for row in rows]
    for name in "xy":
        np.testing.assert_equal(
            received.table.columns[name].values, sent.table.columns[name].values
        )


def test_a_sent_row_does_not_reveal_the_categories_of_the_rows_that_stay():
    examples = examples_of([("red", 1, 1, "a"), ("rare-colour", 2, 2, "rare-class")])
    data = encode(Contribution(examples.take(np.array([0])))).packet.data
    assert b"red" in data
    assert b"rare" not in data


@settings(max_examples=400)
@given(st.lists(tables.rules, min_size=1, max_size=3), tables.noisy_rows(max_size=3), st.data())
def test_a_damaged_message_is_refused_or_is_still_usable(rules, rows, data):
    message = data.draw(st.sampled_from([Tally(tuple(rules)), Contribution(examples_of(rows))]))
    packet = encode(message).packet
    damaged = bytearray(packet.data)
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    try:
        received = decode(Packet(packet.kind, bytes(damaged)), SCHEMA)
    except ProtocolError as error:
        assert str(error) == f"a malformed {packet.kind}"
        return
    examples = getattr(received, "examples", examples_of(rows))
    for rule in getattr(received, "rules", rules):
        assert rule.defeaters(examples) <= examples.table.all_rows


@pytest.mark.parametrize(
    "rule",
    [
        Rule(Conjunction.of([Interval("absent", high=1)]), "a"),
        Rule(Conjunction.of([Values("x", frozenset(["red"]))]), "a"),
        Rule(Conjunction(), "no such class"),
    ],
)
def test_a_rule_that_does_not_fit_the_schema_is_refused(rule):
    with pytest.raises(ProtocolError, match="malformed Tally"):
        through_the_wire(Tally((rule,)))


def test_a_small_message_cannot_spell_out_a_huge_term():
    nodes = [{}, *({"features": [{"values": [i] * 10}]} for i in range(20))]
    bomb = session_pb2.Tally(rules=[{"pattern": 20}], symbols={"words": ["a"], "nodes": nodes})
    with pytest.raises(ProtocolError, match="malformed"):
        decode(Packet("Tally", bomb.SerializeToString()))


@pytest.mark.parametrize("size", [0, 1, parts.PART_BYTES, 3 * parts.PART_BYTES + 1])
def test_a_message_is_cut_into_parts_and_put_together_again(size):
    packet, assembler = Packet("Tally", np.random.default_rng(0).bytes(size)), parts.Assembler()
    *unfinished, whole = map(assembler.add, parts.split(packet, "run"))
    assert whole == packet
    assert unfinished == [None] * (max(size - 1, 0) // parts.PART_BYTES)


def test_a_message_past_the_limit_is_refused_while_it_arrives(monkeypatch):
    monkeypatch.setattr(parts, "MAX_MESSAGE_BYTES", 2 * parts.PART_BYTES)
    with pytest.raises(ProtocolError, match="over the limit"):
        list(map(parts.Assembler().add, parts.split(Packet("Tally", bytes(2**22)), "run")))
