"""Why a question has no answer: the nearest miss, the limit in the way, or limits that conflict."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..analysis.realism.restrictions import restrictions_for
from ..model.constraints import Constraints
from ..model.ensemble import Model
from ..model.query import Query
from ..support.errors import ConstraintError
from ..wording.limits import limit_name
from .compile.formulation import Formulation
from .links import just_past
from .options import Run
from .results import Blocker, SearchResult

type Search = Callable[[Model, Query, Run], SearchResult]

# Naming the limits that conflict may take this long; after that, those that remain are all named.
_BLAMING_SECONDS = 3.0


def nearest_miss(unreached: SearchResult, run: Run, search: Search) -> SearchResult:
    """The point that comes closest to a target that is proved out of reach.

    Its query is the one that found it. If even that has no point, the limits themselves conflict.
    """
    model, query = unreached.model, unreached.query
    name, run = str(query.output), run.changed(checkpoint=None)
    # With costs, even empty ones, a value may stay where a search would not have put it.
    costs: dict[str, float] | None = {} if query.minimises_change else None
    plain = replace(query, objective=None, at_least=None, at_most=None, costs=costs, unlike=())
    misses = []
    if query.at_least is not None:
        below = plain if query.at_most is None else plain.bounded(name, None, query.at_most)
        misses.append((search(model, replace(below, goal="max"), run), query.at_least))
    if query.at_most is not None:
        above = plain if query.at_least is None else plain.bounded(name, query.at_least, None)
        misses.append((search(model, replace(above, goal="min"), run), query.at_most))
    return min(misses, key=lambda m: abs(m[0].objective - m[1]) if m[0].point else math.inf)[0]


def explained_miss(unreached: SearchResult, run: Run, search: Search) -> SearchResult:
    """A target's result with its nearest miss, and the limit whose release helps most."""
    query, miss = unreached.query, nearest_miss(unreached, run, search)
    if miss.status == "infeasible":
        return replace(miss, query=replace(miss.query, limits=query.limits))
    blocker = _blocker(query, miss, run, search) if miss.status == "optimal" else None
    return replace(miss, status="infeasible", query=query, blocker=blocker, seconds=run.seconds)


def _blocker(query: Query, miss: SearchResult, run: Run, search: Search) -> Blocker | None:
    """The one limit whose release lets the prediction go furthest, if any helps."""
    model, sign, name = miss.model, miss.query.sign, str(query.output)
    blocker, best, run = None, miss.objective, run.changed(progress=None, checkpoint=None)
    for text, limits in releases(model, query.limits):
        past = sign * just_past(sign * best)
        ends = (past, query.at_most) if sign > 0 else (query.at_least, past)
        looser = search(model, replace(miss.query, limits=limits).bounded(name, *ends), run)
        if looser.status not in ("optimal", "infeasible") or run.is_spent:
            return None
        if looser.point:
            best, target = looser.objective, query.at_least if sign > 0 else query.at_most
            blocker = Blocker(
                text, best, target is not None and sign * (best - target) >= 0, limits
            )
    return blocker


def conflict_in(model: Model, query: Query, run: Run) -> str:
    """Name a few limits that no input satisfies together, none of which is there needlessly."""
    run = Run(run.rest(progress=None, checkpoint=None, time_limit=_BLAMING_SECONDS))
    limits = query.limits
    if query.tolerances and _is_possible(model, query, run):
        return (
            "No input within the limits passes at every value within the tolerances; narrow them."
        )
    for text in [text for text, _ in releases(model, limits)]:
        looser = dict(releases(model, limits)).get(text)
        if looser and not _is_possible(model, replace(query, limits=looser), run):
            limits = looser
    names = [text for text, _ in releases(model, limits)] or ["the request for another answer"]
    remedy = "loosen one of them" if names[1:] else "loosen it"
    return f"No input satisfies {' together with '.join(names[:12])}; {remedy}."


def _is_possible(model: Model, query: Query, run: Run) -> bool:
    """False only if it is proved that no input obeys the limits."""
    if run.is_spent:
        return True
    try:
        laws = restrictions_for(model, query.limits, query.start)
        formulation = Formulation(model, replace(query, objective=None), laws)
        problem = formulation.problem("none")
    except ConstraintError:
        return False
    outcome = run.search(problem, [formulation.region.nearest_cell])
    return bool(outcome.incumbent) or outcome.status != "optimal"


def releases(model: Model, limits: Constraints) -> Iterator[tuple[str, Constraints]]:
    """Each single limit in words, with the limits that remain without it."""
    for key in "locked ranges levels steps rise_only fall_only relations outputs".split():  # noqa: SIM905
        entries = getattr(limits, key)
        for entry in entries:
            rest: Any = [other for other in entries if other != entry]
            if isinstance(entries, Mapping):
                rest = {other: entries[other] for other in rest}
            yield limit_name(model, limits, key, entry), replace(limits, **{key: rest})
    for name in model.names if limits.free is not None else ():
        if name not in limits.locked and name not in (free := limits.free or ()):
            yield limit_name(model, limits, "free", name), replace(limits, free=[*free, name])
    off: dict[str, Any] = {"max_changes": None, "realistic": False, "lawful": False}
    for key, value in off.items():
        if getattr(limits, key) is not value:
            yield limit_name(model, limits, key), replace(limits, **{key: value})
