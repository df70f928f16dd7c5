"""Linear relations: two expressions, compared."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from math import fsum

from ..support.errors import ConstraintError
from .expressions import Parser, Term, added, products
from .features import Value, is_missing


@dataclass(frozen=True)
class Relation:
    """``sum(weights[term] * term) <= limit``, or ``== limit`` if ``equal``."""

    weights: Mapping[Term, float]
    limit: float
    equal: bool = False
    text: str = ""

    def holds(self, values: Mapping[str, Value]) -> bool:
        """Whether values obey the relation, up to float64 rounding. A missing number never does."""
        if any(is_missing(values[term]) for term in self.weights if isinstance(term, str)):
            return False
        return self.holds_for(products(self.weights, values))

    def holds_for(self, terms: list[float]) -> bool:
        """As `holds`, given each term's value times its weight."""
        excess = fsum([*terms, -self.limit])
        return (abs(excess) if self.equal else excess) <= 1e-14 * fsum(map(abs, terms))


def parse_relation(text: str) -> list[Relation]:
    """Parse ``water <= 0.5 * cement``; a chain like ``a <= b <= c`` gives several relations."""
    if not isinstance(text, str):
        raise ConstraintError(f"A relation is text like 'water <= 0.5 * cement', not {text!r}.")
    return list(_parsed(text))


@lru_cache(maxsize=256)
def _parsed(text: str) -> tuple[Relation, ...]:
    parser = Parser(text, "relation")
    sides, signs = [parser.sum(0)], []
    while sign := parser.take("<=", ">=", "==", "<", ">"):
        if sign[0] in "<>":
            parser.fail(f"a limit includes its end, so write {sign[0]}= instead of {sign[0]}")
        signs.append(sign[0])
        sides.append(parser.sum(0))
    parser.finish()
    if not signs:
        parser.fail("nothing is compared; use <=, >= or =")
    relations = []
    for pair, symbol in zip(pairwise(sides), signs, strict=True):
        smaller, larger = reversed(pair) if symbol == ">=" else pair
        excess = parser.expression(added(smaller, larger, -1))
        relations.append(Relation(excess.weights, 0 - excess.constant, symbol == "==", parser.text))
    return tuple(relations)
