"""Two predictions as the outputs of one derived model, with limits that bind both."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from math import inf
from typing import NamedTuple

import numpy as np

from ...analysis.realism.restrictions import Restrictions, restrictions_for
from ...model.combining import combine
from ...model.constraints import Constraints, Range
from ...model.differences import difference_model, effect_model, twin_of, with_twin
from ...model.ensemble import Model
from ...model.expressions import Category, Expression, Term
from ...model.features import MISSING, Feature, Point, Value, is_missing
from ...model.outputs import Output
from ...model.query import Goal, Query
from ...model.relations import Relation, parse_relation
from ...model.trees import IN_SET
from ...search.options import Run
from ...search.results import SearchResult
from ...search.solving import search, solve
from ...support.errors import ConstraintError
from ...support.numbers import Floats

_ONE_WAY = ("rise_only", "fall_only")
_SECONDS_TO_EXPLAIN = 2.0


class Side(NamedTuple):
    """One of the two predictions: an output of a model over the pair's features."""

    model: Model
    output: int

    @property
    def info(self) -> Output:
        return self.model.output_info[self.output]

    def at(self, point: Point) -> tuple[float, float]:
        """The margin and the prediction."""
        margins = self.model.margins(self.model.locate(point)[None])
        return margins.item(self.output), self.model.apply_link(margins).item(self.output)


@dataclass(frozen=True, eq=False)
class Pair:
    """The question how far ``high`` can lie above ``low``.

    Attributes
    ----------
    leads : tuple of Model
        Differences of margins, high minus low. There is one for a plain link, and none if the
        links differ. With a joint link, ``high`` is above ``low`` only where one is positive.
    order : (str, str) or None
        Two features, of which the first is not above the second. The leads are 0 wherever it is.
    max_step : float or None
        How far the second may be above the first.
    """

    low: Side
    high: Side
    leads: tuple[Model, ...]
    limits: Constraints
    start: Point
    restrictions: Restrictions
    order: tuple[str, str] | None = None
    max_step: float | None = None
    _joined: dict[tuple[Model, ...], Model] = field(default_factory=dict, init=False)

    @property
    def is_plain_sum(self) -> bool:
        """Whether both predictions are their margins."""
        return self.low.info.link == self.high.info.link == "identity"

    def is_in_order(self, point: Point) -> bool:
        return self.order is None or point[self.order[0]] <= point[self.order[1]]

    def ask(
        self,
        objective: Side,
        bounds: Iterable[tuple[Side, Range]],
        run: Run,
        goal: Goal = "max",
        plus: tuple[Side, float] | None = None,
    ) -> SearchResult | None:
        """Optimise a side or a lead, with more bounds on others; None if they leave no input.

        ``plus`` adds a margin with a weight to the objective.
        """
        limits, members, formula = self.limits, [objective.model], None
        if plus:
            formula = str(Expression({objective.info.name: 1.0, plus[0].info.name: plus[1]}))
            members.append(plus[0].model)
        outputs = dict(limits.outputs)
        for side, ends in bounds:
            low, high = _overlap(outputs.get(side.info.name, (None, None)), ends)
            if low > high:
                return None
            outputs[side.info.name] = (low if low > -inf else None, high if high < inf else None)
            members.append(side.model)
        named = {
            *outputs,
            *(t for r in chain(*map(parse_relation, limits.relations)) for t in r.weights),
        }
        members += [m for m in (self.low.model, self.high.model) if named.intersection(m.outputs)]
        key = tuple(dict.fromkeys(members))
        if key not in self._joined:
            self._joined[key] = combine(key) if len(key) > 1 else key[0]
        is_lead = objective.model in self.leads
        order = [at_most(*self.order)] if self.order and not is_lead else []
        query = Query(
            goal=goal,
            objective=formula,
            output=objective.info.name,
            limits=replace(limits, outputs=outputs, relations=(*limits.relations, *order)),
            start=self.start,
            prices={},
            tolerances={},
        )
        model = self._joined[key]
        found = self._within_step(model, query.checked(model), run, is_lead)
        return None if found.status == "infeasible" else found

    def _within_step(self, model: Model, query: Query, run: Run, is_lead: bool) -> SearchResult:
        """The leads know a step's reach, so their optimum seldom needs the relation, which slows
        a search: it is enough to find values for the two features there.
        """
        find = partial(search, model, run=run, restrictions=self.restrictions)
        if self.order is None or self.max_step is None:
            return find(query)
        step = at_most(self.order[1], self.order[0], self.max_step)
        limits = replace(query.limits, relations=(*query.limits.relations, step))
        if not is_lead or (loose := find(query, run=run.changed(progress=None))).point is None:
            return find(replace(query, limits=limits))
        others = {name: value for name, value in loose.point.items() if name not in self.order}
        placed = find(
            replace(query, limits=replace(limits, locked=others)), run=run.changed(progress=None)
        )
        if loose.status != "optimal":
            return replace(placed, status=loose.status, bound=loose.bound)
        if placed.status == "optimal" and placed.objective >= loose.objective:
            return placed
        return find(replace(query, limits=limits))


def _overlap(first: Range, second: Range) -> tuple[float, float]:
    lows, highs = ([e for e in ends if e is not None] for ends in zip(first, second, strict=True))
    return max(lows, default=-inf), min(highs, default=inf)


@contextmanager
def conflicts_explained(model: Model, query: Query) -> Iterator[None]:
    """Where limits conflict, say so in the user's terms instead of a pair's."""
    try:
        yield
    except ConstraintError:
        solve(model, replace(query, tolerances={}), time_limit=_SECONDS_TO_EXPLAIN)
        raise


def tagged(model: Model, tag: str) -> Model:
    """A model whose outputs have names that no other part of a pair has."""
    outputs = tuple(replace(o, name=f"{o.name} ⟨{tag}⟩", label="") for o in model.output_info)
    return Model(model.features, outputs, model.trees, model.base)


def margin_of(side: Side) -> Side:
    """A side before its link."""
    outputs = tuple(Output(name) for name in side.model.outputs)
    return Side(tagged(replace(side.model, output_info=outputs), "margin"), side.output)


def _lead_weights(model: Model, output: int) -> Floats:
    """Rows of weights on the margins, of which one must rise for a prediction to rise."""
    coupled = model.coupled_outputs(output)
    unit = np.eye(len(model.base))
    if model.output_info[output].link == "softmax":
        return unit[output] - unit[[other for other in coupled if other != output]]
    return unit[coupled]


def version_pairs(
    old: Model, new: Model, outputs: tuple[int, int], limits: Constraints, start: Point
) -> tuple[Pair, Pair]:
    """New above old, and old above new. The limits are checked against ``new``."""
    both = combine([tagged(new, "new"), tagged(old, "old")])
    shift = len(new.outputs)
    sides = Side(both, shift + outputs[0]), Side(both, outputs[1])
    # Where each of the new version's outputs is among the old one's.
    place = {
        i: old.outputs.index(name) for i, name in enumerate(new.outputs) if name in old.outputs
    } | {outputs[1]: outputs[0]}
    link, coupled = new.output_info[outputs[1]].link, new.coupled_outputs(outputs[1])
    leads = []
    if link == sides[0].info.link and old.coupled_outputs(outputs[0]) == sorted(
        place.get(index, -1) for index in coupled
    ):
        for weights in _lead_weights(new, outputs[1]):
            first, second = np.zeros((2, len(both.base)))
            first[[shift + place[index] for index in coupled]] = weights[coupled]
            second[coupled] = weights[coupled]
            leads.append(difference_model(both, first, second))
    renamings = [
        dict(zip(new.outputs, both.outputs, strict=False)),
        {new.outputs[index]: both.outputs[shift + own] for index, own in place.items()},
    ]
    shared = _for_both(limits, new, renamings), start, restrictions_for(new, limits, start)
    negated = tuple(
        replace(lead, trees=lead.trees._replace(value=-lead.trees.value), base=-lead.base)
        for lead in leads
    )
    low, high = sides
    return Pair(low, high, tuple(leads), *shared), Pair(high, low, negated, *shared)


def effect_pair(
    model: Model,
    name: str,
    output: int,
    sign: int,
    limits: Constraints,
    start: Point,
    max_step: float | None,
) -> Pair:
    """After above before or, with ``sign`` -1, below it. The last feature is the value after."""
    restrictions = restrictions_for(model, limits, start)
    limits, start = _uncounted(_one_way(limits, model.feature(name), start), model, name, start)
    twin = twin_of(model, name)
    if is_missing(start[name]):  # Only a start: the limits decide whether it may stay missing.
        own = replace(model.feature(name), accepts_missing=True)
        features = tuple(own if f.name == name else f for f in model.features)
        model = Model(features, model.output_info, model.trees, model.base)
        twin = replace(twin, accepts_missing=True)
    before, after = map(tagged, with_twin(model, name, twin), ("before", "after"), strict=True)
    # A start or a listed value may be a fraction, even of a feature that takes whole numbers.
    given = [start[name], *limits.levels.get(name, ())]
    reach = None if twin.whole and any(value % 1 > 0 for value in given) else max_step
    leads = [
        effect_model(model, name, twin, row, reach) for row in sign * _lead_weights(model, output)
    ]
    renamings = [dict(zip(model.outputs, side.outputs, strict=True)) for side in (before, after)]
    renamings[1][name] = twin.name
    limits, order = _for_both(limits, model, renamings), None
    if not twin.levels:
        order = name, twin.name
        if (model.trees.kind[model.trees.feature == model.feature_index(name)] == IN_SET).any():
            limits = replace(limits, relations=(*limits.relations, at_most(*order)))
    low, high = (Side(before, output), Side(after, output))[::sign]
    restrictions = _twinned(restrictions, name, twin.name)
    start = start | {twin.name: start[name]}
    return Pair(low, high, tuple(leads), limits, start, restrictions, order, max_step)


def _one_way(limits: Constraints, feature: Feature, start: Point) -> Constraints:
    """Limits in which a feature's direction is part of its range, and a number is not missing."""
    name = feature.name
    if feature.levels:
        return limits
    changed = {key: set(getattr(limits, key)) - {name} for key in ("allow_missing", *_ONE_WAY)}
    if name in limits.levels:
        numbers = [value for value in limits.levels[name] if not is_missing(value)]
        limits = replace(limits, levels={**limits.levels, name: numbers})
    if any(rules := [name in getattr(limits, key) for key in _ONE_WAY]):
        if is_missing(start[name]):
            raise ConstraintError(
                f"{name!r} is missing, so it can neither rise nor fall; give it a value."
            )
        ends = tuple(start[name] if rule else None for rule in rules)
        allowed = _overlap(limits.range_of(feature), ends)  # type: ignore[arg-type]
        limits = replace(limits, ranges={**limits.ranges, name: allowed})
    return replace(limits, **changed)  # type: ignore[arg-type]


def _uncounted(
    limits: Constraints, model: Model, name: str, start: Point
) -> tuple[Constraints, Point]:
    """Limits and a start under which a feature and its twin take one change between them.

    One of two different values always differs from the start. So both start where they may not
    stay, and one more change is allowed.
    """
    if limits.max_changes is None:
        return limits, start
    feature = model.feature(name)
    if feature.levels:
        labels = [v for v in limits.levels.get(name, feature.levels) if not is_missing(v)]
        limits = replace(limits, levels={**limits.levels, name: labels})
    else:
        limits = replace(limits, ranges={**limits.ranges, name: limits.range_of(feature)})
    gaps = set(limits.allow_missing) - {name}
    count = (limits.max_changes or 0) + 1
    return replace(limits, max_changes=count, allow_missing=gaps), start | {name: MISSING}


def _for_both(
    limits: Constraints, model: Model, renamings: Sequence[Mapping[str, str]]
) -> Constraints:
    """Limits that hold under each of two renamings of features and outputs."""

    def keyed[T](entries: Mapping[str, T]) -> dict[str, T]:
        return {r.get(key, key): value for key, value in entries.items() for r in renamings}

    def named(names: Iterable[str]) -> list[str]:
        return list(keyed(dict.fromkeys(names)))

    relations = [
        _relation_text(_renamed(relation, renaming).weights, relation.limit, relation.equal)
        for relation in limits.linear_relations(model)
        for renaming in renamings
    ]
    return Constraints(
        locked=limits.locked,
        ranges=keyed(limits.ranges),
        levels=keyed(limits.levels),
        steps=keyed(limits.steps),
        outputs=keyed(limits.outputs),
        relations=list(dict.fromkeys(relations)),
        rise_only=limits.rise_only,
        fall_only=limits.fall_only,
        allow_missing=named(limits.allow_missing),
        free=None if limits.free is None else named(limits.free),
        max_changes=limits.max_changes,
    )


def at_most(first: str, second: str, excess: float = 0.0) -> str:
    """The relation ``first <= second + excess``."""
    return _relation_text({first: 1.0, second: -1.0}, float(excess))


def unlike(first: str, second: str, label: Value) -> str:
    """The relation that two categories do not both have a label."""
    return _relation_text({Category(first, label): 1.0, Category(second, label): 1.0}, 1.0)


def _relation_text(weights: Mapping[Term, float], limit: float, equal: bool = False) -> str:
    """A relation as a limit states it."""
    return f"{Expression(weights, -limit)} {'==' if equal else '<='} 0"


def _renamed(relation: Relation, names: Mapping[str, str]) -> Relation:
    def renamed(term: Term) -> Term:
        if isinstance(term, Category):
            return Category(names.get(term.feature, term.feature), term.label)
        return names.get(term, term)

    return replace(relation, weights={renamed(t): w for t, w in relation.weights.items()})


def _twinned(restrictions: Restrictions, name: str, twin: str) -> Restrictions:
    """What the data asks of the point before, and the same of the point after."""

    def copied[T](entries: Mapping[str, T]) -> dict[str, T]:
        return {**entries, **({twin: entries[name]} if name in entries else {})}

    relations = [_renamed(relation, {name: twin}) for relation in restrictions.relations]
    judges = [
        (tagged(with_twin(judge, name, replace(judge.feature(name), name=twin))[1], "after"), cut)
        for judge, cut in restrictions.judges
        if name in judge.names
    ]
    return replace(
        restrictions,
        values=copied(restrictions.values),
        steps=copied(restrictions.steps),
        ranges=copied(restrictions.ranges),
        relations=restrictions.relations
        + [r for r in relations if r not in restrictions.relations],
        judges=restrictions.judges + judges,
    )
