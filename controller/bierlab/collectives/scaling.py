"""Floats as scaled integers, which switches can add exactly and in any order."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bierlab.errors import RunFailed


@dataclass(frozen=True)
class Scale:
    """For sums of up to `terms` values whose magnitudes add up to `limit` at most.

    Such a sum cannot overflow its lane, and is within `error_bound` of the true one.
    """

    lane: str
    limit: float
    terms: int

    @property
    def unit(self) -> float:
        """The value of 1. Headroom is left for each term to round upwards."""
        return (self.limit or 1.0) / (int(np.iinfo(self.lane).max) - self.terms)

    @property
    def error_bound(self) -> float:
        return self.terms * self.unit / 2

    def encode(self, values: NDArray[np.float64], share: ArrayLike) -> NDArray[np.uint8]:
        """`share` is the most that each value may take of `limit`; beyond it, sums could wrap."""
        if not (np.abs(values) <= share).all():
            raise RunFailed(
                "a value is not finite, or beyond the agreed scale: a sum could overflow"
            )
        return np.rint(values / self.unit).astype(self.lane).view(np.uint8)

    def decode(self, data: NDArray[np.uint8]) -> NDArray[np.float64]:
        return data.view(self.lane).astype(np.float64) * self.unit
