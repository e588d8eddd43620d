"""The privacy budget, the ends of runs and the secret."""

import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arguendo_agent.disclosure.ledger import Entry, Ledger, OverdrawnError, RhoCaps
from arguendo_core.errors import LedgerError, RunError
from support.cli import invoke
from support.state import full_disks

ONE = RhoCaps(lifetime=1.0)


def noisy(run, step, rho):
    return Entry(run, step, "coordinator", "Sums", "a", 9, 0, [], [], protection="noise", rho=rho)


def spend(ledger, run, step, rho, caps=ONE):
    return ledger.append([noisy(run, step, rho)], "table", None, caps)


@pytest.fixture
def ledger(tmp_path):
    with closing(Ledger(tmp_path)) as opened:
        yield opened


def test_a_repeat_is_free_even_under_a_cap_that_has_been_lowered(ledger):
    assert spend(ledger, "a", 0, 0.75) == [True]
    assert spend(ledger, "a", 0, 0.75, RhoCaps(0.1, 0.1)) == [False]
    assert (ledger.rho_spent(), ledger.rho_spent("b"), ledger.rho_left(1.0)) == (0.75, 0, 0.25)
    assert [(e.protection, e.rho) for e in ledger.entries()] == [("noise", 0.75)]


@pytest.mark.parametrize(
    ("caps", "cap", "left"), [(RhoCaps(run=0.5), "run", 0.5), (ONE, "lifetime", 0.5)]
)
def test_entries_that_together_overdraw_are_none_of_them_recorded(ledger, caps, cap, left):
    spend(ledger, "a", 0, 0.5)
    with pytest.raises(OverdrawnError) as refused:
        ledger.append([noisy("b", 0, 0.5), noisy("b", 1, 0.25)], "table", None, caps)
    assert (refused.value.cap, refused.value.needed, refused.value.left) == (cap, 0.75, left)
    assert ledger.entries("b") == []


def test_parts_that_add_up_to_the_cap_but_for_rounding_fit():
    with closing(Ledger(None)) as ledger:
        for step in range(3):
            spend(ledger, "a", step, 0.1, RhoCaps(0.3, 0.3))
        assert ledger.rho_spent() > 0.3
        with pytest.raises(OverdrawnError):
            spend(ledger, "a", 3, 1e-8, RhoCaps(0.3, 0.3))


@pytest.mark.parametrize("rho", [-0.1, float("nan"), float("inf")])
def test_a_cost_that_is_no_cost_is_refused(ledger, rho):
    with pytest.raises(ValueError, match="finite"):
        spend(ledger, "a", 0, rho)
    assert ledger.entries() == []


@pytest.mark.parametrize("end", [lambda kept: kept.end("a"), lambda kept: kept.end_all_but(["b"])])
def test_a_reservation_outlasts_a_restart_and_its_rest_is_freed_at_the_end(tmp_path, end):
    with closing(Ledger(tmp_path)) as ledger:
        ledger.reserve_rho("a", 0.75, ONE)
        spend(ledger, "a", 0, 0.25)
        ledger.suspend("a")
    with closing(Ledger(tmp_path)) as ledger:
        ledger.end_all_but(["a"])
        ledger.reserve_rho("a", 0.75, ONE)
        assert (ledger.rho_left(1.0), ledger.rho_left(1.0, "a")) == (0.25, 0.75)
        with pytest.raises(OverdrawnError):
            ledger.reserve_rho("b", 0.5, ONE)
        with pytest.raises(OverdrawnError):
            spend(ledger, "b", 0, 0.5)
        end(ledger)
        ledger.reserve_rho("b", 0.75, ONE)
    with closing(Ledger(tmp_path)) as ledger, pytest.raises(RunError, match="this run had ended"):
        spend(ledger, "a", 0, 0.25)


def test_runs_at_once_cannot_overdraw_even_through_two_connections(tmp_path, ledger):
    def run(book, name):
        with pytest.raises(OverdrawnError):
            for step in range(17):
                spend(book, name, step, 1 / 16)

    with closing(Ledger(tmp_path)) as second, ThreadPoolExecutor(4) as pool:
        list(pool.map(run, [ledger, second] * 2, "abcd"))
    assert ledger.rho_spent() == 1.0


@given(
    st.lists(
        st.tuples(st.sampled_from("rse"), st.sampled_from("abc"), st.integers(1, 9)), max_size=20
    )
)
def test_a_run_can_always_spend_what_it_reserved_and_the_total_stays_under_the_cap(calls):
    caps, reserved, spent, ended = RhoCaps(lifetime=16), {}, dict.fromkeys("abc", 0), set()
    with closing(Ledger(None)) as ledger:
        for step, (call, run, rho) in enumerate(calls):
            if run in ended:
                continue
            try:
                if call == "r":
                    ledger.reserve_rho(run, rho, caps)
                    reserved[run] = max(reserved.get(run, 0), rho)
                elif call == "s":
                    spend(ledger, run, step, rho, caps)
                    spent[run] += rho
                else:
                    ledger.end(run)
                    ended.add(run)
            except OverdrawnError:
                assert rho + (spent[run] if call == "s" else 0) > reserved.get(run, 0)
        assert ledger.rho_spent() == sum(spent.values()) <= 16


def test_a_full_disk_charges_nothing_and_forgets_no_end(tmp_path):
    with full_disks() as full, closing(Ledger(tmp_path)) as ledger:
        ledger.reserve_rho("a", 1.0, ONE)
        spend(ledger, "a", 0, 0.25)
        full.add(tmp_path)
        with pytest.raises(LedgerError, match="disk is full"):
            spend(ledger, "a", 1, 0.25)
        ledger.end("a")
        full.clear()
        with pytest.raises(RunError, match="this run had ended"):
            spend(ledger, "a", 1, 0.25)
        ledger.reserve_rho("b", 0.75, ONE)
        assert ledger.rho_spent() == 0.25


def test_the_secret_is_made_once_is_private_and_is_in_no_export(tmp_path):
    state = tmp_path / "state"
    with closing(Ledger(state)) as ledger, closing(Ledger(tmp_path / "other")) as other:
        spend(ledger, "a", 0, 0.25)
        secret = ledger.secret()
        assert len(secret) == 32
        assert other.secret() != secret
    with closing(Ledger(state)) as ledger:
        assert ledger.secret() == secret
    (holder,) = [path for path in state.iterdir() if secret in path.read_bytes()]
    assert (holder.name, stat.S_IMODE(holder.stat().st_mode)) == ("ledger.secret", 0o600)
    done = invoke("ledger", "--state", state, "--json", "--backup", tmp_path / "copy")
    assert '"rho_spent":0.25' in done.stdout
    assert secret.hex() not in done.output
    assert [path.name for path in (tmp_path / "copy").iterdir()] == ["ledger.sqlite"]
