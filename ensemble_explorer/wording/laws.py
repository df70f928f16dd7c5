"""The laws in a model's data, in plain words."""

from collections.abc import Sequence

import pandas as pd

from ..analysis.realism.classes import ABOVE, Classes
from ..analysis.realism.discovery import find_laws
from ..analysis.realism.laws import Combinations, FixedValues, Law, Linear, Resolution
from ..model.ensemble import Model
from ..model.features import Value
from ..support.numbers import format_number

_MOST_LISTED = 14
_EXAMPLES = 2


def laws_of(model: Model) -> pd.DataFrame:
    """The laws that the model's real rows obey, and that lawful or realistic advice keeps.

    Returns
    -------
    DataFrame
        A row per law: its ``name``, which `Constraints.lifted` takes; its ``kind``, one of
        ``group``, ``identity``, ``pair``, ``order``, ``values`` and ``step``; the ``features``
        that it concerns; and a ``sentence``.

    Examples
    --------
    >>> laws = ee.laws_of(ee.demo()).set_index("name")
    >>> laws.sentence["step:water"]
    'Water comes in steps of 0.1 kg/m³.'
    """
    rows = [(law.name, law.kind, law.features, sentence(model, law)) for law in find_laws(model)]
    return pd.DataFrame(rows, columns=["name", "kind", "features", "sentence"])


def sentence(model: Model, law: Law) -> str:
    """What one law says."""
    titles, first = [model.feature(name).title for name in law.features], law.features[0]
    match law:
        case FixedValues(values=values):
            return f"{titles[0]} is always {_fixed(model, first, values)}."
        case Resolution(step=step):
            size = f"{format_number(step, 10)} {model.feature(first).unit}".rstrip()
            return f"{titles[0]} comes in steps of {size}."
        case Combinations(kind="group"):
            return f"{_joined(titles, 'and')} come in only {len(law.allowed)} combinations."
        case Combinations():
            return _pair(model, law)
        case Linear(kind="identity"):
            return f"{_identity(titles, law)}{', apart from rounding' if law.rounding else ''}."
    return f"{titles[0]} is never above {titles[1]}."


def _joined(words: Sequence[str], last: str) -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if words[1:] else words[0]


def _fixed(model: Model, name: str, values: Sequence[Value]) -> str:
    feature = model.feature(name)
    last = feature.with_unit(values[-1])
    if len(values) <= _MOST_LISTED:
        return _joined([*map(feature.format, values[:-1]), last], "or")
    if feature.levels:
        return f"one of {len(values)} of the model's {len(feature.levels)} categories"
    return f"one of {len(values)} values, from {feature.format(values[0])} to {last}"


def _pair(model: Model, law: Combinations) -> str:
    first, second = law.columns
    never = {
        value: partners
        for value in first.values
        if (partners := [other for other in second.values if (value, other) not in law.allowed])
    }
    shown = list(never.items())[:_EXAMPLES]
    clauses = [
        f"{_stated(model, first, [value])} never goes with {_stated(model, second, partners)}"
        if len(partners) <= len(second.values) / 2 + 1
        else f"{_stated(model, first, [value])} goes only with "
        + _stated(model, second, [other for other in second.values if other not in partners])
        for value, partners in shown
    ]
    more = sum(map(len, never.values())) - sum(len(partners) for _, partners in shown)
    rest = f"; and {more:,} more such pair{'s' * (more > 1)}" if more else ""
    return f"{'; '.join(clauses)}{rest}."


def _stated(model: Model, column: Classes, values: Sequence[Value]) -> str:
    feature = model.feature(column.name)
    words = [
        f"above {feature.format(column.values[0])}" if value == ABOVE else feature.format(value)
        for value in values
    ]
    if len(words) > 5:
        words[4:] = [f"{len(words) - 4} others"]
    return f"{feature.title} {_joined(words, 'or')}"


def _identity(titles: Sequence[str], law: Linear) -> str:
    terms, total = list(zip(law.weights, titles, strict=True)), law.total
    if all(weight == 1 for weight in law.weights):
        return f"{_joined(titles, 'and')} add up to {format_number(total, 10)}"
    left = [(weight, title) for weight, title in terms if weight > 0]
    right = [(-weight, title) for weight, title in terms if weight < 0]
    if len(right) == 1 < len(left):
        left, right, total = right, left, -total
    if not right:
        return f"{_sum(left)} = {format_number(total, 10)}"
    constant = f" {'+' if total > 0 else '−'} {format_number(abs(total), 10)}" if total else ""
    return f"{_sum(left)} = {_sum(right)}{constant}"


def _sum(terms: Sequence[tuple[float, str]]) -> str:
    return " + ".join(
        title if weight == 1 else f"{format_number(weight, 6)} × {title}" for weight, title in terms
    )
