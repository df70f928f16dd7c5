"""The setting that the data supports best."""

import threading
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Unpack

import numpy as np

from ..analysis.realism.restrictions import Restrictions, restrictions_for
from ..model.combining import combine
from ..model.constraints import NO_LIMITS, Constraints
from ..model.ensemble import Model
from ..model.features import Point
from ..model.query import Goal, Query, Start
from ..search.obstacles import explained_miss, nearest_miss
from ..search.options import Run, RunOptions, running
from ..search.progress import Progress
from ..search.results import Blocker, SearchResult, Status, result_at
from ..search.solving import search, solve
from ..search.verifying import verify, violations
from ..search.worst_case import guaranteed_prediction
from .opinion.opinions import Opinion
from .opinion.polishing import SLACK, polished
from .opinion.tracing import landmarks, traced
from .opinion.views import Outlook, demands_of, opinions_for
from .recommendation import Recommendation

__all__ = ["Recommendation", "adopt", "prepare", "recommend", "recommended"]

# The deviations of room that a demand gets: each is tried if the one before leaves no setting.
ROOMS = (1.1, 0.55, 0.0)

_CORRECTIONS = 4
_SECONDS_PER_REPORT = 0.1


def recommend(
    model: Model,
    limits: Constraints | None = None,
    goal: Goal = "max",
    *,
    start: Start | None = None,
    output: Hashable | None = None,
    objective: str | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
    costs: Mapping[str, float] | None = None,
    prices: Mapping[str, Any] | None = None,
    tolerances: Mapping[str, float | str] | None = None,
    **options: Unpack[RunOptions],
) -> Recommendation:
    """Find the setting that the real outcomes support best, and say what to expect there.

    `optimize` finds where the model's errors add up; this asks a second opinion on the model's
    table. It obeys the data's laws, makes only changes that earn their place, and leaves room
    for a target or a bound to come true. Without outcomes it adds only the laws.

    Parameters
    ----------
    model : Model
    limits, goal, start, output, objective, at_least, at_most, costs, prices, tolerances
        As for a `Query`.
    **options
        See `RunOptions`: ``time_limit``, ``client``, ``threads``, ``progress`` and ``cancel``.

    Returns
    -------
    Recommendation
        Its ``expected`` has the likely real outcome, and ``chance`` that of meeting a target.

    Raises
    ------
    ConstraintError
        If no input obeys the limits.

    Examples
    --------
    >>> found = ee.recommend(ee.demo(), ee.Constraints(locked={"age": 28}))
    >>> found.expected.low < found.expected.value < found.expected.high
    True
    """
    query = Query(
        goal=goal,
        objective=objective,
        output=output,
        at_least=at_least,
        at_most=at_most,
        limits=NO_LIMITS if limits is None else limits,
        start=start,
        costs=costs,
        prices=prices,
        tolerances=tolerances,
        basis="data",
    )
    return recommended(model, query, **options)


def recommended(model: Model, query: Query, **options: Unpack[RunOptions]) -> Recommendation:
    """`recommend` for a query."""
    with running(**options) as run:
        return advise(model, query.checked(model), run, explain=True)


def advise(model: Model, query: Query, run: Run, *, explain: bool = False) -> Recommendation:
    """`recommended` for loops: it takes a checked query, and names a blocker only if asked."""
    lawful = replace(query, limits=replace(query.limits, lawful=True), basis="model")
    try:
        opinions = _opinions(model, lawful, _ticker(run))
    except _Cancelled:
        return Recommendation(None, np.nan, np.nan, "cancelled", model, query, run.seconds)
    if not opinions:
        return _as_recommendation(_models_own(model, lawful, run, explain), query)
    run.refuse_checkpoint("A recommendation")
    laws = restrictions_for(model, lawful.limits, lawful.start)
    found = _Adviser(model, lawful, opinions, laws, _in_users_terms(model, query, run)).answer(
        explain
    )
    run.report(
        lambda: Progress.at(found.point, found.prediction, found.objective, np.nan, run.seconds)
    )
    return replace(found, query=query, cohort=laws.cohort, seconds=run.seconds)


def prepare(model: Model, query: Query) -> dict[Hashable, Any]:
    """Do the slow part of a checked query's recommendation; the result can be pickled."""
    prepared: dict[Hashable, Any] = {}
    for output, opinion in _opinions(model, query, lambda: None).items():
        prepared["opinion", output] = opinion
        prepared["landmarks", output] = landmarks(model, output, opinion)
        prepared["traced", output] = traced(model, output, opinion)
    return prepared


def adopt(model: Model, prepared: Mapping[Hashable, Any]) -> None:
    """Give a copy of a model what `prepare` found for the original."""
    for key, value in prepared.items():
        model.derived(key, lambda: value)  # noqa: B023


class _Cancelled(Exception):
    pass


def _ticker(run: Run) -> Callable[[], None]:
    """What a long fit calls now and then, to be heard of and to be stopped."""
    last, caller = -np.inf, threading.current_thread()

    def tick() -> None:
        nonlocal last
        if threading.current_thread() is caller and time.monotonic() - last >= _SECONDS_PER_REPORT:
            last = time.monotonic()
            run.report(lambda: Progress.at(None, np.nan, np.nan, np.nan, run.seconds))
        if run.is_cancelled:
            raise _Cancelled

    return tick


def _opinions(model: Model, query: Query, tick: Callable[[], None]) -> dict[int, Opinion]:
    opinions = opinions_for(model, query, tick)
    for output, opinion in opinions.items():
        traced(model, output, opinion, tick)
    return opinions


def _in_users_terms(model: Model, query: Query, run: Run) -> Run:
    """A run whose listener hears the model's predictions, and no bound."""
    listener = run.options.get("progress")
    if not callable(listener):
        return run

    def translate(progress: Progress) -> None:
        best = progress.point and result_at(model, query, progress.point, "time_limit", 0)
        values = (best.prediction, best.objective) if best else (np.nan, np.nan)
        listener(Progress.at(progress.point, *values, np.nan, run.seconds))

    return run.changed(progress=translate)


def _models_own(model: Model, query: Query, run: Run, explain: bool) -> SearchResult:
    if not explain:
        found = search(model, query, run)
        if found.status == "infeasible" and query.has_target:
            found = replace(nearest_miss(found, run, search), status="infeasible")
        if found.point or found.status != "infeasible":
            return found
    return solve(model, query, **run.rest())


def _as_recommendation(found: SearchResult, query: Query, **more: Any) -> Recommendation:
    given: dict[str, Any] = {
        field.name: getattr(found, field.name) for field in fields(SearchResult)
    }
    given.update(more, query=query)
    return Recommendation(**given)


@dataclass(frozen=True, eq=False)
class _Adviser:
    """One checked, lawful query on its way to an answer."""

    model: Model
    query: Query
    opinions: Mapping[int, Opinion]
    laws: Restrictions
    run: Run

    def answer(self, explain: bool) -> Recommendation:
        model, query = self.model, self.query
        if (
            query.minimises_change
            and not query.unlike
            and self._is_met(query.limits.origin(query.start))
        ):
            return self._result(query.limits.origin(query.start), "optimal")
        rooms = ROOMS if self._outlook(0).demands else ROOMS[-1:]
        for room in rooms:
            point, status = self._best(self._outlook(room))
            if status != "infeasible":
                found = self._result(point, status)
                verify(found)
                return found
        if query.has_target:
            return self._miss(explain)
        # Either the limits conflict, which this explains, or only the model meets the bounds.
        return self._unsupported(solve(model, query, **self.run.rest()))

    def _unsupported(self, found: SearchResult) -> Recommendation:
        return _as_recommendation(found, self.query, objection="unsupported", bound=np.nan)

    def _outlook(self, room: float) -> Outlook:
        return Outlook(self.model, self.query, self.opinions, room)

    def _result(self, point: Point | None, status: Status, **more: Any) -> Recommendation:
        if point is None:
            return Recommendation(None, np.nan, np.nan, status, self.model, self.query, 0)
        return _as_recommendation(
            result_at(self.model, self.query, point, status, 0), self.query, **more
        )

    def _is_met(self, point: Point) -> bool:
        """Whether the model and the data both say that a point needs no change."""
        return (
            self._model_agrees(point)
            and not violations(self.model, self.query, point)
            and bool((self._outlook(0).shortfalls_at(point)[0] <= 0).all())
            and not self.query.tolerances
        )

    def _model_agrees(self, point: Point) -> bool:
        model = self.model
        predictions = model.apply_link(model.margins(model.locate(point)[None]))[0]
        for output, side, end, _ in demands_of(model, self.query):
            prediction = predictions[output]
            if self.query.tolerances:
                prediction = guaranteed_prediction(
                    model, self.query, point, model.outputs[output], side
                )
            if side * (prediction - end) < 0:
                return False
        return True

    def _search(
        self, outlook: Outlook, views: Callable[[bool], Model], run: Run, extra: Any = 0.0
    ) -> SearchResult:
        """Search some views, and the model beside them only if it would otherwise object."""
        for with_model in (outlook.needs_model, True):
            found = search(
                views(with_model), outlook.restated(with_model, extra), run, restrictions=self.laws
            )
            if with_model or found.point is None or self._model_agrees(found.point):
                break
        return found

    def _best(self, outlook: Outlook) -> tuple[Point | None, Status]:
        found, extra = self._search(outlook, outlook.traced, self.run), 0.0
        # A search finds where the trees flatter the opinion, so it is asked for that much more.
        for turn in range(_CORRECTIONS if outlook.demands else 0):
            if found.point is None or found.status != "optimal":
                break
            shortfalls, deviations = outlook.shortfalls_at(found.point)
            if (shortfalls <= SLACK * deviations).all():
                break
            extra = extra + shortfalls.clip(0) * (1 + turn / 2)
            stricter = self._search(outlook, outlook.traced, self.run, extra)
            if stricter.point is None:
                is_close = (shortfalls <= outlook.room * deviations / 2).all()
                found = found if is_close or stricter.status != "infeasible" else stricter
                break
            found = stricter
        if found.point is None or found.status != "optimal" or self.query.minimises_change:
            return found.point, found.status
        return self._polished(outlook, found.point)

    def _polished(self, outlook: Outlook, point: Point) -> tuple[Point, Status]:
        # These searches take milliseconds, so a cluster would only slow them.
        run = self.run.changed(client=None, progress=None)
        status: Status = "optimal"

        def step(nearby: Model) -> Point | None:
            nonlocal status
            found = self._search(
                outlook, lambda both: combine([self.model, nearby]) if both else nearby, run
            )
            status = "optimal" if found.status == "infeasible" else found.status
            return found.point if status == "optimal" else None

        return polished(outlook, self.laws, point, step), status

    def _miss(self, explain: bool) -> Recommendation:
        """The best that the data supports on the way to a target that is out of reach."""
        model, query, outlook = self.model, self.query, self._outlook(0)
        if model.output_index(query.output) not in self.opinions:
            return self._unsupported(_models_own(model, query, self.run, explain))
        blocker = None
        if query.minimises_change and not (query.limits.outputs or outlook.needs_model):
            alone = search(
                outlook.traced(False), outlook.restated(False), self.run, restrictions=self.laws
            )
            if alone.point and (outlook.shortfalls_at(alone.point)[0] <= 0).all():
                return self._result(alone.point, "infeasible", objection="model disagrees")
            if explain and alone.status == "infeasible" and not alone.limits.outputs:
                blocker = self._blocker(alone)
        ends = sum(demand.is_target for demand in outlook.demands)
        furthest = outlook.demands[outlook.shortfalls_at(query.start)[0][:ends].argmax()]
        goal: Goal = "max" if furthest.side > 0 else "min"
        towards = replace(query, goal=goal, objective=None, at_least=None, at_most=None, unlike=())
        miss = replace(self, query=towards).answer(explain)
        status = "infeasible" if miss.status == "optimal" else miss.status
        return self._result(miss.point, status, blocker=blocker)

    def _blocker(self, unreached: SearchResult) -> Blocker | None:
        """The user's limit whose release would help most; the laws are not among those."""

        def lawful_search(model: Model, query: Query, run: Run) -> SearchResult:
            laws = restrictions_for(
                self.model, replace(query.limits, lawful=True, outputs={}), query.start
            )
            return search(model, query, run, restrictions=laws)

        lawless = replace(unreached.query, limits=replace(unreached.limits, lawful=False))
        return explained_miss(replace(unreached, query=lawless), self.run, lawful_search).blocker
