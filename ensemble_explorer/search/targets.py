"""Reaching a target with the fewest and smallest changes."""

import math
import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ..model.constraints import Constraints
from ..model.ensemble import Model
from ..model.features import Segments, Value
from ..support.errors import ConstraintError, DataError
from .compile.aims import Aim
from .compile.goals import GoalBuilder, Terms
from .compile.problem import Candidate, Problem
from .compile.question import Question
from .effort import Effort, ProgressOption, spending
from .optimum import find_optimum, optimum_problem, require_point, result_of
from .results import Blocker, SearchResult
from .runtime.climbing import Climber
from .runtime.runner import Outcome


def counterfactual(
    model: Model,
    point: Mapping[Any, Value] | pd.Series,
    limits: Constraints | None = None,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    output: Hashable | None = None,
    costs: Mapping[str, float] | None = None,
    time_limit: float | None = None,
    client: Any = None,
    threads: int | None = None,
    progress: ProgressOption = None,
    cancel: threading.Event | None = None,
) -> SearchResult:
    """Find the fewest changes to a point that reach a target and, among those, the smallest move.

    Parameters
    ----------
    model : Model
    point : dict of feature to value, or a row of a table
    limits : Constraints, optional
    at_least, at_most : float
        The target; give one. For a class it is a probability from 0 to 1.
    costs : mapping of feature to float, optional
        A move is a share of the feature's range, or 1 for a change of category, times its
        cost, which is 1 unless given.
    output, time_limit, client, threads, progress, cancel
        As for `optimize`.

    Returns
    -------
    SearchResult
        ``"optimal"`` if the changes are proved minimal. ``"infeasible"`` if the target is proved
        out of reach: the point is then the nearest miss, and ``blocker`` the limit to release.
    """
    with spending(
        progress, time_limit=time_limit, client=client, threads=threads, cancel=cancel
    ) as effort:
        question = Question(model, limits, point, _checked_costs(model, costs))
        index = model.output_index(output)
        sign, target = _checked_target(model, index, at_least, at_most)
        aim = question.aim(index, sign)
        found = reach_target(question, aim, target, effort)
        if found.status != "infeasible":
            return found
        # Distance no longer matters, but values may still stay where they are.
        miss = require_point(find_optimum(question, aim, effort))
        blocker = _find_blocker(question, aim, miss, effort) if miss.status == "optimal" else None
        return replace(
            miss, status="infeasible", target=target, blocker=blocker, seconds=effort.seconds
        )


def _checked_target(
    model: Model, output: int, at_least: float | None, at_most: float | None
) -> tuple[int, float]:
    if (at_least is None) == (at_most is None):
        raise ConstraintError("Give the target as either at_least or at_most.")
    sign, target = (1, at_least) if at_most is None else (-1, at_most)
    if not hasattr(target, "__float__") or target is None or not math.isfinite(target):
        raise ConstraintError(f"The target must be a number, not {target!r}.")
    if model.output_info[output].probability and not 0 <= target <= 1:
        raise ConstraintError(
            f"The target {target:g} is not a probability; write 50% as 0.5, from 0 to 1."
        )
    return sign, float(target)


def _checked_costs(model: Model, costs: Mapping[str, float] | None) -> dict[str, float]:
    checked = {}
    for name, cost in (costs or {}).items():
        try:
            model.feature(name)
        except DataError as error:
            raise ConstraintError(str(error)) from None
        if not (hasattr(cost, "__float__") and 0 <= cost < math.inf):
            raise ConstraintError(f"The cost of {name!r} must be a number from 0 up, not {cost!r}.")
        checked[str(name)] = float(cost)
    return checked


def reach_target(
    question: Question,
    aim: Aim,
    target: float,
    effort: Effort,
    extra: Sequence[tuple[Terms, float]] = (),
) -> SearchResult:
    """Allow one change after another until the target is within reach, then move least.

    If it is out of reach, the status is ``"infeasible"`` and there is no point.
    """
    level, origin, region = aim.score_for(target), question.region.nearest_cell, question.region

    def problem_with(objective: Terms, max_changes: int | None) -> Problem:
        builder = GoalBuilder(question.grid)
        builder.add_aim(aim, level)
        builder.add_terms(objective, weight=1.0)
        return question.problem(
            builder, max_changes, extra, charged=objective is question.distances
        )

    def report(best: Candidate | None, _: float = 0.0) -> None:
        point = question.point(best.cell) if best else None
        prediction = math.nan if point is None else question.model.predict(point).item(aim.output)
        effort.report(point, prediction, math.nan)

    def count(cell: Segments) -> int:
        return int(((cell != region.home) | ~region.staying).sum())

    # Any way to the target shows that there is one, and is an answer if time runs out.
    problem = problem_with({}, question.limits.max_changes)
    outcome, fewest = effort.solve(problem, [origin], report), int((~region.staying).sum())
    if outcome.best:
        thrifty = Climber(problem_with(question.changes, None))
        thrifty.offer(outcome.best.cell, anchor=origin)
        known = thrifty.best or outcome.best
        for fewest in range(fewest, count(known.cell) + 1):  # noqa: B020
            problem = problem_with(question.distances, fewest)
            seeds = [known.cell] if fewest == count(known.cell) else [origin]
            outcome = effort.solve(problem, seeds, lambda best, _: report(best or known))
            if outcome.best or outcome.status != "optimal":
                break
        outcome = outcome if outcome.best else Outcome(known, math.inf, outcome.status, 0)
    found = result_of(question, aim, effort, problem, outcome, math.nan)
    effort.report(found.point, found.prediction, found.bound)
    return replace(found, target=target, costs=question.costs, fewest_changes=fewest)


def _find_blocker(
    question: Question, aim: Aim, miss: SearchResult, effort: Effort
) -> Blocker | None:
    """The one limit whose release lets the prediction go furthest, if any helps."""
    model, blocker, quiet = question.model, None, replace(effort, progress=None)
    to_beat = aim.score_for(miss.prediction + aim.sign * 1e-9 * abs(miss.prediction))
    for text, limits in _releases(model, question.limits):
        looser = Question(model, limits, question.start, {})
        looser_aim, origin = looser.aim(aim.output, aim.sign), looser.region.nearest_cell
        problem = optimum_problem(looser, looser_aim)
        outcome = quiet.solve(problem, [origin], to_beat=Candidate(to_beat, origin))
        if outcome.status != "optimal" or effort.is_spent:
            return None
        if outcome.best and outcome.best.score > to_beat:
            to_beat = outcome.best.score
            if aim.prediction(to_beat) != miss.prediction:
                blocker = Blocker(text, aim.prediction(to_beat), limits)
    return blocker


def _releases(model: Model, limits: Constraints) -> Iterator[tuple[str, Constraints]]:
    """Each single limit in words, with the limits that remain without it."""
    phrases = {
        "locked": "the lock on {}",
        "ranges": "the range of {}",
        "levels": "the limit on the categories of {}",
        "rise_only": "the rule that {} may only rise",
        "fall_only": "the rule that {} may only fall",
        "relations": "the relation {}",
        "outputs": "the bound on {}",
    }
    for key, phrase in phrases.items():
        entries = getattr(limits, key)
        for entry in entries:
            rest: Any = [other for other in entries if other != entry]
            if isinstance(entries, Mapping):
                rest = {other: entries[other] for other in rest}
            title = entry if key in ("relations", "outputs") else model.feature(entry).title
            yield phrase.format(title), replace(limits, **{key: rest})
    if limits.max_changes is not None:
        yield "the limit on the number of changes", replace(limits, max_changes=None)
    if limits.realistic:
        yield "staying realistic", replace(limits, realistic=False)
