"""The setting whose worst case within the tolerances is best.

Whatever offset a setting is given, its worst case is no better. So demanding the objective and
the bounds of a few shifted copies of the model gives a true bound. Each answer's exact worst
case is then looked up and joins the copies, until an answer has no worse one (cutting planes).
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..analysis.realism.restrictions import Restrictions
from ..model.ensemble import Model
from ..model.features import Point, Segments
from ..model.query import Query
from ..model.shifting import Shift, Shifter
from .compile.formulation import Formulation
from .optimum import find_optimum
from .options import Run
from .progress import Progress
from .results import SearchResult
from .verifying import VerificationError
from .worst_case import ToleranceBox

_TIE = 1e-9
# A search that is stopped without a passing point gets this long to find any.
_GRACE_SECONDS = 0.5
_GRACE_ROUNDS = 8


class _Judgement(NamedTuple):
    """A point's objective at its worst, by how much it misses each bound, and the offsets."""

    objective: float
    shortfalls: dict[tuple[str, int], float]
    shifts: list[Shift]
    is_proved: bool


def find_robust(model: Model, query: Query, run: Run, laws: Restrictions) -> SearchResult:
    """The best point whose bounds on outputs hold, and whose objective counts, at their worst."""
    run.refuse_checkpoint("A search with tolerances")
    cuts, sign = _CuttingPlanes(model, query, laws), -1 if query.minimises_change else query.sign
    best: SearchResult | None = None
    bound, hints = sign * math.inf, list[Point]()
    while True:
        found = cuts.relaxed(query, run, hints)
        status, bound = found.status, sign * np.fmin(sign * bound, sign * found.bound).item()
        if found.point is None:
            break
        judged = cuts.judge(found.point, found.objective, run)
        if not judged.shortfalls and (not best or sign * (judged.objective - best.objective) >= 0):
            best = replace(found, objective=judged.objective)
        hints = [found.point, *([best.point] if best and best.point else [])]
        if status == "optimal" and not judged.is_proved:
            status = "cancelled" if run.is_cancelled else "time_limit"
        is_closed = best and sign * (bound - best.objective) <= _TIE * abs(bound)
        if status != "optimal" or not (judged.shortfalls or judged.shifts):
            break
        if is_closed and cuts.is_guarantee:
            break
        if not judged.shifts:
            raise VerificationError("A bound lies within rounding of a worst case; move it a bit.")
        cuts.shifts += judged.shifts
        known = (
            (best.point, best.prediction, best.objective) if best else (None, math.nan, math.nan)
        )
        run.report(lambda: Progress.at(*known, bound, run.seconds))  # noqa: B023
    if best is None and status != "infeasible":
        best = cuts.any_passing(hints)
    if not (query.objective or query.minimises_price):
        if best and status == "optimal":
            bound = best.objective
        elif query.minimises_change:
            bound = math.nan
    return replace(
        best or replace(found, point=None, prediction=math.nan, objective=math.nan),
        model=model,
        query=query,
        status=status,
        bound=math.nan if status == "infeasible" else bound,
        seconds=run.seconds,
        fewest_changes=found.fewest_changes,
    )


class _CuttingPlanes:
    def __init__(self, model: Model, query: Query, laws: Restrictions) -> None:
        self.model, self.query, self.laws = model, query, laws
        self.tolerances = query.parsed_tolerances(model)
        self.shifter, self.shifts = Shifter(model, self.tolerances), list[Shift]()
        self.is_guarantee = query.names_outputs(model) or not (query.objective or query.has_target)

    def relaxed(self, query: Query, run: Run, hints: list[Point]) -> SearchResult:
        """The best point for the copies so far or, at first, for the model as it is."""
        width, count = len(self.model.base), len(self.shifts)
        copies = tuple(width * number for number in range(bool(count), count + 1))
        formulation = Formulation(self.shifter.with_copies(self.shifts), query, self.laws, copies)
        return find_optimum(formulation, run.changed(progress=None), hints)

    def judge(self, point: Point, objective: float, run: Run) -> _Judgement:
        """Look up the exact worst cases of a point whose objective, as set, is given."""
        model, query = self.model, self.query
        box, cells, shortfalls = ToleranceBox(model, self.tolerances, point, run), [], {}
        for name, ends in query.without_target().limits.outputs.items():
            for sign, end in zip((1, -1), ends, strict=True):
                if end is not None:
                    worst, cell = box.extreme(model.output_index(name), -sign)
                    if sign * (end - worst) > 1e-12 * abs(end):
                        shortfalls[name, sign] = sign * (end - worst)
                        cells.append(cell)
        if self.is_guarantee and (formula := query.formula(model)):
            weights = np.array([formula.weights.get(name, 0.0) for name in model.outputs])
            lowest, cell = box.lowest_sum(query.sign * weights)
            objective += query.sign * lowest - weights @ model.margins(box.cell[None])[0]
            cells.append(cell)
        elif self.is_guarantee:
            objective, cell = box.extreme(model.output_index(query.output), -query.sign)
            cells.append(cell)
        shifts = {self._shift_to(box, cell) for cell in cells}.difference(self.shifts)
        return _Judgement(float(objective), shortfalls, sorted(shifts), box.is_proved)

    def _shift_to(self, box: ToleranceBox, cell: Segments) -> Shift:
        """A worst case at one end of a tolerance is likely to be at that end elsewhere too."""
        wanted = np.where(cell == box.low, -1, np.where(cell == box.high, 2**30, cell))
        return tuple(np.where(box.low == box.high, cell, wanted)[self.shifter.indices].tolist())

    def any_passing(self, hints: list[Point]) -> SearchResult | None:
        """Aim past the bounds by what the last point lacked, until one passes."""
        query, grace = self.query, Run({"time_limit": _GRACE_SECONDS, "threads": 1})
        for _ in range(_GRACE_ROUNDS):
            found = self.relaxed(query, Run({"time_limit": 0.0, "threads": 1}), hints)
            if found.point is None or grace.is_spent:
                break
            judged = self.judge(found.point, found.objective, grace)
            if not judged.shortfalls:
                return replace(found, objective=judged.objective)
            self.shifts += judged.shifts
            for (name, sign), shortfall in judged.shortfalls.items():
                aim = (
                    query.without_target().limits.outputs[name][sign < 0] or 0
                ) + sign * shortfall
                query = query.bounded(name, *((aim, None) if sign > 0 else (None, aim)))
        return None
