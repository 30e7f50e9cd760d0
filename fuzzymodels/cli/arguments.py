"""The command line's arguments."""

from argparse import ArgumentParser
from typing import Any

from fuzzymodels import __version__
from fuzzymodels.catalog import MODELS

_SOLVER = "a solver's name, or a YAML file that overrides solvers.yaml"


def parser() -> ArgumentParser:
    top = ArgumentParser(prog="fuzzymodels", description="Fuzzy regression as Pyomo models.")
    top.add_argument("--version", action="version", version=f"fuzzymodels {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary.capitalize() + ".", allow_abbrev=False)

    fit = command("fit", "fit a model and print its summary")
    _add_training_data(fit)
    _add_model(fit)
    output = fit.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print one JSON object instead of the summary")
    output.add_argument("--save", metavar="MODEL", help="save the fitted model as JSON")
    output.add_argument("--plot", metavar="FILE", help="draw the fit to a .png, .pdf or .svg file")

    predict = command("predict", "predict with a saved model")
    predict.add_argument("model", metavar="MODEL", help="a file from fit --save")
    _add_file(predict)
    predict.add_argument("--h", type=float, help="also give each prediction's cut at this level")
    predict.add_argument("-o", "--output", metavar="FILE", help="a .csv, .tsv or .xlsx file instead of standard output")

    export = command("export", "write the complete model for another solver")
    _add_training_data(export)
    _add_model(export)
    export.add_argument("-o", "--output", metavar="FILE", required=True, help="a .lp, .mps, .nl or .gms file")
    export.add_argument("--format", choices=["lp", "mps", "nl", "gams"], help="if the suffix does not say")

    compare = command("compare", "compare models or solvers")
    _add_training_data(compare)
    _add_model(compare, several=True)
    output = compare.add_argument_group("comparison")
    output.add_argument("--cv", type=int, metavar="FOLDS", help="score held-out rows instead of the training rows")
    output.add_argument("--jobs", type=int, metavar="N", help="fit in N processes")
    output.add_argument("--format", choices=["text", "latex", "markdown", "csv"], help="by default from --output")
    output.add_argument(
        "-o", "--output", metavar="FILE", help="a .tex, .md, .csv or .txt file instead of standard output"
    )

    command("solvers", "show which solvers are installed and which class of problem each gets").add_argument(
        "--solver", help=_SOLVER
    )
    return top


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


_LIST: dict[str, Any] = {"type": _names, "action": "extend", "metavar": "A,B"}


def _add_training_data(command: ArgumentParser) -> None:
    group = _add_file(command)
    group.add_argument("--target", metavar="NAME", help="the variable to explain")
    group.add_argument("--features", **_LIST, help="the inputs; by default all other variables")
    group.add_argument("--ignore", **_LIST, help="columns to leave out")
    group.add_argument("--categorical", **_LIST, help="text columns to encode, with a term for each level")
    group.add_argument("--weights", metavar="NAME", help="a column of sample weights")


def _add_file(command: ArgumentParser) -> Any:
    command.add_argument(
        "file", metavar="FILE", help="CSV, TSV or xlsx; - for standard input; dataset:NAME for a bundled data set"
    )
    group = command.add_argument_group(
        "data",
        "A fuzzy variable v is a group of columns: v and v_spread; v, v_left_spread and v_right_spread; "
        "v_min and v_max, with or without v; or v_core_min and v_core_max with both spreads or both ends.",
    )
    group.add_argument("--label", metavar="NAME", help="the column of row labels")
    group.add_argument("--crisp", **_LIST, help="ordinary columns whose names look like part of a group")
    group.add_argument(
        "--group",
        action="append",
        metavar="V:ROLE=COLUMN,...",
        help="a group of other names, as y:center=mean,spread=sd",
    )
    group.add_argument("--drop-missing", action="store_true", help="leave out rows with an empty cell")
    group.add_argument("--encoding", default="utf-8-sig", help="if not UTF-8; for example cp1252 or utf-16")
    group.add_argument("--sheet", metavar="NAME", help="the worksheet, if several hold numbers")
    group.add_argument("--header", type=int, metavar="ROW", help="the row of the column names, if it is not found")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if it is ambiguous")
    group.add_argument("--thousands", metavar="MARK", help="the mark that groups thousands")
    return group


def _add_model(command: ArgumentParser, *, several: bool = False) -> None:
    group = command.add_argument_group("model")
    if several:
        group.add_argument("--models", "--model", **_LIST, help=f"of {', '.join(MODELS)}; by default all that apply")
        group.add_argument("--solvers", "--solver", **_LIST, help="fit each model on each of these")
    else:
        group.add_argument("--model", choices=MODELS, default="tanaka", help="default: tanaka")
        group.add_argument("--solver", help=_SOLVER)
    group.add_argument("--h", type=float, help="the membership that every observation must reach, in [0, 1)")
    group.add_argument("--asymmetric", action="store_true", help="a left and a right spread for each coefficient")
    group.add_argument("--no-intercept", action="store_true", help="fit no constant term")
    group.add_argument("--constraints", metavar="FILE.py:NAME", help="a function that constrains the coefficients")
    group.add_argument("--extend", metavar="FILE.py:NAME", help="a function that changes the complete model")
    group.add_argument(
        "--param", action="append", metavar="NAME=VALUE", help="any parameter of the estimator, as max_outliers=2"
    )
