"""Locks and limits: where a search may go."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ..support.errors import ConstraintError, DataError, listing
from .ensemble import Model
from .expressions import resolved_weights
from .features import Feature, Point, Value, is_missing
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
    levels : mapping of feature to values
        The categories, or the numbers, that a feature may take.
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
        Keep to points that look like the model's data, and obey its laws.
    steps : mapping of feature to float
        It takes multiples of this, or the start's own value. They are laid over those in the
        model's description.
    free : collection of str, optional
        The only features that may move; all others stay at the start.
    lawful : bool
        Obey the data's laws, without asking that the point as a whole looks real.
    lifted : collection of str
        Laws, by name, that need not be obeyed.

    Examples
    --------
    >>> limits = ee.Constraints(locked={"age": 28}, steps={"cement": 5}, free=["cement"])
    >>> ee.optimize(ee.demo(), limits).point["cement"] % 5
    0.0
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
    steps: Mapping[str, float] = field(default_factory=dict)
    free: Collection[str] | None = None
    lawful: bool = False
    lifted: Collection[str] = ()

    def __post_init__(self) -> None:
        # Copies, so that a caller's later edits cannot reach a running search.
        settled: dict[str, Any] = {
            "locked": by_name("locked", self.locked),
            "levels": {name: _several(v) for name, v in by_name("levels", self.levels).items()},
            "steps": {name: _step(name, v) for name, v in by_name("steps", self.steps).items()},
            "relations": _several(self.relations),
            "free": None if self.free is None else tuple(map(str, _several(self.free))),
        }
        for key in ("ranges", "outputs"):
            settled[key] = {n: _range(n, v) for n, v in by_name(key, getattr(self, key)).items()}
        for key in ("rise_only", "fall_only", "allow_missing", "lifted"):
            settled[key] = tuple(map(str, _several(getattr(self, key))))
        self.__dict__.update(settled)
        count = self.max_changes
        if count is not None and not (hasattr(count, "__index__") and count >= 0):
            raise ConstraintError(f"max_changes must be a whole number from 0 up, not {count!r}.")
        for text in self.relations:
            parse_relation(text)

    def linear_relations(self, model: Model) -> list[Relation]:
        """The relations, parsed, in a model's own names."""
        parsed = [relation for text in self.relations for relation in parse_relation(text)]
        return [replace(one, weights=resolved_weights(one.weights, model)) for one in parsed]

    def may_move(self, name: str) -> bool:
        """Whether a feature is neither locked nor left out of ``free``."""
        return name not in self.locked and (self.free is None or name in self.free)

    def origin(self, start: Point) -> Point:
        """The start with the locks applied, from which changes are counted."""
        return start | dict(self.locked)

    def checked(self, model: Model) -> Self:
        """These constraints with plain values, once they are known to make sense for a model."""
        described = {f.name: f.step for f in model.features if f.step and f.name not in self.levels}
        if self is NO_LIMITS and not described:
            return self
        try:
            checked = replace(
                self,
                locked={name: model.feature(name).parse(v) for name, v in self.locked.items()},
                levels={name: _levels(model.feature(name), v) for name, v in self.levels.items()},
                outputs={model.outputs[model.output_index(n)]: v for n, v in self.outputs.items()},
                steps={**described, **self.steps},
            )
            checked._check_features(model)
        except DataError as error:
            raise ConstraintError(str(error)) from None
        if self.realistic:
            model.require_data("Staying realistic")
        return checked

    def _check_features(self, model: Model) -> None:
        related = [term for relation in self.linear_relations(model) for term in relation.weights]
        for name in (*self.ranges, *self.rise_only, *self.fall_only, *self.steps):
            if model.feature(name).levels:
                raise ConstraintError(
                    f"{name!r} is a category, so it has no order; limit it by its levels."
                )
        for output in model.output_info:
            name = output.name
            if output.link != "identity" and name in related and name not in model.names:
                raise ConstraintError(
                    f"{name!r} is not a plain sum of the model's trees, so it cannot be part of a "
                    "relation; give it a bound of its own."
                )
        for name in self.free or ():
            model.feature(name)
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
        """Whether a value obeys the feature's own range and list of levels, if it has them."""
        if name not in self.ranges and name not in self.levels:
            return True
        if is_missing(value):
            return name in self.allow_missing or any(map(is_missing, self.levels.get(name, ())))
        if name in self.levels and value not in self.levels[name]:
            return False
        low, high = self.ranges.get(name, (None, None))
        return (low is None or low <= value) and (high is None or value <= high)

    def range_of(self, feature: Feature) -> tuple[float, float]:
        """Where a numeric feature may go: the user's range or levels, or else the data's range."""
        low, high = self.ranges.get(feature.name, (None, None))
        usual = None if feature.name in self.levels else feature.limits
        usual_low, usual_high = usual or (-math.inf, math.inf)
        if low is None:
            low = usual_low if high is None else min(usual_low, high)
        return low, max(usual_high, low) if high is None else high


def by_name(key: str, given: Any) -> dict[str, Any]:
    """A copy of the argument ``key``, which must be a mapping or None."""
    if given is not None and not hasattr(given, "items"):
        raise ConstraintError(f"{key} must be a dict by name, not {given!r}.")
    return {} if given is None else {str(name): value for name, value in given.items()}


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


def _step(name: str, step: Any) -> float:
    if isinstance(step, bool) or not (hasattr(step, "__float__") and 1e-100 < step < 1e100):
        raise ConstraintError(f"The step of {name!r} must be a number above 0, not {step!r}.")
    return float(step)


def _levels(feature: Feature, values: Collection[Value]) -> tuple[Value, ...]:
    if not values:
        remedy = f"choose from {listing(feature.levels)}" if feature.levels else "list some numbers"
        raise ConstraintError(f"No value of {feature.name!r} is allowed; {remedy}.")
    return tuple(feature.parse(value) for value in values)


NO_LIMITS = Constraints()
