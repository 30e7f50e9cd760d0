"""One call, or one command, fits every method."""

import io

import numpy as np
import pandas as pd
import pytest

import fuzzymodels as fm
from fuzzymodels.cli import main
from fuzzymodels.common.catalog import IN_ALL, MODELS

CRISP_ONLY = [name for name in IN_ALL if not getattr(fm, MODELS[name]).takes_fuzzy_inputs]


def test_every_method_has_a_row():
    data = fm.load_dataset("sakawa_yano")
    table = fm.compare("all", data.X, data.y)
    assert list(table.index) == list(IN_ALL)
    assert table.loc["kao-chyu", "area_error"] == pytest.approx(7.4879, abs=5e-5)
    assert list(table.index[table["reason"].str.contains("'x' is fuzzy")]) == CRISP_ONLY
    assert (table["r2"].isna() == (table["reason"] != "")).all()


def test_a_failure_in_one_fold_or_for_want_of_a_solver_stops_no_other_model():
    X, y = np.arange(6.0)[:, None], fm.triangular([1, 3, 2, 5, 4, 7], [1, 1, 1, 1, 1, 0])
    models = {
        "zero spread": fm.FerraroRegressor(),
        "nonlinear": fm.TanakaRegressor(constraints=lambda m: [m.center["x0"] ** 3 <= 1], solver="highs"),
        "fine": fm.VertexRegressor(),
    }
    table = fm.compare(models, X, y, cv=3, errors="report")
    assert "spread is 0" in table.loc["zero spread", "reason"]
    assert "highs cannot take" in table.loc["nonlinear", "reason"]
    alone = fm.compare(models["fine"], X, y, cv=3)
    assert (table.loc["fine", "r2"], list(table.columns)) == (alone["r2"].item(), [*alone.columns, "reason"])


@pytest.mark.parametrize(
    ("estimators", "options", "message"),
    [
        ("all", {}, "missing value"),
        ("every", {}, "Choose from: all, tanaka"),
        ("all", {"errors": "skip"}, "raise, report"),
    ],
)
def test_what_suits_no_model_raises(estimators, options, message):
    with pytest.raises(fm.InputError, match=message):
        fm.compare(estimators, [[1.0], [np.nan], [3.0]], [1, 2, 3], **options)


def test_the_command(capsys):
    def run(command):
        assert main(command.split()) == 0
        return capsys.readouterr().out

    table = pd.read_csv(io.StringIO(run("compare dataset:sakawa_yano --models all --h 0.5 --format csv")), index_col=0)
    assert list(table.index) == list(IN_ALL)
    assert table.loc["sakawa-yano", "objective"] == pytest.approx(9.1319, abs=5e-5)
    text = run("compare dataset:sakawa_yano --models all")
    assert [line.split(":")[0] for line in text.splitlines() if "not fitted" in line] == CRISP_ONLY
    assert run("compare dataset:sakawa_yano").split()[:7] == [*list(MODELS)[:6], "solver"]
