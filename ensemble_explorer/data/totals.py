"""Finding rows of totals, subtotals and averages by their arithmetic.

Any column may propose such rows. All columns then weigh the proposal, in bits: a match counts by
how unlikely it is by chance, so 1 + 2 = 3 counts for next to nothing.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..support.numbers import Floats

type Rows = NDArray[np.intp]

_MOST_COLUMNS = 40
_MOST_CLAIMS = 30
_MOST_LEVELS = 6
_SEARCHED_CELLS = 50_000
_TRIAL_GROUPS = 50
_FIRST_ROWS = 4_096
_LONE_ROWS = 5_000
_END_ROWS = 12

_ROUNDING = 0.002  # The most that rounding may account for, as a share of a total.
_ENOUGH_BITS = 11
_BITS_PER_SUBTOTAL = 3
_BITS_FOR_LABEL = 7
_BITS_AGAINST = 2


class _Claim(NamedTuple):
    """That each of the ``rows`` sums up the others from its ``start`` to before its ``stop``."""

    rows: Rows
    starts: Rows
    stops: Rows


class _Amounts:
    """One column, with 0 for a blank."""

    def __init__(self, numbers: NDArray[np.number]) -> None:
        self.filled = np.isfinite(numbers)
        self.is_full = bool(self.filled.all())
        values = numbers if self.is_full else np.where(self.filled, numbers, 0)
        self.values = values.astype(np.float64, copy=False)

    @cached_property
    def largest(self) -> float:
        return max(self.values.max(), -self.values.min())

    @cached_property
    def step(self) -> float:
        """The largest amount that all values are multiples of."""
        sample = self.values[:: len(self.values) // 200 + 1]
        for decimals in range(7 if self.largest < 1e11 else 0):
            scaled = sample * 10**decimals
            if np.abs(scaled - scaled.round()).max() < 1e-4:
                return max(1, np.gcd.reduce(scaled.round().astype(np.int64))) / 10**decimals
        return self.largest * 1e-9

    def slack(self, totals: Floats, terms: NDArray | int) -> Floats:
        """How far a total may be off because it, or its terms, were rounded for display."""
        rounding = min(self.step, 1) * (0.5 + 0.5 * np.sqrt(terms)) + 0.5 * (totals % 1 == 0)
        return np.minimum(rounding, _ROUNDING * np.abs(totals)) + 1e-9 * np.abs(totals)

    def bits(self, claim: _Claim) -> Floats:
        """The evidence for each row. A blank or a mean says nothing either way."""
        own = self.values[claim.rows]
        inside = (claim.starts <= claim.rows) & (claim.rows < claim.stops)

        def over_span(values: NDArray) -> Floats:
            running = np.concatenate([[0], values.cumsum()])
            return running[claim.stops] - running[claim.starts] - inside * values[claim.rows]

        total, terms, count = map(over_span, (self.values, self.values != 0, self.filled))
        miss = np.abs(own - total)
        is_sum = miss <= self.slack(own, terms)
        is_mean = np.abs(own - total / count.clip(1)) <= np.maximum(
            self.step / 2, np.abs(own) * _ROUNDING
        )
        bits = np.log2((np.abs(own) / np.maximum(self.step, 2 * miss)).clip(1, 2**20))
        # A value that dwarfs the others is surprising in itself.
        dwarfs = np.abs(own) > 0.7 * over_span(np.abs(self.values))
        bits += dwarfs * 2 * np.log2(terms.clip(2) / 2)
        # Where doses double, each is the sum of two earlier ones, but it recurs in other rows.
        bits[np.isin(own, np.delete(self.values, claim.rows))] *= 0.1
        against = _BITS_AGAINST * (self.filled[claim.rows] & ~is_sum & ~is_mean)
        return np.where(is_sum & (terms > 1), bits, -1.0 * against)


def find_totals(columns: Sequence[NDArray[np.number]], stand_out: Callable[[Rows], bool]) -> Rows:
    """The positions of the rows that sum up others.

    ``stand_out`` says whether rows' labels are unlike the other rows'.
    """
    columns = columns[:: len(columns) // _MOST_COLUMNS + 1]
    left = np.arange(len(columns[0]) if columns else 0)
    found = [left[:0]]
    with np.errstate(all="ignore"):
        while len(left) >= 3 and len(found) <= _MOST_LEVELS:
            amounts = [_Amounts(c if len(left) == len(c) else c[left]) for c in columns]
            rows = _summing_rows(amounts, lambda rows: stand_out(left[rows]))  # noqa: B023
            if rows is None:
                break
            found.append(left[rows])
            left = np.delete(left, rows)
    return np.sort(np.concatenate(found))


def _summing_rows(columns: list[_Amounts], stand_out: Callable[[Rows], bool]) -> Rows | None:
    count, tried = len(columns[0].values), set[bytes]()
    for claim in _claims([column for column in columns if column.largest]):
        if len(tried) == _MOST_CLAIMS:
            break
        if (key := claim.rows.tobytes() + claim.starts.tobytes()) in tried:
            continue
        tried.add(key)
        bits = sum(float(column.bits(claim).sum()) for column in columns)
        if len(claim.rows) == 1 and 0 < claim.rows[0] < count - 1:
            bits -= math.log2(count)  # Any of the rows might have matched.
        needed = max(_ENOUGH_BITS, _BITS_PER_SUBTOTAL * len(claim.rows))
        if bits >= needed or (bits + _BITS_FOR_LABEL >= needed and stand_out(claim.rows)):
            return claim.rows
    lone = _lone_subtotals(columns, stand_out)
    return lone if len(lone) else _statistic_row(columns, stand_out)


def _lone_subtotals(columns: list[_Amounts], stand_out: Callable[[Rows], bool]) -> Rows:
    """Rows that sum up a run of others, though the rest of the table is not in such groups."""
    count, runs = len(columns[0].values), set[tuple[int, int, int]]()
    finest = sorted((c for c in columns if c.largest), key=lambda c: c.step / c.largest)
    # One column has such runs by chance. A blend of two has only those that both have.
    for first, second in combinations(finest[:3] if count <= _LONE_ROWS else (), 2):
        one, other = first.values / first.largest, second.values / second.largest
        if (one @ other) ** 2 < 0.9999 * (one @ one) * (other @ other):
            runs.update(_runs(one + math.pi * other))
    if not runs:
        return np.zeros(0, np.intp)
    claim = _Claim(*np.array(sorted(runs)).T)
    evidence = np.array([column.bits(claim) for column in columns])
    spare = evidence.sum(axis=0) - _ENOUGH_BITS - 2 * math.log2(count)
    spare[(evidence > 0).sum(axis=0) <= (evidence < 0).sum(axis=0)] = -np.inf
    likely = np.unique(claim.rows[spare + _BITS_FOR_LABEL >= 0])
    if len(likely) and stand_out(likely):
        return likely
    # A menu's box of ten is a box of four and one of six, so a row like any other needs more.
    is_beside = (claim.rows == claim.stops) | (claim.rows + 1 == claim.starts)
    is_sure = is_beside & (claim.stops - claim.starts > 3) & (spare >= 0)
    return np.unique(claim.rows[is_sure])


def _runs(values: Floats) -> Iterator[tuple[int, int, int]]:
    """Each (row, start, stop) where a row sums up a run beside it or, at the end, any run."""
    running = np.concatenate([[0], values.cumsum()])
    order, rows = running.argsort(), np.arange(len(values))
    ranked = running[order]

    def place(sums: Floats) -> Rows:
        """Where the running sum has these values; -1 if nowhere."""
        nearest = ranked.searchsorted(sums - 1e-10).clip(max=len(values))
        return np.where(np.abs(ranked[nearest] - sums) < 1e-10, order[nearest], -1)

    found = [
        (rows, place(running[:-1] - values), rows),
        (rows, rows + 1, place(running[1:] + values)),
    ]
    last = rows[-_END_ROWS:]
    for row in last[np.abs(values[last]) > 2 * np.median(np.abs(values))]:
        found.append((np.full(len(rows), row), rows, place(running[:-1] + values[row])))
    row, start, stop = np.concatenate(found, axis=1)
    is_run = (
        (start >= 0) & (stop > start + 1) & ((row < start) | (row >= stop)) & (values[row] != 0)
    )
    return zip(row[is_run].tolist(), start[is_run].tolist(), stop[is_run].tolist(), strict=True)


def _statistic_row(columns: list[_Amounts], stand_out: Callable[[Rows], bool]) -> Rows | None:
    """Means or extremes look like data, so every column must agree, and the label stand out."""
    count = len(columns[0].values)
    places = (count - 1, 0, count - 1), (count - 2, 0, count - 2), (0, 1, count)
    for (row, start, stop), statistic in product(places, (np.mean, np.min, np.max)):
        agreeing = 0.0
        for column in (column for column in columns if column.filled[row]):
            own, values = column.values[row], column.values[start:stop]
            values = values if column.is_full else values[column.filled[start:stop]]
            shown = 10.0 ** -len(f"{own:.6f}".rstrip("0").partition(".")[2])
            if not len(values) or abs(own - statistic(values)) > 0.51 * shown:
                break
            agreeing += np.log2(max(1, 2.5 * values.std() / shown))
        else:
            if stop - start > 3 and agreeing >= _BITS_FOR_LABEL and stand_out(np.array([row])):
                return np.array([row])
    return None


def _claims(columns: list[_Amounts]) -> Iterator[_Claim]:
    count = len(columns[0].values) if columns else 1
    # Subtotals go first, since with them the grand total is not the sum of the other rows. In a
    # long table only the likeliest columns look for them: full ones, of one sign.
    likeliest = sorted(columns, key=lambda c: (not c.is_full, c.values[:1_000].min() < 0))
    for column in likeliest[: max(3, _SEARCHED_CELLS // count)]:
        if count > 2 * _TRIAL_GROUPS and column.largest < 30 * column.step:
            continue  # Such small counts add up by chance all the way.
        if below := _subtotals(column, column.values):
            starts, rows = np.array(below).T
            yield _Claim(rows, starts, rows)
        if above := _subtotals(column, column.values[::-1]):
            ends, rows = count - 1 - np.array(above).T
            yield _Claim(rows, rows + 1, ends + 1)
    for column in columns:
        half = column.values.sum() / 2
        for pair, start in ([0, count - 1], 1), ([count - 2, count - 1], 0):
            if half and (np.abs(1.5 * column.values[pair] - half) < _ROUNDING * abs(half)).all():
                yield _Claim(np.array(pair), np.full(2, start), np.full(2, start + count - 2))
        if 0 < abs(half) <= 1.01 * column.largest:
            row = np.abs(column.values - half).argmin(keepdims=True)
            if 2 * abs(column.values[row] - half) <= column.slack(column.values[row], count):
                yield _Claim(row, np.array([0]), np.array([count]))


def _subtotals(column: _Amounts, values: Floats) -> list[tuple[int, int]]:
    """The (first row, subtotal's row) of groups that follow each other through the whole table."""
    # No first group adds up to more than the largest value, which spares most of a long column.
    reach = _FIRST_ROWS
    while reach < len(values) and abs(values[:reach].sum()) <= 3 * column.largest:
        reach *= 4
    head = values[:reach]
    before = head.cumsum() - 2 * head  # The running sum at which a row's group would start.
    # It may follow a grand total, or groups of one row, each of which stands there twice.
    twins = 2 * int(np.argmin(np.append(head[:-1:2] == head[1::2], False)))
    misses = np.abs(before - np.array([[0], [head[0]], [head[:twins].sum()]])).min(axis=0)[2:]
    near = 2 + np.flatnonzero(misses < _ROUNDING * np.abs(head[2:]))
    if not len(near) or not (misses[near - 2] <= column.slack(head[near], near)).any():
        return []
    running = np.concatenate([[0], values.cumsum()])
    before = running[:-1] - values
    order = np.flatnonzero(values)
    order = order[np.argsort(before[order], kind="stable")]
    ranked, widest = before[order], float(column.slack(np.array(column.largest), len(values)))
    # How each start of a group was reached. Row 0 may be a grand total.
    came_by: dict[int, tuple[int, int | None]] = {0: (-1, None), 1: (0, None)}
    starts = [0, 1]
    for visited, start in enumerate(starts):
        if visited == _TRIAL_GROUPS and start < 2 * visited:
            return []  # Sums match by chance at every other row.
        low, high = ranked.searchsorted([running[start] - widest - 1, running[start] + widest + 1])
        rows = order[low:high]
        rows = rows[rows > start]
        fits = np.abs(before[rows] - running[start]) <= column.slack(values[rows], rows - start)
        steps: list[tuple[int, int | None]] = [(row + 1, row) for row in rows[fits][:4].tolist()]
        if 1 < start < len(values) and abs(values[start]) >= abs(values[start - 1]):
            steps += [(start + 1, None)] * _may_skip(came_by, start)
        for following, row in steps:
            if following not in came_by:
                came_by[following] = start, row
                starts.append(following)
    groups, end = [], max(came_by)
    if end < len(values) - min(3, len(values) // 4):
        return []
    while end > 0:
        end, row = came_by[end]
        groups += [] if row is None else [(end, row)]
    # A table in which every row is there twice has no subtotals.
    return groups if 2 * sum(row - start > 1 for start, row in groups) > len(groups) else []


def _may_skip(came_by: dict[int, tuple[int, int | None]], start: int) -> bool:
    """Totals of higher levels follow a subtotal, at most two in a row. They are found later."""
    previous, row = came_by[start]
    return row is not None or came_by[previous][1] is not None
