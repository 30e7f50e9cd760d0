"""Find the optimum of a declaration, with the searches that its open choices need."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from fuzzymodels.common.errors import InfeasibleError, SolveError, SolverUnavailableError
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.fit import Fit
from fuzzymodels.engine.reduced import ReducedProblem
from fuzzymodels.engine.report import fit_of
from fuzzymodels.responses.response import Key
from fuzzymodels.search.outliers import fit_without_outliers, worst_rows
from fuzzymodels.search.signs import best_signs, has_open_signs, with_likely_signs
from fuzzymodels.search.signs_and_outliers import fit_with_signs_and_outliers
from fuzzymodels.solvers.dispatch import Solvers
from fuzzymodels.solvers.last_check import first_to_pass


def optimum(declaration: Declaration, solvers: Solvers) -> Fit:
    """Return the optimum of a declaration, once it has passed the last check. A first stage calls this."""
    return checked(partial(on_solvers, solvers=solvers), declaration)


def best_centers(
    declaration: Declaration, formulate: Callable[..., None], solvers: Solvers, stage: str = "first stage"
) -> dict[Key, float]:
    """Solve a first stage, and return the variables that move the fitted centres, for a declaration's `fixed`.

    There are none if `constraints=` cannot hold. The second stage has those too, and can say which of them conflict.
    """
    try:
        fit = optimum(declaration.first_stage(formulate), solvers.for_stage(stage))
    except InfeasibleError:
        return {}
    response = fit.declaration.response
    values = response.values_of(fit.predictor)
    return {response.keys[column]: float(values[column]) for column in response.center_columns}


def checked(solve: Callable[[Declaration], Fit], declaration: Declaration) -> Fit:
    """Solve by the usual route, and if that fails the last check, by the plainest."""
    try:
        return first_to_pass([lambda: solve(declaration), lambda: solve(replace(declaration, is_reduced=False))])
    except InfeasibleError as error:
        raise InfeasibleError(f"{error} {declaration.advice}".strip()) from None


def on_solvers(declaration: Declaration, solvers: Solvers) -> Fit:
    if not has_open_signs(declaration):
        keeps_all_rows = not (declaration.most_exempt or declaration.exempt)
        reduced = ReducedProblem.of(declaration, solvers, may_curve=keeps_all_rows)
        if declaration.most_exempt:
            return fit_without_outliers(reduced, declaration.most_exempt)
        return fit_of(reduced, declaration.exempt)
    if declaration.most_exempt:
        return fit_with_signs_and_outliers(declaration, solvers)
    return best_signs(declaration, solvers).fit()


def with_choices(declaration: Declaration, solvers: Solvers) -> Declaration:
    """A model that does not solve gets the signs of least squares, and keeps all its rows."""
    try:
        if has_open_signs(declaration) and declaration.most_exempt:
            return fit_with_signs_and_outliers(declaration, solvers).declaration
        if has_open_signs(declaration):
            return best_signs(declaration, solvers).declaration
        if declaration.most_exempt:
            return declaration.exempting(
                worst_rows(ReducedProblem.of(declaration, solvers), declaration.most_exempt)[0]
            )
    except (SolveError, SolverUnavailableError):
        return with_likely_signs(declaration).exempting(())
    return declaration
