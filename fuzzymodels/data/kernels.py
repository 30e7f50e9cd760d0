"""A kernel's features are terms whose inner products are the kernel, so that a line in them is a kernel machine.

The kernel matrix of the training inputs is factored as K = F F' by Cholesky's method with pivots. The pivot rows are
the landmarks Z, and with k(Z, Z) = L L', the features of any x are L^-1 k(Z, x).
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.lapack import dpstrf
from scipy.spatial.distance import cdist

from fuzzymodels.common.arrays import Floats, blocks
from fuzzymodels.common.errors import InputError
from fuzzymodels.data.inputs import Features

KERNELS = ("rbf", "poly")
_LEAST_PIVOT = 1e-11  # as a share of the kernel's largest value; the features give the kernel to within this
_BLOCK = 2048  # rows of a prediction whose kernel values are held at a time


@dataclass(frozen=True, eq=False)
class KernelMap:
    """The kernel is exp(-gamma |x - z|^2) for "rbf", and (gamma x.z + coef0)^degree for "poly"."""

    kind: str
    gamma: float
    degree: int
    coef0: float
    landmarks: Floats

    @classmethod
    def learned(cls, kind: str, gamma: float, degree: int, coef0: float, inputs: Floats) -> "KernelMap":
        """Choose the landmarks among the rows of `inputs`."""
        every = cls(kind, float(gamma), int(degree), float(coef0), inputs)
        gram = every.kernel(inputs)
        if not np.isfinite(gram).all():
            raise InputError("The kernel's values are too large to use: scale the inputs, or lower gamma or degree.")
        _, pivots, rank, _ = dpstrf(gram, tol=_LEAST_PIVOT * gram.max())
        return replace(every, landmarks=inputs[pivots[:rank] - 1])  # LAPACK counts from 1

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "KernelMap":
        if data["kind"] not in KERNELS:
            raise ValueError(f"{data['kind']!r} is no kernel")
        return replace(cls(**data), landmarks=np.array(data["landmarks"], dtype=float))

    def as_data(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in ("kind", "gamma", "degree", "coef0")}
        return settings | {"landmarks": self.landmarks.tolist()}

    def applied_to(self, source: Features) -> Features:
        """Return the features of the terms that `source` makes. They are named k1, k2 and so on."""
        terms: list[Hashable] = [f"k{number + 1}" for number in range(len(self.landmarks))]
        return source.mapped(terms, self)

    def kernel(self, x: Floats) -> Floats:
        """Return k(Z, x), with a row for each landmark."""
        if self.kind == "rbf":
            return np.asarray(np.exp(-self.gamma * cdist(self.landmarks, x, "sqeuclidean")))
        with np.errstate(over="ignore"):
            return np.asarray((self.gamma * self.landmarks @ x.T + self.coef0) ** self.degree)

    @cached_property
    def _factor(self) -> Floats:
        return np.asarray(cholesky(self.kernel(self.landmarks), lower=True))

    def __call__(self, x: Floats) -> Floats:
        features = np.empty((len(x), len(self.landmarks)))
        if features.size:
            for rows in blocks(len(x), _BLOCK):
                features[rows] = solve_triangular(self._factor, self.kernel(x[rows]), lower=True, check_finite=False).T
        return features
