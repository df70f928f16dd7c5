"""Locks and limits: where a search may go."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ..support.errors import ConstraintError, DataError, suggestion
from .ensemble import Model
from .features import Feature, Value, is_missing
from .relations import Relation, parse_relation

Range = tuple[float | None, float | None]


@dataclass(frozen=True)
class Constraints:
    """What a search must respect. Change one with `dataclasses.replace`.

    Parameters
    ----------
    locked : mapping of feature to value
        None or NaN locks a feature as missing.
    ranges : mapping of feature to (low, high)
        Both ends included. It overrides the data's range; None leaves that end as it was.
    levels : mapping of feature to labels
        The categories that a feature may take.
    relations : sequence of str
        Linear, such as ``"water <= 0.5 * cement"``. Backticks quote odd names.
    rise_only, fall_only : collection of str
        Features that may not fall below, or rise above, the starting point.
    max_changes : int, optional
        How many features may differ from the starting point. Locked ones do not count.
    outputs : mapping of output to (low, high)
        Bounds on predictions, both ends included; None leaves an end open.
    allow_missing : collection of str
        Features for which a search may propose "missing".
    realistic : bool
        Keep to points that look like the model's data.
    """

    locked: Mapping[str, Value] = field(default_factory=dict)
    ranges: Mapping[str, Range] = field(default_factory=dict)
    levels: Mapping[str, Collection[Value]] = field(default_factory=dict)
    relations: Collection[str] = ()
    rise_only: Collection[str] = ()
    fall_only: Collection[str] = ()
    max_changes: int | None = None
    outputs: Mapping[str, Range] = field(default_factory=dict)
    allow_missing: Collection[str] = ()
    realistic: bool = False

    def __post_init__(self) -> None:
        # Copies, so that a caller's later edits cannot reach a running search.
        settled: dict[str, Any] = {
            "locked": self._entries("locked"),
            "levels": {name: _several(v) for name, v in self._entries("levels").items()},
            "relations": _several(self.relations),
        }
        for key in ("ranges", "outputs"):
            settled[key] = {name: _range(name, ends) for name, ends in self._entries(key).items()}
        for key in ("rise_only", "fall_only", "allow_missing"):
            settled[key] = tuple(map(str, _several(getattr(self, key))))
        for key, value in settled.items():
            object.__setattr__(self, key, value)
        count = self.max_changes
        if count is not None and not (hasattr(count, "__index__") and count >= 0):
            raise ConstraintError(f"max_changes must be a whole number from 0 up, not {count!r}.")
        self.linear_relations()

    def _entries(self, key: str) -> dict[str, Any]:
        given = getattr(self, key)
        if given is not None and not hasattr(given, "items"):
            raise ConstraintError(f"{key} must be a dict by name, not {given!r}.")
        return {} if given is None else {str(name): value for name, value in given.items()}

    def linear_relations(self) -> list[Relation]:
        """The relations, parsed."""
        return [relation for text in self.relations for relation in parse_relation(text)]

    def checked(self, model: Model) -> Self:
        """These constraints with plain values, once they are known to make sense for a model."""
        try:
            checked = replace(
                self,
                locked={name: model.feature(name).parse(v) for name, v in self.locked.items()},
                levels={name: _levels(model.feature(name), v) for name, v in self.levels.items()},
                outputs={model.outputs[model.output_index(n)]: v for n, v in self.outputs.items()},
            )
            checked._check_features(model)
        except DataError as error:
            raise ConstraintError(str(error)) from None
        if self.realistic:
            model.require_data("Staying realistic")
        return checked

    def _check_features(self, model: Model) -> None:
        related = [name for relation in self.linear_relations() for name in relation.weights]
        for name in (*self.ranges, *self.rise_only, *self.fall_only, *related):
            if model.feature(name).levels:
                raise ConstraintError(
                    f"{name!r} is a category, so it has no order; limit it by its levels."
                )
        for name in self.allow_missing:
            model.feature(name).parse(None)
        for name in self.ranges:
            low, high = self.range_of(model.feature(name))
            if model.feature(name).whole and -math.inf < low and math.ceil(low) > high:
                raise ConstraintError(
                    f"{name!r} takes whole numbers, and there is none from {low:g} to {high:g}; "
                    "widen its range."
                )
        for name, value in self.locked.items():
            if not self.permits(name, value) or (is_missing(value) and name in related):
                raise ConstraintError(
                    f"{name!r} is locked at {model.feature(name).format(value)}, which its own "
                    "limit rules out; unlock it or change the limit."
                )

    def permits(self, name: str, value: Value) -> bool:
        """Whether a value obeys the feature's own range or list of levels, if it has one."""
        if name not in self.ranges and name not in self.levels:
            return True
        if is_missing(value):
            return name in self.allow_missing or any(map(is_missing, self.levels.get(name, ())))
        if name in self.levels:
            return value in self.levels[name]
        low, high = self.ranges[name]
        return (low is None or low <= value) and (high is None or value <= high)

    def range_of(self, feature: Feature) -> tuple[float, float]:
        """Where a numeric feature may go: the user's range, or else the data's."""
        low, high = self.ranges.get(feature.name, (None, None))
        usual_low, usual_high = feature.limits or (-math.inf, math.inf)
        if low is None:
            low = usual_low if high is None else min(usual_low, high)
        return low, max(usual_high, low) if high is None else high


def _several(items: Any) -> tuple[Any, ...]:
    if items is None:
        return ()
    return tuple(items) if isinstance(items, Iterable) and not isinstance(items, str) else (items,)


def _range(name: str, ends: Any) -> Range:
    try:
        low, high = (None if end is None else float(end) for end in _several(ends))
    except TypeError, ValueError:
        raise ConstraintError(f"The range of {name!r} must be (low, high), not {ends!r}.") from None
    first, last = -math.inf if low is None else low, math.inf if high is None else high
    if not first <= last or first == math.inf or last == -math.inf:
        raise ConstraintError(
            f"The range of {name!r}, {first:g} to {last:g}, holds no value; "
            "give the lower end first."
        )
    return low, high


def _levels(feature: Feature, labels: Collection[Value]) -> tuple[Value, ...]:
    if not feature.levels:
        raise ConstraintError(f"{feature.name!r} is a number; limit it by a range.")
    if not labels:
        hint = suggestion("", feature.levels)
        raise ConstraintError(f"No category of {feature.name!r} is allowed; {hint}")
    return tuple(feature.parse(label) for label in labels)
