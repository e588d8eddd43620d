"""The pooled sums and the quadratic, against plain calculations on the pooled rows."""

from dataclasses import replace

import numpy as np
import pytest
from sealed_cases import WARDS, deal, opening, patients

from arguendo_core import bits
from arguendo_core.data.table import Examples
from arguendo_core.errors import ProtocolError
from arguendo_core.families.classes import Classes
from arguendo_core.families.number import Number
from arguendo_core.messages import queries
from arguendo_core.messages.queries import Binning, Predictor
from arguendo_core.settings.spec import RunSpec
from arguendo_learners.sealed.search.joint import Joint, JointTerm, Ridges
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.bins import span

# The columns are age, dose, noise, smoker and ward.
CLAUSES = (
    (),
    ((0, span(1, 9)),),
    ((3, 0b10),),
    ((1, span(5, 14)), (4, 0b1100)),
    ((2, span(0, 7)),),
)
ENTRIES = tuple(map(JointTerm, CLAUSES))
RIDGE = 0.7


def convene(classes):
    frame, _ = patients(600)
    frame["class"] = [f"c{age // 7 % classes}" for age in frame.age]
    schema, sites = deal(frame, 3)
    spec = RunSpec(target="class", sites=tuple(sites))
    pooled = Sites(opening(schema, sites, spec))
    cuts = {
        "age": np.arange(25, 90, 4.0),
        "dose": np.arange(-8, 9) / 4,
        "noise": np.arange(1, 9) / 9,
    }
    names = {"smoker": ("no", "yes"), "ward": tuple(sorted(WARDS))}
    binnings = [Binning(column, tuple(own.tolist())) for column, own in cuts.items()]
    pooled.set_bins([*binnings, *(Binning(column, (), own) for column, own in names.items())])
    joint = Joint(ENTRIES[:3], np.random.default_rng(1).normal(0, 0.3, (3, classes - 1)))
    return pooled, joint, Examples.concat(list(sites.values()))


def dense(pooled, joint, rows):
    """The design matrix, and each row's probabilities and true class."""
    covers = [pooled.grid.body(clause).covers(rows.table) for clause in CLAUSES]
    design = np.array([bits.to_mask(covered, rows.size) for covered in covers], dtype=float).T
    odds = np.exp(design[:, :3] @ joint.weights @ pooled.layout.basis.T)
    return design, odds / odds.sum(1, keepdims=True), np.eye(odds.shape[1])[rows.labels.codes]


@pytest.mark.parametrize("classes", [2, 3, 9])
def test_the_sites_sums_add_up_to_the_pooled_loss_and_gradient(classes):
    pooled, joint, rows = convene(classes)
    design, chances, truth = dense(pooled, joint, rows)
    derivatives = pooled.derivatives(joint, ENTRIES[3:])
    assert derivatives.support.tolist() == design.sum(axis=0).tolist()
    gradient = design.T @ (chances - truth) @ pooled.layout.basis
    assert derivatives.gradient == pytest.approx(gradient, abs=0.15)
    assert pooled.losses([joint])[0] == pytest.approx(-(truth * np.log(chances)).sum(), abs=0.3)
    assert pooled.counts(CLAUSES, 1)[0].tolist() == (design.T @ truth).tolist()


@pytest.mark.parametrize("classes", [2, 4])
def test_the_outlook_equals_refitting_the_quadratic_for_every_move(classes):
    pooled, joint, rows = convene(classes)
    design, chances, truth = dense(pooled, joint, rows)
    basis, free = pooled.layout.basis, classes - 1
    hessian = sum(
        np.kron(np.outer(x, x), basis.T @ (np.diag(p) - np.outer(p, p)) @ basis)
        for x, p in zip(design, chances, strict=True)
    )
    start = np.append(joint.weights, np.zeros(2 * free))
    target = hessian @ start - (design.T @ (chances - truth) @ basis).ravel()
    matrix = hessian + np.diag(np.repeat([0.01, *[RIDGE] * 4], free))

    def saved(*rules):
        places = [rule * free + i for rule in rules for i in range(free)]
        return target[places] @ np.linalg.solve(matrix[places][:, places], target[places]) / 2

    quadratic = Quadratic(
        pooled.derivatives(joint, ENTRIES[3:]), joint, pooled.layout, Ridges(RIDGE).of(ENTRIES)
    )
    outlook, now = quadratic.outlook([0, 1, 2], [3, 4]), saved(0, 1, 2)
    assert outlook.adding == pytest.approx([saved(0, 1, 2, j) - now for j in (3, 4)], abs=0.03)
    assert outlook.dropping[1:] == pytest.approx([saved(0, i) - now for i in (2, 1)], abs=0.03)
    swaps = np.array([[saved(0, kept, j) - now for kept in (2, 1)] for j in (3, 4)])
    assert outlook.swapping[:, 1:] == pytest.approx(swaps, abs=0.03)


def test_noise_in_the_gradient_widens_the_errors_as_generalised_least_squares_does():
    pooled, joint, _ = convene(2)
    exact, members = pooled.derivatives(joint), range(3)
    noisy = replace(exact, noise=3 * exact.curvature)
    free = Quadratic(exact, joint, pooled.layout, np.zeros(3))
    through_noise = Quadratic(noisy, joint, pooled.layout, np.zeros(3))
    assert through_noise.solved(np.arange(3)) == pytest.approx(free.solved(np.arange(3)))
    assert through_noise.errors(members) == pytest.approx(2 * free.errors(members))


def test_a_site_refuses_questions_that_do_not_add_up():
    pooled, _, _ = convene(2)
    one_rule, three, binnings = np.array([0]), np.array([1, 2, 3]), pooled.grid.binnings
    for question in (
        queries.GradientAndHessian(Predictor(one_rule, three, Classes()), one_rule),
        queries.GradientAndHessian(Predictor(one_rule, three[:1], Number()), one_rule),
        queries.Losses(Predictor(np.array([0, 0]), three, Classes())),
        queries.GradientHistogram(
            Predictor(one_rule[:0], three[:0], Classes()), one_rule, one_rule
        ),
        queries.SetBins(binnings, (1.0,)),
        queries.SetBins(binnings, (1.0, -1.0)),
        queries.SetBins(binnings[1:], (1.0, 1.0)),
        queries.SetBins((Binning("age", (2.0, 1.0)), *binnings[1:])),
    ):
        with pytest.raises(ProtocolError):
            pooled.ask(question)
