"""A query on its way to a recommendation: a short loop of searches on the opinions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ...analysis.realism.restrictions import Restrictions, restrictions_for
from ...model.combining import combine
from ...model.ensemble import Model
from ...model.features import Point
from ...model.query import Goal, Query
from ...search.obstacles import explained_miss, nearest_miss
from ...search.options import Run
from ...search.results import Blocker, SearchResult, Status, result_at
from ...search.solving import search, solve
from ...search.verifying import verify, violations
from ...search.worst_case import guaranteed_prediction
from ..recommendation import Recommendation
from .axes import numbers_at
from .opinions import Opinion
from .polishing import polished
from .tracing import landmarks, midpoints
from .views import Outlook, demands_of

# The deviations of room that a demand gets: each is tried if the one before leaves no setting.
ROOMS = (1.1, 0.55, 0.0)

_CORRECTIONS = 4
# A search finds its best point early, and a proof about traced trees is worth nothing.
_PATIENCE = 4.0


def models_own(model: Model, query: Query, run: Run, explain: bool) -> SearchResult:
    if not explain:
        found = search(model, query, run)
        if found.status == "infeasible" and query.has_target:
            found = replace(nearest_miss(found, run, search), status="infeasible")
        if found.point or found.status != "infeasible":
            return found
    return solve(model, query, **run.rest())


def _without_proof(
    model: Model, query: Query, run: Run, laws: Restrictions, patience: float
) -> SearchResult:
    """Search, but settle for the best so far if proving it takes more than so many seconds."""
    limit, soon = run.options.get("time_limit"), run.seconds + patience
    if limit is None or soon < limit:
        found = search(model, query, run.changed(time_limit=soon), restrictions=laws)
        if found.status != "time_limit":
            return found
        if found.point:
            return replace(found, status="optimal")
    return search(model, query, run, restrictions=laws)


def as_recommendation(found: SearchResult, query: Query, **more: Any) -> Recommendation:
    given: dict[str, Any] = {
        field.name: getattr(found, field.name) for field in fields(SearchResult)
    }
    given.update(more, query=query)
    return Recommendation(**given)


@dataclass(frozen=True, eq=False)
class Consultation:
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
        if found := self._up_to_cap():
            return found
        rooms = ROOMS if self._outlook(0).demands else ROOMS[-1:]
        for room in rooms:
            point, status = self._best(self._outlook(room))
            # The corrections may run out while the trees still flatter the point.
            is_short = point and query.has_target and not self._is_expected(point)
            if status != "infeasible" and not (is_short and status == "optimal"):
                found = self._result(point, status)
                verify(found)
                return found
        if query.has_target:
            return self._miss(explain)
        # Either the limits conflict, which this explains, or only the model meets the bounds.
        return self._unsupported(solve(model, query, **self.run.rest()))

    def _up_to_cap(self) -> Recommendation | None:
        """The answer where a goal runs into a bound on its own output; otherwise None.

        Countless settings come equally close to that bound, so it is treated as a target.
        """
        query, name = self.query, str(self.query.output)
        ends = query.limits.outputs.get(name, (None, None))[:: query.sign]
        opinion = self.opinions.get(self.model.output_index(name))
        if query.objective or query.has_target or ends[1] is None or opinion is None:
            return None
        outputs = {**query.limits.outputs}
        outputs[name] = (ends[0], None) if query.sign > 0 else (None, ends[0])
        uncapped = replace(query, limits=replace(query.limits, outputs=outputs))
        best = replace(self, query=uncapped).answer(explain=False)
        if best.point is None or self._has_room(best.point):
            return self._result(best.point, best.status)
        deviation = opinion.predict(numbers_at(self.model.features, [query.start]))[1].item()
        inner = opinion.family.outcome(
            opinion.family.margin_of(ends[1]) - query.sign * 3.5 * deviation
        )
        low, high = sorted((float(inner), ends[1]))
        band = replace(query, at_least=low, at_most=high, prices=None)
        point, status = replace(self, query=band)._best(
            Outlook(self.model, band, self.opinions, ROOMS[0])
        )
        return None if status == "infeasible" else self._result(point, status)

    def _has_room(self, point: Point) -> bool:
        shortfalls = self._outlook(ROOMS[0]).shortfalls_at(point)[0]
        return self._model_agrees(point) and bool((shortfalls <= 0).all())

    def _unsupported(self, found: SearchResult) -> Recommendation:
        return as_recommendation(found, self.query, objection="unsupported", bound=np.nan)

    def _outlook(self, room: float) -> Outlook:
        return Outlook(self.model, self.query, self.opinions, room)

    def _result(self, point: Point | None, status: Status, **more: Any) -> Recommendation:
        if point is None:
            return Recommendation(None, np.nan, np.nan, status, self.model, self.query, 0)
        return as_recommendation(
            result_at(self.model, self.query, point, status, 0), self.query, **more
        )

    def _is_met(self, point: Point) -> bool:
        """Whether the model and the data both say that a point needs no change."""
        return (
            self._model_agrees(point)
            and not violations(self.model, self.query, point)
            and self._is_expected(point)
            and not self.query.tolerances
        )

    def _is_expected(self, point: Point) -> bool:
        """Whether the expected outcomes meet the target and the bounds, without any room."""
        return bool((self._outlook(0).shortfalls_at(point)[0] <= 0).all())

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
        self,
        outlook: Outlook,
        views: Callable[[bool], Model],
        run: Run,
        extra: Any = 0.0,
        patience: float = _PATIENCE,
    ) -> SearchResult:
        """Search some views, and the model beside them only if it would otherwise object."""
        for with_model in (outlook.needs_model, True):
            model, query = views(with_model), outlook.restated(with_model, extra)
            found = _without_proof(model, query, run, self.laws, patience)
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
            if (shortfalls <= outlook.slack * deviations).all():
                break
            if point := self._at_landmarks(outlook, found.point):
                found = replace(found, point=point)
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

    def _at_landmarks(self, outlook: Outlook, point: Point) -> Point | None:
        """The changes carried on to the values that their trees describe, if that is enough.

        A search stops at the near edge of a segment, and a jump may begin further in.
        """
        model, query, further = self.model, self.query, dict(point)
        output, opinion = next(iter(self.opinions.items()))
        for feature, marks in zip(model.features, landmarks(model, output, opinion), strict=True):
            before, value = query.start[feature.name], point[feature.name]
            if not feature.levels and len(marks) and abs(value - before) > 0:
                mark = marks[midpoints(marks).searchsorted(value, "right")]
                if (mark - value) * (value - before) > 0:
                    further[feature.name] = feature.parse(mark.item())
        if further == point or query.tolerances or violations(model, query, further):
            return None
        shortfalls, deviations = outlook.shortfalls_at(further)
        return further if (shortfalls <= outlook.slack * deviations).all() else None

    def _polished(self, outlook: Outlook, point: Point) -> tuple[Point, Status]:
        # These searches take milliseconds, so a cluster would only slow them.
        run = self.run.changed(client=None, progress=None)
        status: Status = "optimal"
        deadline = run.seconds + _PATIENCE

        def step(nearby: Model) -> Point | None:
            nonlocal status
            if run.seconds > deadline:
                return None
            found = self._search(
                outlook,
                lambda both: combine([self.model, nearby]) if both else nearby,
                run,
                patience=_PATIENCE / 2,
            )
            status = "optimal" if found.status == "infeasible" else found.status
            return found.point if status == "optimal" else None

        return polished(outlook, self.laws, point, step), status

    def _miss(self, explain: bool) -> Recommendation:
        """The best that the data supports on the way to a target that is out of reach."""
        model, query, outlook = self.model, self.query, self._outlook(0)
        if model.output_index(query.output) not in self.opinions:
            return self._unsupported(models_own(model, query, self.run, explain))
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
        point = miss.point
        if point and not query.unlike and self._model_agrees(point) and self._is_expected(point):
            # Polishing got further than the traced trees, and far enough.
            return self._result(point, miss.status)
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
