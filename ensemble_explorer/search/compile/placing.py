"""Real values for the features that relations tie together.

The kernels see each relation alone, at its most favourable end of every segment. Whether one
set of values in a cell obeys them all, in whole numbers where needed, is settled here.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...model.features import MISSING, Feature, Point, Segments, is_missing
from ...model.relations import Relation
from ...support.numbers import Floats, nearest_readable

_MOST_REMEMBERED = 20_000
_MOST_ROUNDS = 20

_Box = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Variable:
    """A feature in a relation, with its admissible values per interval.

    ``near`` is where it would like to stay, and ``cost`` the price of a unit of distance.
    """

    index: int
    feature: Feature
    starts: Floats
    ends: Floats
    near: float
    cost: float


@dataclass(frozen=True, eq=False)
class Placer:
    """Places a cell's related features as near their start as the relations let them be.

    A relation with a missing value in it does not apply; where that must not happen, the
    search does not allow the missing segment. If ``charged``, distance is part of the score.
    """

    variables: dict[str, Variable]
    relations: Sequence[Relation]
    charged: bool
    _penalties: dict[bytes, float] = field(default_factory=dict)

    @property
    def fingerprint(self) -> bytes:
        digest = hashlib.sha256(repr((self.relations, self.charged)).encode())
        for variable in self.variables.values():
            digest.update(variable.starts.tobytes() + variable.ends.tobytes())
            digest.update(bytes(variable.feature.whole))
        return digest.digest()

    def uncharged(self) -> Placer:
        """This placer for a search whose score is not a distance."""
        return Placer(self.variables, self.relations, charged=False)

    def penalty(self, cell: Segments) -> float:
        """What the relations take from a cell's score; infinite if they cannot hold in it."""
        key = cell[[variable.index for variable in self.variables.values()]].tobytes()
        penalty = self._penalties.get(key)
        if penalty is None:
            if len(self._penalties) > _MOST_REMEMBERED:
                self._penalties.clear()
            penalty = self._penalties[key] = self._place(self._box(cell))[1]
        return penalty

    def values(self, cell: Segments) -> Point:
        """The related features' values in a cell that has a finite penalty."""
        found = self._place(self._box(cell))[0]
        return {
            name: v.feature.parse(found.get(name, MISSING)) for name, v in self.variables.items()
        }

    def is_possible(self) -> bool:
        """False if the relations cannot hold anywhere within the features' ranges."""
        box: _Box = {}
        for name, variable in self.variables.items():
            filled = variable.starts <= variable.ends
            if filled.any() and not is_missing(variable.near):
                box[name] = variable.starts[filled].min(), variable.ends[filled].max()
        relations = self._applicable(box)
        if not self._tighten(box, relations):
            return False
        wishes = {name: self.variables[name].near for name in box}
        return not box or bool(
            self._round(box, relations, wishes) or self._solve(box, relations, 0.0)
        )

    def _box(self, cell: Segments) -> _Box:
        return {
            name: (variable.starts.item(segment), variable.ends.item(segment))
            for name, variable in self.variables.items()
            if (segment := cell[variable.index]) < len(variable.starts)
        }

    def _applicable(self, box: _Box) -> list[Relation]:
        return [relation for relation in self.relations if relation.weights.keys() <= box.keys()]

    def _place(self, box: _Box) -> tuple[Point, float]:
        relations = self._applicable(box)
        wishes = {name: self._wish(name, *ends) for name, ends in box.items()}
        if all(relation.holds(wishes) for relation in relations):
            return wishes, 0.0
        least = self._distance({name: _clip(self.variables[name].near, *box[name]) for name in box})
        if not self._tighten(box, relations):
            return {}, math.inf
        if not self.charged and (values := self._round(box, relations, wishes)):
            return values, 0.0
        # HiGHS may overstep a limit by its tolerance; a margin then gives it room to be exact.
        for margin in (0.0, 1e-6):
            exact = self._solve(box, relations, margin)
            if not exact:
                break
            for extra_decimals in (1, 4, 12):
                rounded = {name: self._rounded(name, exact[name], extra_decimals) for name in box}
                if values := self._round(box, relations, rounded):
                    return values, max(0.0, self._distance(exact) - least) if self.charged else 0.0
        return {}, math.inf

    def _wish(self, name: str, low: float, high: float) -> float:
        feature, near = self.variables[name].feature, self.variables[name].near
        if is_missing(near):
            near = round((feature.low + feature.high) / 2, feature.decimals)
        return feature.nearest(round(near) if feature.whole and low < high else near, low, high)

    def _rounded(self, name: str, value: float, extra_decimals: int) -> float:
        variable = self.variables[name]
        if math.isclose(value, variable.near, rel_tol=1e-9):
            return variable.near
        return round(
            value, 0 if variable.feature.whole else variable.feature.decimals + extra_decimals
        )

    def _distance(self, values: Point) -> float:
        moved = ((self.variables[name], value) for name, value in values.items())
        return sum(v.cost * abs(value - v.near) for v, value in moved if not is_missing(v.near))

    def _tighten(self, box: _Box, relations: list[Relation]) -> bool:
        """Shrink a box, in place, by what each relation allows; False if it becomes empty."""
        for _ in range(_MOST_ROUNDS):
            before = dict(box)
            for relation in relations:
                for sign in (1, -1) if relation.equal else (1,):
                    weights = {name: sign * weight for name, weight in relation.weights.items()}
                    if not self._tighten_by(box, weights, sign * relation.limit):
                        return False
            if box == before:
                break
        return True

    def _tighten_by(self, box: _Box, weights: dict[str, float], limit: float) -> bool:
        least = {name: weight * box[name][weight < 0] for name, weight in weights.items()}
        for name, weight in weights.items():
            others = [term for other, term in least.items() if other != name]
            rounding = 2e-15 * (abs(limit) + sum(map(abs, others)))
            edge = (limit - sum(others) + rounding) / weight
            low, high = box[name]
            whole = self.variables[name].feature.whole and math.isfinite(edge)
            if weight > 0 and edge < high:
                high = math.floor(edge) if whole else edge
            elif weight < 0 and edge > low:
                low = math.ceil(edge) if whole else edge
            if low > high:
                return False
            box[name] = low, high
        return True

    def _round(self, box: _Box, relations: list[Relation], wishes: Point) -> Point:
        """Fix one value after another, each readable and near its wish; empty if that fails."""
        box = dict(box)
        # Whole numbers go first, so that what is left over falls to the others.
        for name in sorted(box, key=lambda name: not self.variables[name].feature.whole):
            feature = self.variables[name].feature
            decimals = 0 if feature.whole else feature.decimals + 1
            value = nearest_readable(wishes[name], *box[name], decimals)
            box[name] = value, value
            if not self._tighten(box, [r for r in relations if name in r.weights]):
                return {}
        values = {name: value for name, (value, _) in box.items()}
        return values if all(relation.holds(values) for relation in relations) else {}

    def _solve(self, box: _Box, relations: list[Relation], margin: float) -> Point:
        """The values of least distance, by HiGHS; empty if there are none."""
        from scipy.optimize import Bounds, LinearConstraint, milp

        variables, count = [self.variables[name] for name in box], len(box)
        low, high = np.array(list(box.values())).reshape(count, 2).T
        whole = np.array([v.feature.whole for v in variables]) & (low < high)
        # Columns in shares of their range, so that HiGHS's tolerances mean the same for all.
        units = np.where(whole, 1.0, [v.feature.width for v in variables])
        near = np.array([0.0 if is_missing(v.near) else v.near for v in variables]) / units
        costs = np.array([0.0 if is_missing(v.near) else v.cost for v in variables]) * units
        weights = np.array([[r.weights.get(name, 0.0) for name in box] for r in relations]) * units
        sizes = np.abs(weights).max(axis=1)
        limits = np.array([relation.limit for relation in relations]) / sizes
        equal, identity = np.array([relation.equal for relation in relations]), np.eye(count)
        rows = [
            LinearConstraint(
                np.hstack([weights / sizes[:, None], np.zeros_like(weights)]),
                np.where(equal, limits, -np.inf),
                np.where(equal, limits, limits - margin),
            ),
            # The second half of the columns are the distances.
            LinearConstraint(np.hstack([identity, -identity]), ub=near),
            LinearConstraint(np.hstack([identity, identity]), lb=near),
        ]
        zeros = np.zeros(count)
        result: Any = milp(
            np.append(zeros, costs / (costs.max() or 1)),
            constraints=rows,
            integrality=np.append(whole, zeros),
            bounds=Bounds(np.append(low / units, zeros), np.append(high / units, zeros + np.inf)),
            options={"mip_rel_gap": 0},
        )
        if result.x is None:
            return {}
        return dict(zip(box, np.clip(result.x[:count] * units, low, high).tolist(), strict=True))


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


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
    fits = (starts <= low) & (low <= high) & (high <= ends) & (not feature.whole)
    return np.where(fits, low, starts), np.where(fits, high, ends)
