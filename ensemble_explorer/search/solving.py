"""The one way to answer a query about a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from ..analysis.realism.restrictions import Restrictions, restrictions_for
from ..model.ensemble import Model
from ..model.features import Point
from ..model.query import Query
from ..support.errors import ConstraintError
from .compile.formulation import Formulation
from .links import find_with_links, linked_outputs
from .obstacles import conflict_in, explained_miss
from .optimum import find_optimum
from .options import Run, RunOptions, running
from .presolve import presolved
from .progress import Progress
from .results import SearchResult
from .robust import find_robust
from .runtime.checkpoints import set_aside_first_format
from .verifying import verify


def solve(model: Model, query: Query, **options: Unpack[RunOptions]) -> SearchResult:
    """Answer a query on the model, with proof.

    Parameters
    ----------
    model : Model
    query : Query
    **options
        See `RunOptions`: ``time_limit``, ``client``, ``threads``, ``progress``, ``cancel`` and
        ``checkpoint``.

    Returns
    -------
    SearchResult
        For a target that is out of reach, its point is the nearest miss.

    Raises
    ------
    ConstraintError
        If no input obeys the limits. It names those that conflict.

    Examples
    --------
    >>> found = ee.solve(ee.demo(), ee.Query(goal="min", objective="cement", at_least=60))
    >>> found.status, found.prediction >= 60
    ('optimal', True)
    """
    if not isinstance(query, Query):
        raise ConstraintError(f"Expected an ee.Query, not {type(query).__name__}.")
    if query.against or query.basis != "model":
        raise ConstraintError("solve asks the model one thing; give this query to ee.answer.")
    with running(**options) as run:
        if query.limits.realistic and (checkpoint := options.get("checkpoint")):
            set_aside_first_format(checkpoint)
        found = search(model, query.checked(model), run)
        if found.status == "infeasible" and query.has_target:
            found = explained_miss(found, run, search)
        if found.status == "infeasible" and found.point is None and not found.query.has_target:
            raise ConstraintError(conflict_in(model, found.query, run))
        run.report(
            lambda: Progress.at(
                found.point, found.prediction, found.objective, found.bound, run.seconds
            )
        )
        return found


def search(
    model: Model,
    query: Query,
    run: Run,
    *,
    restrictions: Restrictions | None = None,
    hints: Sequence[Point] = (),
) -> SearchResult:
    """`solve` for loops of queries: it takes a checked query, and explains nothing.

    If no input obeys the limits and the target, the status is infeasible and there is no point.
    ``restrictions`` stand in for the model's own laws, and ``hints`` are points to set out from.
    """
    laws = restrictions or restrictions_for(model, query.limits, query.start)

    def find(query: Query, run: Run) -> SearchResult:
        if query.objective and linked_outputs(model, query):
            return find_with_links(model, query, run, find)
        if query.tolerances and query.parsed_tolerances(model):
            return find_robust(model, query, run, laws)
        settled = presolved(model, query, laws, run)
        if isinstance(settled, SearchResult):
            return settled
        return find_optimum(Formulation(model, query, laws), run, hints, settled)

    found = find(query, run)
    verify(found, with_laws=restrictions is None)
    return found if found.query is query else replace(found, query=query)
