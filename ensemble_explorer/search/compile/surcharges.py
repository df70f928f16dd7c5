"""What relations must add to the charges, as bounds that the kernels can use.

A form of charges takes each segment at its cheapest end, and a relation's form at its most
favourable one, though a value cannot be at both. But for any multipliers ``m``, from 0 up for an
inequality, ``charge(x) + m @ (weights @ x - limits)`` is at most the charge wherever the
relations hold, and it splits by feature. Its minimum over a cell is thus a bound that uses one
value for both. With one relation, the multipliers at which some variable stops caring make the
best of these bounds exact (linear programming duality).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...model.expressions import Term
from ...model.features import Segments
from ...model.relations import Relation
from ...support.numbers import Floats
from .linear import Variable

# Each one is a form to bound at every node.
_MOST_SURCHARGES = 10
_ROUNDS = 2


class Surcharge(NamedTuple):
    """At least ``constant + sum(terms[feature][segment])`` is added to a cell's least charge."""

    terms: dict[int, Floats]
    constant: float

    def at(self, cell: Segments) -> float:
        return self.constant + sum(own.item(cell[index]) for index, own in self.terms.items())


def surcharges(variables: dict[Term, Variable], relations: Sequence[Relation]) -> list[Surcharge]:
    """The most promising bounds. The relations' terms cannot be missing."""
    usable = [r for r in relations if all(_is_bounded(variables[term]) for term in r.weights)]
    terms = list(dict.fromkeys(term for relation in usable for term in relation.weights))
    own = [variables[term] for term in terms]
    if not any(variable.rate for variable in own):
        return []
    weights = np.array([[relation.weights.get(term, 0.0) for term in terms] for relation in usable])
    limits = np.array([relation.limit for relation in usable])
    slopes = np.array([[v.slope(end, 1) for v in own] for end in (-np.inf, np.inf)])

    def choices(base: Floats, row: int) -> list[Floats]:
        others = np.where(np.arange(len(base)) == row, 0, base)
        used = weights[row] != 0
        kinks = np.append(-(slopes + others @ weights)[:, used] / weights[row, used], 0)
        kinks = np.unique(kinks if usable[row].equal else kinks.clip(0))
        return [np.where(np.arange(len(base)) == row, kink, others) for kink in kinks]

    extents = [
        np.array([v.starts[v.starts <= v.ends].min(), v.ends[v.starts <= v.ends].max()])
        for v in own
    ]

    def overall(multipliers: Floats) -> float:
        triples = zip(own, extents, multipliers @ weights, strict=True)
        least = [_least(v, ends[0], ends[1], tilt) for v, ends, tilt in triples]
        return float(np.sum(least) - multipliers @ limits)

    base = np.zeros(len(usable))
    for row in [*range(len(usable))] * _ROUNDS:
        base = max([base, *choices(base, row)], key=overall)
    found = {tuple(one) for row in range(len(usable)) for one in choices(base, row) if one.any()}
    ranked = sorted(map(np.array, sorted(found)), key=overall, reverse=True)[:_MOST_SURCHARGES]
    return [_surcharge(own, one @ weights, float(one @ limits)) for one in ranked]


def _is_bounded(variable: Variable) -> bool:
    filled = variable.starts <= variable.ends
    return bool(np.isfinite(variable.ends[filled] - variable.starts[filled]).all())


def _least(variable: Variable, starts: Floats, ends: Floats, tilt: float) -> Floats:
    """The minimum of ``charge(x) + tilt * x`` in each interval."""
    values = np.array([starts, ends, np.clip(variable.wish, starts, ends)])
    return (tilt * values + (variable.charge.of_move(values) if variable.charge else 0)).min(axis=0)


def _surcharge(variables: list[Variable], tilts: Floats, offset: float) -> Surcharge:
    terms: dict[int, Floats] = {}
    size = abs(offset)
    for variable, tilt in zip(variables, tilts, strict=True):
        filled = variable.starts <= variable.ends
        spans = np.where(filled, variable.starts, 0), np.where(filled, variable.ends, 0)
        added = _least(variable, *spans, tilt) - _least(variable, *spans, 0)
        size += np.abs(added).max()
        terms[variable.index] = terms.get(variable.index, 0) + added
    return Surcharge(terms, -offset - 1e-13 * size)
