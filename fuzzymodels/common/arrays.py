"""This module has the array types, and the block size of passes over many rows."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]


def blocks(count: int, size: int = 16384) -> Iterator[slice]:
    """Return slices that cover `count` rows, each small enough that its temporaries stay in the CPU cache."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
