"""The advice for one block of a table, as it comes in."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...model.features import Feature
from ...model.query import Query
from ...support.numbers import Floats
from .advisers import Adviser, Answer
from .reading import read_starts

STATUSES = pd.CategoricalDtype(["optimal", "infeasible", "time_limit", "cancelled", "unreadable"])
VERDICTS = pd.CategoricalDtype(
    ["already there", "advised", "out of reach", "out of time", "stopped", "unreadable"]
)


class Block:
    """Rows and their answers. A row that has none yet has an empty status."""

    def __init__(self, adviser: Adviser, rows: pd.DataFrame, *, is_read: bool = True) -> None:
        model, count = adviser.model, len(rows)
        self.rows, self._adviser = rows, adviser
        self.starts = starts = read_starts(model, rows if is_read else rows.iloc[:0])
        self.status = np.full(count, "", object)
        self._reason = np.full(count, "", object)
        self._before, self._prediction, self._cost = np.full((3, count), math.nan)
        self._changes = np.zeros(count, np.int64)
        self._has_point = np.zeros(count, np.bool_)
        self._points = {name: np.resize(own, count) for name, own in starts.values.items()}
        is_readable = starts.faults == "" if is_read else np.zeros(count, np.bool_)
        self._expected = adviser.expect(self._points, is_readable)
        if not is_read:
            return
        self.status[~is_readable], self._reason[:] = "unreadable", starts.faults
        predictions = model.apply_link(model.margins(starts.cells[is_readable]))
        self._before[is_readable] = predictions[:, model.output_index(adviser.query.output)]
        expected = [] if self._expected is None else [self._expected[0]]
        is_there = adviser.already_there(starts, [self._before, *expected])
        self.status[is_there], self._has_point[is_there] = "optimal", True
        self._prediction[is_there] = self._before[is_there]
        self._cost[is_there] = 0 if adviser.query.prices else math.nan

    def record(self, row: int, answer: Answer) -> None:
        for name, value in (answer.changes or {}).items():
            self._points[name][row] = value
        self._changes[row], self._has_point[row] = (
            len(answer.changes or ()),
            answer.changes is not None,
        )
        self._prediction[row], self._cost[row] = answer.prediction, answer.cost
        self._reason[row] = answer.reason
        self.status[row] = answer.status

    def restore(self, points: pd.DataFrame, results: pd.DataFrame) -> None:
        """Take over what an earlier run on the same rows had settled."""
        done = results["status"].isin(["optimal", "infeasible"]).to_numpy()
        for name, own in read_starts(self._adviser.model, points[done]).values.items():
            self._points[name][done] = own
        self._has_point[done] = results["prediction"].notna()[done]
        for name, own in self._columns().items():
            own[done] = results[name][done]

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {
            "status": self.status,
            "before": self._before,
            "prediction": self._prediction,
            "changes": self._changes,
            "cost": self._cost,
            "reason": self._reason,
        }

    def points(self) -> pd.DataFrame:
        """The advised values; missing for a row that has none."""
        columns = {}
        for feature in self._adviser.model.features:
            values = np.where(self._has_point, self._points[feature.name], np.nan)
            columns[feature.name] = _labels(feature, values) if feature.levels else values
        return pd.DataFrame(columns).set_axis(self.rows.index)

    def results(self, unanswered: str) -> pd.DataFrame:
        """The results so far, with a status for the rows that have no answer."""
        results = pd.DataFrame(self._columns()).astype({"reason": "str"})
        status = pd.Categorical(
            np.where(self.status == "", unanswered, self.status), dtype=STATUSES
        )
        is_there = (status == "optimal") & (self._changes == 0)
        verdict = pd.Categorical.from_codes(status.codes + ~is_there, dtype=VERDICTS)
        gain = gains(self._adviser.query, self._before, self._prediction)
        reason = results.pop("reason")
        results = results.assign(status=status, gain=gain, verdict=verdict, reason=reason)
        return results.assign(**self._expectations()).set_axis(self.rows.index)

    def _expectations(self) -> dict[str, Floats]:
        changed = self._adviser.expect(self._points, self._changes > 0)
        if self._expected is None or changed is None:
            return {}
        before = self._expected[0]
        value, low, high = np.where(self._has_point & (self._changes == 0), self._expected, changed)
        gain = gains(self._adviser.query, before, value)
        names = "expected_before", "expected", "low", "high", "expected_gain"
        return dict(zip(names, (before, value, low, high, gain), strict=True))


def gains(query: Query, before: Floats, after: Floats) -> Floats:
    """How far a value moves the wanted way, which for a band depends on where it was."""
    sign: Any = query.sign
    if query.has_target:
        sign = 1 if query.at_most is None else -1
        sign = np.where(before < query.at_least, 1, sign) if query.at_least is not None else sign
    return sign * (after - before) + 0.0


def _labels(feature: Feature, values: NDArray[np.object_]) -> pd.Categorical:
    """Labels in the model's order, and after them any that it never saw."""
    codes, found = pd.factorize(values)
    labels = dict.fromkeys([*feature.levels, *found])
    places = {label: place for place, label in enumerate(labels)}
    lookup = np.array([*(places[label] for label in found), -1])
    return pd.Categorical.from_codes(lookup[codes], pd.Index(list(labels), tupleize_cols=False))
