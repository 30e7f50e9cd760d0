import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from sklearn.metrics import r2_score
from sklearn.preprocessing import StandardScaler
from support import random_trapezoids

import fuzzymodels as fm

SIGN_CASES = {
    "positive": (2, 3, 1, 1.5),
    "negative": (-4, -2.5, 0.5, 2),
    "core across zero": (-1, 2, 0.5, 1),
    "left side across zero": (0.5, 1, 2, 0.5),
    "right side across zero": (-2, -1, 1, 3),
    "crisp": (-1.5, -1.5, 0, 0),
}
OPERATIONS = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply}


def test_constructors_agree_on_the_parts():
    assert fm.triangular(3, 1).parts == (3, 3, 1, 1)
    assert fm.triangular(3, 1, 2) == fm.from_vertices(2, 3, 3, 5) == fm.trapezoidal(3, 3, 1, 2)
    assert fm.interval(1, 2).parts == (1, 2, 0, 0)
    assert fm.crisp(4) == 4
    assert hash(fm.crisp(4)) == hash(4)
    assert list(fm.triangular([1, 2], 0.5)) == [fm.triangular(1, 0.5), fm.triangular(2, 0.5)]


def test_text_forms():
    numbers = fm.trapezoidal([3, 2, 3, 3, 2], [3, 4, 3, 3, 4], [0, 0, 1, 1, 1], [0, 0, 1, 2, 2])
    assert list(map(str, numbers)) == ["3", "[2, 4]", "3 ± 1", "3 -1/+2", "[2, 4] -1/+2"]
    assert "3 -1/+2" in repr(pd.DataFrame({"y": numbers}))
    assert repr(numbers[2]) == "FuzzyNumber(3 ± 1)"


def test_cut_and_membership():
    number = fm.trapezoidal(2, 4, 1, 2)
    assert number.cut(0.5) == (1.5, 5)
    assert_allclose(number.membership([0, 1, 1.25, 2, 3, 4, 5, 6, 7]), [0, 0, 0.25, 1, 1, 1, 0.5, 0, 0])
    assert list(fm.interval([0, 2], [1, 3]).membership(1)) == [1, 0]


def test_centroid_is_the_centre_of_gravity():
    for number in random_trapezoids(np.random.default_rng(0), 10):
        moment = quad(lambda x, n=number: x * n.membership(x), *number.support, points=number.cut(1))[0]
        assert number.centroid == pytest.approx(moment / number.area)
    assert fm.crisp(7).centroid == 7


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fm.triangular([1, 2], pd.Series([1, -1], ["p", "q"], name="sd")), "'sd'.*row q is a negative spread"),
        (lambda: fm.interval([1, 3], [2, 2]), "row 1 is below low"),
        (lambda: fm.from_vertices(0, 2, 1, 3), "c = 1 is below b"),
        (lambda: fm.triangular([1, np.inf], 1), "row 1 is infinite"),
        (lambda: fm.triangular([1, 2], [1, 2, 3]), "equally long"),
        (lambda: fm.triangular(pd.Series([1, 2]), pd.Series([1, 2], [1, 0])), "different indexes"),
        (lambda: fm.triangular(1, 1).cut(1.5), "between 0 and 1"),
        (lambda: fm.add(1, 2, "product"), "Unknown t-norm"),
        (lambda: fm.Distance(1, 1, 3), "no distance"),
    ],
)
def test_bad_numbers_are_refused(make, message):
    with pytest.raises(fm.InputError, match=message):
        make()


def test_crisp_tools_fail_loudly():
    y = fm.triangular([1, 2, 3], 1)
    for use in (lambda: float(y[0]), lambda: StandardScaler().fit(pd.DataFrame({"y": y})), lambda: r2_score(y, y)):
        with pytest.raises((TypeError, ValueError)):
            use()


def test_operators_are_ordinary_arithmetic():
    y = fm.triangular([1, -2], 1, 2)
    assert list(1 - 2 * y) == [fm.triangular(-1, 4, 2), fm.triangular(5, 4, 2)]
    assert list(pd.Series(y) + fm.triangular(1, 1)) == [fm.triangular(2, 2, 3), fm.triangular(-1, 2, 3)]
    assert list(np.array([2, -1]) * y / 2) == [fm.triangular(1, 1, 2), fm.triangular(1, 1, 0.5)]
    assert (pickle.loads(pickle.dumps(y)) == y).all()


def extension_cut(a, b, operation, tnorm, h):
    """The hull of {x op y : T(A(x), B(y)) >= h}, by trying a grid of pairs."""
    x, y = (np.r_[np.linspace(*n.support, 201), n.cut(1), n.cut(h)] for n in (a, b))
    in_a, in_b = np.meshgrid(a.membership(x), b.membership(y), indexing="ij")
    reached = np.minimum(in_a, in_b) >= h - 1e-12
    if tnorm == "weakest":
        reached &= np.maximum(in_a, in_b) == 1
    values = operation.outer(x, y)[reached]
    return values.min(), values.max()


@pytest.mark.parametrize("tnorm", ["min", "weakest"])
@pytest.mark.parametrize("name", OPERATIONS)
def test_arithmetic_follows_the_extension_principle(name, tnorm):
    numbers = [fm.trapezoidal(*case) for case in SIGN_CASES.values()] + list(
        random_trapezoids(np.random.default_rng(1), 4)
    )
    pairs = list(itertools.product(numbers, repeat=2))
    together = getattr(fm, name)(*zip(*pairs, strict=True), tnorm)
    for (a, b), result in zip(pairs, together, strict=True):
        assert getattr(fm, name)(a, b, tnorm) == result
        one_signed = all(n.support[0] * n.support[1] > 0 for n in (a, b))
        is_trapezoid = name != "multiply" or a.area * b.area == 0 or (tnorm == "weakest" and one_signed)
        for h in (0, 0.3, 0.8, 1) if is_trapezoid else (0, 1):
            assert_allclose(result.cut(h), extension_cut(a, b, OPERATIONS[name], tnorm, h), atol=1e-9)


@pytest.mark.parametrize(
    ("weight", "side"), [(lambda t: t, lambda t: 1 - t), (lambda t: 1.5 * t**2, lambda t: np.sqrt(1 - t))]
)
def test_xu_li_distance_is_its_integral(weight, side):
    a, b = random_trapezoids(np.random.default_rng(2), 2)

    def integrand(level):
        low = (a.core_low - side(level) * a.left) - (b.core_low - side(level) * b.left)
        high = (a.core_high + side(level) * a.right) - (b.core_high + side(level) * b.right)
        return weight(level) * (low**2 + high**2)

    assert fm.squared_distance(a, b, fm.Distance.xu_li(weight, side)) == pytest.approx(quad(integrand, 0, 1)[0])


def test_named_distances():
    a, b = fm.triangular(1, 2, 3), fm.triangular(2, 1, 1)
    assert fm.squared_distance(a, b, "diamond") == pytest.approx((-1 - 1) ** 2 + (1 - 2) ** 2 + (4 - 3) ** 2)
    assert fm.squared_distance(a, b) == pytest.approx(1 + (1 + 4) / 12 + 1 / 3 - 2 / 3)


def test_fuzzify_and_defuzzify():
    assert list(fm.fuzzify([10, -20], percent=10)) == [fm.triangular(10, 1), fm.triangular(-20, 2)]
    assert fm.fuzzify(5, spread=(1, 2)) == fm.triangular(5, 1, 2)
    number = fm.triangular(0, 0, 6)
    assert [fm.defuzzify(number, how) for how in ("centroid", "center", "expected")] == [2, 0, 1.5]
    assert fm.defuzzify(pd.Series([number], index=["r"], dtype="fuzzy")).to_dict() == {"r": 2}
    with pytest.raises(fm.InputError, match="either"):
        fm.fuzzify([1])


def test_replicates():
    values, by = [1, 2, 3, 10, 20, 30, 40, 50], list("aaabbbbb")
    assert fm.from_replicates(values, by, deviations=2)["a"] == fm.triangular(2, 2)
    assert fm.from_replicates(values, by, quantiles=(0, 0.25, 0.75, 1))["b"] == fm.from_vertices(10, 20, 40, 50)
    assert fm.from_replicates([[1, 2, 6], [1, 3, np.nan]], quantiles=(0, 0.5, 1)).tolist() == [
        fm.triangular(2, 1, 4),
        fm.triangular(2, 1),
    ]
    with pytest.raises(fm.InputError, match="Set b has 1"):
        fm.from_replicates([1, 2, 3], list("aab"))
