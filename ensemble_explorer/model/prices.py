"""What it costs to change a feature."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..support.errors import ConstraintError, listing, suggestion
from .features import Feature, Value, is_missing, same_value

_PARTS = ("up", "down", "fixed")


@dataclass(frozen=True)
class Price:
    """Per unit ``up`` and ``down``, per category moved to, and ``fixed`` for any change at all."""

    up: float = 0.0
    down: float = 0.0
    fixed: float = 0.0
    labels: Mapping[Value, float] = field(default_factory=dict)

    def of_change(self, feature: Feature, before: Value, after: Value) -> float:
        """The price of one change. To or from missing counts as a move over the whole range."""
        if same_value(before, after):
            return 0.0
        if feature.levels:
            return self.fixed + self.labels.get(after, 0.0)
        if is_missing(before) or is_missing(after):
            return self.fixed + max(self.up, self.down) * feature.width
        return self.fixed + (self.up if after > before else -self.down) * (after - before)


def price_of(feature: Feature, given: Any) -> Price:
    """A price as users write it: a number, a pair ``(up, down)``, or a dict of its parts."""
    if isinstance(given, tuple | list) and len(given) == 2 and not feature.levels:
        given = dict(zip(_PARTS, given, strict=False))
    if not isinstance(given, Mapping):
        given = dict.fromkeys(["fixed"] if feature.levels else ["up", "down"], given)
    labels = {feature.format(level): level for level in feature.levels}
    labels |= {str(level): level for level in feature.levels}
    parts: dict[str, Any] = {"labels": {}}
    for key, amount in given.items():
        amount = checked_amount(amount, f"The price of {feature.name!r}")
        if str(key) in labels:
            parts["labels"][labels[str(key)]] = amount
        elif key == "fixed" or (key in _PARTS and not feature.levels):
            parts[key] = amount
        elif feature.levels:
            hint = suggestion(key, labels)
            raise ConstraintError(f"{feature.name!r} has no category {key!r} to price; {hint}")
        else:
            raise ConstraintError(
                f"The price of {feature.name!r} has a part {key!r}; use {listing(_PARTS)}."
            )
    return Price(**parts)


def checked_amount(amount: Any, what: str) -> float:
    """A finite number from 0 up."""
    if isinstance(amount, bool) or not (hasattr(amount, "__float__") and 0 <= amount < math.inf):
        raise ConstraintError(f"{what} must be a number from 0 up, not {amount!r}.")
    return float(amount)
