"""The command line's arguments."""

from argparse import ArgumentParser

from fuzzymodels import __version__
from fuzzymodels.catalog import MODELS
from fuzzymodels.cli.data_arguments import LIST, add_file, add_training_data

_MODELS = f"{', '.join(MODELS)}, or your own as FILE.py:Class"
_SOLVER = "a solver's name, or a YAML file that overrides solvers.yaml"


def parser() -> ArgumentParser:
    top = ArgumentParser(prog="fuzzymodels", description="Fuzzy regression as Pyomo models.")
    top.add_argument("--version", action="version", version=f"fuzzymodels {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary.capitalize() + ".", allow_abbrev=False)

    fit = command("fit", "fit a model and print its summary")
    add_training_data(fit)
    _add_model(fit)
    output = fit.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print one JSON object instead of the summary")
    output.add_argument("--save", metavar="MODEL", help="save the fitted model as JSON")
    output.add_argument("--plot", metavar="FILE", help="draw the fit to a .png, .pdf or .svg file")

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
    output.add_argument("--jobs", type=int, metavar="N", help="fit in N processes")
    output.add_argument("--format", choices=["text", "latex", "markdown", "csv"], help="by default from --output")
    output.add_argument(
        "-o", "--output", metavar="FILE", help="a .tex, .md, .csv or .txt file instead of standard output"
    )

    command("solvers", "show which solvers are installed and which class of problem each gets").add_argument(
        "--solver", help=_SOLVER
    )
    return top


def _add_model(command: ArgumentParser, *, several: bool = False) -> None:
    group = command.add_argument_group("model")
    if several:
        group.add_argument("--models", "--model", **LIST, help=f"of {_MODELS}; by default all that apply")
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
    group.add_argument("--constraints", metavar="FILE.py:NAME", help="a function that constrains the coefficients")
    group.add_argument("--extend", metavar="FILE.py:NAME", help="a function that changes the complete model")
    group.add_argument(
        "--param", action="append", metavar="NAME=VALUE", help="any parameter of the estimator, as max_outliers=2"
    )
