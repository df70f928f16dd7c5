"""How far each value of an answer can move alone, within every limit, to the same prediction."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..analysis.local import segment_margins
from ..model.expressions import Category, products
from ..model.features import Feature, Point, Value, is_missing, same_value
from ..support.numbers import Floats, nearest_readable
from .compile.formulation import Formulation


@dataclass(frozen=True)
class Leeway:
    """Numbers from ``low`` to ``high``, both included and maybe infinite, or some ``levels``.

    With a ``step``, or with ``levels`` that are numbers, only those values in between count.
    """

    low: float = math.nan
    high: float = math.nan
    levels: tuple[Value, ...] = ()
    step: float | None = None
    text: str = ""

    @property
    def has_room(self) -> bool:
        """Whether any other value gives the same prediction."""
        return len(self.levels) > 1 or self.low < self.high


def find_leeway(formulation: Formulation, point: Point) -> dict[str, Leeway]:
    """Each feature's leeway at a point that obeys a formulation's limits."""
    region, limits = formulation.region, formulation.query.limits
    cell = formulation.grid.locate(point)
    same = _same_segments(formulation, cell) & region.allowed
    changed = {name for name, value in point.items() if not same_value(value, region.start[name])}
    may_add = limits.max_changes is None or len(changed) < limits.max_changes
    values = dict(
        zip(formulation.model.outputs, formulation.model.predict(point).ravel(), strict=True)
    )
    leeway = {}
    for index, feature in enumerate(formulation.grid.features):
        value, own = point[feature.name], same[region.part(index)]
        if is_missing(value):
            leeway[feature.name] = Leeway(levels=(value,) if feature.levels else ())
        elif not (limits.may_move(feature.name) and (may_add or feature.name in changed)):
            leeway[feature.name] = (
                Leeway(levels=(value,)) if feature.levels else Leeway(value, value)
            )
        elif feature.levels:
            leeway[feature.name] = _labels(formulation, feature, values | point, own)
        else:
            leeway[feature.name] = _interval(formulation, index, values | point, own[:-1])
    return leeway


def _same_segments(formulation: Formulation, cell: NDArray[np.int32]) -> NDArray[np.bool_]:
    """The segments to which one feature can go with the same result and all outputs in bounds."""
    grid, query = formulation.grid, formulation.query
    if query.tolerances:
        # Other segments have other neighbours, and with them another worst case.
        return np.isin(np.arange(grid.trees.offsets[-1]), grid.trees.offsets[:-1] + cell)
    margins, current = segment_margins(grid, cell)
    named = {term for relation in formulation.relations for term in relation.weights}
    named.update(formulation.formula.weights if formulation.formula else ())
    kept = [i for i, name in enumerate(grid.outputs) if i == formulation.output or name in named]
    coupled = [other for index in kept for other in grid.coupled_outputs(index)]
    same = (margins[:, coupled] == current[coupled]).all(axis=1)
    predictions: Floats = grid.apply_link(margins) if query.limits.outputs else margins
    for name, (low, high) in query.limits.outputs.items():
        own = predictions[:, formulation.model.output_index(name)]
        same &= (own >= (-math.inf if low is None else low)) & (
            own <= (math.inf if high is None else high)
        )
    judges = formulation.region.restrictions.judges
    for index, (_, level) in enumerate(judges, len(formulation.model.outputs)):
        same &= margins[:, index] >= level
    return same


def _labels(
    formulation: Formulation, feature: Feature, values: Point, same: NDArray[np.bool_]
) -> Leeway:
    name = feature.name
    relations = [
        relation
        for relation in formulation.relations
        if any(isinstance(term, Category) and term.feature == name for term in relation.weights)
    ]
    levels = [
        level
        for level, is_same in zip(feature.levels, same, strict=False)
        if is_same and all(relation.holds(values | {name: level}) for relation in relations)
    ]
    return Leeway(levels=tuple(levels if values[name] in levels else [*levels, values[name]]))


def _interval(
    formulation: Formulation, index: int, values: Point, same: NDArray[np.bool_]
) -> Leeway:
    feature, domain = formulation.grid.features[index], formulation.region.domain(index)
    value, (starts, ends) = values[feature.name], domain.spans
    here = feature.segment(value)
    # An interval without any allowed value is no obstacle.
    walls = np.flatnonzero(~same & (starts <= ends))
    first = int(walls[walls < here].max(initial=-1)) + 1
    stop = int(walls[walls > here].min(initial=len(same)))
    low, high = _allowed_by_relations(formulation, feature.name, values)
    low = max(low, domain.low, feature.edges.item(first))
    high = min(
        high,
        domain.high,
        math.nextafter(feature.edges.item(stop), -math.inf) if stop < len(same) else math.inf,
    )
    if not low <= value <= high:
        return Leeway(value, value)
    if domain.choices is not None:
        numbers = {
            value,
            *domain.choices[(low <= domain.choices) & (domain.choices <= high)].tolist(),
        }
        return Leeway(min(numbers), max(numbers), tuple(map(feature.parse, sorted(numbers))))
    decimals = 0 if feature.whole else feature.decimals + 1
    if math.isfinite(low) and low != domain.low:
        low = nearest_readable(-math.inf, low, value, decimals)
    if math.isfinite(high) and high != domain.high:
        high = nearest_readable(math.inf, value, high, decimals)
    if domain.multiples:
        low, high = min(domain.multiples.ceil(low), value), max(domain.multiples.floor(high), value)
    return Leeway(float(low), float(high), step=formulation.query.limits.steps.get(feature.name))


def _allowed_by_relations(
    formulation: Formulation, name: str, values: Point
) -> tuple[float, float]:
    value, low, high = values[name], -math.inf, math.inf
    for relation in formulation.relations:
        if weight := relation.weights.get(name):
            spare = relation.limit - math.fsum(products(relation.weights, values))
            if relation.equal:
                return value, value
            # With a missing value in it, a law does not apply, and these comparisons fail.
            edge = value + max(spare, 0.0) / weight
            low, high = (low, min(high, edge)) if weight > 0 else (max(low, edge), high)
    return low, high
