import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests run in parallel processes
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest

import fuzzymodels as fm
from fuzzymodels.solvers.dispatch import Solvers


def pytest_addoption(parser):
    parser.addoption("--require-solvers", action="store_true", help="fail, not skip, where a solver is missing")


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        if not Solvers().installed(mark.args[0]):
            outcome = pytest.fail if item.config.getoption("--require-solvers") else pytest.skip
            outcome(f"{mark.args[0]} is not installed")


@pytest.fixture(params=["highs", pytest.param("ipopt", marks=pytest.mark.needs("ipopt"))])
def solver(request):
    return request.param


@pytest.fixture
def pupils():
    data = fm.load_dataset("math_achievement")
    return data.X, data.y


@pytest.fixture
def liu_chen():
    data = fm.load_dataset("liu_chen")
    return data.X, data.y
