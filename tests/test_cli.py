import io
import json
import subprocess
import sys

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import ROOT, tanaka_by_scipy

import fuzzymodels as fm
from fuzzymodels.cli import main
from fuzzymodels.cli.arguments import parser
from fuzzymodels.cli.data import input_data, tables_read, training_data
from fuzzymodels.common.catalog import MODELS

PUPILS = str(ROOT / "fuzzymodels" / "datasets" / "math_achievement.csv")
SITES = """id,site,temp_max,mid,sd,w
=a,north,1,2,0.5,1
b,south,2,4.5,1,2
c,north,3,5,0.5,1
d,south,4,9,1,1
e,north,5,,1,1
"""
SITE_OPTIONS = "--target y --label id --crisp temp_max --group y:center=mid,spread=sd --categorical site --weights w"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sites.csv").write_text(SITES)
    (tmp_path / "hooks.py").write_text(
        "def positive(m): return [m.center[t] >= 0 for t in m.terms]\n"
        "def cap(m): return [m.fit_center[i] <= 0.6 for i in m.rows]\n"
        "def clash(m): return {'up': m.center['creativity'] >= 1, 'down': m.center['creativity'] <= 0}\n"
    )

    def call(command, status=0):
        words = [PUPILS if word == "PUPILS" else word for word in command.split()]
        assert (
            main(words + ["--target", "math_achievement"] * ("PUPILS" in command and "--target" not in command))
            == status
        )
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return call


def test_fit_prints_a_summary(run):
    text = run("fit PUPILS --h 0.5")
    assert "objective    13.0749" in text
    assert "creativity              crisp" in text


def test_optimal_h_prints_liu_and_chens_figures(run, solver):
    text = run(f"fit dataset:liu_chen --model optimal-h --solver {solver}")
    for figure in (
        "0.2666",
        "z0 = 1.2984",
        "p0 = 2.7811",
        "1.4960",
        "1.3635",
        "0.1704",
        "1.0000, 0.1250",
        f"on {solver}",
    ):
        assert figure in text


@pytest.mark.parametrize("model", MODELS)
def test_every_model_fits_saves_plots_and_predicts(run, model, pupils, tmp_path):
    gap = 0.9 if model == "tw-band" else None  # its proof on these rows is slow
    options = "--json --save m.json --plot fit.png" + (f" --gap {gap}" if gap else "")
    found = json.loads(run(f"fit PUPILS --model {model} --features creativity {options}"))
    direct = getattr(fm, MODELS[model])(solver={"gap": gap} if gap else None).fit(pupils[0][["creativity"]], pupils[1])
    assert (found["model"], found["objective"], found.get("h")) == (
        model,
        direct.objective_,
        getattr(direct, "h_", None),
    )
    if hasattr(direct, "coef_"):
        assert list(found["coefficients"]) == ["intercept", "creativity"]
        assert found["coefficients"]["creativity"]["right"] == direct.coef_[0].right
    else:
        assert {(row["term"], row["part"]): row["value"] for row in found["estimates"]} == direct.estimates()
    assert main(["predict", "m.json", PUPILS, "--h", "0.5", "-o", "out.csv"]) == 0
    table, expected = fm.read_table("out.csv"), direct.predict(pupils[0])
    assert_allclose(table["math_achievement"].array.parts, expected.parts, atol=1e-14)
    assert_allclose(table["math_achievement_cut"].array.support, expected.cut(0.5), atol=1e-14)
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_a_file_with_every_kind_of_column(run):
    text = run(f"fit sites.csv {SITE_OPTIONS} --drop-missing --save m.json")
    for fact in ("site=north", "symmetric triangular (mid, sd)", "categorical, 2 levels", "missing values: 1"):
        assert fact in text
    printed = run("predict m.json sites.csv --label id")
    assert printed.splitlines()[1].startswith("'=a,")
    assert list(fm.read_table(io.StringIO(printed)).index) == ["=a", *"bcde"]


def test_predict_reads_an_input_as_the_fit_did(run, tmp_path):
    (tmp_path / "loans.csv").write_text("credit,credit_spread,y\n1,3,2\n2,1,3\n3,2,7\n")
    run("fit loans.csv --target y --ignore credit_spread --save m.json")
    assert len(run("predict m.json loans.csv").splitlines()) == 4
    (tmp_path / "plain.csv").write_text("credit,y\n1,2\n2,3\n3,7\n")
    run("fit plain.csv --target y --save m.json")
    assert "was crisp in the fit" in run("predict m.json loans.csv", status=2)
    assert len(run("predict m.json loans.csv --crisp credit_spread").splitlines()) == 4


@pytest.mark.parametrize("inputs", [["TMin", "TMax"], ["x"], ["x", "x_lower", "x_upper"], ["region"]])
def test_a_models_crisp_inputs_and_levels_stay_what_they_were(run, tmp_path, inputs):
    text = "TMin,TMax,x,x_lower,x_upper,region,y\n1,3,2,1,4,NA,2\n2,7,3,0,3,EU,3\n4,5,7,5,9,NA,7\n0,9,4,3,8,EU,1\n"
    (tmp_path / "old.csv").write_text(text)
    frame = pd.read_csv("old.csv", keep_default_na=False, dtype={"region": "category"})
    model = fm.TanakaRegressor().fit(frame[inputs], frame["y"])
    fm.save(model, "m.json")
    predicted = fm.read_table(io.StringIO(run("predict m.json old.csv")))["y"]
    assert_allclose(predicted.array.parts, model.predict(frame).parts, atol=1e-12)


def test_the_options_of_a_fit_read_another_file(run, tmp_path):
    (tmp_path / "terms.csv").write_text("term,min,center,max\nlow,0,1,2\nhigh,2,4,5\n")
    (tmp_path / "fit.csv").write_text("id;grade;load;a;b\np;low;1.200;(1, 2);5\nq;high;2.500;(3, 1);7\n")
    (tmp_path / "new.csv").write_text("load;a;grade\n3.000;(2, 1);high\n")
    words = "fit fit.csv --target b --label id --thousands . --linguistic terms.csv --tuples a=center,spread"
    data = training_data(parser().parse_args(words.split()))
    assert tables_read(parser().parse_args(words.split())) == ["fit.csv", "terms.csv"]
    (tmp_path / "terms.csv").unlink()
    model, remembered = fm.LeastSquaresRegressor().fit(data.X, data.y), json.loads(json.dumps(data.read_options))
    X = input_data(parser().parse_args(["predict", "m.json", "new.csv"]), model, remembered)
    assert [X[name].iloc[0] for name in X] == [fm.triangular(4, 2, 1), 3000, fm.triangular(2, 1)]
    X = input_data(parser().parse_args(["predict", "m.json", "new.csv", "--decimal", "."]), model, remembered)
    assert X["load"].tolist() == [3]


def test_a_file_without_a_header(run, tmp_path):
    (tmp_path / "bare.dat").write_text("1 3\n2 5\n")
    found = json.loads(run("fit bare.dat --names x,y --target y --json"))
    assert found["coefficients"]["x"]["core_low"] == pytest.approx(2)


def test_standard_input(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"X;Y\n1;2,5\n2;4,5\n")))
    assert json.loads(run("fit - --target y --json"))["coefficients"]["X"]["core_low"] == pytest.approx(2)


def test_hooks_and_parameters(run, pupils):
    assert "TU           30.060" in run("fit PUPILS --h 0.5 --constraints hooks.py:positive")
    run("fit PUPILS --extend hooks.py:cap --asymmetric --no-intercept --save m.json")
    assert fm.load("m.json").predict(pupils[0]).center.max() == pytest.approx(0.6)
    worst = min(range(28), key=lambda row: tanaka_by_scipy(*pupils, kept=pupils[1].index != row))
    assert f"rows left out  {worst + 1}\n" in run("fit PUPILS --param max_outliers=1")


@pytest.mark.parametrize("model", ["vertex", "center-range", "sakawa-yano", "hojati", "chen-hsueh", "kao-chyu"])
def test_a_saved_model_predicts_from_fuzzy_inputs(run, model):
    run(f"fit dataset:sakawa_yano --model {model} --save m.json")
    assert main(["predict", "m.json", "dataset:sakawa_yano", "-o", "out.csv"]) == 0
    expected = fm.load("m.json").predict(fm.load_dataset("sakawa_yano").X)
    assert_allclose(fm.read_table("out.csv")["y"].array.parts, expected.parts, atol=1e-14)


def test_export_compare_and_solvers(run, tmp_path):
    run("export PUPILS --h 0.5 -o model.lp")
    assert "spread_creativity" in (tmp_path / "model.lp").read_text()
    assert run("compare PUPILS --h 0.5 --models tanaka,least-squares").splitlines()[2].split()[1] == "13.0749"
    run("compare dataset:sun_lu --cv 2 --param n_starts=2 -o table.tex")
    assert [line.split()[0] for line in (tmp_path / "table.tex").read_text().splitlines()[4:10]] == list(MODELS)[:6]
    assert run("solvers").splitlines()[1].split()[0] == "highs"


@pytest.mark.parametrize("model", ["vertex", "center-range"])
@pytest.mark.parametrize("cells", ["x,x_spread,y\n1,1,2\n2,0.5,4\n4,2,7\n", "x,y\n1 ± 1,2\n2 ± 0.5,4\n4 ± 2,7\n"])
def test_a_saved_model_without_signs_reads_fuzzy_inputs(run, tmp_path, model, cells):
    (tmp_path / "fuzzy.csv").write_text(cells, encoding="utf-8")
    run(f"fit fuzzy.csv --target y --model {model} --save m.json")
    loaded = fm.load("m.json")
    assert not hasattr(loaded, "signs_")
    predicted = fm.read_table(io.StringIO(run("predict m.json fuzzy.csv")))["y"]
    assert_allclose(predicted.array.parts, loaded.predict(fm.read_table("fuzzy.csv")).parts, atol=1e-12)


def test_fit_exports_its_summary_with_intervals(run, liu_chen, tmp_path):
    model = fm.TanakaRegressor().fit(*liu_chen)
    intervals = fm.bootstrap(model, *liu_chen, 40, level=0.8, random_state=3)
    summary = model.summary(intervals, float_format=".2f")
    command = "fit dataset:liu_chen --bootstrap 40 --level 0.8 --seed 3"
    assert run(f"{command} --float-format .2f").startswith(summary)
    assert run(f"{command} --float-format .2f --format markdown") == summary.to_markdown()
    for name, expected in (("fit.tex", summary.to_latex()), ("fit.html", summary.to_html())):
        assert run(f"{command} --float-format .2f -o {name}") == ""
        assert (tmp_path / name).read_text(encoding="utf-8") == expected
    found = pd.DataFrame(json.loads(run(f"{command} --json"))["intervals"]).set_index(["term", "part"])
    assert_allclose(found.loc[intervals.index], intervals[["low", "high"]])


def test_bootstrap_gives_the_same_numbers_in_several_processes(run, liu_chen):
    expected = fm.bootstrap(fm.TanakaRegressor(0.5), *liu_chen, 40)
    command = "bootstrap dataset:liu_chen --h 0.5 --resamples 40"
    found = pd.read_csv(io.StringIO(run(f"{command} --jobs 2 --format csv")))
    assert_allclose(found[["estimate", "low", "high"]], expected[["estimate", "low", "high"]])
    assert run(f"{command} --format latex --float-format .1f") == expected.to_latex(float_format=".1f")
    assert run(command).splitlines()[2].split()[:3] == ["intercept", "center", "12.0000"]


def test_significance_gives_the_p_values_of_the_library(run, pupils, tmp_path):
    expected = fm.significance(fm.LeastSquaresRegressor(), *pupils, 19, random_state=2)
    command = "significance PUPILS --model least-squares --resamples 19 --seed 2"
    run(f"{command} --jobs 2 -o tests.csv")
    assert pd.read_csv("tests.csv", index_col=0)["p_value"].to_dict() == pytest.approx(expected["p_value"].to_dict())
    assert run(f"{command} --format latex") == expected.to_latex()


@pytest.mark.parametrize("command", ["bootstrap PUPILS --resamples 5", "significance PUPILS --resamples 2"])
def test_resampling_shows_progress_on_a_terminal(run, monkeypatch, command):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("fuzzymodels.common.progress.DELAY", 0)
    monkeypatch.setattr(sys, "stderr", Terminal())
    assert "%|" not in run(command)
    assert "%|" in sys.stderr.getvalue()


def test_compare_keeps_the_chosen_criteria(run):
    command = "compare PUPILS --models tanaka,least-squares --criteria"
    assert run(f"{command} r2,TU --format latex").splitlines()[2] == r"model & r2 & TU \\"
    assert [line.split()[0] for line in run(f"{command} r2,TU").splitlines()] == ["tanaka", "r2", "TU"]
    assert "least-squares: rows left out as undefined: credibility 28" in run(f"{command} credibility")
    assert "Did you mean 'TU'" in run(f"{command} tu", status=2)


@pytest.mark.parametrize("form", ["text", "latex", "markdown", "csv"])
def test_compare_honours_the_number_format(run, form):
    text = run(f"compare PUPILS --h 0.5 --models tanaka --float-format .1f --format {form}")
    assert "13.1" in text
    assert "13.07" not in text


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit PUPILS --target math_achievment", "Did you mean 'math_achievement'"),
        ("fit absent.csv --target y", "absent.csv: Cannot read"),
        ("fit sites.csv", "--target"),
        (f"fit sites.csv {SITE_OPTIONS}", "Row 6, column D ('mid'): the value is missing"),
        ("fit PUPILS --features math_achievement", "named twice"),
        ("fit PUPILS --h 1", "h must be"),
        ("fit PUPILS --model tw --h 0.5", "Unknown parameter for tw: 'h'"),
        ("fit PUPILS --solver gurobo", "Unknown solver"),
        ("fit PUPILS --constraints hooks.py:postive", "Did you mean 'positive'"),
        ("fit PUPILS --constraints absent.py:f", "Cannot run absent.py"),
        ("fit PUPILS --constraints hooks.py:clash", "user_constraints[down]"),
        ("fit PUPILS --plot fit.bmpx", "Unknown picture format"),
        ("fit PUPILS --save nowhere/m.json", "does not exist"),
        ("fit sites.csv --target w --save sites.csv", "would lose it"),
        ("predict sites.csv sites.csv", "not a saved fuzzymodels model"),
        ("fit PUPILS --level 0.9", "needs --bootstrap"),
        ("fit PUPILS --json --format latex", "--json has a format of its own"),
        ("fit PUPILS --float-format two", "number format 'two'"),
        ("fit PUPILS -o fit.docx", "Unknown table suffix"),
        ("bootstrap PUPILS --level 95", "--level must be between"),
        ("bootstrap PUPILS --seed -1", "--seed must be"),
        ("bootstrap PUPILS --jobs 0", "--jobs must not be 0"),
        ("bootstrap PUPILS --constraints hooks.py:clash", "user_constraints[down]"),
        ("bootstrap sites.csv --target w -o sites.csv", "would lose it"),
        ("fit PUPILS --model hooks.py", "is given as FILE.py:NAME"),
        ("compare PUPILS --solvers sites.csv -o sites.csv", "would lose it"),
        ("compare PUPILS --cv 99", "cv does not suit"),
    ],
)
def test_mistakes_exit_with_2(run, command, message, tmp_path):
    assert message in run(command, status=2)
    assert (tmp_path / "sites.csv").read_text() == SITES


@pytest.mark.parametrize("words", [["--help"], ["--version"], ["fit", "--help"]])
def test_help_needs_no_heavy_library(words):
    command = [sys.executable, "-X", "importtime", "-m", "fuzzymodels", *words]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "fuzzymodels" in finished.stdout
    assert not any(name in finished.stderr for name in ("numpy", "pandas", "pyomo", "sklearn", "matplotlib"))


@pytest.mark.parametrize(
    ("command", "unused"),
    [("solvers", ["sklearn"]), ("fit dataset:liu_chen", ["matplotlib", "formulaic", "openpyxl", "pyomo.environ"])],
)
def test_a_command_imports_only_what_it_needs(command, unused):
    """And leaves the collector running for a long fit."""
    script = (
        "import gc, sys; from fuzzymodels.cli import main; assert not main() and gc.isenabled(); print(*sys.modules)"
    )
    finished = subprocess.run(
        [sys.executable, "-c", script, *command.split()], capture_output=True, text=True, check=True
    )
    assert "highs" in finished.stdout.split()
    assert not set(unused) & set(finished.stdout.split())
