"""A last check of every answer, by plain evaluation that shares no code with the search."""

import math
from collections.abc import Iterator

from ..analysis.realism.restrictions import broken_laws, is_plausible
from ..model.constraints import Constraints
from ..model.ensemble import Model
from ..model.features import Feature, Point, Value, is_missing, same_value
from ..model.query import Query
from ..support.errors import ExplorerError
from .results import SearchResult

# Sums of the same leaves in another order differ by less than this share.
_ROUNDING = 1e-11


class VerificationError(ExplorerError):
    """The search gave an answer that is not right. It is withheld."""


def verify(found: SearchResult, *, with_laws: bool = True) -> None:
    """Raise an error unless a result's point obeys its query and gives its prediction."""
    model, query, point = found.model, found.query, found.point
    if point is None:
        return
    predictions = _predictions(model, point)
    faults = list(_faults(model, query, point, predictions, with_laws))
    actual = predictions[str(query.output)]
    if not math.isclose(actual, found.prediction, rel_tol=_ROUNDING, abs_tol=1e-14):
        faults.append(f"it predicts {actual!r}, not {found.prediction!r}")
    if faults:
        raise VerificationError(
            f"The answer failed its final check, so it is withheld: {'; '.join(faults[:3])}. "
            "This is a fault in Ensemble Explorer; please report it with the model and limits."
        )


def violations(model: Model, query: Query, point: Point, *, with_laws: bool = True) -> list[str]:
    """How a point breaks a checked query's limits or target, as set and tolerances aside."""
    return list(_faults(model, query, point, _predictions(model, point), with_laws))


def _predictions(model: Model, point: Point) -> dict[str, float]:
    predictions = model.apply_link(model.margins(model.locate(point)[None]))
    return dict(zip(model.outputs, predictions[0].tolist(), strict=True))


def _faults(
    model: Model, query: Query, point: Point, predictions: dict[str, float], with_laws: bool
) -> Iterator[str]:
    limits, origin, changes = query.limits, query.limits.origin(query.start), 0
    for feature in model.features:
        value = point[feature.name]
        is_change = not (value is origin[feature.name] or same_value(value, origin[feature.name]))
        changes += is_change
        if not limits.permits(feature.name, value) or (
            is_change and not _may_move_to(feature, limits, origin[feature.name], value)
        ):
            yield f"{feature.name!r} may not be {value!r}"
    if limits.max_changes is not None and changes > limits.max_changes:
        yield f"it has {changes} changes"
    for relation in limits.linear_relations(model):
        if not relation.holds(predictions | point):
            yield f"it breaks {relation.text!r}"
    bounds = [*limits.outputs.items(), (str(query.output), (query.at_least, query.at_most))]
    for name, (low, high) in bounds:
        value, slack = predictions[name], _ROUNDING * abs(predictions[name])
        if (low is not None and value + slack < low) or (high is not None and value - slack > high):
            yield f"{name!r} is {value!r}, which is out of bounds"
    if with_laws and (limits.realistic or limits.lawful):
        yield from (f"it breaks {law}" for law in broken_laws(model, limits, query.start, point))
        if limits.realistic and not is_plausible(model, limits, query.start, point):
            yield "it is unlike the real data"


def _may_move_to(feature: Feature, limits: Constraints, before: Value, value: Value) -> bool:
    name = feature.name
    if not limits.may_move(name):
        return False
    if is_missing(value):
        return name in limits.allow_missing or name in limits.levels
    if feature.levels:
        return name in limits.levels or value in feature.levels
    low, high = limits.range_of(feature)
    step = limits.steps.get(name)
    return (
        math.isfinite(value)
        and low <= value <= high
        and not (name in limits.rise_only and value < before)
        and not (name in limits.fall_only and value > before)
        and not (feature.whole and value % 1 and name not in limits.levels)
        and (step is None or math.isclose(value / step, round(value / step), abs_tol=1e-9))
    )
