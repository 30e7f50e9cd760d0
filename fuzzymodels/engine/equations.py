"""This module has the linear equations that a model puts on its response's variables alone."""

from dataclasses import replace

import numpy as np

from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.fit import Fit
from fuzzymodels.matrices.storage import entries, row_sizes
from fuzzymodels.responses.aliases import Alias, aliases, left_open
from fuzzymodels.solvers.compile import Compiled


def open_aliases(fit: Fit) -> list[Alias]:
    """Return the directions in which the estimates can move, given the data and the user's equations."""
    found = aliases(fit.sample, fit.predictor)
    if not found or fit.declaration.is_pure:
        return found
    return left_open(found, _equations_of(fit.problem.declaration, fit.problem.compiled))


def _equations_of(declaration: Declaration, solved: Compiled) -> list[Alias]:
    """Return their coefficients by term and part, for `constraints=` and for the model that was `solved`.

    What an earlier stage fixed is left out: it came from the same data.
    """
    keys, found = declaration.response.keys, list[Alias]()
    names = [("" if index is None else index, name) for name, index in keys]
    if declaration.fixed:
        m = replace(declaration, fixed={}).without_rows()
        solved = Compiled(m, declaration.response.variables(m))
    program = solved.program
    is_own = (row_sizes(program.matrix[:, len(keys) :]) == 0) & ~program.curved_rows()
    matrix = program.matrix[(program.row_lower == program.row_upper) & is_own]
    found += ({} for _ in range(matrix.shape[0]))
    for row, column, value in zip(*entries(matrix), strict=True):
        found[row][names[column]] = value
    return found + [{names[column]: 1.0} for column in np.flatnonzero((program.lower == program.upper)[: len(keys)])]
