"""The searches of one formulation: for its best objective, or for the fewest changes."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..model.features import Point, Segments
from .compile.formulation import Formulation
from .compile.problem import Incumbent, Problem
from .options import Run
from .progress import Progress
from .results import SearchResult
from .runtime.climbing import Climber
from .runtime.runner import Outcome


def find_optimum(
    formulation: Formulation, run: Run, hints: Sequence[Point] = (), fewest: int = 0
) -> SearchResult:
    """The best point. If nothing obeys the limits, there is none and the status is infeasible.

    The search also sets out from each of the ``hints``. A target is known to need at least
    ``fewest`` changes.
    """
    query, region = formulation.query, formulation.region
    if query.minimises_change and not query.prices:
        return _find_fewest_changes(formulation, run, fewest)
    problem = formulation.problem()
    seeds = [cell for cell in map(formulation.grid.locate, hints) if problem.allows(cell)]

    def report(incumbent: Incumbent | None, bound: float) -> None:
        run.report(
            lambda: _progress(formulation, run, incumbent, formulation.objective_value(bound))
        )

    outcome = run.search(problem, [region.nearest_cell, *seeds], report)
    return _result(formulation, run, problem, outcome, formulation.objective_value(outcome.bound))


def _find_fewest_changes(formulation: Formulation, run: Run, fewest: int) -> SearchResult:
    """Allow one change after another until the target is within reach, then move least."""
    run.refuse_checkpoint("Finding the fewest changes")
    region, origin = formulation.region, formulation.region.nearest_cell

    def report(incumbent: Incumbent | None, _: float = 0.0) -> None:
        run.report(lambda: _progress(formulation, run, incumbent, math.nan))

    def count(cell: Segments) -> int:
        return int(((cell != region.home) | ~region.staying).sum())

    most = formulation.query.limits.max_changes
    fewest = max(fewest, int((~region.staying).sum()))
    # Often an ascent meets the target with as few changes as are known to be needed.
    if fewest and (most is None or fewest <= most):
        climber = Climber(problem := formulation.problem(max_changes=fewest))
        climber.offer(origin)
        if climber.incumbent:
            outcome = run.search(problem, [climber.incumbent.cell], report)
            if outcome.incumbent:
                found = _result(formulation, run, problem, outcome, math.nan)
                return replace(found, fewest_changes=fewest)
    # Any way to the target shows that there is one, and is an answer if time runs out.
    problem = formulation.problem("none")
    outcome = run.search(problem, [origin], report)
    if outcome.incumbent:
        thrifty = Climber(formulation.problem("changes"))
        thrifty.offer(outcome.incumbent.cell, anchor=origin)
        known = thrifty.incumbent or outcome.incumbent
        first = min(fewest, count(known.cell))
        for fewest in range(first, count(known.cell) + 1):
            problem = formulation.problem(max_changes=fewest)
            seeds = [known.cell] if fewest == count(known.cell) else [origin]
            outcome = run.search(problem, seeds, lambda incumbent, _: report(incumbent or known))
            if outcome.incumbent or outcome.status != "optimal":
                break
        outcome = outcome if outcome.incumbent else Outcome(known, math.inf, outcome.status, 0)
    return replace(_result(formulation, run, problem, outcome, math.nan), fewest_changes=fewest)


def _described(formulation: Formulation, cell: Segments) -> tuple[Point, float, float]:
    """A cell's point, prediction and objective."""
    point, grid = formulation.point(cell), formulation.grid
    prediction = grid.apply_link(grid.margins(cell[None])).item(formulation.output)
    return point, prediction, formulation.query.value_at(formulation.model, point, prediction)


def _progress(
    formulation: Formulation, run: Run, incumbent: Incumbent | None, bound: float
) -> Progress:
    if incumbent is None:
        return Progress.at(None, math.nan, math.nan, bound, run.seconds)
    return Progress.at(*_described(formulation, incumbent.cell), bound, run.seconds)


def _result(
    formulation: Formulation, run: Run, problem: Problem, outcome: Outcome, bound: float
) -> SearchResult:
    """Turn a run's best cell into a real input with no needless change."""
    query, status = formulation.query, outcome.status
    point, prediction, objective = None, math.nan, math.nan
    if outcome.incumbent:
        climber = Climber(problem)
        climber.offer(outcome.incumbent.cell, anchor=formulation.region.nearest_cell)
        settled = climber.incumbent or outcome.incumbent
        cell = (settled if settled.score >= outcome.incumbent.score else outcome.incumbent).cell
        point, prediction, objective = _described(formulation, cell)
        # Readable values may cost a trifle more than the bound, which then stays as it is.
        is_exact = not (formulation.formula or query.minimises_price)
        sign = -1 if query.minimises_price else query.sign
        is_short = (status == "optimal" and is_exact) or sign * (objective - bound) > 0
        bound = objective if is_short and formulation.copies == (0,) else bound
    is_empty = point is None and status == "optimal"
    return SearchResult(
        point=point,
        prediction=prediction,
        bound=math.nan if is_empty else bound,
        status="infeasible" if is_empty else status,
        model=formulation.model,
        query=query,
        seconds=run.seconds,
        objective=objective,
        cohort=formulation.region.restrictions.cohort,
    )
