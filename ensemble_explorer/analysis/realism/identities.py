"""Linear identities, such as parts that add up to 100, exact or to within the data's rounding.

Correlations in a sample suggest which columns belong together. An identity stands only if no row
is further from it than rounding each column could explain.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ...support.numbers import Floats, shortest_near
from .classes import NOISE
from .columns import Column
from .laws import Linear
from .per_table import sampled_rows

Positions = NDArray[np.intp]

_SAMPLE, _FEWEST_ROWS = 4_000, 20
_MOST_TERMS, _MOST_FAILURES = 60, 30
# The share of a column's variance that the others may leave unexplained.
_UNEXPLAINED = 0.02
# It makes exactly dependent columns invertible.
_RIDGE = 1e-10
# With fewer values, a column is taken for codes or sizes, which nobody rounded.
_ROUNDED_VALUES = 10


def find_identities(columns: Sequence[Column]) -> list[Linear]:
    """Identities of which none follows from the others."""
    columns = [column for column in columns if column.is_numeric and column.distinct > 1]
    if len(columns) < 2 or len(columns[0].cells) < _FEWEST_ROWS:
        return []
    rows = sampled_rows(len(columns[0].cells), _SAMPLE)
    finder = _Finder(columns, np.column_stack([column.cells[rows] for column in columns]))
    finder.find_twins()
    for block in finder.blocks():
        finder.find_sums(block)
    return finder.laws


class _Finder:
    """Each identity takes one of its columns out of the search, as the others now speak for it."""

    def __init__(self, columns: Sequence[Column], sample: Floats) -> None:
        self._columns, self._sample, self._present = columns, sample, ~np.isnan(sample)
        self._scores = _standardised(sample)
        self._open = self._scores.any(axis=0)
        self.laws: list[Linear] = []

    def find_twins(self) -> None:
        """Two columns that are one quantity, each two judged on the rows that have both."""
        scores, present = self._scores, self._present.astype(np.float64)
        counts = (present.T @ present).clip(1)
        sums, squares = scores.T @ present, (scores**2).T @ present
        spreads = squares - sums**2 / counts
        shared = (scores.T @ scores - sums * sums.T / counts) ** 2
        alike = np.triu(shared > (1 - _UNEXPLAINED) * spreads * spreads.T, 1)
        for second in np.flatnonzero(alike.any(axis=0)):
            others = np.flatnonzero(alike[:, second] & self._open)
            for first in others[np.argsort(-shared[others, second], kind="stable")[:3]]:
                if self._adopt(np.array([first, second])):
                    self._open[second] = False
                    break

    def blocks(self) -> Iterator[Positions]:
        """Sets of columns that have enough complete rows to be searched together."""
        everything = np.flatnonzero(self._open)
        if self._present[:, everything].all(axis=1).sum() >= _FEWEST_ROWS + 2 * len(everything):
            yield everything
            return
        # With means in the gaps, an identity still shows as a strong regression.
        precision = _precision(self._scores[:, everything], ridge=1e-3)
        explained = precision.diagonal()
        for index in np.argsort(-explained, kind="stable")[: min((explained > 2).sum(), 100)]:
            weights = np.abs(precision[index]) / explained[index]
            strongest = np.argsort(-weights, kind="stable")[: min((weights > 0.05).sum(), 12)]
            yield everything[np.sort(strongest)]

    def find_sums(self, block: Positions) -> None:
        block = block[self._open[block]]
        complete = self._present[:, block].all(axis=1)
        if len(block) < 3 or complete.sum() < _FEWEST_ROWS + 2 * len(block):
            return
        scores = _standardised(self._sample[complete][:, block])
        gram = scores.T @ scores / len(scores)
        kept, failures = np.flatnonzero(gram.diagonal()), 0
        while len(kept) > 2 and failures < _MOST_FAILURES:
            precision = _inverse(gram, kept)
            explained = precision.diagonal()
            best = int(explained.argmax())
            if explained[best] < 1 / _UNEXPLAINED:
                return
            strongest = np.argsort(-np.abs(precision[best]), kind="stable")[:_MOST_TERMS]
            terms = _fewest_terms(gram, kept[best], kept[strongest], len(scores))
            if len(terms) > 2 and self._adopt(block[terms]):
                self._open[block[kept[best]]] = False
            else:
                failures += 1
            # A column that the others barely explain is in no identity.
            kept = kept[(explained > 1.1) & (kept != kept[best])]

    def _adopt(self, positions: Positions) -> bool:
        law = _identity([self._columns[index] for index in positions])
        self.laws += [law] if law else []
        return law is not None


def _standardised(sample: Floats) -> Floats:
    """Columns of mean 0 and variance 1; missing values and constant columns become 0."""
    present = ~np.isnan(sample)
    counts, scores = present.sum(axis=0).clip(1), np.where(present, sample, 0)
    scores /= np.abs(scores).max(axis=0).clip(1e-300)
    scores = (scores - scores.sum(axis=0) / counts) * present
    spread = np.sqrt((scores**2).sum(axis=0) / counts)
    return scores / np.where(spread > 1e-13, spread, np.inf)


def _precision(scores: Floats, ridge: float) -> Floats:
    return np.linalg.inv(scores.T @ scores / len(scores) + ridge * np.eye(scores.shape[1]))


def _inverse(gram: Floats, positions: Positions) -> Floats:
    return np.linalg.inv(gram[np.ix_(positions, positions)] + _RIDGE * np.eye(len(positions)))


def _fewest_terms(gram: Floats, target: int, candidates: Positions, rows: int) -> Positions:
    """The target, and the candidates without which its regression would be clearly worse."""
    terms = candidates[candidates != target]
    while len(terms) > 1:
        inverse = _inverse(gram, terms)
        weights = np.linalg.solve(
            gram[np.ix_(terms, terms)] + _RIDGE * np.eye(len(terms)), gram[terms, target]
        )
        unexplained = max(gram[target, target] - weights @ gram[terms, target], 0)
        losses = weights**2 / inverse.diagonal()
        if losses.min() > unexplained * max(0.05, 20 / rows) + 1e-8:
            break
        terms = np.delete(terms, losses.argmin())
    return np.sort(np.append(terms, target))


def _identity(columns: Sequence[Column]) -> Linear | None:
    """The identity that these columns obey in every complete row, if there is one."""
    values = np.column_stack([column.cells for column in columns])
    values = values[~np.isnan(values).any(axis=1)]
    sample = values[sampled_rows(len(values), _SAMPLE)]
    if len(values) < _FEWEST_ROWS + 2 * len(columns) or not np.ptp(sample, axis=0).all():
        return None
    steps = np.array([c.step * (c.distinct >= _ROUNDED_VALUES) for c in columns])
    sizes = np.abs(values).max(axis=0)
    if sizes.min() < 1e-40 or sizes.max() > 1e40:  # Their squares and ratios would overflow.
        return None
    weights, is_plain = _plainest(sample, sizes)
    sums, grains = values @ weights, np.abs(weights) * steps
    noise, low, high = float(NOISE * np.abs(weights) @ sizes), float(sums.min()), float(sums.max())
    is_exact = high - low <= 2 * noise
    if (
        high - low > 1.1 * grains.sum() + 2 * noise
        or noise > 0.01 * (sample * weights).std(0).min()
    ):
        return None
    # A few different rows fit some plane by luck, but hardly one with plain weights.
    if not (is_exact and is_plain) and len(np.unique(sample, axis=0)) < 5 + 3 * len(columns):
        return None
    middle = (low + high) / 2
    total = shortest_near(middle, noise if is_exact else (high - low) / 5)
    names = tuple(column.name for column in columns)
    furthest = max(high - total, total - low)
    # Within half a grain of the total, every column can stay on its own steps.
    grain = float(grains.max() / 2)
    rounding = min(grain, max(furthest, float(grains.min() / 2))) + noise
    # Unseen rows may round a little less luckily.
    tolerance = max(furthest * (1.1 + 5 / len(values)), grain if is_exact else rounding) + noise
    terms = names, tuple(weights.tolist())
    return Linear("identity", *terms, total, tolerance, 0.0 if is_exact else rounding, noise)


def _plainest(sample: Floats, sizes: Floats) -> tuple[Floats, bool]:
    """Weights under which the rows' sums vary least, one being 1, with as few digits as fit.

    Also whether two digits were enough.
    """
    centred = sample - sample.mean(axis=0)
    spreads = centred.std(axis=0)
    fitted = np.linalg.svd(centred / spreads, full_matrices=False).Vh[-1] / spreads
    pivots = np.flatnonzero(np.abs(fitted * spreads) > 1e-6)[::-1]
    for digits in range(1, 13):
        for pivot in pivots:
            exact = fitted / fitted[pivot]
            weights = np.array([float(f"{weight:.{digits}g}") for weight in exact])
            allowed = (centred @ exact).std() * math.sqrt(1 + (12 + 2 * len(exact)) / len(sample))
            if (centred @ weights).std() <= allowed + 1e-13 * np.abs(exact) @ sizes:
                return weights, digits <= 2
    return fitted / fitted[pivots[0]], False
