"""A card's table of totals, and its place in a model file."""

import json

import numpy as np
import pytest
from scipy.special import expit

from arguendo_core.formats import model_file
from arguendo_core.model.card_table import card_table
from support.cards import written_card


def test_the_table_has_just_the_totals_that_a_row_can_reach():
    # The young have -1 or 0, the others 1 or 3, and a smoker 2 more.
    assert [total.points for total in card_table(written_card())] == [-1, 0, 1, 2, 3, 5]


def test_a_risk_and_its_interval_follow_from_the_total():
    for total in card_table(written_card()):
        score, error = total.points / 2 - 2, np.hypot(0.1, 0.05 * (total.points - 2))
        expected = expit(score + np.array([0, -1.959964, 1.959964]) * error)
        assert [total.risk, total.low, total.high] == pytest.approx(expected)


def test_a_file_keeps_its_card_until_its_terms_are_changed():
    content = model_file.dumps(written_card())
    assert model_file.loads(content).card == written_card().card
    edited = json.loads(content)
    edited["rules"][0]["weights"] = [-0.3, 0.3]
    assert model_file.loads(json.dumps(edited)).card is None
