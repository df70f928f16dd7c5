"""The work on some rows, which is the same in a thread and on a Dask worker."""

import math
import pickle
import threading
import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...analysis.realism.restrictions import Restrictions
from ...model.ensemble import Model
from ...model.features import Point, same_value
from ...model.query import Query
from ...search import presolve
from ...search.options import Run
from ...search.verifying import violations
from ...support.errors import ConstraintError, ExplorerError
from ...support.numbers import Floats
from ..estimating import estimate
from ..opinion.fitting import opinion_of
from ..recommending import adopt, advise
from .reading import Starts
from .relative import Reach, limits_at


class Answer(NamedTuple):
    """One row's result. ``changes`` has the new values, and is None if there is no point."""

    status: str
    changes: Point | None = None
    prediction: float = math.nan
    cost: float = math.nan
    reason: str = ""


@dataclass(eq=False)
class Adviser:
    """A checked query, to be asked from each row's start, with ``row_seconds`` for each.

    ``prepared`` is what `recommending.prepare` learned from the real outcomes.
    """

    model: Model
    query: Query
    reaches: list[Reach]
    row_seconds: float | None
    prepared: Mapping[Hashable, Any] = field(default_factory=dict)
    _is_warm: bool = False

    def already_there(self, starts: Starts, figures: list[Floats]) -> NDArray[np.bool_]:
        """Rows that are known, without a search, to obey the limits and to meet the target.

        ``figures`` are the predictions and, where there are real outcomes, the expected ones.
        """
        query = self.query
        if (
            not query.minimises_change
            or query.tolerances
            or (self.prepared and query.limits.outputs)
        ):
            return np.zeros(len(starts), np.bool_)
        low = -math.inf if query.at_least is None else query.at_least
        high = math.inf if query.at_most is None else query.at_most
        is_there = self._may_stay(starts)
        for values in figures:
            is_there &= (low <= values) & (values <= high)
        for name, value in query.limits.locked.items():
            is_there &= _is_among(starts.values[name], [value])
        if self._ties_features:
            for row in np.flatnonzero(is_there).tolist():
                is_there[row] = self._obeys(starts.point(self.model, row), {})
        return is_there

    def expect(self, values: Mapping[str, NDArray[Any]], rows: NDArray[np.bool_]) -> Floats | None:
        """The expected outcome and its range, shape (3, rows), for some rows; None if unknown."""
        model, output = self.model, self.model.output_index(self.query.output)
        if not self.prepared or opinion_of(model, output) is None:
            return None
        expected = np.full((3, len(rows)), math.nan)
        if rows.any():
            table = pd.DataFrame({name: own[rows] for name, own in values.items()})
            expected[:, rows] = estimate(model, table, output=self.query.output).to_numpy().T
        return expected

    def advise(
        self, starts: Starts, seconds: float, cancel: threading.Event | None = None
    ) -> dict[int, Answer]:
        """Answer rows, by position, for about this long; at least one unless it is cancelled."""
        deadline, known = time.monotonic() + seconds, dict[tuple[Any, ...], Answer]()
        answers = self._presolved(starts) if self._single_moves else {}
        for row in range(len(starts)):
            if row in answers:
                continue
            if answers and time.monotonic() > deadline:
                break
            start = starts.point(self.model, row)
            if (key := tuple(start.values())) not in known:
                if not self._is_warm:
                    # Compiling and learning the laws must not use up one row's time.
                    self._answer(start, 0, cancel)
                    self._is_warm = True
                known[key] = self._answer(start, self.row_seconds, cancel)
            if known[key].status == "cancelled":
                break
            answers[row] = known[key]
        return answers

    def query_at(self, start: Point) -> Query:
        """What is asked for one row."""
        query = self.query
        if query.minimises_change and query.at_least is not None and query.at_most is not None:
            prediction = self.model.predict(start).item(self.model.output_index(query.output))
            query = replace(query, goal="min" if prediction > query.at_most else "max")
        return replace(query, start=start, limits=limits_at(query.limits, self.reaches, start))

    def _answer(
        self, start: Point, seconds: float | None, cancel: threading.Event | None
    ) -> Answer:
        run = Run({"time_limit": seconds, "threads": 1, "cancel": cancel})
        try:
            found = advise(self.model, self.query_at(start), run)
        except ConstraintError as error:
            return Answer("infeasible", reason=str(error))
        except ExplorerError as error:
            return Answer("unreadable", reason=str(error))
        if run.is_cancelled or found.point is None:
            return Answer("cancelled" if run.is_cancelled else found.status)
        changes = {change.feature: change.after for change in found.changes}
        cost = math.nan if found.cost is None else found.cost
        return Answer(found.status, changes, found.prediction, cost)

    @cached_property
    def _single_moves(self) -> presolve.SingleMoves | None:
        if self.model.data is None and presolve.suits(self.query):
            return presolve.SingleMoves(self.model, self.query, Restrictions())
        return None

    def _presolved(self, starts: Starts) -> dict[int, Answer]:
        assert self._single_moves
        model, locked = self.model, self.query.limits.locked
        rows = np.flatnonzero(self._may_stay(starts))
        starts = starts.take(rows)
        numbers = np.full(starts.cells.shape, math.nan)
        for index, feature in enumerate(model.features):
            if feature.name in locked:
                starts.cells[:, index] = feature.segment(locked[feature.name])
            elif not feature.levels:
                numbers[:, index] = starts.values[feature.name]
        ends = {
            name: (reach.around(starts.values[name], 0), reach.around(starts.values[name], 1))
            for reach in self.reaches
            for name in [reach.feature.name]
        }
        moves, answers = self._single_moves.find(numbers, starts.cells, ends), {}
        for place in np.flatnonzero(moves.features >= presolve.ALREADY_THERE).tolist():
            changes = {
                name: value
                for name, value in locked.items()
                if not same_value(value, starts.values[name].item(place))
            }
            if (index := moves.features[place]) != presolve.ALREADY_THERE:
                changes[model.names[index]] = moves.values[place]
            if not self._ties_features or self._obeys(starts.point(model, place), changes):
                answer = Answer("optimal", changes, moves.predictions.item(place))
                answers[rows.item(place)] = answer
        return answers

    @property
    def _ties_features(self) -> bool:
        limits = self.query.limits
        return bool(limits.relations or limits.outputs or limits.realistic)

    def _obeys(self, start: Point, changes: Point) -> bool:
        return not violations(self.model, self.query_at(start), start | changes)

    def _may_stay(self, starts: Starts) -> NDArray[np.bool_]:
        """Rows whose unlocked values all obey their own features' limits."""
        limits, may_stay = self.query.limits, starts.faults == ""
        for name, (low, high) in limits.ranges.items():
            values = starts.values[name]
            if name not in limits.locked:
                may_stay &= values >= (-math.inf if low is None else low)
                may_stay &= values <= (math.inf if high is None else high)
        for name, listed in limits.levels.items():
            if name not in limits.locked:
                may_stay &= _is_among(starts.values[name], listed)
        for reach in self.reaches:
            values = starts.values[reach.feature.name]
            may_stay &= ~((reach.around(values, 0) > values) | (reach.around(values, 1) < values))
        return may_stay


def _is_among(values: NDArray[Any], listed: Any) -> NDArray[np.bool_]:
    return pd.Series(values).isin(listed).to_numpy()


def advise_on_worker(starts: Starts, seconds: float, adviser: bytes) -> dict[int, Answer]:
    """`Adviser.advise` as a Dask task."""
    with _UNPACKING:
        unpacked = _unpacked(adviser)
    return unpacked.advise(starts, seconds)


_UNPACKING = threading.Lock()


@lru_cache(maxsize=2)
def _unpacked(adviser: bytes) -> Adviser:
    # What is derived from the model is kept with it, so it must outlast the task.
    unpacked: Adviser = pickle.loads(adviser)
    adopt(unpacked.model, unpacked.prepared)
    return unpacked
