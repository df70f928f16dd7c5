"""Conditions and values in words, for a reader who knows no machine learning."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..model.ensemble import Model
from ..model.features import Feature
from ..model.outputs import Output
from ..support.numbers import Floats, format_number
from ..support.ordering import reading_order

Runs = Sequence[tuple[int, int]]

# Where a rule's value multiplies something that a reader can picture, it is told as a factor.
_MULTIPLIED = {"sigmoid": "odds", "softmax": "weight", "exp": "prediction"}
_READINGS = {
    "sigmoid": "Rules multiply the odds, which are the chance for over the chance against: "
    "doubling them takes 10% to 18%, and 50% to 67%.",
    "softmax": "Each class has a weight, at first its starting chance, which rules multiply. "
    "Its chance is then its share of all the weights.",
    "exp": "",
    "identity": "",
}
_SCORES = {
    "expm1": "each 0.1 more raises the prediction by about 10%",
    "step": "above 0 the prediction is 1, otherwise 0",
    "sorted": "the scores of all outputs, put in order, are the predictions",
}


def condition_text(feature: Feature, runs: Runs, *, mention_missing: bool) -> str:
    """What a feature must be, such as "at least 28 days" or "Biscoe or Dream".

    Without ``mention_missing``, what happens to a missing value is left out where anything
    else can be said.
    """
    missing = runs[-1][1] == feature.n_segments
    ordinary = [(a, min(b, feature.n_values)) for a, b in runs if a < feature.n_values]
    if feature.levels:
        return _levels_text(feature, runs, mention_missing and feature.accepts_missing)
    if ordinary == [(0, feature.n_values)]:
        return "not missing"
    parts = [_interval_text(feature, first, stop) for first, stop in ordinary]
    return " or ".join(parts + ["missing"] * (missing and (mention_missing or not parts)))


def _levels_text(feature: Feature, runs: Runs, mention_missing: bool) -> str:
    inside = {segment for first, stop in runs for segment in range(first, stop)}
    names = {at: feature.format(feature.levels[at]) for at in reading_order(feature.levels)}
    if len(inside & names.keys()) in (0, len(names)):  # Only the odd cases are told apart.
        mention_missing = feature.accepts_missing
        if feature.accepts_unseen:
            names[feature.unseen_segment] = "an unknown label"
    if mention_missing:
        names[feature.missing_segment] = "missing"
    allowed = [name for segment, name in names.items() if segment in inside]
    excluded = [name for segment, name in names.items() if segment not in inside]
    if len(allowed) <= len(excluded) + 1 and (len(allowed), len(excluded)) != (2, 1):
        return _either(allowed)
    return f"not {excluded[0]}" if len(excluded) == 1 else f"anything but {_either(excluded)}"


def all_of(clauses: Sequence[str]) -> str:
    """Clauses joined by "and", with commas where an "or" would make that ambiguous."""
    return (", and " if any(" or " in clause for clause in clauses) else " and ").join(clauses)


def _either(names: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _interval_text(feature: Feature, first: int, stop: int) -> str:
    if feature.whole:
        lowest, above = feature.edges[first], feature.edges[stop]
        if math.isfinite(lowest) and math.ceil(lowest) >= above:
            feature = replace(feature, whole=False)  # No whole number lies here.
        elif feature.value_labels or feature.high - feature.low == 1:
            # Codes and yes/no values have no "at least".
            start = math.ceil(max(lowest, feature.low))
            end = math.ceil(min(above, feature.high + 1)) - 1
            if start <= end:
                ends = dict.fromkeys([feature.with_unit(start), feature.with_unit(end)])
                return (" or " if end == start + 1 else " to ").join(ends)
        elif 20 <= above < math.inf and math.ceil(above) % 5 == 0 and above - lowest > 2:
            # "Under 4000" reads better than "at most 3999".
            feature = replace(
                feature, whole=False, cuts=np.ceil(feature.cuts[max(first - 1, 0) : stop])
            )
            first, stop = min(first, 1), len(feature.cuts)
    return f"{feature.describe(first, stop)} {feature.unit}".rstrip()


def amount_text(output: Output, amount: float, digits: int = 3) -> str:
    """The size of a change in prediction: in its unit or, for a chance, in percentage points."""
    if output.probability:
        return f"{format_number(100 * amount, digits)} points"
    return f"{format_number(amount, digits)} {output.unit}".rstrip()


def signed_text(output: Output, change: float, digits: int = 3) -> str:
    """A change in prediction, such as "+5.2 MPa"."""
    return ("−" if change < 0 else "+") + amount_text(output, abs(change), digits)


def _size(output: Output, value: float) -> str:
    if output.link in _MULTIPLIED:
        # Enough digits to tell a small factor from 1.
        digits = 2 + max(1, -math.floor(math.log10(abs(value) or 1)))
        return format_number(math.exp(min(abs(value), 700)), digits)
    plain = output.link == "identity"
    return amount_text(output, abs(value)) if plain else format_number(abs(value), 3)


def _is_one_of_many(model: Model, outputs: Sequence[int]) -> bool:
    """Whether one class is shown without its rivals, whose weights decide its chance as much."""
    return len(outputs) == 1 and model.output_info[outputs[0]].link == "softmax"


def _alone(model: Model, base: Floats, values: Floats, outputs: Sequence[int]) -> str:
    """For one chance that rules multiply, what a rule makes of the start; otherwise nothing."""
    output = model.output_info[outputs[0]]
    if len(outputs) > 1 or not (output.probability and output.link in _MULTIPLIED):
        return ""
    before, after = model.apply_link(np.array([base, base + values]))[:, outputs[0]]
    return f"{output.format(before)} to {output.format(after)}"


def value_cells(
    model: Model, base: Floats, values: Floats, outputs: Sequence[int]
) -> list[tuple[str, str]]:
    """A rule's values in a table, each with its heading: "+5.2 MPa", or a factor such as "×2.3"."""
    cells = []
    for index in () if _is_one_of_many(model, outputs) else outputs:
        output, value = model.output_info[index], float(values[index])
        sign = ("×÷" if output.link in _MULTIPLIED else "+−")[value < 0]
        heading = _MULTIPLIED.get(output.link, "add").capitalize()
        cells.append((output.title if len(outputs) > 1 else heading, sign + _size(output, value)))
    if alone := _alone(model, base, values, outputs):
        cells.append(("Alone, it takes", alone))
    return cells


def effect_text(model: Model, base: Floats, values: Floats, outputs: Sequence[int]) -> str:
    """What a true rule tells the reader to do, such as "multiply the odds by 2.3"."""
    alone, phrases = _alone(model, base, values, outputs), []
    if _is_one_of_many(model, outputs):
        return f"that alone takes the chance from {alone}"
    for index in outputs:
        output, value = model.output_info[index], float(values[index])
        verb = "subtract" if value < 0 else "add"
        if subject := _MULTIPLIED.get(output.link):
            verb = f"{'divide' if value < 0 else 'multiply'} the {subject} by"
        if value:
            whose = f" for {output.title}" * (len(outputs) > 1)
            phrases.append(f"{verb} {_size(output, value)}{whose}")
    return ", ".join(phrases) + f", which alone takes the chance from {alone}" * bool(alone)


def start_text(model: Model, base: Floats, index: int) -> str:
    """Where an output stands before any rule: a prediction or, with an unusual link, a score."""
    output = model.output_info[index]
    if output.link in _READINGS:
        return output.format(model.apply_link(base)[index])
    return format_number(base[index])


def reading(model: Model, outputs: Sequence[int]) -> list[str]:
    """How the values make a prediction, where they do not simply add up to it."""
    if _is_one_of_many(model, outputs):
        return ["Each shows what it does alone; together, they do not simply add up."]
    links = dict.fromkeys(model.output_info[index].link for index in outputs)
    usual = "the higher the score, the higher the prediction"
    return [
        _READINGS.get(link, f"Values add up to a score: {_SCORES.get(link, usual)}.")
        for link in links
    ]


def percent(share: float) -> str:
    """A share that never rounds to none or to all."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99%" if 0.99 < share < 1 else f"{format_number(100 * share, 2)}%"
