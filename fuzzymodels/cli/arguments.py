"""These are the command line's arguments."""

from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from fuzzymodels import __version__
from fuzzymodels.cli.data_arguments import LIST, add_file, add_training_data
from fuzzymodels.common.catalog import ALL, MODELS

TABLE_FORMATS = {".txt": "text", ".tex": "latex", ".md": "markdown", ".csv": "csv"}
SUMMARY_FORMATS = {".txt": "text", ".tex": "latex", ".md": "markdown", ".html": "html"}
_EXAMPLE = "To start: fuzzymodels fit dataset:houses, or fuzzymodels fit FILE --target NAME"
_JOBS = "fit in N processes"
_LEVEL = "of the intervals; default: 0.95"
_WRAPPED = "robust:MODEL, link:MODEL, learner:SCIKIT_LEARN_CLASS"
_MODELS = f"{', '.join(MODELS)}, {_WRAPPED}, or your own as FILE.py:Class"
_SOLVER = "a solver's name, or a YAML file that overrides solvers.yaml"


def parser() -> ArgumentParser:
    top = ArgumentParser(prog="fuzzymodels", description="Fuzzy regression as Pyomo models.", epilog=_EXAMPLE)
    top.add_argument("--version", action="version", version=f"fuzzymodels {__version__}")
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary.capitalize() + ".", allow_abbrev=False)

    fit = command("fit", "fit a model and print its summary")
    add_training_data(fit)
    _add_model(fit)
    output = fit.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print one JSON object instead of the summary")
    output.add_argument("--save", metavar="MODEL", help="save the fitted model as JSON")
    output.add_argument("--plot", metavar="FILE", help="draw the fit to a .png, .pdf or .svg file")
    _add_output(fit, SUMMARY_FORMATS, output)
    resampling = _add_resampling(fit)
    resampling.add_argument("--bootstrap", type=int, metavar="N", help="add intervals from N resamples")
    resampling.add_argument("--level", type=float, help=_LEVEL)

    predict = command("predict", "predict with a saved model")
    predict.add_argument("model", metavar="MODEL", help="a file from fit --save")
    add_file(predict)
    predict.add_argument("--h", type=float, help="also give each prediction's cut at this level")
    predict.add_argument(
        "-o", "--output", metavar="FILE", help="a .csv, .tsv, .xlsx or .parquet file instead of standard output"
    )

    export = command("export", "write the complete model for another solver")
    add_training_data(export)
    _add_model(export)
    export.add_argument("-o", "--output", metavar="FILE", required=True, help="a .lp, .mps, .nl or .gms file")
    export.add_argument("--format", choices=["lp", "mps", "nl", "gams"], help="if the suffix does not say")

    compare = command("compare", "compare models or solvers")
    add_training_data(compare)
    _add_model(compare, several=True)
    output = compare.add_argument_group("comparison")
    output.add_argument("--cv", type=int, metavar="FOLDS", help="score held-out rows instead of the training rows")
    output.add_argument("--jobs", type=int, metavar="N", help=_JOBS)
    output.add_argument("--criteria", **LIST, help="only these columns, as TU,coverage,r2")
    _add_output(compare, TABLE_FORMATS)

    bootstrap = command("bootstrap", "give an interval for each estimate, from refits on resampled rows")
    significance = command("significance", "test by permutation whether each input matters")
    for each, count in ((bootstrap, 200), (significance, 999)):
        add_training_data(each)
        _add_model(each)
        resampling = _add_resampling(each)
        resampling.add_argument("--resamples", type=int, metavar="N", default=count, help=f"default: {count}")
        if each is bootstrap:
            resampling.add_argument("--level", type=float, help=_LEVEL)
        _add_output(each, TABLE_FORMATS)

    _add_forecast(command("forecast", "forecast a series, or backtest the forecasts"))

    command("solvers", "show which solvers are installed and which class of problem each gets").add_argument(
        "--solver", help=_SOLVER
    )
    return top


def _add_forecast(command: ArgumentParser) -> None:
    data = add_file(command)
    data.add_argument("--target", metavar="NAME", help="the series to forecast")
    data.add_argument("--features", **LIST, help="other inputs; the last rows give their future, and no target")
    data.add_argument("--categorical", **LIST, help="those of them that are text, with a term for each level")
    data.add_argument("--date-order", choices=["dmy", "mdy", "ymd"], help="for dates such as 01/02/24")
    data.add_argument("--consecutive", action="store_true", help="the rows follow each other despite gaps in the dates")
    series = command.add_argument_group("forecast")
    series.add_argument("--lags", type=_lags, default=[1], metavar="M", help="the last M, or as 1,2,12; default: 1")
    series.add_argument("--steps", type=int, default=1, metavar="N", help="how many periods ahead; default: 1")
    series.add_argument("--differences", type=int, choices=[0, 1], default=0, help="1 fits changes; default: 0")
    _add_model(command)
    test = command.add_argument_group("backtest")
    test.add_argument("--backtest", action="store_true", help="print the criteria of past forecasts instead")
    test.add_argument("--start", type=int, metavar="N", help="the rows of the first fit; default: half")
    test.add_argument("--every", type=int, metavar="N", help="the periods between two origins; default: 1")
    test.add_argument("--criteria", **LIST, help="only these beside Theil's U, as coverage,r2")
    test.add_argument("--jobs", type=int, metavar="N", help=_JOBS)
    test.add_argument("--format", choices=list(TABLE_FORMATS.values()), help="by default from --output")
    test.add_argument("--float-format", metavar="FORMAT", help="for the numbers, as .2f or .3g")
    output = command.add_argument_group("output")
    output.add_argument("--plot", metavar="FILE", help="draw the series to a .png, .pdf or .svg file")
    output.add_argument("--last", type=int, metavar="N", help="draw only the last N observations")
    output.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help=f"a file instead of standard output: .csv, .tsv, .xlsx, .parquet; a backtest's {', '.join(TABLE_FORMATS)}",
    )


def _lags(text: str) -> list[int]:
    cells = [cell.strip() for cell in text.split(",")]
    if not all(cell.isdecimal() for cell in cells):
        raise ArgumentTypeError(f"takes a number of lags, or a list such as 1,2,12, not {text!r}")
    return [int(cell) for cell in cells]


def _add_resampling(command: ArgumentParser) -> Any:
    group = command.add_argument_group("resampling")
    group.add_argument("--seed", type=int, metavar="N", help="of the resamples; default: 0")
    group.add_argument("--jobs", type=int, metavar="N", help=_JOBS)
    return group


def _add_output(command: ArgumentParser, formats: dict[str, str], group: Any = None) -> None:
    group = group or command.add_argument_group("output")
    group.add_argument("--format", choices=list(formats.values()), help="by default from --output")
    group.add_argument("--float-format", metavar="FORMAT", help="for the numbers, as .2f or .3g")
    group.add_argument(
        "-o", "--output", metavar="FILE", help=f"a file instead of standard output: {', '.join(formats)}"
    )


def _add_model(command: ArgumentParser, *, several: bool = False) -> None:
    group = command.add_argument_group("model")
    if several:
        group.add_argument("--models", "--model", **LIST, help=f"{ALL}, or some of {_MODELS}; by default the first six")
        group.add_argument("--solvers", "--solver", **LIST, help="fit each model on each of these")
    else:
        group.add_argument("--model", default="tanaka", help=f"{_MODELS}; default: tanaka")
        group.add_argument("--solver", help=_SOLVER)
    group.add_argument(
        "--time-limit", type=float, metavar="SECONDS", help="for each fit; it then gives its best so far"
    )
    group.add_argument("--gap", type=float, help="the relative gap at which branching or a search may stop, as 0.01")
    group.add_argument("--log", action="store_true", help="show the solvers' logs on standard error")
    group.add_argument("--h", type=float, help="the membership that every observation must reach, in [0, 1)")
    group.add_argument("--asymmetric", action="store_true", help="a left and a right spread for each coefficient")
    group.add_argument("--no-intercept", action="store_true", help="fit no constant term")
    group.add_argument("--formula", help="the terms, as 'log(a) + a:b + C(site)'; only its columns are read")
    group.add_argument("--parameters", **LIST, help="the unknowns in the formula and their ranges, as k=0:5,p=1:3")
    group.add_argument("--constraints", metavar="FILE.py:NAME", help="a function that constrains the coefficients")
    group.add_argument("--extend", metavar="FILE.py:NAME", help="a function that changes the complete model")
    group.add_argument(
        "--param", action="append", metavar="NAME=VALUE", help="any parameter of the estimator, as max_outliers=2"
    )
