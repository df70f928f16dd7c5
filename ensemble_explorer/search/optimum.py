"""The highest or lowest prediction within limits."""

import math
import os
import threading
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..model.constraints import Constraints
from ..model.ensemble import Model
from ..model.features import Segments, Value
from ..support.errors import ConstraintError
from .compile.aims import Aim, sign_of
from .compile.goals import GoalBuilder, Terms
from .compile.problem import Candidate, Problem
from .compile.question import Question
from .effort import Effort, ProgressOption, spending
from .results import SearchResult
from .runtime.climbing import Climber
from .runtime.runner import Outcome


def optimize(
    model: Model,
    limits: Constraints | None = None,
    goal: Literal["max", "min"] = "max",
    *,
    output: Hashable | None = None,
    start: Mapping[Any, Value] | pd.Series | None = None,
    time_limit: float | None = None,
    client: Any = None,
    threads: int | None = None,
    progress: ProgressOption = None,
    cancel: threading.Event | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> SearchResult:
    """Find the input with the highest or lowest prediction, and prove that none is better.

    Parameters
    ----------
    model : Model
    limits : Constraints, optional
    goal : {"max", "min"}
    output : name, class label or position
        Needed if the model has several. For a class, its probability is the goal.
    start : point, optional
        Where the user is; by default a typical row. Values stay as near to it as they can.
    time_limit : float, optional
        Seconds after which the best so far is returned, with its bound.
    client : distributed.Client, optional
        Search on this Dask cluster instead of local threads.
    threads : int, optional
        By default, one per core.
    progress : True or callable, optional
        True shows a bar. A callable is given a `Progress` at once and then ten times a second.
    cancel : threading.Event, optional
        Setting it, like Ctrl-C, returns the best so far.
    checkpoint : path, optional
        The search is saved there as it goes, and resumed from there if the file exists.

    Returns
    -------
    SearchResult

    Raises
    ------
    ConstraintError
        If no input obeys the limits.
    """
    with spending(
        progress,
        time_limit=time_limit,
        client=client,
        threads=threads,
        cancel=cancel,
        checkpoint=checkpoint,
    ) as effort:
        question = Question(model, limits, start)
        aim = question.aim(model.output_index(output), sign_of(goal))
        return require_point(find_optimum(question, aim, effort))


def require_point(found: SearchResult) -> SearchResult:
    """Refuse limits that are proved to leave no input at all."""
    if found.point is None and found.status == "infeasible":
        limits = found.limits
        causes = {
            "staying realistic": limits.realistic,
            "the relations": limits.relations,
            "the bounds on predictions": limits.outputs,
            "the number of changes": limits.max_changes is not None,
        }
        named = " together with ".join(cause for cause, given in causes.items() if given)
        raise ConstraintError(
            f"No input within the locks and ranges satisfies {named}; loosen one of them."
        )
    return found


def find_optimum(
    question: Question,
    aim: Aim,
    effort: Effort,
    extra: Sequence[tuple[Terms, float]] = (),
    seeds: Sequence[Segments] = (),
) -> SearchResult:
    """Maximise an aim. If nothing obeys the limits, the status is ``"infeasible"``."""
    problem, origin = optimum_problem(question, aim, extra), question.region.nearest_cell

    def report(best: Candidate | None, bound: float) -> None:
        point = question.point(best.cell) if best else None
        effort.report(
            point, aim.prediction(best.score) if best else math.nan, aim.prediction(bound)
        )

    outcome = effort.solve(problem, [origin, *seeds], report)
    found = result_of(question, aim, effort, problem, outcome, aim.prediction(outcome.bound))
    effort.report(found.point, found.prediction, found.bound)
    return found


def optimum_problem(
    question: Question, aim: Aim, extra: Sequence[tuple[Terms, float]] = ()
) -> Problem:
    builder = GoalBuilder(question.grid)
    builder.add_aim(aim, weight=1.0)
    return question.problem(builder, question.limits.max_changes, extra)


def result_of(
    question: Question, aim: Aim, effort: Effort, problem: Problem, outcome: Outcome, bound: float
) -> SearchResult:
    """Turn a run's best cell into a real input with no needless change."""
    point, prediction, status = None, math.nan, outcome.status
    if outcome.best:
        climber = Climber(problem)
        climber.offer(outcome.best.cell, anchor=question.region.nearest_cell)
        settled = climber.best or outcome.best
        cell = (settled if settled.score >= outcome.best.score else outcome.best).cell
        point, grid = question.point(cell), question.grid
        prediction = grid.apply_link(grid.margins(cell[np.newaxis])).item(aim.output)
        bound = prediction if status == "optimal" or aim.sign * (prediction - bound) > 0 else bound
    return SearchResult(
        point=point,
        prediction=prediction,
        bound=math.nan if point is None and status == "optimal" else bound,
        status="infeasible" if point is None and status == "optimal" else status,
        model=question.model,
        limits=question.limits,
        start=question.start,
        goal="max" if aim.sign > 0 else "min",
        output=question.model.outputs[aim.output],
        seconds=effort.seconds,
        cohort=question.region.cohort,
    )
