"""Formulas over predictions that have a link, such as probabilities.

The engine adds up margins, so it cannot weigh such a prediction against the rest of a formula.
It can bound one, though. The best rest under each bound is a front, on which the optimum lies;
branch and bound over the prediction's range visits only the part that could hold it.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..model.ensemble import Model
from ..model.expressions import Expression
from ..model.query import Query
from .options import Run
from .progress import Progress
from .results import SearchResult
from .worst_case import guaranteed_prediction


def linked_outputs(model: Model, query: Query) -> list[str]:
    """The outputs in a query's formula that are not plain margins."""
    formula = query.formula(model)
    named = [term for term in (formula.weights if formula else ()) if term not in model.names]
    return [one.name for one in model.output_info if one.name in named and one.link != "identity"]


def just_past(value: float) -> float:
    """A bound that this prediction fails, in whatever order its trees are summed."""
    return value + 1e-9 * abs(value) + 1e-13


def find_with_links(
    model: Model, query: Query, run: Run, find: Callable[[Query, Run], SearchResult]
) -> SearchResult:
    """The best point for a formula with a linked output, by searches that bound that output."""
    run.refuse_checkpoint("A formula over a probability or another linked prediction")
    formula, name, sign = query.formula(model), linked_outputs(model, query)[0], query.sign
    assert formula
    # In these terms the formula is rate * level + rest, and all three are to be high.
    rate, way = abs(formula.weights[name]), sign * int(math.copysign(1, formula.weights[name]))
    others = {term: weight for term, weight in formula.weights.items() if term != name}
    rest, quiet = Expression(others, formula.constant), run.changed(progress=None)
    plain = query.without_target()
    top = find(replace(plain, objective=None, output=name, goal="max" if way > 0 else "min"), quiet)
    if top.point is None:
        return replace(
            top, query=query, bound=math.nan if top.status == "infeasible" else sign * math.inf
        )
    best, value, status = top, -math.inf, top.status
    # Each part of the range: minus its bound, its ends, its highest rest, and where to cut it.
    parts = [(-math.inf, -math.inf, way * top.bound, math.inf, 0.0)]
    if not others:
        value = rate * way * top.objective + sign * formula.constant
        parts = [(-rate * way * top.bound - sign * formula.constant, 0, 0, 0, 0)] * (
            status != "optimal"
        )
    while others and parts and -parts[0][0] > value:
        _, low, high, most, share = part = heapq.heappop(parts)
        low = max(low, just_past((value - most) / rate)) if math.isfinite(value) else low
        if low > high:
            continue
        level = low + share * (high - low) if share else low
        ends = (None, None) if math.isinf(level) else (level, None) if way > 0 else (None, -level)
        found = find(replace(plain, objective=str(rest)).bounded(name, *ends), quiet)
        reached = math.inf
        if found.point:
            reached = way * guaranteed_prediction(model, query, found.point, name, way)
            if rate * reached + sign * found.objective > value:
                best, value = found, rate * reached + sign * found.objective
        if found.status not in ("optimal", "infeasible"):
            heapq.heappush(parts, part)
            status = found.status
            break
        # Where an upper half held nothing, the lower one is searched from its very end.
        split = [(low, level, most, 0.5 * (reached <= high))] if share else []
        split += [(just_past(reached), high, sign * found.objective, 0.5)] if found.point else []
        for part_low, part_high, part_most, part_share in split:
            bound = rate * part_high + part_most
            heapq.heappush(parts, (-bound, part_low, part_high, part_most, part_share))
        run.report(lambda: _progress(_result(model, query, best, value, parts), run))  # noqa: B023
    return replace(_result(model, query, best, value, parts), status=status, seconds=run.seconds)


def _result(
    model: Model, query: Query, best: SearchResult, value: float, parts: Sequence[tuple[float, ...]]
) -> SearchResult:
    assert best.point
    prediction = model.predict(best.point).item(model.output_index(query.output))
    if math.isinf(value):
        value = query.sign * query.value_at(model, best.point, prediction)
    bound = max(value, -parts[0][0]) if parts else value
    objective, bound = query.sign * value, query.sign * bound
    return replace(best, query=query, prediction=prediction, objective=objective, bound=bound)


def _progress(found: SearchResult, run: Run) -> Progress:
    return Progress.at(found.point, found.prediction, found.objective, found.bound, run.seconds)
