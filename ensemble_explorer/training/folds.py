"""Which rows to hold out together, so that a test on them does not flatter a model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.date_parts import as_dates
from ..model.held_out import Scheme
from ..support.errors import DataError
from ..support.numbers import Floats

type Indices = NDArray[np.intp]

_FEWEST_DATES = 10
_FEWEST_DESIGNS = 10
_SAMPLE = 4_000
_ANCHORS = 12
_PERIOD = r"(?:19|20)\d\d(?:[-/M](?:0\d|1[0-2])|[- ]?(?:Q[1-4]|W[0-5]\d))"


@dataclass(frozen=True)
class Folds:
    """A table's rows, divided for testing.

    Attributes
    ----------
    scheme : {"random", "designs", "runs", "time"}
    fold : ndarray of shape (rows,)
        Each row's part, from 0. In time, they are consecutive periods.
    group : ndarray of shape (rows,)
        Rows with one number belong on the same side of any further split.
    splits : list of (ndarray, ndarray)
        The positions of the rows to learn from, and of those to test on. In time, each split
        tests a period of the later half on all that came before it.
    """

    scheme: Scheme
    fold: Indices
    group: Indices
    splits: list[tuple[Indices, Indices]]


def honest_folds(
    table: pd.DataFrame,
    inputs: Sequence[str],
    outcomes: Floats,
    count: int = 5,
    *,
    group: str | None = None,
    time: str | None = None,
) -> Folds:
    """Divide the rows so that none is tested on a near copy of itself.

    Parameters
    ----------
    table : DataFrame
        Its date columns are looked at, whether they are inputs or not.
    inputs : sequence of str
    outcomes : ndarray of shape (rows,)
        Numbers or class codes; NaN where missing.
    count : int
        The most folds to make.
    group, time : str, optional
        A column that says which rows belong together, or in what order they came. By default
        both are found from the data.
    """
    if group is not None:
        codes = pd.factorize(table[group])[0]
        if codes.max() < 2:
            raise DataError(f"{group!r} has under 3 groups of rows to hold out; choose another.")
        return _dealt("designs", _apart(codes, codes < 0), count)
    if time is not None:
        return _in_time(_stated_moments(table[time]), count)
    known = np.isfinite(outcomes)
    for _, column in table.items():
        dates = _times(column)
        if dates is not None and dates.notna().mean() > 0.9:
            moments = pd.factorize(dates, sort=True)[0]
            if moments.max() >= _FEWEST_DATES - 1 and _drifts(moments[known], outcomes[known]):
                return _in_time(moments, count)
    codes = np.array([pd.factorize(table[name], sort=False)[0] + 1 for name in inputs], np.int32)
    designs = _designs(codes)
    # A few copied rows do not make a sequence of measurements a designed experiment.
    is_designed = designs.max(initial=0) < 0.9 * len(table)
    if not is_designed and _in_sequence(table[list(inputs)], outcomes):
        first = np.unique(designs, return_index=True)[1]
        return _folds("runs", first[designs] * count // len(table), designs)
    return _dealt("designs" if is_designed else "random", designs, count)


def _folds(scheme: Scheme, fold: Indices, group: Indices) -> Folds:
    splits = [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in np.unique(fold)]
    return Folds(scheme, fold, group, splits)


def _dealt(scheme: Scheme, group: Indices, count: int) -> Folds:
    return _folds(
        scheme, np.random.default_rng(0).permutation(group.max() + 1)[group] % count, group
    )


def _apart(group: Indices, single: NDArray[np.bool_]) -> Indices:
    """Number the groups from 0, with some rows each in a group of its own."""
    return pd.factorize(np.where(single, -1 - np.arange(len(group)), group))[0]


def _times(column: pd.Series) -> pd.Series | None:
    """Values that sort as time runs: dates, periods such as 2024-01, or seconds since 1970."""
    if (dates := as_dates(column)) is not None:
        return dates
    if column.dtype.kind in "iuf":
        is_named = re.search("time|date|epoch", str(column.name), re.IGNORECASE)
        return column if is_named and 1e9 < column.min() <= column.max() < 3e12 else None
    text = column.head(50).dropna().astype(str)
    return column.astype(str) if len(text) and text.str.fullmatch(_PERIOD).all() else None


def _stated_moments(column: pd.Series) -> Indices:
    dates = _times(column)
    moments = pd.factorize(column if dates is None else dates, sort=True)[0]
    if (dates is None and column.dtype.kind not in "iufm") or moments.max() < 1:
        raise DataError(f"{column.name!r} cannot order rows; name a column of dates or numbers.")
    return moments


def _in_time(moments: Indices, count: int) -> Folds:
    """Rows without a date count as the earliest."""
    sizes = np.bincount(moments + 1)
    # The share of rows that came before each row's moment.
    before = (sizes.cumsum() - sizes)[moments + 1] / len(moments)
    period = np.floor(before * 2 * count)
    later = np.unique(period[period >= min(count, period.max())])
    splits = [(np.flatnonzero(period < p), np.flatnonzero(period == p)) for p in later]
    return Folds("time", (period // 2).astype(np.intp), np.arange(len(moments)), splits)


def _are_related(first: Floats, second: Floats) -> bool:
    """Whether a correlation is both large enough to matter and beyond chance."""
    if len(first) < 10 or not (first.std() and second.std()):
        return False
    return bool(np.corrcoef(first, second)[0, 1] > max(0.15, 3 / np.sqrt(len(first))))


def _drifts(moments: Indices, outcomes: Floats) -> bool:
    """Whether outcomes that are near in time are alike, row by row or period by period."""
    ordered = pd.Series(outcomes).rank().to_numpy()[np.lexsort((_shuffled(len(moments)), moments))]
    if len(ordered) < 20 or _are_related(ordered[:-1], ordered[1:]):
        return len(ordered) >= 20
    means = [part.mean() for part in np.array_split(ordered, 10)]
    # Without drift this share of the variance is 9 / rows, and under 28 / rows 999 times in 1,000.
    return bool(np.var(means) > ordered.var() * max(0.002, 28 / len(ordered)))


def _shuffled(count: int) -> Indices:
    return np.random.default_rng(0).permutation(count)


def _in_sequence(rows: pd.DataFrame, outcomes: Floats) -> bool:
    """Whether neighbouring rows share something that the inputs do not explain.

    Likeness of the outcomes alone would also be true of any sorted table.
    """
    known = np.flatnonzero(np.isfinite(outcomes))
    quartets = known[: len(known) // 4 * 4].reshape(-1, 4)
    quartets = quartets[:: max(1, quartets.size // _SAMPLE)]
    if not _are_related(outcomes[quartets[:, 2]], outcomes[quartets[:, 3]]):
        return False
    turns = np.diff(outcomes[known])
    if min((turns > 0).sum(), (turns < 0).sum()) < max(10, np.count_nonzero(turns) / 10):
        return False  # Sorted by the outcome.
    sample = rows.iloc[quartets.ravel()]
    numbers = np.column_stack(
        [c if c.dtype.kind in "iuf" else pd.factorize(c)[0] for _, c in sample.items()]
    ).astype(np.float32)
    numbers[np.isinf(numbers)] = np.nan
    return _wander(numbers) or _misses_in_pairs(numbers, outcomes[quartets.ravel()])


def _wander(numbers: NDArray[np.float32]) -> bool:
    """Whether inputs move by small steps both ways, as a logged process's do.

    Trees can then tell the time from them, and learn any drift by heart.
    """
    frame = pd.DataFrame(numbers)
    steps = np.diff(numbers.reshape(-1, 4, numbers.shape[1]), axis=1).reshape(-1, numbers.shape[1])
    is_fine = frame.nunique() >= 30
    is_smooth = is_fine & (pd.DataFrame(steps**2).mean() < 0.2 * frame.var())
    is_sorted = ~((steps > 0).any(axis=0) & (steps < 0).any(axis=0))
    is_clock = pd.DataFrame(steps).std() < 0.1 * pd.DataFrame(steps).mean()
    return (is_smooth & ~is_sorted).any() and not (is_fine & is_sorted & ~is_clock).any()


def _misses_in_pairs(numbers: NDArray[np.float32], truth: Floats) -> bool:
    """Learn from two rows of each four, and see whether the other two are missed alike."""
    import xgboost

    def matrix(picked: Indices) -> xgboost.DMatrix:
        return xgboost.DMatrix(numbers[picked], truth[picked])

    places = np.arange(len(truth)).reshape(-1, 4)
    learning, testing = places[:, :2].ravel(), places[:, 2:].ravel()
    booster = xgboost.train({"max_depth": 3, "max_bin": 64}, matrix(learning), 30)
    misses = truth[testing] - booster.predict(matrix(testing))
    # What is left of an almost exact fit is the trees' own steps, which neighbours share too.
    return misses.var() > 0.01 * truth.var() and _are_related(misses[::2], misses[1::2])


def _designs(codes: NDArray[np.int32]) -> Indices:
    """A number for each row that its repeats share. ``codes`` has shape (inputs, rows)."""
    n_inputs, n_rows = codes.shape
    best = np.arange(n_rows)
    distinct = codes.max(axis=1, initial=0) + (codes.min(axis=1, initial=1) == 0)
    # For each column, how likely two rows are to agree in it.
    step = max(1, n_rows // _SAMPLE)
    chance = np.array([((np.bincount(c) / len(c)) ** 2).sum() for c in codes[:, ::step]])
    for columns in sorted({tuple(range(n_inputs)), *_bundles(codes, distinct, chance)} - {()}):
        group = _combinations(codes[list(columns)])
        sizes = np.bincount(group)
        is_whole_row = len(columns) == n_inputs
        if len(sizes) < _FEWEST_DESIGNS * (1 if is_whole_row else 2):
            continue
        # Among few possible rows, equal ones are separate cases, and a new row will be one of
        # them too. Equal counts of each show an experiment, though.
        is_beyond_chance = sizes @ (sizes - 1) > 1.5 * n_rows**2 * chance[list(columns)].prod()
        is_sparse = np.log(distinct[list(columns)]).sum() > np.log(2 * len(sizes))
        is_planned = len(columns) > 1 and len(sizes) >= 20 and sizes.var() < sizes.mean() / 10
        # A few columns that go together in large groups are a region's traits, say.
        is_design = 2 * len(columns) > n_inputs or len(sizes) > n_rows / 30
        if is_design and (is_planned or (is_beyond_chance and (is_sparse or sizes.mean() < 3))):
            best = min(best, _apart(group, sizes[group] > n_rows / 5), key=np.max)
    return best


def _combinations(codes: NDArray[np.int32]) -> Indices:
    group = np.zeros(codes.shape[1], np.intp)
    for column in codes:
        group, distinct = pd.factorize(group * (int(column.max()) + 1) + column)
        if len(distinct) == len(group):
            break
    return group


def _bundles(codes: NDArray[np.int32], distinct: Indices, chance: Floats) -> list[tuple[int, ...]]:
    """Sets of columns that repeat together, as a mixture's do when it is tested at several ages."""
    repeating = np.flatnonzero((distinct >= _FEWEST_DESIGNS) & (distinct < 0.9 * codes.shape[1]))
    step = max(1, codes.shape[1] // _SAMPLE)
    bundles, shuffled = [], _shuffled(codes.shape[1])
    for anchor in repeating[np.argsort(chance[repeating])[:_ANCHORS]]:
        order = shuffled[np.argsort(codes[anchor, shuffled], kind="stable")]
        pairs = np.flatnonzero(np.diff(codes[anchor, order]) == 0)[::step]
        agree = codes[:, order[pairs]] == codes[:, order[pairs + 1]]
        together = np.flatnonzero(agree.mean(axis=1) > (1 + chance) / 2)
        # Columns that are merely correlated agree one at a time, or have few values anyway.
        by_chance = chance[together[together != anchor]].prod()
        if (
            len(pairs) >= _FEWEST_DESIGNS
            and agree[together].all(axis=0).mean() > 0.5 > 8 * by_chance
        ):
            bundles.append(tuple(together.tolist()))
    return bundles
