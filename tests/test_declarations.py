"""A sample of the random declarations, and checks of the oracle that judges them."""

import numpy as np
import oracle
import pytest
from convex import Program, Unsure
from declarations import FAMILIES, compare_convex, disagreements, generate

SEEDS = range(9)


@pytest.mark.parametrize("family", FAMILIES)
def test_random_declarations_agree_with_a_sure_oracle(family):
    found = {seed: disagreements(generate(family, seed)) for seed in SEEDS}
    assert {seed: kinds for seed, kinds in found.items() if kinds} == {}


@pytest.mark.parametrize(
    ("family", "seed"),
    [("sized", 12), ("sized", 49), ("sized", 185), ("sized", 543), ("ridge", 81), ("kernel", 98), ("kernel", 635)],
)
def test_penalties_beside_extreme_columns_and_ties_beside_a_kernel(family, seed):
    assert disagreements(generate(family, seed)) == {}


def test_the_oracle_has_the_closed_form_of_kernel_ridge():
    t = np.linspace(0, 10, 30)
    y = np.sin(t) + np.random.default_rng(0).normal(0, 0.2, 30)
    K, ones = np.exp(-0.3 * (t[:, None] - t) ** 2), np.ones((30, 1))
    *a, intercept = np.linalg.solve(np.block([[K + 0.1 * np.eye(30), ones], [ones.T, 0]]), np.r_[y, 0])
    expected = ((K @ a + intercept - y) ** 2).sum() + 0.1 * (a @ K @ a)
    x = np.array([np.c_[ones, K]] * 4)
    problem = oracle.Problem(x, np.array([y] * 4), np.ones(30), "squares", penalty="dense", strength=0.1, gram=K)
    assert oracle.solve(problem).value == pytest.approx(expected, rel=1e-7)


def test_the_oracle_is_unsure_of_a_program_without_a_feasible_point():
    program = Program(1)
    program.squares.add([1.0])
    program.inequalities.add([[1.0], [-1.0]], -1)
    with pytest.raises(Unsure):
        program.solve(lambda value: 1e-6)


def test_a_fit_of_another_model_is_caught():
    case = generate("plain", 0)
    case.fit()
    case.problem.y = case.problem.y + np.resize([1, -1], len(case.problem.weights))
    assert {"evaluation", "objective", "new centres"} <= dict(compare_convex(case)).keys()
