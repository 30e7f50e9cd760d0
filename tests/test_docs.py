"""The manual's examples run, and those that define variants give the right numbers."""

import re
import shlex
import shutil
from pathlib import Path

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


def sections(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def run(page, *, with_scip=False):
    names = {}
    for block in blocks(page, "python"):
        if with_scip or not block.startswith("# needs scip"):
            exec(compile(block, str(page), "exec"), names)
    return names


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "docs" / "seattle.xlsx", tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run_and_links_lead_somewhere(page):
    run(page)
    for command in "".join(blocks(page, "console")).splitlines():
        assert main(shlex.split(command)[2:]) == 0
    for settings in blocks(page, "yaml"):
        assert load_config(yaml.safe_load(settings)).classes
    for link, section in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / link if link else page
        assert target.exists()
        assert not section or section in sections(target)


@pytest.mark.needs("scip")
def test_scip_certifies_the_search():
    names = run(ROOT / "docs" / "extending.md", with_scip=True)
    assert (names["proven"].result_.solver, names["proven"].result_.problem_class) == ("scip", "MINLP")


def least_greatest_width(design, spreads, low, high):
    """The least t for which a band covers [low, high] and is nowhere more than t wider."""
    zeros, ones = np.zeros((len(design), 1)), np.ones((len(design), 1))
    limits = np.block([[design, -spreads, zeros], [-design, -spreads, zeros], [0 * design, 2 * spreads, -ones]])
    return linprog(np.eye(limits.shape[1])[-1], limits, np.r_[low, -high, high - low], bounds=(None, None)).fun


@pytest.mark.needs("scip")
def test_the_readmes_variant_has_one_optimum_on_both_solvers():
    names = run(ROOT / "README.md", with_scip=True)
    X, y = names["data"].X, names["data"].y.to_numpy()
    # Nothing beats a constant spread. At h = 0.5 it is the width of the narrowest strip around the rows.
    expected = least_greatest_width(np.c_[np.ones(len(y)), X], np.ones((len(y), 1)), y, y)
    assert names["on_scip"].result_.solver == "scip"
    assert [names["on_scip"].objective_, fm.solve(names["pyomo_model"]).objective] == pytest.approx([expected] * 2)


def test_the_tutorial_quotes_what_its_code_computes():
    page = ROOT / "docs" / "tutorial.md"
    names, text = run(page), " ".join(page.read_text(encoding="utf-8").split())
    day, (low, high), table = names["X"]["day"].to_numpy(), names["y"].array.support, names["table"]
    assert_allclose((low, high), fm.load_dataset("temperatures").y[::7].array.support)
    waves = np.c_[np.ones(len(day)), *(wave(k * np.pi * day / 365) for k in (2, 4) for wave in (np.cos, np.sin))]
    assert names["minimax"].objective_ == pytest.approx(least_greatest_width(waves, waves, low, high))

    quoted = [f"| {day[row]:g} | {low[row]:g} | {high[row]:g} |" for row in (0, 1)]
    quoted.append(f"{len(day)} ranges run from {min(high - low):.1f} °F in winter to {max(high - low):.1f} °F")
    for excess in (names["excess"](names[model]) for model in ("tanaka", "seasonal", "minimax")):
        quoted.append(f" {excess.mean():.1f} °F on average and {excess.max():.1f} °F at worst")
    quoted.append(f"is {1 - table['TU']['Seasonal'] / table['TU']['Tanaka']:.0%} narrower")
    for model, criteria in table.iterrows():
        cells = [model, *map("{:.2f}".format, criteria)]
        quoted.append(f"| {' | '.join(cells)} |")
        assert " & ".join(cells) in Path("comparison.tex").read_text(encoding="utf-8")
    assert [fact for fact in quoted if fact not in text] == []
    assert Path("tutorial.png").read_bytes().startswith(b"\x89PNG")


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
