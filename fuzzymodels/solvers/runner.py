"""This module runs one solver once: it normalises, solves, polishes, and undoes the normalisation."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InfeasibleError, LimitError, SolveError
from fuzzymodels.matrices.storage import WIDE, dense, is_dense, row_sizes
from fuzzymodels.solvers.active_set import on_active_set
from fuzzymodels.solvers.backend import Answer, Backend
from fuzzymodels.solvers.limits import Limits
from fuzzymodels.solvers.optimality import SUM_ERROR, Examination, Verdict
from fuzzymodels.solvers.polish import POLISH_REACH, polish
from fuzzymodels.solvers.program import Program, Solution
from fuzzymodels.solvers.result import Stage
from fuzzymodels.solvers.scaling import Normalised, normalised

# These tolerances apply to the normalised program.
_ANSWER_VIOLATION = 1e-6
_ZERO_DUAL = 1e-9
_NEAR_SHARP, _NEAR_INTERIOR = (1e-12, 0.0, 1e-9), (1e-9, 1e-6, 0.0)  # distances from 0 or a bound that may be noise
_MOST_POLISHED = 2000  # variables; each step takes dense factors
_TRUST = 1e-3  # the radius within which constraints may take a multiplier


@dataclass(frozen=True)
class Run:
    """This is a solver's answer, in the units of the program that it was asked."""

    program: Program
    scaled: Normalised
    answer: Answer
    is_sharp: bool  # a vertex or a polished point

    @cached_property
    def x(self) -> Floats:
        return np.clip(self.answer.x, self.program.lower, self.program.upper)

    @property
    def row_duals(self) -> Floats | None:
        duals = self.answer.row_duals
        return None if duals is None else duals * self.scaled.objective_size / self.scaled.row_sizes

    @property
    def bound(self) -> float | None:
        bound = self.answer.bound
        return bound * self.scaled.objective_size if bound is not None and np.isfinite(bound) else None

    @property
    def meets_tolerance(self) -> bool:
        """Tell whether the point is feasible as the solver sees it, which is enough for a step of a search."""
        x = self.x
        return bool(self.scaled.program.violation(x) <= _ANSWER_VIOLATION + SUM_ERROR * np.abs(x).max(initial=0))

    def verdict(self) -> Verdict:
        """Judge the answer without its noise. Guessed scales define that noise, so the plain answer is tried too."""
        verdicts = []
        for duals in self._readings_of_duals():
            for x in self._readings_of_x():
                verdict = Examination(self.program, x).verdict(Solution(x, duals, is_vertex=self.answer.is_vertex))
                if verdict.is_exact:
                    return verdict
                verdicts.append(verdict)
        return next((verdict for verdict in verdicts if verdict.is_acceptable), min(verdicts, key=Verdict.rank))

    def _readings_of_x(self) -> Iterator[Floats]:
        """Yield x with what is near a bound or 0 put there, for several meanings of near."""
        x, lower, upper, last = self.x, self.program.lower, self.program.upper, None
        for near in _NEAR_SHARP if self.is_sharp else _NEAR_INTERIOR:
            snapped = np.clip(np.where(np.abs(x) < near, 0.0, x), lower, upper)
            snapped = np.where(x - lower < near, lower, np.where(upper - x < near, upper, snapped))
            if last is None or (snapped != last).any():
                yield (last := snapped)

    def _readings_of_duals(self) -> Iterator[Floats | None]:
        duals = self.row_duals
        if duals is not None and self.answer.row_duals is not None:
            # An interior point leaves each slack row a multiplier that is smaller than its slack.
            slack = 0.0 if self.is_sharp else -self.scaled.program.row_violations(self.x)
            is_noise = np.abs(self.answer.row_duals) <= np.maximum(slack, _ZERO_DUAL)
            if duals[is_noise].any():
                yield np.where(is_noise, 0.0, duals)
        yield duals


@dataclass(frozen=True)
class Runner:
    """This is a solver at work on one stage of a fit.

    `warm` says that the start is nearly optimal. `helper(stage, class)` gives the runner of an auxiliary step,
    and `starter()` that of the solver that may guess an answer for this one.
    """

    backend: Backend
    limits: Limits
    record: Callable[[], Stage]
    helper: Callable[[str, str], "Runner"]
    starter: Callable[[], "Runner | None"]
    is_named: bool  # by the user, so that no other solver may take its place
    warm: bool = False

    def run(self, program: Program, objective_size: float | None = None, *, exact: bool = True) -> Run:
        """Run the solver on a program whose variables have a size of about 1."""
        scaled = normalised(program, objective_size)
        guess = self._guess(scaled) if self.backend.needs_guess(scaled.program) else None
        answer = self._answer(scaled, guess, is_logged=exact)  # a search makes thousands of rough runs
        is_sharp = answer.is_vertex
        wants_polish = (exact or answer.complaint) and not is_sharp
        is_near = program.is_convex and wants_polish and scaled.program.violation(answer.x) < POLISH_REACH
        if is_near and (polished := _polished(scaled.program, [guess, answer] if guess else [answer], self.limits)):
            answer, is_sharp = Answer(polished.x, polished.row_duals), True
        elif is_near and self.limits.is_up:
            answer = replace(answer, was_stopped=True)
        return Run(program, scaled, answer, is_sharp)

    def _answer(self, scaled: Normalised, guess: Answer | None, *, is_logged: bool) -> Answer:
        if self.limits.is_up:
            raise self.limits.error()
        program = scaled.program
        _refuse_impossible(program)
        started, record = time.perf_counter(), self.record()
        limits = self.limits if is_logged else replace(self.limits, log=False)
        limits.say(
            f"{record.name} on {record.solver} ({program.problem_class}). The solver's numbers are scaled: "
            f"times {scaled.objective_size:.6g}, its objective is yours, as a minimum."
        )
        try:
            if guess is None:
                answer = self.backend.solve(program, limits, self.warm)
            else:
                answer = self.backend.solve_from(program, limits, guess)
        except LimitError as error:
            raise self.limits.error() if self.limits.is_up else error from None
        finally:
            record.solves += 1
            record.seconds += time.perf_counter() - started
        if not np.isfinite(answer.x).all():
            raise self.backend.failure(answer.complaint or "it returned no numbers")
        return answer

    def _guess(self, scaled: Normalised) -> Answer | None:
        """Why there is no optimum, if so, is left for the solver proper to say."""
        starter = self.starter()
        try:
            return starter._answer(scaled, None, is_logged=False) if starter else None
        except SolveError:
            return None

    def with_sharp_duals(self, run: Run) -> Run:
        return run if run.is_sharp else self.with_multipliers(run)

    def with_multipliers(self, run: Run) -> Run:
        """Replace missing or poor multipliers by those of the linearised problem close around the point."""
        program, x = run.scaled.program, run.x
        at_x = Examination(program, x)
        linear = Program(
            matrix=at_x.jacobian,
            row_lower=np.minimum(-at_x.above_lower, 0) / _TRUST,
            row_upper=np.maximum(at_x.below_upper, 0) / _TRUST,
            lower=np.maximum((program.lower - x) / _TRUST, -1),
            upper=np.minimum((program.upper - x) / _TRUST, 1),
            integer=np.zeros(len(x), dtype=bool),
            start=np.zeros(len(x)),
            cost=np.nan_to_num(program.gradient(x), posinf=0, neginf=0),
        )
        duals = self.helper("verification", "LP").without_time_limit().run(linear).row_duals
        return replace(run, answer=replace(run.answer, row_duals=duals))

    def without_time_limit(self) -> "Runner":
        return replace(self, limits=self.limits.without_time_limit())

    def unverified(self, reason: str) -> SolveError:
        return SolveError(f"No answer of {self.backend.spec.name} passed the test of optimality: {reason}.")


def _polished(program: Program, answers: list[Answer], limits: Limits) -> Solution | None:
    """Polish by one linear system where the program is wide, and otherwise step by step, which is surer."""

    def merit(answer: Answer) -> float:
        return program.objective(answer.x) + program.violation(answer.x)

    if program.size >= WIDE:
        for answer in answers:
            if answer.row_duals is not None and (found := on_active_set(program, answer.x, answer.row_duals, limits)):
                return found
    if program.size > _MOST_POLISHED or (not is_dense(program.matrix) and not program.is_quadratic):
        return None
    hessian = None if program.hessian is None else dense(program.hessian)
    return polish(replace(program, matrix=dense(program.matrix), hessian=hessian), min(answers, key=merit).x, limits)


def _refuse_impossible(program: Program) -> None:
    """Refuse crossed bounds and false constant rows, which solvers report in no common way."""
    constant = (row_sizes(program.matrix) == 0) & ~program.curved_rows()
    is_crossed = (program.lower > program.upper).any() or (program.row_lower > program.row_upper).any()
    if is_crossed or (program.row_lower[constant] > 0).any() or (program.row_upper[constant] < 0).any():
        raise InfeasibleError("The model is infeasible: it has a constraint or bound that nothing can satisfy.")
