"""Restores of a site and of its coordinator, in any order."""

import random
import shutil
from contextlib import closing, suppress

import pytest

from arguendo_agent.disclosure.ledger import FILE_NAME, Entry, Ledger, chain, upkeep
from arguendo_core.errors import InputError, LedgerError
from arguendo_core.host import database


@pytest.mark.parametrize("seed", range(30))
def test_only_the_owner_or_a_ledger_with_every_head_heard_lifts_a_stop(tmp_path, seed):
    rng, state = random.Random(seed), tmp_path / "state"
    ledger, copies, heard, sent = Ledger(state), [], [], 0
    for step in range(60):
        act = rng.choice(["send", "send", "hear", "hear", "restore", "move", "restart", "accept"])
        if act == "send" or not copies:
            with suppress(LedgerError):
                ledger.append([Entry("run", step, "b", "Verdict", "", 1, 0, [], [])], "t", None)
                copies.append((ledger.head(), (state / FILE_NAME).read_bytes()))
                with closing(database.connect(state / FILE_NAME, "ro")) as db:
                    assert all(chain.accounts_for(db, chain.Head.parse(head)) for head in heard)
                heard, sent = [], sent + 1  # the site's own anchor now stands for them
        elif act == "hear":
            heard.append(rng.choice(copies)[0])
            ledger.hear(heard[-1])
        elif act == "accept":
            with suppress(InputError):
                upkeep.accept_loss(state, None, "restored")
                heard = []
        else:
            ledger.close()
            if act == "move":
                shutil.rmtree(state)
                state.mkdir()
                heard = []
            if act == "restore" or (act == "move" and rng.random() < 0.5):
                (state / FILE_NAME).write_bytes(rng.choice(copies)[1])
            ledger = Ledger(state)
    ledger.close()
    assert sent
