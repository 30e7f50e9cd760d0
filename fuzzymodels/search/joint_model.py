"""The model that `build` gives for free parameters: the joint NLP, wherever that states the estimator's problem."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.data.formula import Values
from fuzzymodels.declaration.joint import Joint
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.errors import FuzzyModelsError
from fuzzymodels.responses.response import Prepared
from fuzzymodels.search.jobs import Job
from fuzzymodels.solvers.compile import within_bounds

Declare = Callable[[Job, Prepared], Declaration]
_STEP = 1e-4  # to the values at which the joint model is checked, as a share of the way to the end of the range
_AGREEMENT = 1e-9  # of a component's largest value


def joint_model(
    job: Job, free: dict[str, tuple[float, float]], build: Callable[[Job], Any], declare: Declare, response: Prepared
) -> Any:
    """Started at the job's values. They stay fixed if the estimator computes from the terms outside its model.

    A method of two stages does: no one NLP says that its centres are those of least squares for each value.
    """
    joint = Joint(*job.formula, job.sample, free)
    opened = replace(job, joint=joint)
    if not _follows_parameters(opened, joint, declare, response):
        model = build(job)
        joint.add_parameters(model).fix()
        return model
    model = build(opened)
    joint.restate(model, response)
    estimates = job.found[0].predictor.estimates() if job.found else {}
    for (name, index), variable in zip(response.keys, response.variables(model), strict=True):
        if variable.value is None:
            variable.set_value(estimates.get(("" if index is None else index, name)), skip_validation=True)
    return model


def _follows_parameters(job: Job, joint: Joint, declare: Declare, response: Prepared) -> bool:
    """Whether the joint model, at other values, is the model that the estimator declares for those."""
    try:
        moved = _nearby(replace(job, joint=None), joint.free)
        expected = declare(moved, response.on_rows(moved.sample)).complete()
        model = declare(job, response).complete()
        joint.restate(model, response)
    except FuzzyModelsError:
        return False
    model.parameter.set_values({name: moved.features.parameters[name] for name in joint.free})
    random = np.random.default_rng(0)
    for component in expected.component_objects(pyo.Var):
        own = model.find_component(component.name)
        for index, variable in component.items():
            if not variable.fixed and index in own:
                arbitrary = within_bounds(variable, random.uniform(0.5, 1.5))
                variable.set_value(arbitrary, skip_validation=True)
                own[index].set_value(arbitrary, skip_validation=True)
    compared = expected.component_objects((pyo.Expression, pyo.Constraint, pyo.Objective))
    return all(_agree(component, model.find_component(component.name)) for component in compared)


def _nearby(job: Job, free: dict[str, tuple[float, float]]) -> Job:
    """Towards the far end of each range, unless a term is undefined there."""

    def towards(pick: Any) -> Values:
        values = job.features.parameters
        ends = {name: pick(free[name], key=lambda end, name=name: abs(end - values[name])) for name in free}
        return {name: values[name] + _STEP * (end - values[name]) for name, end in ends.items()}

    try:
        return job.at(towards(max))
    except FuzzyModelsError:
        return job.at(towards(min))


def _agree(expected: Any, found: Any) -> bool:
    if found is None or list(expected) != list(found):
        return False
    first, second = (np.array([_numbers(data) for data in each.values()], dtype=float) for each in (expected, found))
    size = np.abs(first[np.isfinite(first)]).max(initial=0)
    return bool(np.allclose(first, second, rtol=0, atol=_AGREEMENT * size, equal_nan=True))


def _numbers(data: Any) -> list[Any]:
    """A constraint's sides, or an expression's value. Whatever has no real value is None."""
    sides = data.expr.args if data.ctype is pyo.Constraint else [data.expr]
    values = [pyo.value(side, exception=False) for side in sides]
    real = [None if isinstance(value, complex) else value for value in values]
    return [*real, None, None][:3]
