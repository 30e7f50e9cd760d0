"""The manual's examples run, and those that define variants give the right numbers."""

import re
import shlex

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from support import ROOT, parts, tanaka_by_scipy

import fuzzymodels as fm
from fuzzymodels.cli import main
from fuzzymodels.solvers.config import load_config

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("case_studies/**/README.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run(page, *, with_scip=False):
    names = {}
    for block in blocks(page, "python"):
        if with_scip or not block.startswith("# needs scip"):
            exec(compile(block, str(page), "exec"), names)
    return names


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run_and_links_lead_somewhere(page):
    run(page)
    for command in "".join(blocks(page, "console")).splitlines():
        assert main(shlex.split(command)[2:]) == 0
    for settings in blocks(page, "yaml"):
        assert load_config(yaml.safe_load(settings)).classes
    for link in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists()


@pytest.mark.needs("scip")
def test_scip_certifies_the_search():
    names = run(ROOT / "docs" / "extending.md", with_scip=True)
    assert (names["proven"].result_.solver, names["proven"].result_.problem_class) == ("scip", "MINLP")


def test_the_variants_are_what_they_claim():
    names = run(ROOT / "docs" / "extending.md")
    X, y = names["X"], names["y"].to_numpy()
    design, rows, free, positive = np.c_[np.ones(28), X], np.eye(28), [(None, None)] * 5, [(0, None)]

    budgeted = names["budgeted"]
    assert (budgeted.coef_[2].center, parts(budgeted)[2].sum()) == pytest.approx((0, 0.8))
    assert np.count_nonzero(names["selected"].coef_.area + abs(names["selected"].coef_.center)) == 2

    limits = np.block([[design, -design, -rows], [-design, -design, -rows]])
    soft = linprog(np.r_[np.zeros(5), design.sum(axis=0), [4] * 28], limits, np.r_[y, -y], bounds=free + positive * 33)
    assert names["soft"].objective_ == pytest.approx(soft.fun)
    assert soft.fun < tanaka_by_scipy(X, y)

    centres = np.linalg.lstsq(design, y)[0]
    assert_allclose(parts(names["two_stage"])[0], centres)
    assert names["two_stage"].objective_ == pytest.approx(
        linprog(design.sum(0), -design / 2, -abs(y - design @ centres)).fun
    )

    through_means = np.block([[design, rows, -rows], [design.sum(axis=0), np.zeros(56)]])
    line = linprog(np.r_[np.zeros(5), np.ones(56)], None, None, through_means, np.r_[y, y.sum()], free + positive * 56)
    assert names["line"].objective_ == pytest.approx(line.fun)
    assert_allclose(parts(names["line"])[2:], np.outer([0.1, 0.2], [y.mean(), 0, 0, 0, 0]), atol=1e-12)


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in fm.__all__ if getattr(fm, name) and not re.search(rf"`{name}\b", page)] == []
