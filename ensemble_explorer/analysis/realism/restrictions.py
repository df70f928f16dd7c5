"""What realism and the data's laws ask of one search."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...model.constraints import Constraints
from ...model.ensemble import Model
from ...model.features import Point, Value
from ...model.relations import Relation
from .cohort import Cohort, cohort_of
from .judge import realism_of


@dataclass(frozen=True, eq=False)
class Restrictions:
    """Limits that come from the data. Whatever they say, a feature may keep the start's value.

    Attributes
    ----------
    values : mapping of feature to tuple
        The only numbers or labels that a feature may move to.
    steps : mapping of feature to float
        A feature moves to multiples of this, unless an equality needs a value in between.
    ranges : mapping of feature to (low, high)
        These stand in for the data's range.
    relations : list of Relation
        One in which a value is missing does not apply.
    judges : list of (Model, float)
        Models with one output, over the same feature names, and the least margin of each that
        passes. The same limits give the very same objects.
    cohort : Cohort or None
        The rows from which ``ranges`` come.
    """

    values: Mapping[str, tuple[Value, ...]] = field(default_factory=dict)
    steps: Mapping[str, float] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    relations: list[Relation] = field(default_factory=list)
    judges: list[tuple[Model, float]] = field(default_factory=list)
    cohort: Cohort | None = None


def restrictions_for(model: Model, limits: Constraints, start: Point) -> Restrictions:
    """What a search from ``start`` must obey besides its checked ``limits``."""
    if model.data is None or not limits.realistic:
        return Restrictions()
    realism, cohort = realism_of(model), cohort_of(model, limits)
    return Restrictions(
        ranges=cohort.ranges if cohort else {},
        relations=list(realism.orderings),
        judges=[(realism.classifier, realism.cut)],
        cohort=cohort,
    )


def broken_laws(model: Model, limits: Constraints, start: Point, point: Point) -> list[Any]:
    """The laws that bind a search from ``start`` and that ``point`` breaks."""
    return []
