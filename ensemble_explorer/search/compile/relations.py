"""Real values for the features that relations tie together.

The kernels see each relation alone, at its most favourable end of every segment. Whether one
set of values in a cell obeys them all, on their steps, and what that adds to the cell's charge,
is settled here. A cell is dropped only when propagation or a linear program shows it to be empty.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from ...model.ensemble import Model
from ...model.expressions import Term
from ...model.features import MISSING, Point, Segments
from ...model.relations import Relation
from ...support.errors import ConstraintError, listing
from ...support.numbers import nearest_readable
from .domain import PRECISION
from .linear import Box, System, Values, Variable
from .surcharges import Surcharge

_MOST_REMEMBERED = 20_000
_MOST_BRANCHES = 500
# A solution may cost this share of the charges' range more than its linear program says.
_SLACK = 1e-8


class _Solution(NamedTuple):
    values: Values
    charge: float


@dataclass(frozen=True, eq=False)
class RelationSolver:
    """Gives a cell's related features their cheapest values, or else those nearest the start.

    A relation with a missing value in it does not apply; where that must not happen, the search
    does not allow the missing segment. ``model`` is needed only if relations name its outputs.
    The kernels' score has the ``surcharges`` in it already.
    """

    variables: dict[Term, Variable]
    relations: Sequence[Relation]
    model: Model | None = None
    surcharges: Sequence[Surcharge] = ()
    _penalties: dict[bytes, float] = field(default_factory=dict)

    @property
    def _is_charged(self) -> bool:
        return any(variable.charge for variable in self.variables.values())

    @property
    def fingerprint(self) -> bytes:
        digest = hashlib.sha256(repr((self.relations, self._is_charged)).encode())
        for variable in self.variables.values():
            digest.update(variable.starts.tobytes() + variable.ends.tobytes())
            step = variable.multiples.step if variable.multiples else 0
            digest.update(bytes(step == 1) if step in (0, 1) else repr(step).encode())
        return digest.digest()

    def penalty(self, cell: Segments) -> float:
        """What the relations take from a cell's score; infinite if they cannot hold in it."""
        key = (cell if self.model else cell[[v.index for v in self.variables.values()]]).tobytes()
        penalty = self._penalties.get(key)
        if penalty is None:
            if len(self._penalties) > _MOST_REMEMBERED:
                self._penalties.clear()
            system = self._system(box := self._box(cell))
            found = _solve(system, box)
            least = system.charge(system.wishes(box))
            least += max([0.0, *(one.at(cell) for one in self.surcharges)])
            penalty = self._penalties[key] = max(0.0, found.charge - least) if found else math.inf
        return penalty

    def values(self, cell: Segments) -> Point:
        """The related numbers' readable values in a cell that has a finite penalty."""
        system = self._system(box := self._box(cell))
        found = _solve(system, box)
        values = _readable(system, box, found) if found else {}
        return {
            term: variable.feature.parse(values.get(term, MISSING))
            for term, variable in self.variables.items()
            if isinstance(term, str) and variable.index >= 0
        }

    def overall_box(self) -> Box | None:
        """Ends that each variable keeps to in every cell; None if the relations can never hold."""
        box: Box = {}
        for term, variable in self.variables.items():
            filled = variable.starts <= variable.ends
            if filled.any():
                box[term] = variable.starts[filled].min().item(), variable.ends[filled].max().item()
        system = self._system(box)
        # A start's own value need not lie on the steps.
        loose = {
            t: replace(v, multiples=None) for t, v in system.variables.items() if v.is_off_step
        }
        system = System(system.variables | loose, system.relations)
        return box if system.tighten(box) and _solve(system, box) else None

    def _box(self, cell: Segments) -> Box:
        box: Box = {}
        for term, variable in self.variables.items():
            if variable.index < 0 and self.model:
                value = self.model.margins(cell[None]).item(self.model.output_index(term))
                box[term] = value, value
            elif (segment := cell[variable.index]) < len(variable.starts):
                box[term] = variable.starts.item(segment), variable.ends.item(segment)
        return box

    def _system(self, box: Box) -> System:
        relations = [one for one in self.relations if one.weights.keys() <= box.keys()]
        return System({term: self.variables[term] for term in box}, relations)


def _solve(system: System, box: Box) -> _Solution | None:
    """The cheapest values in a box, by branch and bound over the stepped variables."""
    if system.admits(wishes := system.wishes(box), box):
        return _Solution(wishes, system.charge(wishes))
    best, boxes = None, [dict(box)]
    slack = _SLACK * sum(one.rate * one.feature.width for one in system.variables.values())
    for _ in range(_MOST_BRANCHES):
        if not boxes or (best and not slack):
            return best
        box, least = boxes.pop(), -math.inf
        for relaxed in system.relaxations(box) if system.tighten(box) else [None]:
            least = math.inf if relaxed is None else max(least, system.charge(relaxed))
            if relaxed is None or (best and least >= best.charge - slack):
                break
            values = system.fixed_in_turn(box, relaxed)
            if values and system.charge(values) <= least + slack:
                best = _Solution(values, least)
                break
        else:
            if not (branches := system.branches(box, relaxed or wishes)):
                break
            boxes += branches
    texts = listing(dict.fromkeys(relation.text for relation in system.relations))
    raise ConstraintError(
        f"The relations {texts} so nearly contradict each other that floating-point numbers "
        "cannot settle them; loosen one a little, or drop one that the others imply."
    )


def _readable(system: System, box: Box, found: _Solution) -> Values:
    """Short numbers that cost hardly more, with what is not charged kept near its start."""
    variables, exact = system.variables, found.values
    allowance = sum(
        one.rate * PRECISION * max(abs(exact[term]), one.feature.width)
        if one.charge and one.charge.precise
        else one.rate * 10.0 ** -(one.feature.decimals + 1)
        for term, one in variables.items()
    )
    kept = {
        term: (one.near, one.near)
        for term, one in variables.items()
        if one.may_stay and math.isclose(exact[term], one.near, abs_tol=1e-9 * one.feature.width)
        if one.feature.segment(exact[term]) == one.feature.segment(one.near)
    }
    for extra, stays, keeps in product((1, 2, 3, 4, 6, 9), (True, False), (kept, {})):
        inner, wishes = {}, {}
        for term, one in variables.items():
            places, (low, high) = one.feature.decimals + extra, box[term]
            if not one.multiples and -math.inf < low < high < math.inf:
                ends = [nearest_readable(end, low, high, places) for end in (-math.inf, math.inf)]
                low, high = min(ends), max(ends)
            inner[term] = keeps.get(term, (low, high))
            wishes[term] = one.near if stays and not one.rate else round(exact[term], places)
        values = system.fixed_in_turn(inner, wishes, extra) if system.tighten(inner) else None
        if values and system.charge(values) <= system.charge(exact) + allowance:
            return values
    return exact
