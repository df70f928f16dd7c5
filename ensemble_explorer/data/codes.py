"""Numbers that stand for "missing", such as -999: declared ones, and suspected ones."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

_MOST_CODES = 3
_NINES = re.compile(r"-?9\.?9[9.]*")


def values_of(spellings: Iterable[object], mark: str = ".") -> list[float]:
    """Those of the spellings that are numbers, with a point or with the file's decimal mark."""
    values = []
    for spelling in spellings:
        text = str(spelling).replace("−", "-")
        is_grouped = mark == "." and re.search(r",\d{3}\b", text)
        with suppress(ValueError):
            values.append(float(text.replace(",", "" if is_grouped else ".")))
    return values


def without(numbers: NDArray[np.number], codes: Collection[float]) -> NDArray[np.number]:
    """The numbers, with NaN for each code."""
    if not codes:
        return numbers
    # A column of single precision holds -99.9 only as nearly as it can.
    wanted = np.array(codes, numbers.dtype if numbers.dtype.kind == "f" else np.float64)
    found = np.isin(numbers, wanted)
    return np.where(found, np.nan, numbers) if found.any() else numbers


def suspected_code(numbers: NDArray[np.number]) -> tuple[float, float] | None:
    """A value that recurs far from all the others, and the nearest of those."""
    ends = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    if not any(end and np.count_nonzero(numbers == end) > 1 for end in ends):
        return None
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    for size in range(1, min(_MOST_CODES, len(values) - 2) + 1):
        for step in 1, -1:
            ordered, repeats = values[::step].astype(np.float64), counts[::step]
            if repeats[:size].min() > 1 and _stands_apart(ordered[:size], ordered[size:]):
                return ordered[0], ordered[size]
    return None


def _stands_apart(codes: NDArray[np.float64], others: NDArray[np.float64]) -> bool:
    """Both run from the outermost value inwards."""
    code, gap, span = codes[-1], abs(others[0] - codes[-1]), abs(others[-1] - others[0])
    if not codes.all() or (len(codes) > 1 and np.ptp(codes) > gap / 5 and codes[0] > 0):
        return False  # Zero means "none", and is real.
    is_nines = any(_NINES.fullmatch(f"{value:.10g}") for value in codes)
    if code < 0 <= others[0]:
        # No other value is negative. A -1 beside 0, 1 and 2 is one of the steps, though.
        is_far = gap > (span / 2 if code <= -9 else 3 * span)
        return (is_nines and code < -99) or (is_far and len(others) >= 5)
    if is_nines:
        return gap > (1 if code < 0 else 2) * span
    if len(others) >= 5 and gap > 1e9 * span:
        return True  # A fill value, such as netCDF's 9.97e36.
    # People choose a code of few different digits, and machines the end of an integer's range.
    is_chosen = len({*f"{abs(code):.0f}"}) <= 2 or np.log2(abs(code) + (code > 0)) % 1 == 0
    if len(others) < 5 or gap <= 5 * span or len(codes) > 1 or code % 1 or not is_chosen:
        return False
    # Doses of 0.1, 1, 10 and 100 are even steps of a logarithm.
    sizes = np.sort(np.abs(others[others != 0]))
    return abs(np.log(abs(code) / sizes[-1])) > 1.5 * np.log(sizes[1:] / sizes[:-1]).max()
