import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import simulations
from support import crisp_data, fuzzy_data, fuzzy_output

import fuzzymodels as fm
from fuzzymodels.common.catalog import MODELS
from fuzzymodels.common.tables import ResultTable, latex_text
from fuzzymodels.expressions.styles import LatexStyle, Style, as_text

AWKWARD = "<b>50% & $x_1$ | *y* ``` \\z"


def html_rows(summary):
    table = ElementTree.fromstring(summary._repr_html_()).find("table")
    return [["".join(cell.itertext()) for cell in row] for row in table.iter("tr")]


def latex_rows(summary):
    lines = summary.to_latex().partition(r"\toprule")[2].splitlines()
    return [[cell.strip(" $") for cell in re.split(r"(?<!\\)&", line[:-2])] for line in lines if line.endswith(r"\\")]


def markdown_rows(summary):
    header, _, *body = (line for line in summary.to_markdown().splitlines() if line.startswith("|"))
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in (header, *body)]


every_format = pytest.mark.parametrize("rows", [html_rows, latex_rows, markdown_rows])


def test_the_summary_is_text_that_outlives_its_fit(liu_chen):
    model = fm.TanakaRegressor().fit(*liu_chen)
    summary = model.summary()
    assert isinstance(summary, str)
    assert repr(summary) == str(summary)
    assert "y = (12 ± 1) + (0.625 ± 0.125) x\n\n            center  spread\nintercept  12.0000  1.0000\n" in summary
    model.fit(liu_chen[0], 2 * liu_chen[1])
    assert r"\text{y} &= (12 \pm 1) + (0.625 \pm 0.125)\,\text{x}" in pickle.loads(pickle.dumps(summary)).to_latex()


@pytest.mark.parametrize("name", MODELS)
def test_every_model_shows_its_estimates_in_every_format_also_when_loaded(name, tmp_path):
    model = getattr(fm, MODELS[name])().fit(*fuzzy_output(0, 15, 1))
    fm.save(model, tmp_path / "model.json")
    summary, loaded = (each.summary(float_format=".3f") for each in (model, fm.load(tmp_path / "model.json")))
    for rows in (html_rows, latex_rows, markdown_rows):
        header, *body = rows(summary)
        cells = {(row[0], part.replace("\\", "")): cell for row in body for part, cell in zip(header, row, strict=True)}
        for (term, part), value in model.response_.estimates().items():
            assert cells[latex_text(term) if rows is latex_rows else term, part] == f"{value:.3f}"
    assert (loaded.to_latex(), loaded.to_html()) == (summary.to_latex(), summary.to_html())


@every_format
def test_intervals_stand_beside_their_estimates(rows, liu_chen):
    model = fm.OptimalHRegressor().fit(*liu_chen)
    intervals = fm.bootstrap(model, *liu_chen, 40)
    intervals.loc[("x", "center"), ["low", "high"]] = np.nan
    summary = model.summary(intervals, float_format="%.2f")
    numbers = intervals[["estimate", "low", "high"]].map(lambda value: f"{value:.2f}" if value == value else "")
    assert [row[2:] for row in rows(summary)[1:]] == numbers.to_numpy().tolist()
    assert [row[0] for row in rows(summary)] == ["term", "intercept", "", "x", "", "h"]
    assert re.search(r"optimum +" + " +".join(numbers.iloc[-1]), summary)


@every_format
@pytest.mark.parametrize("has_intervals", [False, True])
def test_what_the_data_leaves_open_is_marked_and_has_no_interval(rows, has_intervals):
    X, y = crisp_data(0, 30, 1)
    X["site"] = pd.Categorical(np.resize(["north", "south"], 30))
    model = fm.TanakaRegressor().fit(X, y)
    summary = model.summary(fm.bootstrap(model, X, y, 20) if has_intervals else None)
    mark = "(1)" if rows is latex_rows else "not identified"
    body = [row for row in rows(summary)[1:] if row[0]]
    assert {row[0]: row[-1] for row in body} == {"intercept": mark, "a": "", "site=north": mark, "site=south": mark}
    assert not has_intervals or [row[0] for row in body if row[3] or row[4]] == ["a"]
    assert "(1) not identified" in summary.to_latex()
    marked = [line.split()[0] for line in summary.splitlines() if line.endswith("not identified") and line[0] != " "]
    assert marked == ["intercept", "site=north", "site=south"]


def test_intervals_of_something_else_are_refused(liu_chen):
    X, y = liu_chen
    model = fm.TanakaRegressor().fit(X, y)
    for intervals, message in [
        (fm.bootstrap(fm.TanakaRegressor(0.5), X, y, 40), "another fit"),
        (fm.bootstrap(model, X.add_prefix("other "), y, 40), "another model"),
        (fm.compare(model, X, y), "table from fm.bootstrap"),
        (".2f", "table from fm.bootstrap"),
    ]:
        with pytest.raises(fm.InputError, match=message):
            model.summary(intervals)


@every_format
def test_users_text_stays_text(rows):
    X, y = crisp_data(0, 20, 1)
    summary = fm.TanakaRegressor().fit(X.set_axis([AWKWARD], axis=1), y.rename(AWKWARD)).summary()
    latex = r"\textless{}b\textgreater{}50\% \& \$x\_1\$ \textbar{} {*}y{*} {`}{`}{`} \textbackslash{}z"
    markdown = r"\<b\>50% \& \$x_1\$ \| \*y\* \`\`\` \\z"
    assert rows(summary)[2][0] == {html_rows: AWKWARD, latex_rows: latex, markdown_rows: markdown}[rows]
    assert summary.to_latex().count(rf"\text{{{latex}}}") == 2
    assert f"\n````text\n{AWKWARD} = " in summary.to_markdown()
    assert "<b>" not in summary.to_html()


def test_a_notebook_finds_no_mathematics_in_names_and_cuts_no_text():
    name, reason = rf"{AWKWARD} \(z\)", "a long reason " * 10 + "ends"
    table = ResultTable({name: [2.14237, 7e-14, np.nan], "reason": reason}, index=[name, "b", "c"])
    X, y = crisp_data(0, 20, 1)
    for shown in (fm.TanakaRegressor().fit(X.set_axis([name], axis=1), y).summary(), table):
        texts = list(ElementTree.fromstring(shown._repr_html_()).itertext())
        assert name in "".join(texts)
        assert all(len(text) == 1 for text in texts if "$" in text or "\\" in text)
    assert html_rows(table)[1:] == [[name, "2.1424", reason], ["b", "7e-14", reason], ["c", "", reason]]
    assert "<td>2.14</td>" in table.to_html(float_format=".2f")
    with pd.option_context("display.float_format", "{:.1f}".format, "display.max_rows", 2):
        assert [row[1] for row in html_rows(table)[1:]] == ["2.1", "...", ""]


def test_a_formula_shows_its_parameters():
    X = pd.DataFrame({"t": np.linspace(0, 4, 12)})
    model = fm.LeastSquaresRegressor(formula="exp(-k * t)", parameters={"k": (0.1, 2)}).fit(X, 3 * np.exp(-0.7 * X.t))
    summary = model.summary(float_format=".2f")
    assert summary.endswith("formula: exp(-k * t)\nk = 0.70")
    assert r"\text{k} &= 0.70" in summary.to_latex()
    assert "k = 0.7\n```" in summary.to_markdown(float_format=".1f")
    assert "k = 0.70</pre>" in summary.to_html()


def test_a_long_equation_is_broken_between_its_terms():
    latex = fm.TWRegressor(n_starts=2).fit(*fuzzy_data(0, 30, 3)).summary().to_latex()
    lines = latex.partition(r"\begin{align*}")[2].partition(r"\end{align*}")[0].strip().splitlines()
    assert len(lines) > 1
    assert all(line.startswith(r"&\quad \oplus_W (") for line in lines[1:])
    assert latex.count(r"\otimes_W") == 3


@pytest.mark.parametrize(
    ("tree", "text", "latex"),
    [
        (["**", -2.0, ["+", 1.0, -3.0]], "(-2) ** (1 - 3)", "(-2)^{(1 - 3)}"),
        (["/", 1.0, 2e-7], "1 / 2e-07", r"1 / (2 \times 10^{-7})"),
        (["*", 2.0, -3.0], "2 * -3", r"2 \cdot (-3)"),
        (["*", -1.0, ["abs", 2.0]], "-1 * abs(2)", r"-\lvert 2 \rvert"),
        (["+", 1.0, ["<=", 2.0, 3.0]], "1 + (2 <= 3)", r"1 + (2 \le 3)"),
    ],
)
def test_an_expression_reads_as_it_is_computed(tree, text, latex):
    assert as_text(tree, str, Style()) == text
    assert as_text(tree, str, LatexStyle()).replace("\n", " ") == latex


@pytest.mark.parametrize("float_format", [".2f", "%.2f", "{:.2f}", "{:.2f}".format])
def test_tables_honour_a_number_format(float_format):
    table = ResultTable({"share": [0.12345, np.nan], "count": [3, 4]}, index=["a", "b"])
    assert "a & 0.12 & 3 \\\\\nb & -- & 4" in table.to_latex(float_format=float_format)
    assert table.to_markdown(float_format=float_format).replace(" ", "").endswith("|a|0.12|3|\n|b||4|")
    assert table.to_markdown(floatfmt=float_format) == table.to_markdown(float_format=float_format)
    assert table.to_csv(float_format=float_format).splitlines()[1] == "a,0.12,3"


def weakest_with_open_spreads():
    X, y = simulations.weakest_data(20, 0)
    X["small"] = np.random.default_rng(0).uniform(0, 0.1, 20)
    model = fm.TWRegressor(n_starts=2).fit(X, fm.triangular(y.center, 1.0))
    assert model.unidentified_
    return model


@pytest.mark.parametrize("name", [*MODELS, "open spreads", "a gap"])
def test_every_number_of_a_summary_has_the_format(name):
    if name == "open spreads":
        model = weakest_with_open_spreads()
    else:
        model = getattr(fm, MODELS.get(name, "TanakaRegressor"))()
        model.set_params(**{"h": 0.125} if "h" in model.get_params() else {}).fit(*crisp_data(0, 15, 1))
    if name == "a gap":
        model.result_.bound, model.result_.gap = 0.9 * model.objective_, 0.1
    summary = pickle.loads(pickle.dumps(model.summary()))
    exports = [export(float_format=".7f") for export in (summary.to_html, summary.to_latex, summary.to_markdown)]
    for text in (model.summary(float_format=".7f"), *exports):
        assert {len(digits) for digits in re.findall(r"\d\.(\d+)(?!\d*e?m)", text)} == {7}


def test_a_subclass_may_remark_in_plain_strings(liu_chen):
    class Remarking(fm.TanakaRegressor):
        def details(self):
            return {"level": super().details()[0]["h"] + " of 1", "own": "0.12345"}, {"x": "under 0.5 & rising"}

    summary = Remarking(0.25).fit(*liu_chen).summary(float_format=".1f")
    assert re.search(r"level +0.25 of 1\nown +0.12345", summary)
    assert r"(1) under 0.5 \& rising" in summary.to_latex()


def test_odd_number_formats(liu_chen):
    table, model = ResultTable({"μ--": [0.125]}), fm.TanakaRegressor().fit(*liu_chen)
    assert r"12.5\% \\" in table.to_latex(float_format=".1%")
    assert r"\ensuremath{\mu}-{}-" in table.to_latex()
    assert r"$1.2 \times 10^{1}$" in model.summary().to_latex(float_format=".1e")
    assert LatexStyle().fuzzy(fm.triangular(1e-6, 1, 2)) == r"(1 \times 10^{-6})_{-1}^{+2}"
    for wrong in ("two", 2, "{:d}"):
        with pytest.raises(fm.InputError, match="number format"):
            model.summary(float_format=wrong)
