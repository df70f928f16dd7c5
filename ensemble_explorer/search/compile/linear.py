"""Linear relations over a box of numbers: propagation, and relaxations that HiGHS solves."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...model.expressions import Term
from ...model.features import Feature
from ...model.relations import Relation
from ...model.steps import Multiples
from ...support.numbers import Floats, nearest_readable
from .charges import Charge

type Box = dict[Term, tuple[float, float]]
type Values = dict[Term, float]

_MOST_ROUNDS = 20
# As shares of a relation's terms: what `Relation.holds` forgives, and what values may use of that.
_FORGIVEN, _ROUNDING = 1e-14, 2e-15
# HiGHS works to a ten-millionth. Solving again around its answer, magnified, gains more digits.
_ZOOMS = (1e5, 1e9)
# HiGHS drops tiny coefficients, so it is not told of steps that are this small a share of a row.
_FINEST_STEP = 1e-6
# HiGHS cannot be interrupted, and steps in equalities can keep it busy for hours.
_MOST_NODES = 1_000
_INFEASIBLE = 2


@dataclass(frozen=True, eq=False)
class Variable:
    """A term of a relation, with its lowest and highest value in each segment of a feature.

    ``index`` is -1 for an output. ``near`` is where it would like to stay, and ``wish`` where its
    charge, if it has one, is lowest.
    """

    index: int
    feature: Feature
    starts: Floats
    ends: Floats
    multiples: Multiples | None = None
    near: float = 0.0
    wish: float = 0.0
    may_stay: bool = False
    charge: Charge | None = None

    @property
    def rate(self) -> float:
        """The most that a unit's move changes the charge."""
        return max(abs(self.charge.price.up), abs(self.charge.price.down)) if self.charge else 0.0

    @property
    def is_off_step(self) -> bool:
        return bool(self.multiples and self.multiples.nearest(self.near) != self.near)

    def slope(self, value: float, direction: float) -> float:
        """What a unit's move from a value, up or down, adds to the charge."""
        if not (self.charge and self.rate):
            return 0.0
        above = value > self.charge.reference or (value == self.charge.reference and direction > 0)
        return direction * (self.charge.price.up if above else -self.charge.price.down)


@dataclass(frozen=True, eq=False)
class System:
    """Relations and their variables. In a box, one with a single value is fixed, step or no."""

    variables: dict[Term, Variable]
    relations: Sequence[Relation]

    def wishes(self, box: Box) -> Values:
        """The values that each variable would take if it were alone."""
        return {t: min(max(self.variables[t].wish, low), high) for t, (low, high) in box.items()}

    def charge(self, values: Values) -> float:
        return sum(v.charge.of_move(values[t]) for t, v in self.variables.items() if v.charge)

    def admits(self, values: Values, box: Box) -> bool:
        """Whether values from a box obey the relations and lie on their steps."""
        return all(_holds(relation, values) for relation in self.relations) and all(
            multiples.nearest(values[term]) == values[term]
            for term, multiples in self._stepped(box)
        )

    def _stepped(self, box: Box) -> Iterator[tuple[Term, Multiples]]:
        for term, (low, high) in box.items():
            if low < high and (multiples := self.variables[term].multiples):
                yield term, multiples

    def tighten(self, box: Box, relations: Sequence[Relation] | None = None) -> bool:
        """Shrink a box, in place, by what each relation allows; False if nothing is left."""
        for _ in range(_MOST_ROUNDS):
            before = dict(box)
            for relation in self.relations if relations is None else relations:
                for sign in (1, -1) if relation.equal else (1,):
                    if not self._tighten_by(box, relation, sign):
                        return False
            if box == before:
                break
        return True

    def _tighten_by(self, box: Box, relation: Relation, sign: int) -> bool:
        weights, limit = {t: sign * w for t, w in relation.weights.items()}, sign * relation.limit
        least = {term: weight * box[term][weight < 0] for term, weight in weights.items()}
        size = abs(limit) + sum(abs(part) for part in least.values() if part > -math.inf)
        if math.fsum([*least.values(), -limit]) > _FORGIVEN * size:
            return False
        for term, weight in weights.items():
            (low, high), multiples = box[term], self.variables[term].multiples
            if low == high:
                continue
            room = math.fsum([limit, *(-part for other, part in least.items() if other != term)])
            edge = (room + size * (_FORGIVEN if multiples else _ROUNDING)) / weight
            if weight > 0 and edge < high:
                high = max(low, float(multiples.floor(edge)) if multiples else edge)
            elif weight < 0 and edge > low:
                low = min(high, float(multiples.ceil(edge)) if multiples else edge)
            box[term] = low, high
        return True

    def fixed_in_turn(self, box: Box, wishes: Values, decimals: int | None = None) -> Values | None:
        """Fix one value after another near its wish; None if that fails, which shows nothing.

        With ``decimals``, a value that must move gets that many more than its feature has.
        """
        box, variables = dict(box), self.variables
        # What is left over falls to the variables without steps and, last, without a charge.
        for term in sorted(box, key=lambda t: (not variables[t].multiples, not variables[t].rate)):
            (low, high), variable, wish = box[term], variables[term], wishes[term]
            if low == high:
                continue
            if decimals is not None:
                wish = nearest_readable(wish, low, high, variable.feature.decimals + decimals)
            if variable.multiples:
                wish = float(variable.multiples.nearest(wish))
            box[term] = (min(max(wish, low), high),) * 2
            if not self.tighten(box, [one for one in self.relations if term in one.weights]):
                return None
        values = {term: value for term, (value, _) in box.items()}
        return values if all(_holds(relation, values) for relation in self.relations) else None

    def relaxations(self, box: Box) -> Iterator[Values | None]:
        """Ever more exact optima of problems with fewer demands; None shows the box to be empty."""
        yield (centre := self._greedy(box))
        for zoom in (1.0, *_ZOOMS):
            result = self._highs(box, centre, zoom)
            if result is None or result:
                yield result
                centre = result or centre

    def _greedy(self, box: Box) -> Values:
        """The optimum under the first broken relation alone: the cheapest moves go first."""
        values = self.wishes(box)
        broken = next((one for one in self.relations if not _holds(one, values)), None)
        if broken is None:
            return values
        weights = broken.weights
        excess = math.fsum([*(w * values[term] for term, w in weights.items()), -broken.limit])
        ways = {term: -math.copysign(1, weight * excess) for term, weight in weights.items()}

        def per_unit_of_excess(term: Term) -> tuple[float, float]:
            variable, weight = self.variables[term], abs(weights[term])
            return variable.slope(
                values[term], ways[term]
            ) / weight, -weight * variable.feature.width

        for term in sorted(weights, key=per_unit_of_excess):
            wanted = values[term] - excess / weights[term]
            moved = min(max(wanted, box[term][0]), box[term][1])
            excess, values[term] = excess + weights[term] * (moved - values[term]), moved
            if moved == wanted:
                break
        return values

    def _highs(self, box: Box, centre: Values, zoom: float) -> Values | None:
        """The values of least charge, or else distance; empty if HiGHS gives no verdict."""
        from scipy.optimize import Bounds, LinearConstraint, milp

        variables, count = [self.variables[term] for term in box], len(box)
        low, high = np.array(list(box.values())).reshape(count, 2).T
        origin = np.array([centre[term] for term in box])
        widths = np.where(np.isfinite(high - low), high - low, [v.feature.width for v in variables])
        weights = np.array([[r.weights.get(term, 0.0) for term in box] for r in self.relations])
        steps = np.array([v.multiples.step if v.multiples else 0.0 for v in variables])
        shares = np.abs(weights * steps) / _row_sizes(weights * widths)[:, None]
        whole = ((shares > _FINEST_STEP) | (weights == 0)).all(axis=0) & (low < high) & (zoom == 1)
        whole &= steps > 0
        for index in np.flatnonzero(whole):
            origin[index] = round(origin[index] / steps[index]) * steps[index]
        # A column counts steps or shares of the box, so the tolerances mean the same for all.
        units = np.where(whole, steps, np.where(widths > 0, widths, 1.0) / zoom)
        parts = weights * origin
        limits = np.array(
            [math.fsum([r.limit, *-own]) for r, own in zip(self.relations, parts, strict=True)]
        )
        rounding = _ROUNDING * np.abs(parts).sum(axis=1)
        matrix = weights * units * (low < high)
        sizes, equal = _row_sizes(matrix), [relation.equal for relation in self.relations]
        # Within its own tolerance HiGHS needs no allowance, and it reasons better about equalities.
        rounding[rounding < 1e-9 * sizes] = 0
        # Columns: the moves from the origin, then each one's excess over its wish either way.
        near = (np.array([v.wish for v in variables]).clip(low, high) - origin) / units
        if any(variable.rate for variable in variables):
            costs = [
                [
                    v.slope(np.clip(v.wish, *box[t]), way)
                    for t, v in zip(box, variables, strict=True)
                ]
                for way in (1, -1)
            ]
        else:
            costs = [[1 / variable.feature.width for variable in variables]] * 2
        moving, identity, zeros = (
            (np.abs(costs) * units).ravel(),
            np.eye(count),
            np.zeros(2 * count),
        )
        ends = [
            np.where(whole, np.rint((end - origin) / units), (end - origin) / units)
            for end in (low, high)
        ]
        result: Any = milp(
            np.append(zeros[:count], moving / (moving.max() or 1)),
            constraints=[
                LinearConstraint(
                    np.pad(matrix / sizes[:, None], [(0, 0), (0, 2 * count)]),
                    np.where(equal, (limits - rounding) / sizes, -np.inf),
                    (limits + rounding) / sizes,
                ),
                LinearConstraint(np.hstack([identity, -identity, identity]), near, near),
            ],
            integrality=np.append(whole, zeros),
            bounds=Bounds(np.append(ends[0], zeros), np.append(ends[1], zeros + np.inf)),
            options={"mip_rel_gap": 0, "node_limit": _MOST_NODES},
        )
        if not result.success:
            return None if result.status == _INFEASIBLE else {}
        values = np.clip(origin + result.x[:count] * units, low, high)
        return dict(zip(box, values.tolist(), strict=True))

    def branches(self, box: Box, around: Values) -> list[Box]:
        """A box cut below, above and at the step of the variable that is furthest from one."""
        gaps = {
            term: (abs(multiples.nearest(around[term]) - around[term]) / multiples.step, multiples)
            for term, multiples in self._stepped(box)
        }
        if not gaps:
            return []
        term = max(gaps, key=lambda term: gaps[term][0])
        (low, high), multiples = box[term], gaps[term][1]
        below, at, above = multiples.nth(multiples.count(around[term]) + np.arange(-1, 2)).tolist()
        parts = (low, below), (above, high), (at, at)
        return [box | {term: part} for part in parts if low <= part[0] <= part[1] <= high]


def _holds(relation: Relation, values: Values) -> bool:
    return relation.holds_for([weight * values[term] for term, weight in relation.weights.items()])


def _row_sizes(matrix: Floats) -> Floats:
    sizes = np.abs(matrix).max(axis=1)
    return np.where(sizes > 0, sizes, 1.0)


def decimal_spans(feature: Feature, starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
    """Spans drawn in to about eleven digits, where they are wide enough.

    Otherwise ``a >= b`` would seem to hold, within rounding, on two sides of one threshold.
    """
    decimals = 10 - math.floor(math.log10(max(abs(feature.low), abs(feature.high), 1e-200)))
    step = 10.0**-decimals
    with np.errstate(all="ignore"):
        low, high = starts.round(decimals), ends.round(decimals)
        low = np.where(low < starts, (low + step).round(decimals), low)
        high = np.where(high > ends, (high - step).round(decimals), high)
    fits = (starts <= low) & (low <= high) & (high <= ends)
    return np.where(fits, low, starts), np.where(fits, high, ends)
