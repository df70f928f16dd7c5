"""Phrases that several views share, for a reader who knows no machine learning."""

from ..model.constraints import Constraints
from ..model.features import Feature
from ..model.outputs import Output
from ..rules.wording import signed_text
from ..search.leeway import Leeway
from ..support.markup import Node, h

_FEW_LOCKS = 4


def is_change(before: float, after: float) -> bool:
    """Whether two predictions differ by more than the rounding of their sums."""
    return bool(abs(after - before) > 1e-9 * max(abs(before), abs(after)))


def difference(output: Output, before: float, after: float, digits: int = 3) -> Node:
    """A change of prediction with its sign, in the colour of its direction."""
    if not is_change(before, after):
        return h("span.muted", "no change")
    return h(
        "span.higher" if after > before else "span.lower",
        signed_text(output, after - before, digits),
    )


def counted(count: int, noun: str) -> str:
    """Such as "1 input" or "3 inputs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def has_room(leeway: Leeway) -> bool:
    """Whether any other value gives the same prediction."""
    return len(leeway.levels) > 1 or leeway.low < leeway.high


def mostly_locked(locked: int, features: int) -> bool:
    """Whether it is shorter and clearer to name the inputs that are free."""
    return locked > max(features / 2, _FEW_LOCKS)


def limit_phrases(limits: Constraints, feature: Feature) -> list[str]:
    """A feature's own limits, a few words for each."""
    name, phrases = feature.name, []
    low, high = limits.ranges.get(name, (None, None))
    if low is not None and high is not None:
        phrases.append(f"{feature.format(low)} to {feature.with_unit(high)}")
    elif low is not None:
        phrases.append(f"at least {feature.with_unit(low)}")
    elif high is not None:
        phrases.append(f"at most {feature.with_unit(high)}")
    if levels := limits.levels.get(name):
        few = ", ".join(map(feature.format, levels))
        if not feature.levels:
            few = f"only {few} {feature.unit}".rstrip()
        many = f"of {feature.n_values}" if feature.levels else "values"
        phrases.append(few if len(levels) <= 3 else f"{len(levels)} {many} allowed")
    for names, phrase in (
        (limits.rise_only, "may only rise"),
        (limits.fall_only, "may only fall"),
        (limits.allow_missing, "may be missing"),
    ):
        if name in names:
            phrases.append(phrase)
    return phrases
