"""The command `solvers` stands apart from the others, since it needs no scikit-learn."""

from argparse import Namespace

from fuzzymodels.solvers.api import solver_table


def solvers(arguments: Namespace) -> None:
    table = solver_table(arguments.solver).reset_index(names="solver")
    widths = {name: max(len(name), values.str.len().max()) for name, values in table.items()}
    for row in [table.columns, *table.itertuples(index=False)]:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths.values(), strict=True)).rstrip())
    if "NLP" not in " ".join(table["used for"]).split():
        print("\nNo solver takes an NLP: T_W fits use their search alone, and nonlinear hooks raise.")
