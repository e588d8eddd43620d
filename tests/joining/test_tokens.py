"""A token as it is written, pasted and read, and the schema that a site is handed."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from arguendo.deploy.folders import schema_file
from arguendo_core.errors import InputError
from arguendo_core.net import tokens
from arguendo_core.reading import load_study
from arguendo_core.wire.v1.membership_pb2 import Invitation

INVITATIONS = st.builds(
    Invitation,
    site=st.sampled_from(["north", "Hôpital Saint-Luc", "x" * 64]),
    coordinator=st.sampled_from(["study.example.org:443", "[::1]:7300"]),
    door_port=st.integers(1, 65535),
    ca_key=st.binary(min_size=32, max_size=32),
    secret=st.binary(min_size=16, max_size=16),
)


@given(INVITATIONS, st.integers(1, 80), st.sampled_from(["\n", "\r\n", " ", "\xa0"]))
def test_a_token_survives_a_mail_programs_line_breaks(invitation, width, gap):
    token = tokens.written(invitation)
    pasted = gap.join(token[at : at + width] for at in range(0, len(token), width))
    assert tokens.read(tokens.tidied(f" {pasted}\n")) == invitation


@given(INVITATIONS, st.data())
def test_any_slip_is_noticed_and_the_token_is_not_repeated(invitation, data):
    token = tokens.written(invitation)
    at = data.draw(st.integers(0, len(token) - 1))
    slip = data.draw(st.sampled_from(["", *"abz27_0é="]))
    wrong = token[:at] + slip + data.draw(st.sampled_from([token[at + 1 :], token[at:], ""]))
    assume(wrong != token)
    with pytest.raises(InputError, match=r"altered or cut short|no token") as refusal:
        tokens.read(wrong)
    assert token[20:40] not in str(refusal.value)


@pytest.mark.parametrize(
    "change",
    [{"site": "../north"}, {"coordinator": "unix:/run/x"}, {"door_port": 70000}, {"domain": "a b"}],
)
def test_a_token_with_a_good_checksum_names_only_a_site_and_a_host(change):
    fields = {"site": "north", "coordinator": "study.example.org:1", "door_port": 2} | change
    with pytest.raises(InputError, match="altered"):
        tokens.read(tokens.written(Invitation(**fields)))


def test_the_schema_that_a_site_is_handed_reads_back_the_same(tmp_path):
    (tmp_path / "a.toml").write_text("""
        where = ["18 <= age < 80", "`serum chol` is known", "sex in ('f', 'say \\"m\\"')"]
        missing = [-9, "n/a"]
        read = { decimal = ",", date_order = "dmy" }
        [columns]
        "serum chol" = { names = ["chol"], label = "Cholestérol", unit = "mg/dl", range = [0, 9] }
        sex = { categories = ["f", 'say "m"'], aliases = { f = ["female"] } }
        grade = { categories = [1, 2, 3], ordered = true }
        bmi = { from = "weight / (height / 100) ** 2" }
        years = { from = "age" }
        """)
    study = load_study(tmp_path / "a.toml").shared()
    (tmp_path / "b.toml").write_bytes(schema_file(study))
    assert load_study(tmp_path / "b.toml") == study
