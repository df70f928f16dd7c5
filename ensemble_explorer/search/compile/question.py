"""A model, a starting point and limits, put in the terms of the search engine."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...analysis.realism.cohort import cohort_of
from ...analysis.realism.judge import realism_of
from ...model.combining import combine
from ...model.constraints import Constraints
from ...model.ensemble import Model
from ...model.features import Feature, Point, Segments, Value, is_missing
from ...model.grid import coarser_segments, regrid
from ...model.relations import Relation
from ...support.errors import ConstraintError, listing
from ...support.numbers import Floats
from ..kernels.layout import NONE
from .aims import Aim, aim_at
from .goals import GoalBuilder, Terms
from .placing import Placer, Variable, decimal_spans
from .problem import Problem
from .region import Region

# Stands for an open end in a relation's terms.
_HUGE = 1e60


class Question:
    """Everything about a search but its aim.

    Attributes
    ----------
    start : dict
        Where the user is.
    grid : Model
        What is searched: the model, and after its outputs the realism classifier's if that
        is a limit, on a grid fine enough for both and for the limits.
    costs : mapping or None
        If given, the distance from the start matters, and these weigh the features.
    """

    def __init__(
        self,
        model: Model,
        limits: Constraints | None,
        start: Mapping[Any, Value] | pd.Series | None,
        costs: Mapping[str, float] | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise ConstraintError(f"Expected a model from ee.load, not {type(model).__name__}.")
        if not isinstance(limits, Constraints | None):
            raise ConstraintError(f"limits must be ee.Constraints, not {type(limits).__name__}.")
        self.model, self.costs = model, costs
        self.limits = limits = _NO_LIMITS if limits is None else limits.checked(model)
        self.start = model.typical_point() if start is None else model.parse_point(start)
        self.grid, self._relations = model, limits.linear_relations()
        self._required = {name for relation in self._relations for name in relation.weights}
        if limits.realistic:
            self._realism = realism = realism_of(model)
            self.grid = model.derived("with realism", lambda: combine([model, realism.classifier]))
            self._relations += realism.orderings
        self._related = list(dict.fromkeys(name for r in self._relations for name in r.weights))
        origin = self.start | dict(limits.locked)
        counting = costs is not None or limits.max_changes is not None
        if counting and self._related:
            self.grid = _with_own_segments(
                self.grid, {name: origin[name] for name in self._related}
            )
        cohort = cohort_of(model, limits)
        self.region = Region(self.grid, limits, origin, counting, self._required, cohort)

    def aim(self, output: int, sign: int) -> Aim:
        return aim_at(self.grid, output, sign)

    def point(self, cell: Segments) -> Point:
        """The real input that stands for a cell of a candidate."""
        return self.region.point(cell) | (self._placer.values(cell) if self._placer else {})

    def problem(
        self,
        builder: GoalBuilder,
        max_changes: int | None,
        extra: Sequence[tuple[Terms, float]],
        *,
        charged: bool = False,
    ) -> Problem:
        """Add the limits, and ``extra`` rows of terms with their levels, to an objective.

        ``charged`` says that the objective is `distances`.
        """
        for name, ends in self.limits.outputs.items():
            for sign, end in zip((1, -1), ends, strict=True):
                if end is not None:
                    aim = self.aim(self.model.output_index(name), sign)
                    builder.add_aim(aim, aim.score_for(end))
        if self.limits.realistic:
            builder.add_margins(np.eye(len(self.grid.base))[-1:], self._realism.cut)
        for terms, level in (*self._relation_rows, *extra):
            builder.add_terms(terms, level)
        home = None
        if max_changes is not None:
            region = self.region
            builder.add_terms(self.changes, -max_changes)
            max_changes -= int((~region.staying).sum())
            home = np.where(region.staying, self.grid.trees.offsets[:-1] + region.home, NONE)
        verified = [self.model.feature_index(name) for name in self._related]
        goal = builder.build(self.region.allowed, verified, home, max_changes or 0)
        placer = self._placer
        return Problem(
            self.grid.trees, goal, placer and (placer if charged else placer.uncharged())
        )

    @cached_property
    def changes(self) -> Terms:
        """-1 for every segment that changes its feature."""
        terms = {}
        for index, feature in enumerate(self.grid.features):
            if feature.name not in self.limits.locked:
                terms[index] = np.full(feature.n_segments, -1.0)
                terms[index][self.region.home[index]] += self.region.staying[index]
        return terms

    @cached_property
    def distances(self) -> Terms:
        """Minus the cost of moving to each segment."""
        names = self.model.names
        return {
            index: -self._cost(names[index]) * self.region.moves(index) for index in self.changes
        }

    def _cost(self, name: str) -> float:
        return (self.costs or {}).get(name, 1.0)

    @cached_property
    def _placer(self) -> Placer | None:
        if not self._relations:
            return None
        variables = {}
        for name in self._related:
            index = self.model.feature_index(name)
            feature, cost = self.model.features[index], self._cost(name)
            spans = decimal_spans(feature, *self.region.spans(index))
            near = self.region.start[name]
            variables[name] = Variable(index, feature, *spans, near, cost / feature.width)
        stated = [
            relation for relation in self._relations if relation.weights.keys() <= self._required
        ]
        if stated and not Placer(variables, stated, charged=False).is_possible():
            texts = listing(dict.fromkeys(relation.text for relation in stated))
            raise ConstraintError(
                f"No values within the locks and ranges obey {texts}; loosen one of them."
            )
        return Placer(variables, self._relations, charged=self.costs is not None)

    @cached_property
    def _relation_rows(self) -> list[tuple[Terms, float]]:
        signed = [(r, sign) for r in self._relations for sign in ((-1, 1) if r.equal else (-1,))]
        return [self._relation_row(relation, sign) for relation, sign in signed]

    def _relation_row(self, relation: Relation, sign: int) -> tuple[Terms, float]:
        """One direction of a relation, with each segment at its most favourable value."""
        assert self._placer
        terms: dict[int, Floats] = {}
        size = abs(relation.limit)
        for name, weight in relation.weights.items():
            variable = self._placer.variables[name]
            ends = variable.ends if sign * weight > 0 else variable.starts
            values = np.where(variable.starts <= variable.ends, sign * weight * ends, 0)
            size += np.abs(values[np.isfinite(values)]).max(initial=0)
            # A missing value breaks no ordering.
            may_be_missing = self.region.allowed[self.region.part(variable.index).stop - 1]
            terms[variable.index] = np.append(values.clip(-_HUGE, _HUGE), _HUGE * may_be_missing)
        return terms, sign * relation.limit - 1e-13 * size


_NO_LIMITS = Constraints()


def _with_own_segments(model: Model, point: Point) -> Model:
    """Give each of these values a segment to itself.

    A relation can force a feature to move within its segment, and that must count as a change.
    """
    features = tuple(
        _with_own_segment(feature, point.get(feature.name)) for feature in model.features
    )
    pairs = enumerate(zip(features, model.features, strict=True))
    trees = regrid(model.trees, features, [(i, coarser_segments(*pair)) for i, pair in pairs])
    return replace(model, features=features, trees=trees)


def _with_own_segment(feature: Feature, value: Value) -> Feature:
    if is_missing(value):
        return feature
    return replace(feature, cuts=np.union1d(feature.cuts, [value, math.nextafter(value, math.inf)]))
