"""More than one answer: the best with few changes, and really different near-best ones."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..model.constraints import Constraints
from ..model.ensemble import Model
from ..model.features import Point, Value, is_missing, same_value
from ..support.errors import ConstraintError
from .compile.aims import sign_of
from .compile.goals import Terms
from .compile.question import Question
from .effort import spending
from .optimum import find_optimum
from .results import SearchResult
from .targets import reach_target

# A number really differs from another if they are this share of the range apart.
_FAR = 0.2


def best_by_changes(
    model: Model,
    point: Mapping[Any, Value] | pd.Series,
    limits: Constraints | None = None,
    *,
    up_to: int = 3,
    goal: Literal["max", "min"] = "max",
    output: Hashable | None = None,
    **options: Any,
) -> list[SearchResult]:
    """The best result with at most 1, 2, … ``up_to`` features changed.

    Counts with which the limits cannot be met are left out; a result's count is
    ``result.limits.max_changes``. ``options`` are `optimize`'s ``time_limit``, which covers all
    the searches, ``client``, ``threads``, ``progress`` and ``cancel``.
    """
    limits = Constraints() if limits is None else limits
    most = _count("up_to", up_to)
    most = most if limits.max_changes is None else min(most, limits.max_changes)
    results: list[SearchResult] = []
    with spending(**options) as effort:
        for count in range(1, min(most, len(model.features)) + 1):
            question = Question(model, replace(limits, max_changes=count), point)
            aim = question.aim(model.output_index(output), sign_of(goal))
            seeds = [question.grid.cell(found.point) for found in results[-1:] if found.point]
            found = find_optimum(question, aim, effort, seeds=seeds)
            if found.point:
                results.append(found)
            if found.status == "cancelled":
                break
    return results


def alternatives(
    model: Model,
    found: SearchResult,
    limits: Constraints | None = None,
    *,
    count: int = 3,
    **options: Any,
) -> list[SearchResult]:
    """Up to ``count`` next-best answers that really differ from a result and from each other.

    After an optimum, each has some features in another category or a fifth of their range away:
    two of them, or one if fewer than three can change. After a reached target, each does without
    at least one of the features that each earlier answer changed. ``limits`` are the result's
    unless given, and ``options`` are as for `best_by_changes`.
    """
    target = None if found.status == "infeasible" else found.target
    results: list[SearchResult] = []
    with spending(**options) as effort:
        limits = found.limits if limits is None else limits
        question = Question(
            model, limits, found.start, None if found.target is None else found.costs or {}
        )
        aim = question.aim(model.output_index(found.output), sign_of(found.goal))
        rows: list[tuple[Terms, float]] = []
        while found.point and len(results) < _count("count", count):
            last = found.point
            if target is None:
                rows.append(_somewhere_else(question, last))
                found = find_optimum(question, aim, effort, rows)
            else:
                rows.append(_another_way(question, last))
                found = reach_target(question, aim, target, effort, rows)
            if found.point:
                results.append(replace(found, is_alternative=True))
            if found.status != "optimal":
                break
    return results


def _count(name: str, value: int) -> int:
    if not (hasattr(value, "__index__") and value >= 0):
        raise ConstraintError(f"{name} must be a whole number from 0 up, not {value!r}.")
    return value


def _another_way(question: Question, point: Point) -> tuple[Terms, float]:
    """The row that keeps at least one of a point's changed features at the start."""
    start, names = question.region.start, question.model.names
    changed = {
        index: terms
        for index, terms in question.changes.items()
        if not same_value(point[names[index]], start[names[index]])
    }
    return changed, 1 - len(changed)


def _somewhere_else(question: Question, point: Point) -> tuple[Terms, float]:
    """The row that takes enough features far from a point."""
    region, terms = question.region, {}
    for index, feature in enumerate(question.grid.features):
        value, far = point[feature.name], np.ones(feature.n_segments)
        if feature.levels or is_missing(value):
            far[feature.segment(value)] = 0
        else:
            # Each interval is judged at the value that a result would give it.
            near, (starts, ends) = region.start[feature.name], region.spans(index)
            values = np.minimum(np.maximum(value if is_missing(near) else near, starts), ends)
            far[:-1] = np.abs(values - value) >= _FAR * feature.width
        # A feature that no tree tests would make every answer look different.
        if (len(feature.cuts) or feature.levels) and far[region.allowed[region.part(index)]].any():
            terms[index] = far
    most = question.limits.max_changes
    return terms, 2 if min(len(terms), len(terms) if most is None else most) > 2 else 1
