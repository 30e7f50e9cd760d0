"""Explain why a declaration is infeasible."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.problem import WHOLE, Problem
from fuzzymodels.engine.reduced import ReducedProblem
from fuzzymodels.responses.minimum import MinResponse
from fuzzymodels.responses.weakest import WeakestResponse
from fuzzymodels.search.feasibility import Conflict as Conflict
from fuzzymodels.search.feasibility import conflict_in, is_feasible
from fuzzymodels.search.optimum import with_choices
from fuzzymodels.search.signs import with_any_signs
from fuzzymodels.search.tw.extended import kept_constraints
from fuzzymodels.solvers.dispatch import Solvers


def conflict_of(declaration: Declaration, solvers: Solvers) -> Conflict:
    """The result is empty if no conflict can be shown."""
    infeasible = (candidate for candidate in _conflict_candidates(declaration, solvers) if not is_feasible(candidate))
    return next(map(conflict_in, infeasible), [])


def _conflict_candidates(declaration: Declaration, solvers: Solvers) -> Iterator[ReducedProblem]:
    """The signs of the coefficients are blamed only if nothing else conflicts."""
    response = declaration.response
    if isinstance(response, WeakestResponse):
        for signs in (np.zeros(len(response.terms)), response.signs):
            signed = replace(declaration, response=response.with_signs(signs))
            yield ReducedProblem(Problem(signed, kept_constraints(signed, is_standard=False), WHOLE), solvers)
        return
    if isinstance(response, MinResponse):
        yield ReducedProblem.of(with_any_signs(declaration), solvers)
    yield ReducedProblem.of(with_choices(declaration.exempting(()), solvers), solvers)
