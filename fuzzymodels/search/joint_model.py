"""For free parameters, `build` gives the joint NLP, wherever that states the estimator's problem."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.errors import FuzzyModelsError
from fuzzymodels.data.formula import Values
from fuzzymodels.data.sample import Sample
from fuzzymodels.data.training import at_parameters
from fuzzymodels.declaration.joint import Joint
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.fit import Fit
from fuzzymodels.search.best_fit import Method
from fuzzymodels.solvers.compile import within_bounds

_STEP = 1e-4  # to the values at which the joint model is checked, as a share of the way to the end of the range
_AGREEMENT = 1e-9  # of a component's largest value


def joint_model(declaration: Declaration, method: Method, fit: Fit | None) -> Any:
    """The parameters start at the sample's values. They stay fixed if the method computes from the terms elsewhere.

    A method of two stages does: no one NLP says that its centres are those of least squares for each value.
    """
    response, sample = declaration.response, declaration.response.given_sample
    joint = Joint(*sample.formula, sample, method.unknowns.free)
    opened = replace(declaration, formulate=partial(joint.formulate, declaration.formulate))
    if not _follows_parameters(opened, joint, method):
        model = declaration.pyomo()
        joint.add_parameters(model).fix()
        return model
    model = opened.pyomo()
    joint.restate(model, response)
    estimates = fit.predictor.estimates() if fit else {}
    for (name, index), variable in zip(response.keys, response.variables(model), strict=True):
        if variable.value is None:
            variable.set_value(estimates.get(("" if index is None else index, name)), skip_validation=True)
    return model


def _follows_parameters(opened: Declaration, joint: Joint, method: Method) -> bool:
    """Tell whether the joint model, at other values, is the model that the method declares for those."""
    try:
        moved = _nearby(joint.sample, joint.free)
        expected = replace(method.declare(moved), response=opened.response.on_rows(moved)).pyomo()
        model = opened.pyomo()
        joint.restate(model, opened.response)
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


def _nearby(sample: Sample, free: dict[str, tuple[float, float]]) -> Sample:
    """Move the parameters towards the far end of each range, unless a term is undefined there."""

    def towards(pick: Any) -> Values:
        values = sample.features.parameters
        ends = {name: pick(free[name], key=lambda end, name=name: abs(end - values[name])) for name in free}
        return {name: values[name] + _STEP * (end - values[name]) for name, end in ends.items()}

    try:
        return at_parameters(sample, towards(max))
    except FuzzyModelsError:
        return at_parameters(sample, towards(min))


def _agree(expected: Any, found: Any) -> bool:
    if found is None or list(expected) != list(found):
        return False
    first, second = (np.array([_numbers(data) for data in each.values()], dtype=float) for each in (expected, found))
    size = np.abs(first[np.isfinite(first)]).max(initial=0)
    return bool(np.allclose(first, second, rtol=0, atol=_AGREEMENT * size, equal_nan=True))


def _numbers(data: Any) -> list[Any]:
    """Return a constraint's sides, or an expression's value. Whatever has no real value is None."""
    sides = data.expr.args if data.ctype is pyo.Constraint else [data.expr]
    values = [pyo.value(side, exception=False) for side in sides]
    real = [None if isinstance(value, complex) else value for value in values]
    return [*real, None, None][:3]
