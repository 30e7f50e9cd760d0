"""From the user's X, y and weights to the sample of a fit."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fuzzymodels.common.checks import checked_weights, row_labels
from fuzzymodels.common.errors import InputError
from fuzzymodels.data.formula import Formula, Values
from fuzzymodels.data.inputs import Features, MappedFeatures, checked_sample
from fuzzymodels.data.sample import Inputs, Sample
from fuzzymodels.data.syntax import parse
from fuzzymodels.data.unknowns import Unknowns


class LearnedFormula(str):
    """This is a formula's text that also has the knots, means and levels which a fit has learned."""

    features: Formula

    @classmethod
    def of(cls, features: Formula) -> Self:
        text = cls(features.text)
        text.features = features
        return text


def formula_features(text: str, table: Any, sample_weight: Any, unknowns: Unknowns) -> Formula:
    """Learn a formula's knots, means and levels from the rows that count."""
    if isinstance(text, LearnedFormula):
        return text.features
    rows: Any = slice(None)
    if (weights := checked_weights(sample_weight, row_labels(table, len(table)))) is not None:
        rows = weights > 0
    return Formula.learned(text, table, unknowns.at(next(unknowns.scan())), rows)


def training_sample(
    features: Features, table: Any, given: tuple[Any, ...], intercept: bool, unknowns: Unknowns
) -> Sample:
    """`given` has X, y and any weights. A formula's parameters get the first values at which all terms are defined."""
    source = features.source if isinstance(features, MappedFeatures) else features
    if isinstance(source, Formula):
        intercept = parse(source.text, tuple(map(str, source.names)), bool(intercept)).has_intercept
    if not isinstance(features, Formula):
        if unknowns.free:
            raise InputError("The terms are mapped, as by a kernel, so parameters= must give each a fixed value.")
        return checked_sample(features, features.read(table), intercept, table, given)
    sample = checked_sample(features, Inputs(np.empty((len(table), 0)), {}), intercept, table, given)
    columns = features.columns(table)
    sample = replace(sample, columns=columns if len(sample) == len(table) else columns.take(sample.positions))
    trials = map(unknowns.at, unknowns.scan())
    try:
        return at_parameters(sample, next(trials))
    except InputError:
        for values in trials:
            with suppress(InputError):
                return at_parameters(sample, values)
        raise


def at_parameters(sample: Sample, values: Values) -> Sample:
    """Return the sample with the terms that its formula has at these values of its parameters."""
    formula, columns = sample.formula
    formula = formula.at(values)
    return replace(sample, x=formula.inputs(columns), features=formula)
