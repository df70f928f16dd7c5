"""Linear expressions over features, categories and outputs: parsed, never evaluated as code."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from math import fsum
from typing import NamedTuple, NoReturn

from ..support.errors import ConstraintError, DataError, suggestion
from .ensemble import Model
from .features import Value, same_value

MAX_LENGTH = 20_000
MAX_NESTING = 50

# Digits are grouped as the page prints them, from 10,000 up; "1,500" may well mean 1.5.
_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>
            (?:[1-9]\d\d?(?:,\d{3})+|[1-9](?:,\d{3}){2,})(?:\.\d+)?
          | (?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?
        )(?![\d.,])
      | `(?P<quoted>(?:[^`]|``)+)`
      | (?P<label>"[^"]*"|'[^']*')
      | (?P<name>[^\W\d][\w.]*(?:\ [^\W\d][\w.]*)*)
      | (?P<symbol><=|>=|==|[-+*/()=<>≤≥×−])
    )""",
    re.VERBOSE,
)
_SPELLINGS = {"≤": "<=", "≥": ">=", "=": "==", "×": "*", "−": "-"}
_CONSTANT = ""


class Category(NamedTuple):
    """``(plan == "Gold")``: 1 where the feature has that label, and otherwise 0."""

    feature: str
    label: Value


type Term = str | Category
type Sum = dict[Term, Fraction]


@dataclass(frozen=True)
class Expression:
    """``sum(weights[term] * term) + constant``. A term is a name or a `Category`."""

    weights: Mapping[Term, float]
    constant: float = 0.0

    def value(self, values: Mapping[str, Value]) -> float:
        """Its value, given those of the features and outputs that it names."""
        return fsum([*products(self.weights, values), self.constant])

    def resolved(self, model: Model) -> Expression:
        """This expression in a model's own names and labels, which titles may stand for."""
        return replace(self, weights=resolved_weights(self.weights, model))

    def __str__(self) -> str:
        parts = [f"{weight!r} * {quote_name(term)}" for term, weight in self.weights.items()]
        return " + ".join([*parts, repr(self.constant)])


def products(weights: Mapping[Term, float], values: Mapping[str, Value]) -> list[float]:
    """Each term's value times its weight."""
    return [
        weight * same_value(values[term.feature], term.label)
        if isinstance(term, Category)
        else weight * values[term]
        for term, weight in weights.items()
    ]


def resolved_weights(weights: Mapping[Term, float], model: Model) -> dict[Term, float]:
    """Weights by a model's own names and labels."""
    resolved: dict[Term, float] = defaultdict(float)
    for term, weight in weights.items():
        resolved[_resolved_term(term, model)] += weight
    return {term: weight for term, weight in resolved.items() if weight}


def _resolved_term(term: Term, model: Model) -> Term:
    name = resolved_name(term.feature if isinstance(term, Category) else term, model)
    feature = model.feature(name) if name in model.names else None
    if not isinstance(term, Category):
        if feature and feature.levels:
            example = quote_name(Category(name, feature.levels[0]))
            raise ConstraintError(
                f"{name!r} is a category, so it has no order or size; limit it by its levels, "
                f"or count one label as {example}."
            )
        return name
    if not (feature and feature.levels):
        raise ConstraintError(f"{name!r} is a number, so it has no labels; write its name alone.")
    labels = {feature.format(level): level for level in feature.levels}
    labels |= {str(level): level for level in feature.levels}
    if str(term.label) not in labels:
        raise ConstraintError(
            f"{name!r} has no category {term.label!r}; {suggestion(term.label, labels)}"
        )
    return Category(name, labels[str(term.label)])


def resolved_name(name: str, model: Model) -> str:
    """The feature or else the output that has this name, or else this title."""
    if name in model.names or name in model.outputs:
        return name
    titles = [(feature.name, feature.title) for feature in model.features]
    titles += [(one.name, text) for one in model.output_info for text in (one.title, one.quantity)]
    matches = {
        own for own, title in titles if name.casefold() in (title.casefold(), own.casefold())
    }
    if len(matches) != 1:
        hint = suggestion(name, matches or [*model.names, *model.outputs])
        raise DataError(f"The model has no feature or output {name!r}; {hint}")
    return matches.pop()


def quote_name(term: Term) -> str:
    """A name or a category as it is written in a formula."""
    if isinstance(term, Category):
        label = str(term.label)
        return f"({quote_name(term.feature)} == {_quoted(label) if '"' in label else f'"{label}"'})"
    return term if term.isidentifier() else _quoted(term)


def _quoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


@lru_cache(maxsize=256)
def parse_expression(text: str) -> Expression:
    """Parse ``0.11 * cement + 80 * (plan == "Gold") - 2 * strength``."""
    parser = Parser(text, "formula")
    terms = parser.sum(0)
    if parser.take("<=", ">=", "==", "<", ">"):
        parser.fail("it compares instead of adding up; give that as a limit")
    parser.finish()
    return parser.expression(terms)


class Parser:
    """Recursive descent in exact fractions. ``kind`` names the text in messages."""

    def __init__(self, text: str, kind: str) -> None:
        if len(text) > MAX_LENGTH:
            raise ConstraintError(f"A {kind} may have {MAX_LENGTH:,} characters; shorten this one.")
        self.text = text = text.strip()
        self._kind = kind
        self._tokens: list[tuple[str, str]] = []
        position = 0
        while position < len(text):
            match = _TOKEN.match(text, position)
            if not match or not match.lastgroup:
                self.fail(
                    f"cannot read {text[position:].strip()[:20]!r}; write decimals with a point "
                    "and put odd names in `backticks`"
                )
            group, word = match.lastgroup, match[match.lastgroup]
            if group == "symbol":
                self._tokens.append((_SPELLINGS.get(word, word), word))
            elif group == "quoted":
                self._tokens.append(("name", word.replace("``", "`")))
            else:
                self._tokens.append((group, word[1:-1] if group == "label" else word))
            position = match.end()
        self._tokens = [("end", ""), *reversed(self._tokens)]

    def fail(self, fault: str) -> NoReturn:
        raise ConstraintError(f"In the {self._kind} {self.text[:200]!r}: {fault}.")

    def take(self, *kinds: str) -> tuple[str, str] | None:
        return self._tokens.pop() if self._tokens[-1][0] in kinds else None

    def finish(self) -> None:
        if self._tokens[-1][0] != "end":
            self.fail(
                f"did not expect {self._tokens[-1][1]!r}; write * to multiply, "
                "and put odd names in `backticks`"
            )

    def expression(self, terms: Sum) -> Expression:
        if any(abs(weight) > 1e100 for weight in terms.values()):
            self.fail("a number is too large; scale it down")
        constant = float(terms.pop(_CONSTANT, 0))
        weights = {term: float(weight) for term, weight in terms.items() if float(weight)}
        if not weights:
            self.fail("no feature is left in it; name at least one")
        return Expression(weights, constant)

    def sum(self, depth: int) -> Sum:
        total = self._product(depth)
        while sign := self.take("+", "-"):
            total = added(total, self._product(depth), 1 if sign[0] == "+" else -1)
        return total

    def _product(self, depth: int) -> Sum:
        result = self._factor(depth)
        while sign := self.take("*", "/"):
            other = self._factor(depth)
            if sign[0] == "*" and other.keys() != {_CONSTANT}:
                result, other = other, result
            if other.keys() != {_CONSTANT}:
                self.fail(
                    "features may be multiplied or divided by numbers only; "
                    "write a / b <= 2 as a <= 2 * b"
                )
            if sign[0] == "/" and not other[_CONSTANT]:
                self.fail("it divides by zero; change the divisor")
            result = added({}, result, other[_CONSTANT] ** (1 if sign[0] == "*" else -1))
        return result

    def _factor(self, depth: int) -> Sum:
        if depth > MAX_NESTING:
            self.fail(f"it is nested over {MAX_NESTING} deep; remove some brackets")
        if sign := self.take("+", "-"):
            return added({}, self._factor(depth + 1), 1 if sign[0] == "+" else -1)
        if self.take("("):
            inner = self._category() or self.sum(depth + 1)
            return inner if self.take(")") else self.fail("a bracket is open; close it")
        if number := self.take("number"):
            if len(number[1]) > 100:
                self.fail("a number has over 100 digits; round it")
            return {_CONSTANT: Fraction(number[1].replace(",", ""))}
        name = self.take("name")
        return {name[1]: Fraction(1)} if name else self.fail(_INCOMPLETE)

    def _category(self) -> Sum | None:
        if [kind for kind, _ in self._tokens[-2:]] != ["==", "name"]:
            return None
        (_, name), _ = self._tokens.pop(), self._tokens.pop()
        label = self.take("label", "name", "number") or self.fail(_INCOMPLETE)
        return {Category(name, label[1]): Fraction(1)}


_INCOMPLETE = "a number or a feature's name is missing; complete it"


def added(first: Sum, second: Sum, factor: Fraction | int) -> Sum:
    """``first + factor * second``."""
    total: Sum = defaultdict(Fraction, first)
    for term, weight in second.items():
        total[term] += factor * weight
    return dict(total)
