"""Limits on how far a value may move from each row's own."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...model.constraints import Constraints, by_name
from ...model.ensemble import Model
from ...model.features import Feature, Point, is_missing
from ...support.errors import ConstraintError, DataError

type Move = float | str | None
type Relative = Mapping[str, tuple[Move, Move]]


@dataclass(frozen=True)
class Reach:
    """The lowest and highest change of one feature, each an amount and a share of its value."""

    feature: Feature
    amounts: tuple[float, float]
    shares: tuple[float, float]

    def around(self, value: Any, side: int) -> Any:
        """The lowest (``side`` 0) or highest (1) value for a number, or for each of an array."""
        end = value + self.amounts[side] + self.shares[side] * np.abs(value)
        # 20% off 70.1 is 56.08, and not the float beside it that the product gives.
        digits = 12 - math.floor(
            math.log10(max(abs(self.feature.low), abs(self.feature.high)) or 1)
        )
        return np.where(end == value, end, np.round(end, digits))

    def range_at(self, limits: Constraints, value: float) -> tuple[float | None, float | None]:
        """The feature's range for a row that has this value."""
        name, (low, high) = self.feature.name, limits.range_of(self.feature)
        stated = limits.ranges.get(name, (None, None))
        first, last = (float(self.around(value, side)) for side in (0, 1))
        # A row may lie beyond the data's range, but not beyond one that the user gave.
        low = max(first, min(low, value, last) if stated[0] is None else low)
        high = min(last, max(high, value, first) if stated[1] is None else high)
        if low > high:
            raise ConstraintError(
                f"{name!r} cannot get from {self.feature.format(value)} into its range by a change "
                "of the size allowed; widen the range or allow a larger change."
            )
        return low, high


def reaches_of(model: Model, limits: Constraints, relative: Relative | None) -> list[Reach]:
    """Parse ``{"price": ("-20%", 0)}``, for the features that may move."""
    reaches = []
    for name, ends in by_name("relative", relative).items():
        try:
            feature = model.feature(name)
        except DataError as error:
            raise ConstraintError(str(error)) from None
        if feature.levels:
            raise ConstraintError(f"{name!r} is a category, so limit it by its levels instead.")
        try:
            low, high = ends
            amounts, shares = zip(_move(low, -math.inf), _move(high, math.inf), strict=True)
        except TypeError, ValueError:
            raise ConstraintError(
                f"The relative limit of {name!r} must be its lowest and highest change, such as "
                f"('-20%', 0), not {ends!r}."
            ) from None
        if (
            amounts[0] >= amounts[1]
            and shares[0] >= shares[1]
            and low != high
            and any((*amounts, *shares))
        ):
            raise ConstraintError(
                f"No change of {name!r} is from {low} to {high}; give the lower end first, and a "
                "fall its minus sign."
            )
        reaches.append(Reach(feature, amounts, shares))
    return [reach for reach in reaches if limits.may_move(reach.feature.name)]


def _move(given: Any, open_end: float) -> tuple[float, float]:
    if given is None:
        return open_end, 0.0
    text = str(given).strip().replace("−", "-")
    number = float(text.removesuffix("%"))
    if not math.isfinite(number):
        raise ValueError(text)
    return (0.0, number / 100) if text.endswith("%") else (number, 0.0)


def limits_at(limits: Constraints, reaches: list[Reach], start: Point) -> Constraints:
    """The limits for one row. A missing value has nothing to be relative to, so it stays."""
    names = *limits.rise_only, *limits.fall_only, *(reach.feature.name for reach in reaches)
    held = {name: start[name] for name in names if is_missing(start[name])}
    if not (reaches or held):
        return limits
    ranges = {name: ends for name, ends in limits.ranges.items() if name not in held}
    for reach in reaches:
        if (name := reach.feature.name) not in held:
            ranges[name] = reach.range_at(limits, start[name])
    levels = {name: listed for name, listed in limits.levels.items() if name not in held}
    return replace(limits, locked=held | dict(limits.locked), ranges=ranges, levels=levels)
