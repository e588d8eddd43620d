"""With exact sums, a class with fewer rows than a group is not named in a description."""

import pandas as pd
import pytest

from arguendo.launch.local import run_in_process
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError
from arguendo_core.reading import read
from arguendo_core.settings.spec import RunSpec

PEOPLE = [f"Person Name{n % 99}" for n in range(297)]  # each thrice, at one site


def run(classes, sent, sites=3, strategy="describe", **settings):
    table = pd.DataFrame({"age": [40 + n % 7 for n in range(len(classes))], "y": classes})
    data = {f"s{n}": read(table[n::sites]) for n in range(sites)}
    spec = RunSpec(target="y", sites=tuple(data), strategy=strategy, **settings)
    return run_in_process(spec, data, observer=lambda *passed: sent.append(passed[2].data))


@pytest.mark.parametrize("sites", [1, 3])
def test_a_target_of_peoples_names_is_described_without_them_and_is_not_learned(sites):
    files = run(PEOPLE, sent := [], sites).files()
    with pytest.raises(InputError, match=r"fewer rows than policy\.min_group"):
        run(PEOPLE, sent, sites, "sealed")
    assert b"person name" not in b"".join([*sent, *files.values()]).lower()


def test_a_class_is_named_if_the_study_has_a_group_of_it_though_no_site_has():
    result = run(["well"] * 60 + ["Relapsed"] * 6 + ["Kuru"] * 4, sent := [])
    everything = b"".join([*sent, *result.files().values()])
    assert b"Relapsed" in result.files()["description.json"]
    assert b"kuru" not in everything.lower()
    assert result.metrics.rows_total == 70
    assert any("fewer than 5 rows are not named" in note for note in result.metrics.notes)


def test_a_class_that_the_study_lists_is_named_however_rare():
    study = StudySchema(columns={"y": {"categories": ["well", "Kuru"]}})
    assert b"Kuru" in run(["well"] * 60 + ["Kuru"] * 2, [], study=study).files()["description.json"]
