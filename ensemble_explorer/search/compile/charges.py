"""The part of an objective that depends on the features alone: a distance, prices or a formula."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...model.ensemble import Model
from ...model.expressions import Category, Expression
from ...model.features import Value, is_missing
from ...model.prices import Price
from ...model.query import Query
from ...support.errors import ConstraintError
from ...support.numbers import Floats
from .region import Region


@dataclass(frozen=True)
class Charge:
    """What one feature takes from the score: the price of a change from ``reference``.

    A formula's ``c * x`` is a move from 0, at ``c`` up and ``-c`` down. ``precise`` values are
    money, and are rounded far less than a mere distance's.
    """

    price: Price
    reference: Value
    precise: bool = True
    is_from_start: bool = True

    @property
    def cheapest(self) -> float:
        """The number that is charged least, which may be infinite."""
        if min(self.price.up, self.price.down) < 0:
            return -math.inf if self.price.down < 0 else math.inf
        return self.reference

    def of_move(self, value: Any) -> Any:
        """The charge for a number or an array of them, without its fixed part."""
        move = value - self.reference
        return move * (self.price.up * (move > 0) - self.price.down * (move < 0))

    def per_segment(self, region: Region, index: int, wish: float) -> Floats:
        """The least charge in each segment, where a number is as near to ``wish`` as it can be."""
        feature, price = region.model.features[index], self.price
        allowed, home = region.allowed[region.part(index)], region.home[index]
        charges = np.full(feature.n_segments, price.fixed)
        if feature.levels:
            for label, amount in price.labels.items():
                charges[feature.segment(label)] += amount
        elif is_missing(self.reference):
            charges += max(price.up, price.down) * feature.width
        else:
            starts, ends = region.domain(index).spans
            values = np.where(allowed[:-1], np.minimum(np.maximum(wish, starts), ends), 0)
            if not np.isfinite(values).all():
                raise ConstraintError(
                    f"The formula improves without end as {feature.name!r} moves; give it a range, "
                    "or load the model with its data."
                )
            charges[:-1] += self.of_move(values)
            charges[-1] += max(price.up, price.down) * feature.width
        if self.is_from_start and region.staying[index]:
            charges[home] = 0
        return np.where(allowed, charges, 0)


def change_charges(model: Model, query: Query, origin: Mapping[str, Value]) -> dict[str, Charge]:
    """Prices if there are any; else a share of the range, or 1 for a category, times its cost."""
    movable = [feature for feature in model.features if query.limits.may_move(feature.name)]
    if prices := query.parsed_prices(model):
        return {f.name: Charge(prices[f.name], origin[f.name]) for f in movable if f.name in prices}
    charges = {}
    for feature in movable:
        cost = float((query.costs or {}).get(feature.name, 1.0))
        rate = 0.0 if feature.levels else cost / feature.width
        price = Price(rate, rate, cost if feature.levels else 0.0)
        charges[feature.name] = Charge(price, origin[feature.name], precise=False)
    return charges


def formula_charges(model: Model, formula: Expression, sign: int) -> dict[str, Charge]:
    """The features' part of a formula that is to be raised (``sign`` 1) or lowered (-1)."""
    charges, labels = {}, dict[str, dict[Value, float]]()
    for term, weight in formula.weights.items():
        if isinstance(term, Category):
            labels.setdefault(term.feature, {})[term.label] = -sign * weight
        elif term in model.names:
            charges[term] = Charge(
                Price(up=-sign * weight, down=sign * weight), 0.0, is_from_start=False
            )
    return charges | {
        name: Charge(Price(labels=own), None, is_from_start=False) for name, own in labels.items()
    }
