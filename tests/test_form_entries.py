"""A response's linear form is held to plain arithmetic on the data."""

from random import Random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fuzzymodels as fm
from fuzzymodels.data.linear import Linear
from fuzzymodels.expressions.expr import evaluate
from fuzzymodels.responses.form_entries import FormEntries

VARIABLES = 3


def of_data(random, depth):
    if not depth:
        return random.choice([["x", random.randrange(2), "center"], random.uniform(-2, 2)])
    name = random.choice(["+", "*", "abs", "sin"])
    return [name, *(of_data(random, random.randrange(depth)) for _ in range(2 if name in "+*" else 1))]


def linear_tree(random, depth):
    if not depth:
        return ["variable", random.randrange(VARIABLES)]
    first, second = (linear_tree(random, random.randrange(depth)) for _ in range(2))
    data = of_data(random, random.randrange(3))
    return random.choice([["+", first, data, second], ["*", data, first], ["*", first, data], ["/", first, 4.0]])


@pytest.mark.parametrize("levels", [0, 300])
def test_the_form_gives_the_values_of_its_tree(levels):
    numbers = np.random.default_rng(0)
    x, variables = numbers.normal(size=(600, 2)), numbers.normal(size=VARIABLES)
    X = pd.DataFrame(x, columns=["a", "b"])
    if levels:  # The table is then sparse.
        X["site"] = pd.Categorical(np.arange(len(x)) % levels)
    entries = FormEntries(fm.TanakaRegressor().sample(X, x[:, 0]).table, VARIABLES)
    for seed in range(200):
        tree = linear_tree(Random(seed), 4)
        form = entries.linear(evaluate(tree, entries.leaf, entries.apply))
        expected = evaluate(tree, lambda kind, j, *_: variables[j] if kind == "variable" else x[:, j])
        assert isinstance(form, Linear)
        assert_allclose(form.tabulated().values(variables), expected, atol=1e-10)
