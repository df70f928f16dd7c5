"""Other answers to the same question, by the model or by the data: simpler ones, or different."""

from dataclasses import replace
from typing import Literal, NamedTuple, Unpack

from ..model.ensemble import Model
from ..model.query import Query
from ..search.obstacles import nearest_miss
from ..search.options import Run, RunOptions, running
from ..search.results import SearchResult
from ..search.solving import search
from ..support.errors import ConstraintError
from .recommending import advise

type Variety = Literal["fewer", "alternatives"]

_MOST = 3


class Variants(NamedTuple):
    """``is_complete`` is False if the search was stopped, so that there may be others."""

    results: list[SearchResult]
    is_complete: bool


def variants_of(found: SearchResult, variety: Variety, **options: Unpack[RunOptions]) -> Variants:
    """The best with 1, 2 and 3 changes, as far as that is fewer; or three that really differ.

    With fewer changes a target may be missed: that result is the nearest miss, and infeasible.
    """
    with running(**options) as run:
        results = (_with_fewer if variety == "fewer" else _unlike)(found, run)
        return Variants(results, not run.is_spent)


def _with_fewer(found: SearchResult, run: Run) -> list[SearchResult]:
    results, query, locked = [], found.query, found.limits.locked
    moved = sum(change.feature not in locked for change in found.changes)
    for count in range(1, min(_MOST + 1, moved)):
        limited = replace(query, limits=replace(query.limits, max_changes=count))
        other = None if run.is_spent else _answer(found.model, limited, run)
        # Allowing one more change often does not help, which repeats a result.
        if other and len(other.changes) == count:
            results.append(other)
    return results


def _unlike(found: SearchResult, run: Run) -> list[SearchResult]:
    results = [found]
    while len(results) <= _MOST and not run.is_spent:
        earlier = tuple(one.point for one in results if one.point)
        other = _answer(found.model, replace(found.query, unlike=earlier), run)
        if other is None or other.status == "infeasible" or other.point in earlier:
            break
        results.append(other)
    return results[1:]


def _answer(model: Model, query: Query, run: Run) -> SearchResult | None:
    """A checked query's answer or nearest miss, unexplained; None if it has no point."""
    try:
        found = advise(model, query, run) if query.basis == "data" else search(model, query, run)
    except ConstraintError:
        return None
    if found.point is None and found.status == "infeasible" and query.has_target:
        found = replace(nearest_miss(found, run, search), status="infeasible", query=query)
    return found if found.point else None
