"""This module has the last check, which every fit and every `solve` ends in. Nothing else sets a status or a bound.

A solver or a search makes a `Claim`, about a model that has been scaled and reduced on its way there. A `Reading`
is the model as the user declared it, evaluated at the numbers that the user gets. The two must agree.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.common.errors import InfeasibleError, LimitError, SolveError, SolverUnavailableError, UnboundedError
from fuzzymodels.solvers.certificate import Certificate
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.limits import EXACT_GAP, OPTIMAL_GAP, relative_gap
from fuzzymodels.solvers.optimality import SUM_ERROR, TOLERANCE, Examination
from fuzzymodels.solvers.result import Result

_SAME_VALUE = 1e-12  # a bound that is closer than this share of the objective is the objective
_REMEDY = (
    "The columns may be nearly dependent, or the model's numbers may differ too much in size. Centre and scale the "
    "columns, drop those that repeat others, or add a small penalty on the coefficients."
)


@dataclass(frozen=True)
class Claim:
    """This is what a solver or an algorithm says of its answer. None of it is believed yet.

    `objective` is the value that it found, in the user's units and sense, and `excess` the most by which that can
    miss the optimum, if that is known. `rounding` is a difference of objectives that means nothing. `is_local` marks a
    local optimum. `message` is always reported, and `shortfall` only if the answer is not optimal. A `defect` is
    something unfinished that another route might finish. With a `certificate`, its value replaces `objective`.
    """

    solver: str
    problem_class: str
    objective: float
    excess: float | None = None
    rounding: float = 0.0
    is_local: bool = False
    message: str = ""
    shortfall: str = ""
    defect: str = ""
    certificate: Certificate | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Reading:
    """This is the declared model at the reported numbers. `sense` is -1 where it maximises.

    `broken` says what does not hold there, and `inexact` what holds less exactly than a solver can make it.
    """

    objective: float
    sense: float = 1.0
    broken: str = ""
    inexact: str = ""


@dataclass(frozen=True)
class Outcome:
    """`doubt` says why another route is worth trying. Without feasibility, the result must not be reported."""

    result: Result
    reading: Reading
    doubt: str
    rounding: float


def last_check(claim: Claim, reading: Reading) -> Outcome:
    objective, sense, certificate = reading.objective, reading.sense, claim.certificate
    found = claim.objective if certificate is None else sense * certificate.value
    rounding = claim.rounding if certificate is None else max(claim.rounding, certificate.rounding)
    doubt = reading.broken or reading.inexact
    if not doubt and not abs(objective - found) <= EXACT_GAP * abs(objective) + rounding:
        doubt = f"the estimates give the objective {objective:.9g}, where the solver had {found:.9g}"
    if not doubt and certificate is not None and not certificate.holds:
        doubt = "the solver's proof does not hold in the model's own variables"

    bound = gap = None
    if claim.excess is not None and not doubt:
        distance = max(sense * (objective - found), 0.0) + claim.excess
        is_exact_fit = max(abs(objective), distance) <= rounding  # between two rounding errors, a ratio means nothing
        bound = objective if is_exact_fit or distance <= _SAME_VALUE * abs(objective) else objective - sense * distance
        gap = relative_gap(objective, bound)
    if gap is not None and gap <= OPTIMAL_GAP:
        status, remarks = "optimal", [claim.message, claim.defect]
    else:
        status = "locally optimal" if claim.is_local and not doubt else "best found"
        remarks = [claim.shortfall, claim.message, doubt, claim.defect]
    message = "; ".join(dict.fromkeys(filter(None, remarks)))
    result = Result(status, claim.solver, claim.problem_class, objective, [], message=message, bound=bound, gap=gap)
    return Outcome(result, reading, doubt or claim.defect, rounding)


def broken_constraint(compiled: Compiled, x: Floats, units: Floats, is_exempt: Bools | None = None) -> tuple[str, str]:
    """Return what x breaks in a compiled model, as a Reading's `broken` and `inexact`.

    `units` are x's typical sizes.
    """
    program = compiled.program if is_exempt is None else compiled.program.without_rows(is_exempt)
    allowed = TOLERANCE * (np.abs(x) + units)
    is_outside = np.maximum(program.lower - x, x - program.upper) > allowed
    is_outside |= program.integer & (np.abs(x - np.round(x)) > TOLERANCE)
    if is_outside.any():
        return f"the estimates break the bounds of {compiled.variables[is_outside.argmax()].name}", ""
    if not len(program.row_lower):
        return "", ""
    at_x = Examination(program, x)
    violations = -np.minimum(at_x.above_lower, at_x.below_upper)
    own, borrowed = TOLERANCE * at_x.row_sizes, abs(at_x.jacobian) @ units
    is_broken = ~(violations <= own + TOLERANCE * borrowed)
    if is_broken.any():
        return f"the estimates break {compiled.constraints[is_broken.argmax()].name}", ""
    # The user's own constant says what size matters, even where the data would need far larger coefficients.
    limits = np.where(at_x.above_lower < 0, program.row_lower, program.row_upper)
    is_inexact = (violations > own) & (np.abs(limits) > SUM_ERROR * borrowed) & (program.nonlinear is None)
    if is_inexact.any():
        return "", f"the estimates only nearly meet {compiled.constraints[is_inexact.argmax()].name}"
    return "", ""


class Checked(Protocol):
    @property
    def outcome(self) -> Outcome: ...


Answer = TypeVar("Answer", bound=Checked)


def first_to_pass(routes: Iterable[Callable[[], Answer]]) -> Answer:
    """Return the answer of the first route that leaves no doubt, or else the best feasible one."""
    answers, failures = list[Answer](), list[SolveError]()
    for route in routes:
        try:
            answer = route()
        except (SolveError, SolverUnavailableError) as error:
            is_first = not (answers or failures)
            if is_first and isinstance(error, InfeasibleError | LimitError | SolverUnavailableError):
                raise
            failures += [error] if isinstance(error, SolveError) else []
            continue
        if answer.outcome.reading.broken:
            failures.append(SolveError(f"No answer passed the last check: {answer.outcome.reading.broken}. {_REMEDY}"))
            continue
        if answer.outcome.result.bound is None and any(isinstance(error, UnboundedError) for error in failures):
            continue  # only a bound refutes a proof that there is none
        answers.append(answer)
        if not answer.outcome.doubt:
            break
    if answers:
        return min(answers, key=_merit)
    raise next((error for error in failures if isinstance(error, InfeasibleError | UnboundedError)), failures[0])


def _merit(answer: Checked) -> tuple[bool, bool, bool, float]:
    """Lower is better: an answer without doubt, then one with a proof, then the best point."""
    outcome = answer.outcome
    reading = outcome.reading
    return bool(outcome.doubt), outcome.result.bound is None, bool(reading.inexact), reading.sense * reading.objective
