import re
import runpy
import sys

import numpy as np
import pytest
from scipy.optimize import linprog
from support import ROOT

import fuzzymodels as fm


@pytest.fixture
def study(monkeypatch, capsys, tmp_path, solver):
    def run(name, *options):
        figure = tmp_path / "figure.png"
        monkeypatch.setattr(sys, "argv", ["run.py", "--solver", solver, "--figure", str(figure), *options])
        monkeypatch.setattr(sys, "path", list(sys.path))
        names = runpy.run_path(str(ROOT / "case_studies" / name / "run.py"))
        assert figure.stat().st_size > 0
        return names, capsys.readouterr().out

    return run


def test_houses(study):
    names, _ = study("houses")
    price, decisions = names["price"], names["decisions"]
    fixed = price.intercept_ + 2 * price.coef_[0]
    per_unit = (price.coef_[1].center + price.coef_[2].center) / 2  # the floors are equal
    expected = [(1100 - fixed.center + quarters / 4 * fixed.spread) / per_unit for quarters in range(3, -5, -1)]
    assert decisions["space"].tolist() == pytest.approx(expected)


def test_liu_chen(study):
    _, printed = study("liu_chen", "--repeats", "1")
    differences = [line.split()[-1] for line in printed.split("\n\n")[0].splitlines() if "." in line]
    assert differences == ["0.0000"] * 11


def test_sun_lu(study):
    names, _ = study("sun_lu", "--seeds", "3")
    similarity = {model: scores["similarity"] for model, scores in names["scores"].items()}
    assert sorted(similarity, key=similarity.get)[-2:] == ["published SL", "T_W least squares"]
    assert names["spread"]["x"].mean().tolist() == pytest.approx([1, 2, 0.25, 0.5], abs=0.06)


def test_taheri(study):
    names, printed = study("taheri")
    assert [table.loc[0.5, "TU"] for table in names["tables"].values()] == pytest.approx(
        [26.150, 30.060, 30.100, 31.459], abs=5e-4
    )
    closest, published = names["tables"]["4 last input dropped"].loc[:0.6], names["table3"].loc[:0.6]
    assert closest["TU"].tolist() == pytest.approx(published["TU"].tolist(), rel=0.007)
    assert closest["MDM"].tolist() == pytest.approx(published["MDM"].tolist(), abs=0.01)
    assert re.search(r"centre +0.6200 +0.6155 +-0.0045", printed)


@pytest.mark.parametrize("solver", ["highs"])
def test_classic(study):
    names, printed = study("classic", "--tables", "1")
    errors = names["tables"]["five_points"].xs("area_error", axis=1, level=1)
    assert len(errors) == len(names["IN_ALL"])
    assert errors.loc[["tanaka", "kao-chyu"], "in sample"].tolist() == pytest.approx([12.4017, 9.6776], abs=5e-5)
    assert errors["held out"].min() == pytest.approx(11.6)
    assert "crisp prediction has the area error 11.6000" in printed


@pytest.mark.parametrize("solver", ["highs"])
def test_forecasts(study):
    names, _ = study("forecasts", "--every", "100")
    theil = names["table"]["theil_u"]
    assert theil["no change"].tolist() == [1, 1, 1]
    assert theil["T_W", 3] < 1 < theil["band", 3]

    from statsmodels.tsa.stattools import acf, pacf

    days = names["y"][:120]
    fitted, lows = names["OnBothEnds"]().fit(days).ends_[0], days.array.support[0]
    assert fitted.forecast()[0].center == pytest.approx(lows[-1] + fitted.arma_.forecast().item(), abs=1e-3)
    changes = np.diff(lows)
    inputs = np.c_[changes[1:-1], changes[:-2], fitted.arma_.resid[1:-1]]
    errors, sizes = np.abs(changes[2:] - inputs @ fitted.arma_.params[:3]), np.abs(inputs)
    weights = np.abs([*pacf(changes, 2)[1:], acf(changes)[1]])
    is_inside = linprog(weights * sizes.sum(axis=0), -sizes, -errors).slack > 1e-8
    refit = linprog(weights * sizes[is_inside].sum(axis=0), -sizes[is_inside], -errors[is_inside])
    assert fitted.band_.objective_ == pytest.approx(refit.fun)


def test_temperatures(study):
    _, printed = study("temperatures")
    alone, with_season = map(float, re.findall(r"^T_W +(\S+)", printed, re.MULTILINE))
    assert 0.7 < alone < 0.9 < with_season


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        *(("math_achievement", (28, 4)), ("liu_chen", (8, 1)), ("sun_lu", (50, 1)), ("temperatures", (365, 1))),
        *(("five_points", (5, 1)), ("sakawa_yano", (8, 1)), ("houses", (15, 3)), ("crews", (8, 3))),
    ],
)
def test_data_sets_load_with_their_provenance(name, shape):
    data = fm.load_dataset(name)
    assert (data.X.shape, len(data.y)) == (shape, shape[0])
    assert re.search("Taheri|Liu and Chen|Sun and Lu|NOAA|not consulted", data.provenance)
