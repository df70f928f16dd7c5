"""Linear relations between features, parsed from text and never evaluated as code."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from math import fsum
from typing import NoReturn

from ..support.errors import ConstraintError
from .features import Value, is_missing

MAX_LENGTH = 20_000
MAX_NESTING = 50

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)(?![\d.])
      | `(?P<quoted>(?:[^`]|``)+)`
      | (?P<name>[^\W\d][\w.]*)
      | (?P<symbol><=|>=|==|[-+*/()=<>≤≥×−])
    )""",
    re.VERBOSE,
)
_SPELLINGS = {"≤": "<=", "≥": ">=", "=": "==", "×": "*", "−": "-"}
_CONSTANT = ""

_Sum = dict[str, Fraction]


@dataclass(frozen=True)
class Relation:
    """``sum(weights[name] * point[name]) <= limit``, or ``== limit`` if ``equal``."""

    weights: Mapping[str, float]
    limit: float
    equal: bool = False
    text: str = ""

    def holds(self, point: Mapping[str, Value]) -> bool:
        """Whether a point obeys the relation, up to float64 rounding. Missing never does."""
        if any(is_missing(point[name]) for name in self.weights):
            return False
        terms = [weight * point[name] for name, weight in self.weights.items()]
        excess = fsum([*terms, -self.limit])
        return (abs(excess) if self.equal else excess) <= 1e-14 * fsum(map(abs, terms))


def quote_name(name: str) -> str:
    """A feature's name as it is written in a relation."""
    return name if name.isidentifier() else f"`{name.replace('`', '``')}`"


def parse_relation(text: str) -> list[Relation]:
    """Parse ``water <= 0.5 * cement``; a chain like ``a <= b <= c`` gives several relations."""
    if not isinstance(text, str):
        raise ConstraintError(f"A relation is text like 'water <= 0.5 * cement', not {text!r}.")
    if len(text) > MAX_LENGTH:
        raise ConstraintError(f"A relation may have {MAX_LENGTH:,} characters; shorten this one.")
    return _Parser(text.strip()).relations()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[tuple[str, str]] = []
        position = 0
        while position < len(text):
            match = _TOKEN.match(text, position)
            if not match or not match.lastgroup:
                self.fail(
                    f"cannot read {text[position:].strip()[:20]!r}; write decimals with a point "
                    "and put odd names in `backticks`"
                )
            word = match[match.lastgroup]
            if match.lastgroup == "symbol":
                self.tokens.append((_SPELLINGS.get(word, word), word))
            else:
                self.tokens.append((match.lastgroup, word))
            position = match.end()
        self.tokens = [("end", ""), *reversed(self.tokens)]

    def fail(self, fault: str) -> NoReturn:
        raise ConstraintError(f"In the relation {self.text[:200]!r}: {fault}.")

    def take(self, *kinds: str) -> tuple[str, str] | None:
        return self.tokens.pop() if self.tokens[-1][0] in kinds else None

    def relations(self) -> list[Relation]:
        sides, signs = [self.sum(0)], []
        while sign := self.take("<=", ">=", "==", "<", ">"):
            if sign[0] in "<>":
                self.fail(f"a limit includes its end, so write {sign[0]}= instead of {sign[0]}")
            signs.append(sign[0])
            sides.append(self.sum(0))
        if self.tokens[-1][0] != "end":
            self.fail(
                f"did not expect {self.tokens[-1][1]!r}; write * to multiply, "
                "and put names with spaces in `backticks`"
            )
        if not signs:
            self.fail("nothing is compared; use <=, >= or =")
        return [self.compare(*pair, s) for pair, s in zip(pairwise(sides), signs, strict=True)]

    def compare(self, left: _Sum, right: _Sum, sign: str) -> Relation:
        terms = _add(right, left, -1) if sign == ">=" else _add(left, right, -1)
        if any(abs(weight) > 1e100 for weight in terms.values()):
            self.fail("a number is too large; scale it down")
        limit = -terms.pop(_CONSTANT, Fraction(0))
        weights = {name: float(weight) for name, weight in terms.items() if float(weight)}
        if not weights:
            self.fail("no feature is left in it; name at least one")
        return Relation(weights, float(limit), sign == "==", self.text)

    def sum(self, depth: int) -> _Sum:
        total = self.product(depth)
        while sign := self.take("+", "-"):
            total = _add(total, self.product(depth), 1 if sign[0] == "+" else -1)
        return total

    def product(self, depth: int) -> _Sum:
        result = self.factor(depth)
        while sign := self.take("*", "/"):
            other = self.factor(depth)
            if sign[0] == "*" and other.keys() != {_CONSTANT}:
                result, other = other, result
            if other.keys() != {_CONSTANT}:
                self.fail(
                    "features may be multiplied or divided by numbers only; "
                    "write a / b <= 2 as a <= 2 * b"
                )
            if sign[0] == "/" and not other[_CONSTANT]:
                self.fail("it divides by zero; change the divisor")
            result = _add({}, result, other[_CONSTANT] ** (1 if sign[0] == "*" else -1))
        return result

    def factor(self, depth: int) -> _Sum:
        if depth > MAX_NESTING:
            self.fail(f"it is nested over {MAX_NESTING} deep; remove some brackets")
        if sign := self.take("+", "-"):
            return _add({}, self.factor(depth + 1), 1 if sign[0] == "+" else -1)
        if self.take("("):
            inner = self.sum(depth + 1)
            return inner if self.take(")") else self.fail("a bracket is open; close it")
        if number := self.take("number"):
            if len(number[1]) > 100:
                self.fail("a number has over 100 digits; round it")
            return {_CONSTANT: Fraction(number[1])}
        name = self.take("name", "quoted")
        if not name:
            self.fail("a number or a feature's name is missing; complete it")
        return {name[1].replace("``", "`"): Fraction(1)}


def _add(first: _Sum, second: _Sum, factor: Fraction | int) -> _Sum:
    total: _Sum = defaultdict(Fraction, first)
    for name, weight in second.items():
        total[name] += factor * weight
    return dict(total)
