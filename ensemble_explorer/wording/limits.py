"""Limits, in words."""

from ..model.constraints import Constraints, Range
from ..model.ensemble import Model
from ..model.features import Feature
from ..model.outputs import Output
from ..model.prices import Price
from ..model.query import Query
from ..model.tolerances import Tolerance
from ..support.numbers import format_number

_OF_FEATURE = {
    "locked": "the lock on {}",
    "free": "the lock on {}",
    "ranges": "the range of {}",
    "levels": "the list of values for {}",
    "steps": "the steps of {}",
    "rise_only": "the rule that {} may only rise",
    "fall_only": "the rule that {} may only fall",
}
_OF_ALL = {
    "max_changes": "the limit on the number of changes",
    "realistic": "staying realistic",
    "lawful": "the laws in the data",
}


def limit_name(model: Model, limits: Constraints, key: str, entry: str = "") -> str:
    """One entry of a field of `Constraints`, as the subject of a sentence."""
    if key == "relations":
        return f"the relation {entry}"
    if key == "outputs":
        output = model.output_info[model.output_index(entry)]
        return f"the bound on {output.title} ({bounds_text(output, limits.outputs[entry])})"
    return _OF_ALL.get(key) or _OF_FEATURE[key].format(model.feature(entry).title)


def bounds_text(output: Output, ends: Range) -> str:
    """Such as "at least 45 MPa" or "between 40 MPa and 45 MPa"."""
    # They are the user's own numbers, so they are given as typed and not as a prediction is.
    scale, unit = (100, "%") if output.probability else (1, f" {output.unit}".rstrip())
    low, high = (None if end is None else format_number(scale * end, 6) + unit for end in ends)
    if low and high:
        return f"between {low} and {high}"
    return f"at least {low}" if low else f"at most {high}" if high else "any value"


def _size(feature: Feature, size: float) -> str:
    return f"{format_number(size, 10)} {feature.unit}".rstrip()


def tolerance_text(feature: Feature, tolerance: Tolerance) -> str:
    """Such as "±2%" or "±3 kg"."""
    share = f"{format_number(100 * tolerance.share, 10)}%"
    return f"±{share if tolerance.share else _size(feature, tolerance.amount)}"


def price_text(feature: Feature, price: Price) -> str:
    """Such as "0.11 per kg more, 5 for any change"."""
    per = f"per {feature.unit or 'unit'}"
    parts = [(price.up, f"{per} more"), (price.down, f"{per} less")]
    if price.up == price.down:
        parts = [(price.up, f"{per} moved")]
    parts += [(one, f"for {feature.format(level)}") for level, one in price.labels.items()]
    parts.append((price.fixed, "for any change"))
    return ", ".join(f"{format_number(one, 10)} {words}" for one, words in parts if one) or "free"


def settings(model: Model, query: Query) -> dict[str, list[str]]:
    """The steps, prices and tolerances of a query, by kind; a phrase for each input."""
    feature = model.feature
    listed = {
        "Steps": {n: _size(feature(n), step) for n, step in query.limits.steps.items()},
        "Prices": {n: price_text(feature(n), p) for n, p in query.parsed_prices(model).items()},
        "Tolerances": {
            n: tolerance_text(feature(n), one) for n, one in query.parsed_tolerances(model).items()
        },
    }
    return {
        kind: [f"{feature(name).title} {text}" for name, text in texts.items()]
        for kind, texts in listed.items()
        if texts
    }


def free_text(model: Model, limits: Constraints) -> str:
    """Which inputs may change, for limits that name them."""
    titles = ", ".join(model.feature(name).title for name in limits.free or ())
    return f"Only {titles} may change" if titles else "No input may change"
