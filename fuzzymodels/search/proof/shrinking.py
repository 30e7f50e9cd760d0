"""This module finds a box's bound, and the part of the box that can hold a point below a cutoff.

With q(x + d) = value + slope . d + d' H d below the loss, and m_j the least of slope_j d_j in the box,

    bound = value + sum_j m_j
    q(x + d) - bound = sum_j (slope_j d_j - m_j) + d' H d

No term on the right is negative, so at a better point none exceeds S = cutoff - bound, and neither does their sum.
"""

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.search.proof.boxes import Boxes
from fuzzymodels.search.proof.elimination import solved
from fuzzymodels.search.proof.relaxation import Minorant

ROUNDNESS = 1e-3  # the share of S that is given up to make H invertible
LEAST_CURVATURE = 1e-10  # as a share of H's largest entry; keeps the inverse accurate


def box_bounds(boxes: Boxes, q: Minorant) -> Floats:
    least = np.minimum(q.slope * (boxes.lower - q.x), q.slope * (boxes.upper - q.x))
    bounds: Floats = q.value + least.sum(axis=1)
    return bounds


def shrunk(boxes: Boxes, q: Minorant, cutoff: float) -> tuple[Floats, Floats]:
    """Return the new lower and upper ends. They mean nothing for a box whose bound reaches the cutoff."""
    slack = np.maximum(cutoff - box_bounds(boxes, q), 0.0)[:, None]
    width = boxes.upper - boxes.lower
    size = q.x.shape[1]
    steepness = np.abs(q.slope)

    # The linear terms alone limit the distance from the end at which each is least.
    reach = np.divide(slack, steepness, out=np.full_like(width, np.inf), where=steepness * width > slack)
    lower = np.maximum(boxes.lower, np.where(q.slope < 0, boxes.upper - reach, -np.inf))
    upper = np.minimum(boxes.upper, np.where(q.slope > 0, boxes.lower + reach, np.inf))

    # In units s = d / width, |s_j| <= 1. A linear term is at least steepness_j width_j s_j^2 - |m_j|.
    hessian = q.hessian * width[:, :, None] * width[:, None, :]
    from_end = np.where(q.slope > 0, q.x - boxes.lower, boxes.upper - q.x)
    ridge = ROUNDNESS * slack / size + LEAST_CURVATURE * (1 + hessian.max(axis=(1, 2)))[:, None]
    diagonal = np.arange(size)
    hessian[:, diagonal, diagonal] += steepness * width + ridge
    allowed = slack + size * ridge + np.vecdot(steepness, from_end)[:, None]
    inverse = solved(hessian, np.broadcast_to(np.eye(size), hessian.shape))
    radius = width * np.sqrt(allowed * inverse[:, diagonal, diagonal])
    return np.maximum(lower, q.x - radius), np.minimum(upper, q.x + radius)
