"""What a report is about: each scenario with its answers, which are searched for if need be."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..advice.answering import answer
from ..advice.recommendation import Recommendation
from ..advice.trade_offs import Front
from ..model.constraints import Constraints
from ..model.ensemble import Model
from ..model.features import Point
from ..model.query import Query
from ..model.scenarios import Scenario, checked_scenarios, unused_name
from ..search.options import RunOptions
from ..search.results import SearchResult
from ..search.solving import solve
from ..support.errors import ConstraintError, DataError
from ..support.progress import waiting
from .advice import Advice

_MOST_ROWS_TRIED = 50
# The model's own best is only there for comparison, so it gets no more than this.
_COMPARING_SECONDS = 3.0


@dataclass
class Case:
    """A scenario that fits the model, with its answers."""

    scenario: Scenario
    advice: list[Advice] = field(default_factory=list)

    @property
    def is_answered(self) -> bool:
        """Any answer will do for a scenario that asks no more than for a direction."""
        asked = _demands(self.scenario.query)
        return any(asked == (None,) * 4 or asked == _demands(one.query) for one in self.advice)

    def output(self, model: Model) -> int:
        """The output that was searched or chosen; otherwise the likeliest class, or the first."""
        if (
            name := self.advice[0].query.output if self.advice else self.scenario.output
        ) is not None:
            return model.output_index(name)
        is_classifier = all(output.probability for output in model.output_info)
        return int(model.predict(self.scenario.point).argmax()) if is_classifier else 0


def _demands(query: Query) -> tuple[Any, ...]:
    return query.objective, query.at_least, query.at_most, query.against


def cases_of(
    model: Model,
    scenarios: Scenario | Iterable[Scenario],
    results: Sequence[Any],
    *,
    advise: bool,
    options: RunOptions,
) -> list[Case]:
    """The scenarios, then the results' other starting points; or else a typical row."""
    cases = [Case(scenario) for scenario in checked_scenarios(model, scenarios)]
    for result in results:
        _place(model, cases, result)
    if not cases:
        limits = Constraints(realistic=model.data is not None)
        cases.append(Case(Scenario("A typical case", model.typical_point(), limits).checked(model)))
    cancel = options.get("cancel")
    for case in cases if advise else ():
        if not (cancel and cancel.is_set()):
            own = case.advice + ([] if case.is_answered else [_searched(model, case, options)])
            case.advice = [_with_models_best(advice, options) for advice in own]
    return cases


def _place(model: Model, cases: list[Case], result: Any) -> None:
    """Put a result under the scenario that it started from, which is added if there is none."""
    if (
        not isinstance(result, SearchResult | Front)
        or result.model.fingerprint != model.fingerprint
    ):
        raise DataError("Give as results what recommend or another search found for this model.")
    for case in cases:
        for place, advice in enumerate(case.advice):
            if isinstance(advice.found, Front) and result in advice.found.results:
                case.advice[place] = advice._replace(other=result)
                return
    query = result.query
    name = row_name(model, query.start) or "Starting point"
    name = unused_name(name, (case.scenario.name for case in cases))
    start = Scenario(name, query.start, query=replace(query, start=None)).checked(model)
    same = (
        case
        for case in cases
        if (case.scenario.question.start, case.scenario.limits) == (start.point, start.limits)
    )
    if (owner := next(same, None)) is None:
        cases.append(owner := Case(start))
    owner.advice.append(Advice(query, result))


def row_name(model: Model, point: Point) -> str | None:
    """Such as "Row 12", if the point is that row of the data and no other."""
    if model.data is None:
        return None
    alike = np.flatnonzero((model.data_cells == model.cell(point)).all(axis=1))
    rows = [row for row in alike[:_MOST_ROWS_TRIED].tolist() if model.row(row) == point]
    return f"Row {rows[0] + 1:,}" if len(rows) == 1 else None


def _searched(model: Model, case: Case, options: RunOptions) -> Advice:
    """The scenario's own question, which is put to the data wherever there is some."""
    query = replace(case.scenario.question, output=model.outputs[Case(case.scenario).output(model)])
    if model.data is not None and not query.against:
        query = replace(query, basis="data")
    query, seconds = query.checked(model), options.get("time_limit") or math.inf
    try:
        with waiting("Searching") as advance:
            watched = RunOptions(progress=lambda now: advance(min(now.seconds / seconds, 1)))
            return Advice(query, answer(model, query, **options | watched))
    except ConstraintError as error:  # One impossible scenario must not cost the whole report.
        return Advice(query, str(error))


def _with_models_best(advice: Advice, options: RunOptions) -> Advice:
    found = advice.found
    if isinstance(found, Recommendation) and found.changes and found.status != "infeasible":
        seconds = min(options.get("time_limit") or math.inf, _COMPARING_SECONDS)
        query: Query = replace(advice.query, basis="model")
        with suppress(ConstraintError):
            best = solve(found.model, query, **options | RunOptions(time_limit=seconds))
            if best.point and best.status != "infeasible":
                return advice._replace(other=best)
    return advice
