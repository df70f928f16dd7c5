"""Which laws bind one search, and in what form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...model.constraints import Constraints
from ...model.ensemble import Model
from ...model.features import Point, is_missing
from ...model.relations import Relation
from ...support.errors import ConstraintError, suggestion
from .columns import columns_of
from .discovery import find_laws
from .laws import Combinations, FixedValues, Law, Linear, Resolution
from .per_table import per_table
from .yielding import Negotiation, Room

# A start this many times further from an identity than any row has merely rounded worse.
_NEAR_MISS = 3


@dataclass(frozen=True)
class _Book:
    """A table's laws by kind, less the lifted ones; ``freed`` is what those let go of."""

    values: dict[str, FixedValues]
    steps: dict[str, Resolution]
    tables: list[Combinations]
    linear: list[Linear]
    related: frozenset[str]
    freed: frozenset[str]


def _book(model: Model, lifted: frozenset[str]) -> _Book:
    known = find_laws(model)
    names = [law.name for law in known]
    for name in sorted(lifted.difference(names)):
        remedy = suggestion(name, names) if names else "it has none, so lift nothing."
        raise ConstraintError(f"The data has no law {name!r}; {remedy}")
    laws = [law for law in known if law.name not in lifted]
    linear = [law for law in laws if isinstance(law, Linear)]
    return _Book(
        {law.features[0]: _in_range(model, law) for law in laws if isinstance(law, FixedValues)},
        {law.features[0]: law for law in laws if isinstance(law, Resolution)},
        [law for law in laws if isinstance(law, Combinations)],
        linear,
        frozenset(name for law in linear for name in law.features),
        frozenset(name for law in known if law.name in lifted for name in law.features[1:]),
    )


def _in_range(model: Model, law: FixedValues) -> FixedValues:
    """In float32, 0.62 lies below the data's own lowest value, and a search could not go there."""
    column = columns_of(model)[model.feature_index(law.features[0])]
    if not column.is_numeric:
        return law
    inside = np.clip(law.values, np.nanmin(column.cells), np.nanmax(column.cells))
    return replace(law, values=tuple(inside.tolist()))


class Binding:
    """The data's laws, once they have given way to a search's limits and its start.

    Attributes
    ----------
    values, steps : dict of feature to Law
    tables : list of Combinations
    linear : list of (Linear, tuple of Relation)
    freed : frozenset of str
        Features that a lifted or contradicted law has let go of.
    """

    def __init__(self, model: Model, limits: Constraints, start: Point) -> None:
        lifted = frozenset(limits.lifted)
        self._book = book = per_table(model, ("book", lifted), lambda: _book(model, lifted))
        self._limits, self.origin = limits, limits.origin(start)
        self._room = room = Room(model, limits, self.origin)
        self.values, self.steps, self.freed = dict(book.values), dict(book.steps), book.freed
        self._yield_columns()
        tables, linear = [self._as_started(law) for law in book.tables], book.linear
        # A missing value would excuse a whole group, so its other columns get a law of their own.
        self.tables = tables + [
            law.without(gaps)
            for law in tables
            if law.kind == "group"
            and (gaps := [name for name in law.features if is_missing(self.origin[name])])
            and len(gaps) < len(law.features) - 1
        ]
        broken: list[Law] = [law for law in (*self.tables, *linear) if law.is_broken(self.origin)]
        # A start that obeys both laws and limits shows that they do not contradict each other.
        if broken or not all(map(room.may_stay, (*limits.ranges, *limits.levels, *book.related))):
            listed = {name: law.values for name, law in self.values.items()}
            settled = Negotiation(room, listed, self.tables, linear)
            self.tables, linear = settled.tables, settled.linear
            self.freed |= settled.freed
            broken = [law for law in (*self.tables, *linear) if law.is_broken(self.origin)]
        excused = self._excused(broken, start) if broken else []
        self.tables = [law.allowing(self.origin) if law in excused else law for law in self.tables]
        self.linear = [(law, self._relations(law, law in excused)) for law in linear]

    def _yield_columns(self) -> None:
        limits, room = self._limits, self._room
        for name in {*limits.ranges, *limits.levels, *limits.steps}:
            if name in self.values and not room.admits(self.values[name]):
                del self.values[name]
            if name in self.steps and not room.admits(self.steps[name]):
                del self.steps[name]
        # A size that the user sets between the fixed ones takes its twin in other units along.
        for law in self._book.linear if self._book.values else ():
            if law.kind == "identity" and any(map(self._leaves_its_values, law.features)):
                for name in law.features:
                    self.values.pop(name, None)

    def _leaves_its_values(self, name: str) -> bool:
        law = self._book.values.get(name)
        if law is None:
            return not self._limits.may_move(name) or name in self._limits.levels
        return name not in self.values or (name in self._room.held and law.is_broken(self.origin))

    def _as_started(self, law: Combinations) -> Combinations:
        """A group does not take an odd number of the start for the nearest listed one."""
        origin, held = self.origin, self._room.held
        if law.kind == "pair":
            return law
        odd = {
            column.name: origin[column.name]
            for column in law.columns
            if column.cuts is not None
            and column.name in self.values
            and column.name not in held
            and self.values[column.name].is_broken(origin)
        }
        return law.telling_apart(odd) if odd else law

    def _excused(self, broken: Sequence[Law], start: Point) -> Sequence[Law]:
        """Those of the broken laws that advice need not mend."""
        limits = self._limits
        changes = sum(
            law.changes_to_mend(self.origin) if isinstance(law, Combinations) else 1
            for law in broken
        )
        # Advice that is merely lawful keeps a change in hand for its goal.
        if limits.max_changes is not None and changes + (not limits.realistic) > limits.max_changes:
            return [law for law in broken if law.is_broken(start)]
        if limits.realistic:
            return []
        return [
            law
            for law in broken
            if (
                abs(law.excess(self.origin)) <= _NEAR_MISS * (law.tolerance if law.rounding else 0)
                if isinstance(law, Linear)
                else limits.locked.keys().isdisjoint(law.features)
            )
        ]

    def _relations(self, law: Linear, is_excused: bool) -> tuple[Relation, ...]:
        """A law's relations, widened where that lets an acceptable start stay as it is."""
        if law.kind == "order" and not is_excused:
            return law.relations
        excess = law.excess(self.origin)
        if not (is_excused or abs(excess) <= law.tolerance):
            excess = 0.0
        reach = law.rounding or self._reach(law)
        if not reach and abs(excess) <= law.noise * 1e-8:
            return law.relations
        # The search's own sum for the start may round differently.
        spare = law.noise * 1e-4 + abs(excess) * 1e-12
        return law.band(min(-reach, excess) - spare, max(reach, excess) + spare)

    def _reach(self, law: Linear) -> float:
        """How far advice may be from an exact identity, so as to stay on the data's steps.

        It is 0 where those steps must yield instead.
        """
        limits, room = self._limits, self._room
        if law.kind == "order" or self.steps.keys().isdisjoint(law.features):
            return 0.0
        grains, free, is_on_steps = {}, [], True
        for name, weight in zip(law.features, law.weights, strict=True):
            known = self._book.steps.get(name)
            step = known.step if known else float(room.model.feature(name).whole)
            grains[name] = abs(weight) * step
            chosen = room.choices(name) or ([limits.steps[name]] if name in limits.steps else [])
            if chosen:
                own = Resolution((name,), step or math.inf)
                is_on_steps &= not any(own.is_broken({name: value}) for value in chosen)
            elif name in limits.ranges and not (known is None or name in self.steps):
                is_on_steps = False
            else:
                free.append(name)
        coarsest = max(grains.values())
        # The finer steps can make up for any number of the coarsest, but not the reverse.
        is_led = all(
            grain == coarsest or (name in free and not self._is_narrow(name, law, coarsest))
            for name, grain in grains.items()
        )
        if is_on_steps and is_led:
            return law.noise * 1e-4
        if min(grains.values()) == coarsest or not free:
            return 0.0
        return max(grains[name] for name in free) / 2 + law.noise * 1e-4

    def _is_narrow(self, name: str, law: Linear, grain: float) -> bool:
        low, high = self._room.span(name)
        return abs(law.weights[law.features.index(name)]) * (high - low) < 2 * grain

    def broken_by(self, point: Point) -> list[Law]:
        """The binding laws that a point breaks, by plain evaluation."""
        moved = [name for name, value in point.items() if value != self.origin[name]]
        stated = self._limits.linear_relations(self._room.model)
        relations = [*stated, *(some[0] for _, some in self.linear)]
        soft = {term for relation in relations if relation.equal for term in relation.weights}
        singles = (
            self.values.get(name) or (None if name in soft else self.steps.get(name))
            for name in moved
        )
        broken: list[Law] = [
            law for law in (*singles, *self.tables) if law and law.is_broken(point)
        ]
        return broken + [
            law
            for law, relations in self.linear
            if not any(is_missing(point[name]) for name in law.features)
            and not all(relation.holds(point) for relation in relations)
        ]
