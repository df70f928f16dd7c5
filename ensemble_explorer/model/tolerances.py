"""How far a set value may be off, either way."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..support.errors import ConstraintError
from ..support.numbers import Floats
from .ensemble import Model
from .features import Feature
from .prices import checked_amount


@dataclass(frozen=True)
class Tolerance:
    """An amount in the feature's unit, or a share of the set value."""

    amount: float = 0.0
    share: float = 0.0

    def end(self, value: Any, side: int) -> Any:
        """The lowest (``side`` -1) or highest (1) real value; it never falls as ``value`` rises."""
        return value * (1 + side * self.share * np.sign(value)) + side * self.amount

    def first_reaching(self, cuts: Floats, side: int) -> Floats:
        """For each cut, the lowest set value whose end on that side is at the cut or above."""
        guess = (cuts - side * self.amount) / (1 + side * self.share * np.sign(cuts))
        room = 1e-14 * (np.abs(cuts) + self.amount) + 1e-300
        low, high = guess - room, guess + room
        # Bisection, so that these cuts agree with `end` to the last bit.
        while (inside := (low < (middle := low / 2 + high / 2)) & (middle < high)).any():
            reaches = self.end(middle, side) >= cuts
            low, high = (
                np.where(inside & ~reaches, middle, low),
                np.where(inside & reaches, middle, high),
            )
        return high


def tolerance_cuts(model: Model, tolerances: Mapping[str, Tolerance]) -> dict[str, Floats]:
    """The set values at which either end of a tolerance enters another segment."""
    return {
        name: np.concatenate(
            [one.first_reaching(model.feature(name).cuts, side) for side in (-1, 1)]
        )
        for name, one in tolerances.items()
    }


def tolerance_of(feature: Feature, given: Any) -> Tolerance:
    """A tolerance as users write it: ``3`` or ``"2%"``."""
    what = f"The tolerance of {feature.name!r}"
    if feature.levels:
        raise ConstraintError(f"{feature.name!r} is a category, so it cannot have a tolerance.")
    if not isinstance(given, str):
        return Tolerance(amount=checked_amount(given, what))
    text = given.strip().removeprefix("±")
    with suppress(ValueError):
        number = float(text.removesuffix("%"))
        if not text.endswith("%"):
            return Tolerance(amount=checked_amount(number, what))
        if 0 <= number < 100:
            return Tolerance(share=number / 100)
    raise ConstraintError(
        f"{what} must be an amount, or a share below 100% like '2%', not {given!r}."
    )
