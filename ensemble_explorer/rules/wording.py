"""Conditions and values in words, for a reader who knows no machine learning."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..model.features import Feature
from ..model.outputs import Output
from ..support.numbers import format_number

Runs = Sequence[tuple[int, int]]

_LINK_PHRASES = {
    "sigmoid": "the higher the score, the higher the chance, and 0 is an even chance",
    "softmax": "the further it is above the other classes' scores, the higher the chance",
    "exp": "each 0.1 more raises the prediction by about 10%",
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
    names = dict(enumerate(map(feature.format, feature.levels)))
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
    """The size of a value on the margin, with its unit if that is the prediction's."""
    if output.link != "identity":
        return format_number(amount, digits)
    if output.probability:
        return f"{format_number(100 * amount, digits)} points"
    return f"{format_number(amount, digits)} {output.unit}".rstrip()


def signed_text(output: Output, value: float, digits: int = 3) -> str:
    """A rule's value, such as "+5.2 MPa"."""
    return ("−" if value < 0 else "+") + amount_text(output, abs(value), digits)


def sum_text(output: Output, margin: float) -> str:
    """A base value or a total: a prediction, or with a link a score."""
    return output.format(margin) if output.link == "identity" else format_number(margin)


def scale_sentence(output: Output) -> str:
    """What the values add up to, where that is not the prediction itself."""
    if output.link == "identity":
        return ""
    phrase = _LINK_PHRASES.get(output.link, "the higher the score, the higher the prediction")
    return f"Values add up to a score: {phrase}."


def percent(share: float) -> str:
    """A share that never rounds to none or to all."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99%" if 0.99 < share < 1 else f"{format_number(100 * share, 2)}%"
