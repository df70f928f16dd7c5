"""The exact extremes of a prediction while the inputs are off by their tolerances."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..model.ensemble import Model
from ..model.features import Point, Segments, is_missing
from ..model.query import Query
from ..model.tolerances import Tolerance
from ..support.numbers import Floats
from .compile.builder import ProgramBuilder
from .compile.problem import Problem
from .compile.scores import score_of
from .options import Run
from .results import SearchResult


class Extreme(NamedTuple):
    """A value that nothing goes beyond, and the cell that has it or, if stopped, came nearest."""

    value: float
    cell: Segments


class ToleranceBox:
    """The cells that a set point can really be in: ``low <= cell <= high``.

    A real value need not be whole or within the limits, and a missing one stays missing.
    """

    def __init__(
        self,
        model: Model,
        tolerances: Mapping[str, Tolerance],
        point: Point,
        run: Run | None = None,
    ) -> None:
        self.model, self.cell, self.is_proved = model, model.locate(point), True
        self._run = (run or Run({})).changed(client=None, progress=None, checkpoint=None)
        self.low, self.high = self.cell.copy(), self.cell.copy()
        for name, tolerance in tolerances.items():
            index, value = model.feature_index(name), point[name]
            if not is_missing(value):
                ends = [tolerance.end(value, side) for side in (-1, 1)]
                self.low[index], self.high[index] = model.features[index].cuts.searchsorted(
                    ends, "right"
                )

    def extreme(self, output: int, sign: int) -> Extreme:
        """An output's highest (``sign`` 1) or lowest (-1) prediction."""
        builder, score = ProgramBuilder(self.model), score_of(self.model, output, sign)
        builder.add_score(score, weight=1.0)
        bound, cell = self._highest(builder)
        exact = self.model.apply_link(self.model.margins(cell[None])).item(output)
        return Extreme(exact if self.is_proved else score.prediction(bound), cell)

    def lowest_sum(self, weights: Floats) -> Extreme:
        """The lowest value of ``weights @ margins``."""
        builder = ProgramBuilder(self.model)
        builder.add_form({}, weight=1.0, margins=-weights)
        bound, cell = self._highest(builder)
        return Extreme(-bound, cell)

    def _highest(self, builder: ProgramBuilder) -> Extreme:
        offsets = self.model.trees.offsets
        sizes = np.diff(offsets)
        segments = np.arange(offsets[-1]) - np.repeat(offsets[:-1], sizes)
        allowed = (self.low.repeat(sizes) <= segments) & (segments <= self.high.repeat(sizes))
        problem = Problem(self.model.trees, builder.build(allowed, [], None, 0))
        outcome = self._run.search(problem, [self.cell])
        self.is_proved &= outcome.status == "optimal"
        return Extreme(outcome.bound, outcome.incumbent.cell if outcome.incumbent else self.cell)


def guaranteed_prediction(
    model: Model, query: Query, point: Point, output: str, sign: int
) -> float:
    """An output's prediction at a point, at its lowest (``sign`` 1) or highest within tolerance."""
    box = ToleranceBox(model, query.parsed_tolerances(model), point)
    return box.extreme(model.output_index(output), -sign).value


def worst_case_of(found: SearchResult) -> float:
    """See `SearchResult.worst_case`. With a bound on each side, the nearer one decides."""
    model, query, point = found.model, found.query, found.point
    if point is None:
        return math.nan
    is_own = not (query.objective or query.has_target) or found.status == "infeasible"
    if is_own or query.names_outputs(model):
        return found.objective
    low, high = query.without_target().limits.outputs.get(found.output, (None, None))
    ends = [(1, low), (-1, high)] if (low, high) != (None, None) else [(1, -math.inf)]
    worst = [
        (
            sign
            * ((value := guaranteed_prediction(model, query, point, found.output, sign)) - end),
            value,
        )
        for sign, end in ends
        if end is not None
    ]
    return min(worst)[1]
