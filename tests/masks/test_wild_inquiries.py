"""Whatever is asked about a table or a model, the bounds and the groups hold."""

import numpy as np
import pytest

from arguendo_agent.description.summaries import summarise
from arguendo_agent.validation.folds import Folds
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.description import Summarise
from arguendo_core.messages.queries import Binning
from arguendo_core.messages.validation import BeginFold
from arguendo_core.settings.spec import RunSpec
from support.tables import SCHEMA, examples_of


def rows_at(places):
    return examples_of([("red", x, 0, "a") for x in places])


def assert_bounded(answer, places):
    """With and without the first row."""
    more, fewer = (answer(rows_at(some)).figures for some in (places, places[1:]))
    for name, figure in more.items():
        assert np.linalg.norm(figure.values * 1.0 - fewer[name].values) <= figure.sensitivity


def test_unsorted_thresholds_let_no_row_move_another():
    rng = np.random.default_rng(0)
    for _ in range(100):
        question = Summarise((Binning("x", tuple(rng.permutation(8) * 1.0)),), rho=1)
        places = [rng.uniform(-1, 8), *np.sort(rng.uniform(-1, 8, 30))]
        assert_bounded(lambda rows, asked=question: summarise(SCHEMA, rows, asked, 5), places)


def test_a_site_is_left_out_of_one_fold_only():
    spec = RunSpec(target="class", sites=("north", "south"), validation="sites")
    folds = Folds("north", spec, rows_at([1]))
    assert folds.begin(BeginFold(0, ("north",))).size == 0
    assert folds.begin(BeginFold(1, ("south",))).size == 1
    with pytest.raises(ProtocolError, match="malformed BeginFold"):
        folds.begin(BeginFold(2, ("north",)))
