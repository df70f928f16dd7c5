"""The usual questions, each a query or a short loop of them."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Unpack

from ..model.constraints import NO_LIMITS, Constraints
from ..model.ensemble import Model
from ..model.query import Goal, Query, Start
from ..support.errors import ConstraintError
from .options import RunOptions, running
from .results import SearchResult
from .solving import search, solve

type Prices = Mapping[str, Any] | None
type Tolerances = Mapping[str, float | str] | None


def optimize(
    model: Model,
    limits: Constraints | None = None,
    goal: Goal = "max",
    *,
    objective: str | None = None,
    output: Hashable | None = None,
    start: Start | None = None,
    prices: Prices = None,
    tolerances: Tolerances = None,
    **options: Unpack[RunOptions],
) -> SearchResult:
    """Find the input with the highest or lowest prediction, and prove that none is better.

    With an ``objective``, that formula is optimised instead. The arguments are those of `Query`,
    and the options, the result and the errors those of `solve`.

    Examples
    --------
    >>> limits = ee.Constraints(locked={"age": 28}, outputs={"strength": (45, None)})
    >>> found = ee.optimize(ee.demo(), limits, "min", objective="0.11 * cement + 0.06 * slag")
    >>> found.status, found.prediction >= 45
    ('optimal', True)
    """
    query = Query(
        goal=goal,
        objective=objective,
        output=output,
        limits=limits or NO_LIMITS,
        start=start,
        prices=prices,
        tolerances=tolerances,
    )
    return solve(model, query, **options)


def counterfactual(
    model: Model,
    point: Start,
    limits: Constraints | None = None,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    output: Hashable | None = None,
    costs: Mapping[str, float] | None = None,
    prices: Prices = None,
    tolerances: Tolerances = None,
    **options: Unpack[RunOptions],
) -> SearchResult:
    """Reach a target from a point at the lowest price or, without prices, by the fewest changes.

    Among the fewest changes the smallest move wins: a share of the feature's range, or 1 for
    another category, times its entry in ``costs``. The arguments are those of `Query`.

    Returns
    -------
    SearchResult
        ``"infeasible"`` if the target is proved out of reach: the point is then the nearest miss,
        and ``blocker`` the limit to release.

    Examples
    --------
    >>> model = ee.demo()
    >>> found = ee.counterfactual(model, model.row(7), at_least=45, at_most=50)
    >>> found.status, 45 <= found.prediction <= 50
    ('optimal', True)
    """
    if at_least is None and at_most is None:
        raise ConstraintError("Give the target as at_least or at_most, or both for a band.")
    query = Query(
        output=output,
        at_least=at_least,
        at_most=at_most,
        limits=limits or NO_LIMITS,
        start=point,
        costs=costs,
        prices=prices,
        tolerances=tolerances,
    )
    return solve(model, query, **options)


def best_by_changes(
    model: Model,
    point: Start,
    limits: Constraints | None = None,
    *,
    up_to: int = 3,
    goal: Goal = "max",
    output: Hashable | None = None,
    **options: Unpack[RunOptions],
) -> list[SearchResult]:
    """The best result with at most 1, 2, … ``up_to`` features changed.

    Counts with which the limits cannot be met are left out; a result's count is
    ``result.limits.max_changes``. A ``time_limit`` covers all the searches.

    Examples
    --------
    >>> model = ee.demo()
    >>> [len(found.changes) for found in ee.best_by_changes(model, model.row(7), up_to=2)]
    [1, 2]
    """
    query = Query(goal=goal, output=output, limits=limits or NO_LIMITS, start=point)
    return with_few_changes(model, query, up_to, **options)


def with_few_changes(
    model: Model, query: Query, up_to: int, **options: Unpack[RunOptions]
) -> list[SearchResult]:
    """`best_by_changes` for any query."""
    query, results = query.checked(model), list[SearchResult]()
    counts = _count("up_to", up_to), len(model.features), query.limits.max_changes
    with running(**options) as run:
        run.refuse_checkpoint("The best by number of changes")
        for count in range(1, min(most for most in counts if most is not None) + 1):
            limited = replace(query, limits=replace(query.limits, max_changes=count))
            found = search(
                model, limited, run, hints=[one.point for one in results[-1:] if one.point]
            )
            results += [found] if found.point else []
            if found.status == "cancelled":
                break
    return results


def alternatives(
    model: Model,
    found: SearchResult,
    limits: Constraints | None = None,
    *,
    count: int = 3,
    **options: Unpack[RunOptions],
) -> list[SearchResult]:
    """Up to ``count`` next-best answers that really differ from a result and from each other.

    After an optimum, each has some features in another category or a fifth of their range away:
    two of them, or one if fewer than three can change. After a reached target, each does without
    at least one of the features that each earlier answer changed. ``limits`` are the result's
    unless given.

    Examples
    --------
    >>> best = ee.optimize(model := ee.demo())
    >>> [other.prediction < best.prediction for other in ee.alternatives(model, best, count=2)]
    [True, True]
    """
    query = replace(found.query, limits=limits or found.limits, basis="model", against=None)
    if found.status == "infeasible":
        query = replace(query, objective=None, at_least=None, at_most=None, costs={})
    query, results = query.checked(model), list[SearchResult]()
    with running(**options) as run:
        run.refuse_checkpoint("A list of alternatives")
        while found.point and len(results) < _count("count", count):
            query = replace(query, unlike=(*query.unlike, found.point))
            found = search(model, query, run)
            results += [found] if found.point else []
            if found.status != "optimal":
                break
    return results


def _count(name: str, value: int) -> int:
    if not (hasattr(value, "__index__") and value >= 0):
        raise ConstraintError(f"{name} must be a whole number from 0 up, not {value!r}.")
    return value
