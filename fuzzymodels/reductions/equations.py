"""The linear equations that a model puts on its response's variables alone."""

from dataclasses import replace

import numpy as np

from fuzzymodels.declaration.model import Declaration
from fuzzymodels.responses.aliases import Alias
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.storage import entries, row_sizes


def equations_of(declaration: Declaration, solved: Compiled | None) -> list[Alias]:
    """Their coefficients by term and part, for `constraints=` and for the model that was `solved`.

    What an earlier stage fixed is left out: it came from the same data.
    """
    keys, found = declaration.response.keys, list[Alias]()
    names = [("" if index is None else index, name) for name, index in keys]
    if solved is None or declaration.fixed:
        m = replace(declaration, fixed={}).without_rows()
        solved = Compiled(m, declaration.response.variables(m))
    program = solved.program
    is_own = (row_sizes(program.matrix[:, len(keys) :]) == 0) & ~program.curved_rows()
    matrix = program.matrix[(program.row_lower == program.row_upper) & is_own]
    found += ({} for _ in range(matrix.shape[0]))
    for row, column, value in zip(*entries(matrix), strict=True):
        found[row][names[column]] = value
    return found + [{names[column]: 1.0} for column in np.flatnonzero((program.lower == program.upper)[: len(keys)])]
