import json
import re
from random import Random

import highspy
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from support import DATA, crisp_data, fuzzy_data, fuzzy_output

import fuzzymodels as fm
from fuzzymodels.common.catalog import MODELS


def no_negative_slope(m):
    return [m.center["a"] >= 0]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize(
    "saved", sorted(DATA.glob("format_*/*.json")), ids=lambda file: f"{file.parent.name}-{file.stem}"
)
def test_files_of_every_format_open_whole(saved, path):
    """The files in data/format_* are never regenerated."""
    loaded = fm.load(saved)
    X = pd.DataFrame({"x": [2.0, -1.0], "site": ["north", "south"]})
    predicted = loaded.forecast().array if isinstance(loaded, fm.Forecaster) else loaded.predict(X)
    assert_allclose(
        predicted.parts, json.loads((DATA / f"{saved.parent.name}_predictions.json").read_text())[saved.stem]
    )
    assert "rows" in loaded.summary()
    fm.save(loaded, path)
    before, after = (json.loads(file.read_text(encoding="utf-8")) for file in (saved, path))
    if before["version"] < 3:
        after = without_wrappers(after)
    if before["version"] == 1:
        assert after["response"]["parts"] == before["attributes"].pop("parts_")
        if saved.stem == "optimal_h":
            before["attributes"]["band_duals_"], before["result"]["duals"] = before["result"]["duals"], {}
        before["result"] |= {"bound": None, "gap": None, "path": "", "path_reason": ""}
    if before.get("model") in MODELS:
        defaults = getattr(fm, MODELS[before["model"]])().get_params()  # for the parameters that are newer
        before["parameters"] = defaults | before["parameters"]
    kept = [key for key in before if key not in ("version", "written_by", "checksum")]
    assert [after[key] for key in kept] == [before[key] for key in kept]


def without_wrappers(document):
    """The same facts, where formats 1 and 2 had them."""
    for wrapper in document["wrappers"]:
        if wrapper["model"] == "conformal":
            assert wrapper["parameters"].pop("estimator") == {}
            document["calibration"] = wrapper["parameters"] | wrapper["attributes"]
        else:
            document |= wrapper | {"attributes": document["attributes"] | wrapper["attributes"]}
    return document


@pytest.mark.parametrize("name", ["tanaka", "calibrated"])
def test_an_older_file_is_held_to_its_own_checksum(name, path):
    document = json.loads((DATA / "format_2" / f"{name}.json").read_text(encoding="utf-8"))
    document["coefficients"][0]["left"] += 1
    path.write_text(json.dumps(document))
    with pytest.raises(fm.InputError, match="checksum"):
        fm.load(path)


def test_labels_levels_and_odd_names_survive(path):
    X, y = crisp_data(0)
    X = X.set_axis([1, "$tuple", "é"], axis=1).assign(
        size=pd.cut(y, 2), year=pd.Categorical(np.resize([2019, 2020], 40))
    )
    X.index = y.index = pd.date_range("2020", periods=40)
    fitted = fm.TanakaRegressor(max_outliers=1).fit(X, y)
    fm.save(fitted, path)
    loaded = fm.load(path)
    assert (loaded.predict(X) == fitted.predict(X)).all()
    assert loaded.outliers_ == fitted.outliers_
    pd.testing.assert_frame_equal(fm.binding_observations(loaded), fm.binding_observations(fitted))


def test_a_hook_must_be_supplied_again(path):
    X, y = crisp_data(1)
    fitted = fm.TanakaRegressor(constraints=no_negative_slope).fit(X, y)
    fm.save(fitted, path)
    loaded = fm.load(path)
    with pytest.raises(fm.InputError, match="no_negative_slope"):
        loaded.fit(X, y)
    assert (loaded.predict(X) == fitted.predict(X)).all()
    assert loaded.set_params(constraints=no_negative_slope).fit(X, y).objective_ == fitted.objective_


@pytest.mark.parametrize("base", [fm.TanakaRegressor, fm.LinearRegressor, fm.BandRegressor])
def test_a_subclass_predicts_but_does_not_refit_as_its_base(path, base):
    class Mine(base):
        def __init__(self, weight=1.0):
            super().__init__()
            self.weight = weight

        def formulate(self, m):
            errors = fm.total(m, lambda i: (m.fit_center[i] - m.y_center[i]) ** 2)
            m.objective = pyo.Objective(
                expr=self.weight * errors + fm.total(m, lambda i: m.fit_left[i] + m.fit_right[i])
            )

    X, y = crisp_data(2)
    fitted = Mine(2.0).fit(X, y)
    fm.save(fitted, path)
    assert (fm.load(path).predict(X) == fitted.predict(X)).all()
    with pytest.raises(fm.InputError, match=r"subclass"):
        fm.load(path).fit(X, y)
    assert fm.load(path, Mine).fit(X, y).objective_ == fitted.objective_


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:100], "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: text.replace('"version": 3', '"version": 4'), "Upgrade"),
        (lambda text: text.replace('"tanaka"', '"os.system"'), "missing or unknown"),
        (lambda text: re.sub(r'"left": ', '"left": -', text), "negative spread"),
        (lambda text: text.replace('"term": "a"', '"term": "z"'), "do not match"),
    ],
)
def test_damaged_files_are_refused(path, change, message):
    fm.save(fm.TanakaRegressor().fit(*crisp_data(3)), path)
    path.write_text(change(path.read_text()))
    with pytest.raises(fm.InputError, match=message):
        fm.load(path)


def damaged(value, random):
    """The JSON with one entry deleted or replaced, at any depth."""
    if not isinstance(value, dict | list) or not value:
        return random.choice([None, 0, -1.5, 7, "x", True, [], {}, "min", "weakest"])
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.25:
        del value[key]
    else:
        value[key] = damaged(value[key], random)
    return value


@pytest.mark.parametrize("saved", sorted(DATA.glob("format_2/*.json")), ids=lambda file: file.stem)
def test_a_damaged_file_is_refused_or_predicts_as_before(saved, path):
    X, random = pd.DataFrame({"x": [2.0, -1.0], "site": ["north", "south"]}), Random(0)
    expected, refusals = fm.load(saved).predict(X), 0
    for _ in range(150):
        path.write_text(json.dumps(damaged(json.loads(saved.read_bytes()), random)))
        try:
            assert (fm.load(path).predict(X) == expected).all()
        except fm.InputError:
            refusals += 1
    assert refusals > 50


def test_a_file_of_format_1_that_lost_its_intercept_is_refused(path):
    document = json.loads((DATA / "format_1" / "tanaka.json").read_bytes())
    del document["coefficients"][0]
    path.write_text(json.dumps(document))
    with pytest.raises(fm.InputError, match="intercept is missing"):
        fm.load(path)


def test_a_predict_of_ones_own_needs_its_class(path):
    class Doubled(fm.TanakaRegressor):
        def predict(self, X):
            return super().predict(X) * 2

    X, y = crisp_data(2)
    fm.save(fitted := Doubled().fit(X, y), path)
    with pytest.raises(fm.InputError, match="its own predict"):
        fm.load(path)
    assert (fm.load(path, Doubled).predict(X) == fitted.predict(X)).all()


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "table.xlsx"
    path.write_text("old")
    with pytest.raises(fm.InputError, match="control characters"):
        fm.write_table(pd.DataFrame({"a\x00": [1.0]}), path)
    with pytest.raises(fm.InputError, match="not fitted"):
        fm.save(fm.TanakaRegressor(), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("suffix", ["lp", "mps"])
@pytest.mark.parametrize(
    "estimator",
    [
        fm.TanakaRegressor(0.5, constraints=lambda m: {"e1": m.center["a b"] >= 0.2}),
        fm.TanakaRegressor(problem="max"),
        fm.OptimalHRegressor(),
        fm.LeeTanakaRegressor(),
        fm.LeastSquaresRegressor(),
        fm.LeastAbsoluteRegressor(),
    ],
)
def test_highs_reads_an_export_to_the_same_optimum(tmp_path, estimator, suffix):
    X, y = fuzzy_output(4, 20, 5)
    X.columns = ["a b", "a_b", "A_B", "größe (m²)", "温度"]
    y = y.center if isinstance(estimator, fm.OptimalHRegressor) else y + fm.triangular(0, 4)
    fm.export(estimator, X, y, tmp_path / f"model.{suffix}")
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(tmp_path / f"model.{suffix}"))
    highs.run()
    is_maximised = isinstance(estimator, fm.OptimalHRegressor) or getattr(estimator, "problem", "") == "max"
    sign = -1 if is_maximised and suffix == "mps" else 1
    assert sign * highs.getObjectiveValue() == pytest.approx(estimator.fit(X, y).objective_, rel=1e-6)
    assert {"h"} <= set(highs.allVariableNames()) or {"center_a_b", "center_a_b_2"} <= set(highs.allVariableNames())


def test_nonlinear_exports(tmp_path):
    X, y = fuzzy_data(5, rows=4, columns=1)
    for suffix in ("nl", "gms"):
        fm.export(fm.TWRegressor(), X, y, tmp_path / f"model.{suffix}")
    assert "core_low[a]" in (tmp_path / "model.col").read_text()
    assert "at_most_left_0_hi.." in (tmp_path / "model.gms").read_text()
    with pytest.raises(fm.InputError, match="NL takes any model"):
        fm.export(fm.TWRegressor(constraints=lambda m: m.center["a"] ** 3 <= 1), X, y, tmp_path / "cubic.lp")
    assert not (tmp_path / "cubic.lp").exists()
