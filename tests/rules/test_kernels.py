"""Each compiled loop over rules, against a few lines of NumPy."""

import itertools

import numpy as np
import pytest

from ensemble_explorer.rules import _kernels, parts
from ensemble_explorer.rules.boxes import Boxes, pack_rows, rows_below, to_flags
from ensemble_explorer.rules.selection import Products, Selection, Targets, shared_among

OFFSETS = np.array([0, 5, 10], np.int32)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def left_over(flags, targets):
    """The squared error of the least-squares fit by some sets of rows."""
    design = np.array(flags, float).T
    return ((design @ np.linalg.lstsq(design, targets)[0] - targets) ** 2).sum()


def test_boxes_hold_the_rows_that_meet_all_their_conditions(rng):
    cells = rng.integers(5, size=(100, 2), dtype=np.int32)
    boxes = [(), ((1, 0b10110),), ((0, 0b00011), (1, 0b11000))]
    found = Boxes.from_masks(boxes, OFFSETS).rows_inside(rows_below(cells, OFFSETS), 100)
    expected = np.ones((3, 100), bool)
    for flags, box in zip(expected, boxes, strict=True):
        for feature, mask in box:
            flags &= to_flags(mask, 5)[cells[:, feature]]
    assert (found == pack_rows(expected)).all()


@pytest.mark.parametrize("sets", [1, 7, 70])
def test_shared_rows_are_products_of_flags(rng, sets, monkeypatch):
    monkeypatch.setattr(parts, "_WORDS_AT_ONCE", 200)
    first, second = rng.random((sets, 700)) < 0.5, rng.random((6, 700)) < 0.5
    counts = np.empty((sets, 6))
    _kernels.count_shared(pack_rows(first), pack_rows(second), counts)
    assert (counts == first.astype(int) @ second.T).all()
    assert (shared_among(pack_rows(first)) == first.astype(int) @ first.T).all()


def test_values_and_tallies_are_products_of_flags(rng):
    flags, values, margins = rng.random((4, 100)) < 0.5, rng.random((4, 2)), np.zeros((100, 2))
    _kernels.add_values(pack_rows(flags), values, margins)
    assert margins == pytest.approx(flags.T @ values)
    sums = np.zeros((4, 2))
    _kernels.add_sums(pack_rows(flags), margins, sums)
    assert sums == pytest.approx(flags @ margins)
    segments = (rng.integers(5, size=(100, 2)) + OFFSETS[:-1]).astype(np.uint32)
    errors, totals = rng.normal(size=100), np.zeros((4, 10), complex)
    _kernels.tally(pack_rows(flags), segments, errors, totals)
    assert totals == pytest.approx(flags * (errors + 1j) @ np.eye(10)[segments].sum(axis=1))


def test_the_best_split_leaves_the_least_error(rng):
    sides = np.array([*itertools.product([False, True], repeat=5)])
    allowed = [side for side in sides if (np.diff(side[:4].astype(int)) <= 0).all()], sides
    for _ in range(10):
        cells, errors = rng.integers(5, size=(80, 2)), rng.normal(size=80)
        counts, everyone = np.eye(10)[cells + OFFSETS[:-1]].sum(axis=1), np.ones(80)
        totals = np.stack([errors @ counts, everyone @ counts], axis=1)[None]
        gains, chosen = np.empty((1, 2)), np.zeros((1, 10), bool)
        _kernels.best_splits(totals, OFFSETS, np.array([True, False]), gains, chosen)
        for column, gain, side, tried in zip(
            cells.T, gains[0], chosen.reshape(2, 5), allowed, strict=True
        ):
            least = min(left_over([everyone, one[column]], errors) for one in tried)
            assert left_over([everyone, side[column]], errors) == pytest.approx(least)
            assert gain == pytest.approx(left_over([everyone], errors) - least)


@pytest.mark.parametrize("ordered", [False, True])
def test_the_best_cover_leaves_the_least_error(rng, ordered):
    covers = np.array([*itertools.product([False, True], repeat=5)])
    runs = (np.diff(covers[:, :4].astype(int), prepend=0) > 0).sum(axis=1)
    for _ in range(10):
        column, targets = rng.integers(5, size=60), rng.normal(0.2, size=60)
        covered = np.array([False, True, True, False, False])
        errors = targets - 0.4 * covered[column]
        total = np.stack([np.bincount(column, errors), np.bincount(column)], axis=1)
        _kernels.best_cover(total, 0.4, ordered, covered)
        tried = np.vstack([covered, covers[runs <= 1] if ordered else covers])
        found, *others = ((targets - 0.4 * tried[:, column]) ** 2).sum(axis=1)
        assert found == pytest.approx(min(others))


def test_an_outer_product_is_subtracted(rng):
    matrix, left, right = rng.random((3, 4)), np.array([2.0, 0, -1]), rng.random(4)
    expected = matrix - np.outer(left, right)
    _kernels.subtract_outer(matrix, left, right)
    assert matrix == pytest.approx(expected)


@pytest.mark.parametrize("n_settled", [0, 5])
def test_a_swaps_gain_is_that_of_refitting_every_value(rng, n_settled):
    flags, settled = rng.random((12, 256)) < 0.4, rng.random((n_settled, 256)) < 0.4
    flags[0], targets = True, Targets(rng.normal(size=(256, 2)))
    rules, inside = pack_rows(np.vstack([settled, flags[:4]])), pack_rows(flags)
    theirs = shared_among(rules[:n_settled])
    products = Products.against(rules, theirs, inside.__getitem__, 12, targets)
    gains = Selection(products, 4, 4, np.zeros(12))._swap_gains()
    among = products.among([*range(12)], inside)
    assert Selection(among, 4, 4, np.zeros(12))._swap_gains()[4:] == pytest.approx(gains[4:])

    def error(chosen):
        return left_over([*settled, *flags[[0, *chosen]]], targets.values)

    swaps = [[error([*{1, 2, 3} - {old}, new]) for old in (1, 2, 3)] for new in range(4, 12)]
    assert gains[4:] == pytest.approx(error([1, 2, 3]) - np.min(swaps, axis=1), abs=0.02)
