"""The trade-off between two goals."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Unpack, overload

import pandas as pd

from ..model.constraints import NO_LIMITS, Constraints
from ..model.ensemble import Model
from ..model.query import Goal, Query, Start
from ..search.options import RunOptions, running
from ..search.results import SearchResult, Status
from ..support.accounts import plain
from ..support.errors import ConstraintError
from .front_tracing import Tracer, goals_of

MAX_POINTS = 200


@dataclass(frozen=True, eq=False)
class Front(Sequence[SearchResult]):
    """Results of which none is better than another in both goals, by rising first goal.

    Attributes
    ----------
    values : tuple of (float, float)
        Each result's value of the two goals; with tolerances, outputs count at their worst.
    complete : bool
        Whether these are all. If not, they are an even spread of the front.
    status : {"optimal", "time_limit", "cancelled"}
        Whether the search came to its end. Each result is proved either way.

    Examples
    --------
    >>> front = ee.trade_off(ee.demo(), {"strength": "max", "cement": "min"}, max_points=3)
    >>> len(front), front.complete, front[0].prediction < front[-1].prediction
    (3, False, True)
    """

    results: tuple[SearchResult, ...] = field(repr=False)
    values: tuple[tuple[float, float], ...]
    complete: bool
    status: Status
    model: Model = field(repr=False)
    query: Query = field(repr=False)

    def __len__(self) -> int:
        return len(self.results)

    @overload
    def __getitem__(self, index: int) -> SearchResult: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[SearchResult]: ...
    def __getitem__(self, index: int | slice) -> SearchResult | Sequence[SearchResult]:
        return self.results[index]

    @property
    def goals(self) -> dict[str, Goal]:
        """The two formulas, each with its direction."""
        return dict(goals_of(self.query))

    def to_frame(self) -> pd.DataFrame:
        """A row per result: the value of each goal, then of each feature."""
        rows = [
            dict(zip(self.goals, values, strict=True)) | (found.point or {})
            for found, values in zip(self.results, self.values, strict=True)
        ]
        return pd.DataFrame(rows, columns=list(dict.fromkeys([*self.goals, *self.model.names])))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        points = [
            {"values": values, "point": found.point, "prediction": found.prediction}
            for found, values in zip(self.results, self.values, strict=True)
        ]
        entries = {"goals": self.goals, "status": self.status, "complete": self.complete}
        return plain(entries | {"points": points})

    def summary(self) -> str:
        """What the front spans and how sure it is, in plain sentences."""
        from ..wording.trade_offs import sentences

        return " ".join(sentences(self))

    def _repr_html_(self) -> str:
        from ..wording.trade_offs import front_html

        return front_html(self)


def trade_off(
    model: Model,
    goals: Mapping[Any, Goal],
    limits: Constraints | None = None,
    *,
    start: Start | None = None,
    output: Hashable | None = None,
    tolerances: Mapping[str, float | str] | None = None,
    max_points: int = MAX_POINTS,
    basis: Literal["model", "data"] = "model",
    **options: Unpack[RunOptions],
) -> Front:
    """Find every setting that cannot be improved in one goal without losing in the other.

    Parameters
    ----------
    goals : mapping of two formulas, or outputs, to "max" or "min"
    max_points : int
        A front with more is given as an even spread of this many.
    basis : {"model", "data"}
        With "data", each point is what `recommend` gives for a round level of the output.
    limits, start, output, tolerances, **options
        As for `optimize`.

    Examples
    --------
    >>> limits = ee.Constraints(free=["cement"])
    >>> front = ee.trade_off(ee.demo(), {"strength": "max", "0.11 * cement": "min"}, limits)
    >>> front.complete, front.to_frame()["cement"].is_monotonic_increasing
    (True, True)
    """
    if not (isinstance(goals, Mapping) and len(goals) == 2):
        raise ConstraintError(
            f"A trade-off has two goals, like {{'y': 'max', '2 * x': 'min'}}, not {goals!r}."
        )
    (first, goal), (second, other_goal) = goals.items()
    query = Query(
        objective=str(first),
        goal=goal,
        against=(str(second), other_goal),
        output=output,
        limits=limits or NO_LIMITS,
        start=start,
        tolerances=tolerances,
        basis=basis,
    )
    return front_of(model, query, max_points=max_points, **options)


def front_of(
    model: Model,
    query: Query,
    *,
    max_points: int = MAX_POINTS,
    on_point: Callable[[Front], None] | None = None,
    **options: Unpack[RunOptions],
) -> Front:
    """The front of a query with ``against``. ``on_point`` is given it again as it grows."""
    if not (hasattr(max_points, "__index__") and max_points >= 2):
        raise ConstraintError(f"max_points must be a whole number from 2 up, not {max_points!r}.")
    query = query.checked(model)
    with running(**options) as run:
        run.refuse_checkpoint("A trade-off")
        tracer = Tracer(model, query, run.changed(progress=None))
        for unexplored in tracer.trace(max_points):
            run.report(lambda: tracer.progress(unexplored))  # noqa: B023
            if on_point:
                on_point(_front(tracer))
        return _front(tracer)


def _front(tracer: Tracer) -> Front:
    rows, query = tracer.found(), tracer.query
    results, values = tuple(found for _, found in rows), tuple(pair for pair, _ in rows)
    # Without outcomes to go by, the front is the model's own, within the data's laws.
    query = replace(query, basis=results[0].query.basis) if results else query
    return Front(results, values, tracer.is_complete, tracer.status, tracer.model, query)
