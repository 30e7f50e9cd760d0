"""Fuzzy coefficients times fuzzy inputs, exact at a level h instead of at the support."""

from dataclasses import replace
from typing import Self

from fuzzymodels.data.sample import Inputs, Sample
from fuzzymodels.numbers.construct import trapezoidal
from fuzzymodels.responses.minimum import MinResponse


def cut_inputs(sample: Sample, h: float) -> Sample:
    """With each fuzzy input narrowed, so that its support is its h-cut."""
    if not (h and sample.x.fuzzy):
        return sample
    narrowed = {
        column: trapezoidal(x.core_low, x.core_high, (1 - h) * x.left, (1 - h) * x.right)
        for column, x in sample.x.fuzzy.items()
    }
    return replace(sample, x=Inputs(sample.x.stored, narrowed))


class CutResponse(MinResponse):
    """For a sample from `cut_inputs`. The `fit_*` are the number with straight sides through the exact h-cut."""

    @classmethod
    def like(cls, response: MinResponse, h: float) -> Self:
        cut = cls(response.sample, response.shape, response.signs, response.chains, is_exact=response.is_exact)
        cut.depth, cut.fingerprint = 1 - h, (cut.fingerprint, h)
        cut.approximate_parts = ("left", "right") if h and response.sample.x.fuzzy else ()
        return cut
