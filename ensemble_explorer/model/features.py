"""A feature and the segments into which the model's splits cut it."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..support.errors import DataError, suggestion
from ..support.numbers import (
    Floats,
    format_number,
    nearest_readable,
    roundest_between,
    shortest_near,
)

Value = Any  # A number, a category's label, or NaN for missing.
Point = dict[str, Value]
Segments = NDArray[np.int32]

MISSING = math.nan


def is_missing(value: Value) -> bool:
    """Whether ``value`` is None, NaN or one of pandas' missing markers."""
    if type(value) is float:
        return math.isnan(value)
    if type(value) in (int, str):
        return False
    return pd.isna(value) is True or pd.isna(value) is np.True_


def same_value(first: Value, second: Value) -> bool:
    """Equality in which missing equals missing."""
    if is_missing(first) or is_missing(second):
        return is_missing(first) and is_missing(second)
    return bool(first == second)


@dataclass(frozen=True, eq=False, repr=False)
class Feature:
    """One input of a model, in the user's terms.

    A numeric feature's segment ``i`` is ``cuts[i - 1] <= x < cuts[i]``, compared in float64.
    A categorical feature has a segment per level, then one for labels the model never saw.
    The last segment of either kind is "missing".

    Attributes
    ----------
    name : str
    cuts : ndarray
        Sorted and finite: each is the smallest float64 that some split sends to the right.
    levels : tuple
        The categories' labels; empty for a numeric feature.
    limits : (float, float) or None
        The data's range, or a declared one, both ends included. Searches stay inside it.
    whole : bool
        Whether the feature takes whole numbers only.
    accepts_missing, accepts_unseen : bool
        Whether the source library scores a missing value, and a label outside ``levels``.
    codes_above : float or None
        Where the levels are bare codes: the library drops the fraction of numbers above this.
    missing_labels : tuple
        Labels that mean "missing", such as the one that an imputer fills in.
    label, unit, value_labels
        For display only: a readable name, a unit, and names for coded values.
    step, price, tolerance
        What the model's description declares, for queries that say nothing else.

    Examples
    --------
    >>> ee.demo("penguins").feature("island").levels
    ('Biscoe', 'Dream', 'Torgersen')
    """

    name: str
    cuts: Floats = field(default_factory=lambda: np.empty(0))
    levels: tuple[Value, ...] = ()
    limits: tuple[float, float] | None = None
    whole: bool = False
    accepts_missing: bool = True
    accepts_unseen: bool = False
    codes_above: float | None = None
    missing_labels: tuple[Value, ...] = ()
    label: str = ""
    unit: str = ""
    value_labels: Mapping[Value, str] = field(default_factory=dict)
    step: float | None = None
    price: float | Mapping[Value, float] | None = None
    tolerance: float | str | None = None

    def __post_init__(self) -> None:
        self.cuts.flags.writeable = False

    def __repr__(self) -> str:
        if self.levels:
            return f"Feature({self.name!r}, levels={self.levels!r})"
        return f"Feature({self.name!r}, low={self.low:g}, high={self.high:g})"

    @property
    def title(self) -> str:
        """The name to show."""
        return self.label or self.name

    @cached_property
    def n_values(self) -> int:
        """The number of ordinary segments (intervals or levels), which come first."""
        return len(self.levels) or len(self.cuts) + 1

    @cached_property
    def n_segments(self) -> int:
        """The number of segments, with "missing" and, for categories, "unseen"."""
        return self.n_values + (2 if self.levels else 1)

    @cached_property
    def missing_segment(self) -> int:
        return self.n_segments - 1

    @property
    def unseen_segment(self) -> int:
        """Categorical features only."""
        return self.n_values

    @property
    def low(self) -> float:
        """Where charts, samples and distances start; NaN for a categorical feature."""
        return self._span[0]

    @property
    def high(self) -> float:
        """Where charts, samples and distances end; NaN for a categorical feature."""
        return self._span[1]

    @property
    def width(self) -> float:
        """The unit in which a move is measured: the range, or 1 if that is empty."""
        return self.high - self.low or 1.0

    @cached_property
    def _span(self) -> tuple[float, float]:
        if self.levels:
            return math.nan, math.nan
        if self.limits:
            return self.limits
        if not len(self.cuts):
            return 0.0, 1.0
        first, last = float(self.cuts[0]), float(self.cuts[-1])
        margin = (last - first) / 10 if last - first > 1e-30 else max(abs(first) / 10, 0.5)
        margin = max(margin, 4 * math.ulp(last), 4 * math.ulp(first))
        low, high = roundest_between(
            np.array([first - 1.5 * margin, last + margin / 2]),
            np.array([first - margin / 2, last + 1.5 * margin]),
        )
        if self.whole:
            low, high = min(np.ceil(low), np.ceil(first) - 1), max(np.floor(high), np.ceil(last))
        return float(low), float(high)

    @cached_property
    def decimals(self) -> int:
        """The decimal places that resolve about a thousandth of the range."""
        width = self.high - self.low
        if self.whole or not 0 < width < math.inf:
            return 0
        return max(0, 2 - math.floor(math.log10(width)))

    @cached_property
    def edges(self) -> Floats:
        """Interval ``i`` is ``edges[i] <= x < edges[i + 1]``; the outer two are infinite."""
        return np.concatenate([[-np.inf], self.cuts, [np.inf]])

    def spans(self, low: float = -math.inf, high: float = math.inf) -> tuple[Floats, Floats]:
        """The smallest and largest admissible value of each interval within ``[low, high]``.

        An interval with no such value (no whole number, say) has its start above its end.
        """
        starts = np.maximum(self.edges[:-1], low)
        ends = np.minimum(np.append(np.nextafter(self.cuts, -np.inf), np.inf), high)
        return (np.ceil(starts), np.floor(ends)) if self.whole else (starts, ends)

    def span(self, first: int, stop: int, low: float, high: float) -> tuple[float, float]:
        """As `spans`, for the intervals ``first <= i < stop`` together."""
        low = max(low, self.edges.item(first))
        if stop < self.n_values:
            high = min(high, math.nextafter(self.edges.item(stop), -math.inf))
        return (float(np.ceil(low)), float(np.floor(high))) if self.whole else (low, high)

    @cached_property
    def values(self) -> NDArray[Any]:
        """A readable value inside each ordinary segment, within the limits where possible."""
        if self.levels:
            return np.fromiter(self.levels, object)
        starts, ends = self.edges[:-1].copy(), np.nextafter(self.edges[1:], -np.inf)
        reach = max((self.high - self.low) / 10, 1.0 if self.whole else 0.0) or 1.0
        starts[0] = min(self.low, ends[0] - reach)
        ends[-1] = max(self.high, starts[-1] + reach)
        inner_starts, inner_ends = self.spans(self.low, self.high)
        inside = inner_starts <= inner_ends
        starts[inside], ends[inside] = inner_starts[inside], inner_ends[inside]
        return roundest_between(starts, ends)

    def nearest(self, near: float, low: float, high: float) -> float:
        """The readable value of ``[low, high]`` that is closest to ``near``."""
        decimals = 0 if self.whole else self.decimals + 1
        return self._plain(nearest_readable(near, low, high, decimals))

    def _plain(self, number: float) -> float:
        return int(number) if self.whole and float(number).is_integer() else float(number)

    @cached_property
    def _level_codes(self) -> dict[Value, int]:
        # A level also answers to its text, as typed on a command line or read from a file.
        codes: dict[Value, int] = {str(level): code for code, level in enumerate(self.levels)}
        return codes | {level: code for code, level in enumerate(self.levels)}

    def parse(self, value: Value) -> Value:
        """Check one value and return it as a plain number, a level, or NaN for missing."""
        if type(value) in (float, int) and not self.levels and abs(value) < 1e300:
            return self._plain(value)  # A drag parses every feature several times.
        if type(value) is not str and value is not None and not pd.api.types.is_scalar(value):
            raise DataError(f"{self.name!r} needs a single value, not {value!r}.")
        if is_missing(value):
            self._require_missing()
            return MISSING
        if self.levels:
            code = self._code(value)
            return self.levels[code] if code < self.n_values else value
        try:
            number = float(value)
        except TypeError, ValueError, OverflowError:
            for code, text in self.value_labels.items():
                if text == value:
                    return code
            raise DataError(f"{self.name!r} needs a number, not {value!r}.") from None
        if math.isinf(number):
            raise DataError(f"{self.name!r} needs a finite number, not {value!r}.")
        return self.parse(None) if math.isnan(number) else self._plain(number)

    def _require_missing(self) -> None:
        if not self.accepts_missing:
            raise DataError(f"This model cannot score a missing {self.name!r}; give it a value.")

    def _code(self, label: Value) -> int:
        if label in self.missing_labels:
            return self.missing_segment
        if self.codes_above is not None and isinstance(label, float | np.floating):
            label = int(label) if self.codes_above < label < math.inf else label
        for spelling in (label, str(label)):
            if spelling in self._level_codes:
                return self._level_codes[spelling]
        if self.accepts_unseen:
            return self.unseen_segment
        raise DataError(
            f"{self.name!r} has no category {label!r}; {suggestion(label, self.levels)}"
        )

    @cached_property
    def _listed_cuts(self) -> list[float]:
        return self.cuts.tolist()

    def segment(self, value: Value) -> int:
        """The segment that holds one value."""
        if type(value) in (float, int) and not self.levels and abs(value) < 1e15:
            return bisect_right(self._listed_cuts, value)  # A search locates each point many times.
        value = self.parse(value)
        if value is MISSING:
            return self.missing_segment
        if self.levels:
            return self._code(value)
        return int(self.cuts.searchsorted(value, "right"))

    def numbers(self, column: pd.Series) -> Floats:
        """A numeric feature's column as float64, with NaN for missing."""
        if not pd.api.types.is_numeric_dtype(column.dtype):
            codes, distinct = pd.factorize(column)
            return np.array([*map(self.parse, distinct), MISSING], dtype=np.float64)[codes]
        return column.to_numpy(dtype=np.float64, na_value=np.nan)

    def segments(self, column: pd.Series) -> Segments:
        """The segment of each value in a column."""
        if self.levels:
            codes, distinct = pd.factorize(column)
            missing = codes < 0
            found = np.array([*map(self._code, distinct), 0], dtype=np.int32)[codes]
        else:
            numbers = self.numbers(column)
            missing = np.isnan(numbers)
            found = self.cuts.searchsorted(numbers, "right").astype(np.int32)
        if missing.any():
            self._require_missing()
            found[missing] = self.missing_segment
        return found

    def fitted_to(self, column: pd.Series) -> Self:
        """This feature with the range and wholeness of a data column."""
        if self.levels or column.empty:
            return self
        numbers = self.numbers(column)
        limits = float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))
        if not np.isfinite(limits).all():
            return self.fitted_to(column[np.isfinite(numbers)])
        has_fractions = any((np.floor(part) < part).any() for part in (numbers[:100], numbers))
        return replace(self, limits=limits, whole=not has_fractions)

    def is_outside(self, value: Value) -> bool:
        """Whether ``value`` lies beyond the data's range, or is a label the model never saw."""
        if is_missing(value):
            return False
        if self.levels:
            return self.segment(value) == self.unseen_segment
        return self.limits is not None and not self.low <= value <= self.high

    def format(self, value: Value) -> str:
        """A value as plain text, without its unit."""
        if is_missing(value):
            return "missing"
        if value in self.value_labels:
            return self.value_labels[value]
        if self.levels:
            return str(value)
        text = format_number(value, 10)
        shown = float(text.replace(",", "")) if math.isfinite(value) else value
        if shown == value or len(set(self.cuts.searchsorted([shown, value], "right"))) == 1:
            return text
        return repr(float(value))  # Typed back in, the short form would predict something else.

    def with_unit(self, value: Value) -> str:
        """A value as plain text, with its unit if it is a plain number."""
        plain = not (self.levels or is_missing(value) or value in self.value_labels)
        return f"{self.format(value)} {self.unit if plain else ''}".rstrip()

    def threshold(self, index: int) -> tuple[float, bool]:
        """``cuts[index]`` without float32 noise, and whether that value lies above the cut."""
        cut = float(self.cuts[index])
        if self.whole:
            return math.ceil(cut), True
        short = shortest_near(cut, max(abs(cut) * 2.0**-23, 1e-30))
        return short, short >= cut

    def describe(self, first: int, stop: int) -> str:
        """Segments ``first <= i < stop`` in words; all are ordinary ones, or one is special."""
        if first == self.missing_segment:
            return "missing"
        if self.levels:
            return ", ".join(map(self.format, self.levels[first:stop])) or "any other"
        lower = self.threshold(first - 1) if first else None
        upper = self.threshold(stop - 1) if stop < self.n_values else None
        if upper and self.whole:
            upper = upper[0] - 1, False
        if lower and upper:
            if lower[0] == upper[0]:
                return self.format(lower[0])
            start = f"{'' if lower[1] else 'over '}{self.format(lower[0])}"
            return f"{start} to {'under ' if upper[1] else ''}{self.format(upper[0])}"
        if lower:
            return f"{'at least' if lower[1] else 'over'} {self.format(lower[0])}"
        if upper:
            return f"{'under' if upper[1] else 'at most'} {self.format(upper[0])}"
        return "any value"
