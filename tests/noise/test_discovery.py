"""With no schema, kinds and names come through the noise, or not at all."""

import re
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import arguendo
from arguendo.launch.local import MemoryNetwork, local_agent
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.roles import survey
from arguendo_coordinator.runs.exchange import Exchange
from arguendo_coordinator.runs.opening import open_run
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError, ProtocolError
from arguendo_core.messages.survey import NameList, SpellNames
from arguendo_core.reading import Faults, read
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.wire.codec import decode
from arguendo_learners.sealed.shared import name_code
from support.runs import Run


def patients(size, classes=("No", "Yes"), share=0.35, **more):
    rng = np.random.default_rng(0)
    labels = np.where(np.arange(size) < share * size, classes[1], classes[0])
    columns = {"age": rng.integers(20, 90, size), "sex": rng.choice(["F", "M"], size)}
    return pd.DataFrame({**columns, "class": labels, **more})


def dealt(table):
    return {f"s{n}": table[n::4] for n in range(4)}


def opened(sites, epsilon, sent=None, **settings):
    """The opened run. `sent` collects the packets, whoever sends them."""
    spec = RunSpec(target="class", sites=tuple(sites), epsilon=epsilon, **settings)
    policy, sent = Policy.granting("sealed", spec=spec), [] if sent is None else sent
    data = {s: read(table, spec.study, faults=Faults(by_row=True)) for s, table in sites.items()}
    agents = {site: local_agent(site, data[site], policy) for site in sites}
    network = MemoryNetwork(agents, observer=lambda *passed: sent.append(passed[2]))
    with closing(agents["s0"].ledger):
        return open_run(spec, Exchange(network), lambda _: None)


def spent(sent, epsilon):
    """The share of the budget that went before Begin, at four sites."""
    before = sent[: next((n for n, p in enumerate(sent) if p.kind == "Begin"), None)]
    return sum(getattr(decode(p), "rho", 0) for p in before) / 4 / rho_for(epsilon, 1e-6)


@pytest.mark.parametrize(
    ("size", "epsilon", "classes", "share"),
    [
        (150, 4, ("No", "Yes"), 0.3),
        (4000, 1, ("0", "1"), 0.05),
        (4000, 1, ("<=50K", ">50K"), 0.25),
        (600, 4, ("benign", "malignant"), 0.35),
        (1000, 4, ("Genesen", "Rückfall"), 0.3),
    ],
)
def test_the_classes_are_found_as_they_are_spelled_for_at_most_a_quarter(
    size, epsilon, classes, share
):
    for _ in range(3):
        federation = opened(dealt(patients(size, classes, share)), epsilon, sent := [])
        assert federation.schema.classes == classes
        assert spent(sent, epsilon) <= 0.25
    (note,) = (note for note in federation.notes if "A study schema saves that" in note)
    assert f"took {spent(sent, epsilon):.0%} of the budget" in note


def test_a_large_study_finds_kinds_notations_and_names_for_a_few_percent():
    rng, size = np.random.default_rng(1), 4000
    days = pd.to_datetime(rng.integers(10_000, 20_000, size), unit="D")
    table = patients(
        size,
        doors=rng.choice(["2", "4", "5more"], size),
        empty="",
        patient_id=np.arange(size),
        remark=[f"seen by {n:x}" for n in range(size)],
        seen=days.strftime("%m/%d/%Y"),
        ward=rng.choice(["ICU-west", "Cardiology", "McKay"], size),
        weight=[f"{n},5" for n in rng.integers(40, 120, size)],
    )
    federation = opened(dealt(table), 8, sent := [])
    assert {c.name: (c.kind, c.notation, c.spellings) for c in federation.schema.columns} == {
        "age": ("number", "", ()),
        "doors": ("category", "", ("2", "4", "5more")),
        "remark": ("category", "", ()),
        "seen": ("date", "mdy", ()),
        "sex": ("category", "", ("F", "M")),
        "ward": ("category", "", ("Cardiology", "ICU-west", "McKay")),
        "weight": ("number", ",", ()),
    }
    assert federation.categories["ward"] == ("cardiology", "icu-west", "mckay")
    assert spent(sent, 8) < 0.08
    said = "Left out.*'empty'", "no category.*'remark'", "'patient_id' is likely an identifier"
    assert all(any(re.search(words, note) for note in federation.notes) for words in said)


def test_nothing_is_spent_on_what_the_schema_declares():
    columns = {"age": {"type": "number"}, "sex": {"categories": ["F", "M"]}}
    study = StudySchema(columns=columns | {"class": {"categories": ["No", "Yes"]}})
    opened(dealt(patients(100)), 4, sent := [], study=study)
    assert spent(sent, 4) == 0
    assert "Survey" not in {packet.kind for packet in sent}


def test_nothing_is_spent_on_what_a_given_model_supplies():
    sites = dealt(
        patients(400).assign(sex=lambda table: table["class"].map({"No": "F", "Yes": "M"}))
    )
    model = arguendo.learn(sites, "class").model
    for job in (arguendo.validate, arguendo.refit):
        kinds = {link["kind"] for link in job(model, sites, epsilon=4).metrics["links"]}
        assert "Begin" in kinds
        assert "Survey" not in kinds


def test_sites_that_write_yes_and_no_differently_have_two_classes_and_two_categories():
    sites = dealt(patients(2000, smokes=["yes", "no", "no", "yes", "no"] * 400))
    sites["s0"] = sites["s0"].replace({"Yes": "TRUE", "No": "FALSE", "yes": "1", "no": "0"})
    federation = opened(sites, 8)
    assert federation.schema.classes == ("No", "Yes")
    assert federation.categories["smokes"] == ("no", "yes")
    assert federation.rows == pytest.approx(2000, abs=40)


@pytest.mark.parametrize("epsilon", [1, 10**6])
def test_one_rows_class_or_cell_is_nowhere_however_little_the_noise(epsilon):
    table = patients(2000, load="")
    table.loc[0, ["class", "sex", "load"]] = "Kuru", "Unsaid", "Undetectable"
    run = Run({site: read(own) for site, own in dealt(table).items()}, "sealed", epsilon=epsilon)
    everything = b"".join([*(p.data for *_, p in run.packets), *run.result.files().values()])
    assert run.model.schema.classes == ("No", "Yes")
    assert not re.search(b"(?i)kuru|unsaid|undetectable", everything)
    assert "load" not in run.model.schema.by_name


def test_rows_of_classes_that_did_not_show_are_told_of_from_the_noisy_count():
    table = patients(2000)
    table.loc[1500:, "class"] = [f"code {n}" for n in range(500)]
    (note,) = (note for note in opened(dealt(table), 8).notes if note.startswith("Left out about"))
    assert re.match(r"Left out about (4[6-9]|5[0-4])0 rows with no class, or another than", note)


def test_a_target_of_names_fails_with_what_to_declare_and_little_spent():
    table = patients(504).assign(**{"class": [f"Person Name{n // 3}" for n in range(504)]})
    with pytest.raises(InputError, match=r"no class of 'class'.*categories = "):
        opened(dealt(table), 4, sent := [], strategy="describe")
    assert spent(sent, 4) < 0.05
    assert not any(b"Person" in packet.data for packet in sent)


def test_records_need_their_columns_named_by_the_schema_or_by_another_sites_header(tmp_path):
    sites, path = dealt(patients(2000)), tmp_path / "s0.jsonl"
    sites["s0"].assign(**{"Ann Lee": 1}).to_json(path, orient="records", lines=True)
    with pytest.raises(InputError, match="JSON Lines have no header"):
        opened({"s0": path}, 8)
    study = StudySchema(columns={"age": {}})
    assert list(opened({"s0": path}, 8, study=study).schema.by_name) == ["age"]
    federation = opened(sites | {"s0": path}, 8)
    assert list(federation.schema.by_name) == ["age", "sex"]
    assert federation.rows == pytest.approx(2000, abs=40)


def test_no_code_word_is_longer_than_one():
    names = ["a", "no", "Rückfall", "x" * 64, "\x7f\xff"]
    lengths = [np.linalg.norm(name_code.code_word(name)) / name_code.STEPS for name in names]
    assert all(0.99 < length <= 1 for length in lengths)


def test_a_bucket_cannot_be_asked_for_twice_to_double_a_rows_part():
    with pytest.raises(ProtocolError, match="malformed SpellNames"):
        survey.answer(SpellNames((NameList("sex", (), (3, 3)),), rho=1), None, None)
