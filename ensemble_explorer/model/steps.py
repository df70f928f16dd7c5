"""The multiples of a step, as the decimals that people mean by them."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Multiples:
    """``k * numerator / denominator``, so that three steps of 0.1 are 0.3.

    The methods take a number or an array.
    """

    numerator: float
    denominator: float

    @property
    def step(self) -> float:
        return self.numerator / self.denominator

    def nth(self, count: Any) -> Any:
        return count * self.numerator / self.denominator + 0.0

    def count(self, value: Any) -> Any:
        """Which multiple is nearest."""
        return np.rint(value * self.denominator / self.numerator)

    def nearest(self, value: Any) -> Any:
        return self.nth(self.count(value))

    def ceil(self, value: Any) -> Any:
        count = self.count(value)
        return self.nth(count + (self.nth(count) < value))

    def floor(self, value: Any) -> Any:
        count = self.count(value)
        return self.nth(count - (self.nth(count) > value))


@lru_cache(maxsize=1024)
def multiples_of(step: float | None, whole: bool) -> Multiples | None:
    """The multiples of a step that are whole if they must be; None if any number will do."""
    if step is None:
        return Multiples(1.0, 1.0) if whole else None
    ratio = Fraction(step).limit_denominator(10**9)
    ratio = ratio if float(ratio) == step else Fraction(repr(float(step)))
    return Multiples(float(ratio.numerator), 1.0 if whole else float(ratio.denominator))
