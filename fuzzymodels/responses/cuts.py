"""Here the product of fuzzy coefficients and fuzzy inputs is exact at a level h instead of at the support."""

from collections.abc import Sequence
from dataclasses import replace

from fuzzymodels.common.arrays import Floats
from fuzzymodels.data.sample import Inputs, Sample
from fuzzymodels.numbers.construct import trapezoidal
from fuzzymodels.numbers.trapezoid import Trapezoid
from fuzzymodels.responses.minimum import MinResponse
from fuzzymodels.responses.predictors import Coefficients, Predictor
from fuzzymodels.responses.rays import Rays


def cut_inputs(sample: Sample, h: float) -> Sample:
    """Return the sample with each fuzzy input narrowed, so that its support is its h-cut."""
    if not (h and sample.x.fuzzy):
        return sample
    narrowed = {
        column: trapezoidal(x.core_low, x.core_high, (1 - h) * x.left, (1 - h) * x.right)
        for column, x in sample.x.fuzzy.items()
    }
    return replace(sample, x=Inputs(sample.x.stored, narrowed))


class CutResponse(MinResponse):
    """Its `sample` is from `cut_inputs`. The `fit_*` are the number with straight sides through the exact h-cut."""

    def __init__(self, narrowed: MinResponse, h: float, given_sample: Sample) -> None:
        super().__init__(narrowed.sample, narrowed.shape, narrowed.signs, narrowed.chains, is_exact=narrowed.is_exact)
        self.h, self.depth = h, 1 - h
        self.fingerprint = self.fingerprint, h
        self._given_sample = given_sample

    @property
    def given_sample(self) -> Sample:
        return self._given_sample

    def with_signs(self, signs: Floats, chains: Sequence[Rays] = (), *, is_exact: bool = True) -> "CutResponse":
        return CutResponse(super().with_signs(signs, chains, is_exact=is_exact), self.h, self.given_sample)

    def fitted(self, predictor: Predictor) -> Trapezoid[Floats]:
        assert isinstance(predictor, Coefficients)
        low, high, left, right = predictor.numbers.parts
        narrowed = replace(predictor, numbers=trapezoidal(low, high, self.depth * left, self.depth * right))
        cut = narrowed.predict(self.sample.x)
        return Trapezoid(cut.core_low, cut.core_high, cut.left / self.depth, cut.right / self.depth)
