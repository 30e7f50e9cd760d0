import os
import shutil
import sys

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests run in parallel processes
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest

import fuzzymodels as fm
from fuzzymodels.solvers import bundled_ipopt
from fuzzymodels.solvers.dispatch import Solvers


def pytest_addoption(parser):
    parser.addoption("--require-solvers", action="store_true", help="fail, not skip, where a solver is missing")
    parser.addoption("--without-cyipopt", action="store_true", help="use the Ipopt that a pip-only install has")


def pytest_configure(config):
    if config.getoption("--without-cyipopt"):
        sys.modules["cyipopt"] = None


def pytest_runtest_setup(item):
    missing = [mark.args[0] for mark in item.iter_markers("needs") if not Solvers().installed(mark.args[0])]
    missing += [f"the program {m.args[0]}" for m in item.iter_markers("needs_program") if not shutil.which(m.args[0])]
    if missing:
        outcome = pytest.fail if item.config.getoption("--require-solvers") else pytest.skip
        outcome(f"{missing[0]} is not installed")


@pytest.fixture(params=["highs", pytest.param("ipopt", marks=pytest.mark.needs("ipopt"))])
def solver(request):
    return request.param


@pytest.fixture
def no_ipopt(monkeypatch):
    monkeypatch.setitem(sys.modules, "cyipopt", None)
    monkeypatch.setattr(bundled_ipopt, "library", lambda: None)


@pytest.fixture
def pupils():
    data = fm.load_dataset("math_achievement")
    return data.X, data.y


@pytest.fixture
def liu_chen():
    data = fm.load_dataset("liu_chen")
    return data.X, data.y
