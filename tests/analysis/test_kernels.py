"""Each compiled loop of the analysis, against a few lines of NumPy."""

import numpy as np
import pytest
from numba import njit

from ensemble_explorer.analysis import _kernels, shapley
from ensemble_explorer.analysis.jumps import _kernels as jump_kernels
from ensemble_explorer.analysis.jumps import sums
from ensemble_explorer.analysis.local import scratch_for, segment_margins
from ensemble_explorer.analysis.moves import margins_by_segment
from ensemble_explorer.analysis.pairs import pair_predictions
from ensemble_explorer.analysis.row_sets._kernels import (
    choose,
    count_ones,
    fill_lefts,
    fill_rows_below,
    lowest_one,
    padded_columns,
)
from ensemble_explorer.model.trees import LEAF
from tests.analysis.test_averages import SHAPES, shapley_by_definition
from tests.random_models import random_model

every_shape = pytest.mark.parametrize("shape", [*SHAPES, {"numeric": 1, "depth": 7, "trees": 3}])


def random_cells(model, count):
    sizes = np.diff(model.trees.offsets)
    return np.random.default_rng(0).integers(sizes, size=(count, len(sizes)), dtype=np.int32)


def moved_by_definition(model, cells):
    """Margins of shape (rows, segments, outputs)."""
    sizes = np.diff(model.trees.offsets)
    moves = [(np.arange(len(sizes)) == f, s) for f, size in enumerate(sizes) for s in range(size)]
    return np.stack([model.margins(np.where(free, s, cells)) for free, s in moves], axis=1)


def flags_of(words, count):
    return np.unpackbits(words.view(np.uint8), axis=-1, count=count, bitorder="little").view(bool)


def test_a_run_holds_its_segment_and_goes_one_way():
    trees = random_model(0).trees
    for node in np.flatnonzero(trees.feature != LEAF):
        left = trees.left_segments(node)
        for segment in range(len(left)):
            child, first, stop = _kernels._run_around(trees, int(node), segment, 0, len(left))
            assert first <= segment < stop
            assert (left[first:stop] == (child == node + 1)).all()


@every_shape
def test_steps_and_segment_margins_are_those_of_the_moved_cells(shape):
    model = random_model(1, **shape)
    cells, offsets = random_cells(model, 9), model.trees.offsets
    expected = moved_by_definition(model, cells)
    assert margins_by_segment(model, cells)[0] == pytest.approx(expected)
    margins, current = segment_margins(model, cells[0])
    assert margins == pytest.approx(expected[0])
    assert (margins[offsets[:-1] + cells[0]] == current).all()
    steps, total = np.zeros_like(margins), model.base * len(cells)
    _kernels.add_steps(model.trees, cells, scratch_for(model), steps, total)
    running = np.concatenate([part.cumsum(axis=0) for part in np.split(steps, offsets[1:-1])])
    assert total + running == pytest.approx(expected.sum(axis=0))


def test_pair_margins_are_those_of_the_chosen_segments():
    model = random_model(2, depth=5)
    cell, across, up = random_cells(model, 1)[0], np.array([4, 0, 2]), np.array([1, 5])
    cells = np.array([[x, *cell[1:3], y] for x in across for y in up], np.int32)
    found = pair_predictions(model, cell, (0, across), (3, up))
    assert found.reshape(-1, 1) == pytest.approx(model.margins(cells))


@every_shape
def test_contributions_weigh_each_reference_over_several_words_and_blocks(shape, monkeypatch):
    monkeypatch.setattr(shapley, "_BLOCK", 128)
    model = random_model(3, **shape)
    cell, *_ = references = random_cells(model, 200)
    plain = shapley.shapley_shares(model, cell, references)
    assert plain.values == pytest.approx(shapley_by_definition(model, cell, references))
    assert plain.baseline == pytest.approx(model.margins(references).mean(axis=0))
    scales = 1.0 + np.arange(len(model.base))
    weighted = shapley._shares(model, cell, references, lambda some: some[:, :1] * scales)
    repeated = references.repeat(references[:, 0], axis=0)
    expected = shapley_by_definition(model, cell, repeated) * scales * len(repeated) / 200
    assert weighted.values == pytest.approx(expected)


def test_operations_on_one_word():
    @njit
    def run(word, slots):
        choose(word, slots[0], slots[1], slots[2])
        return count_ones(word), lowest_one(word)

    rng = np.random.default_rng(0)
    for word in rng.integers(2**64, size=(20, 1), dtype=np.uint64):
        slots, flags = rng.integers(2**16, size=(3, 64), dtype=np.uint16), flags_of(word, 64)
        assert run(word[0], slots) == (flags.sum(), flags.argmax())
        assert (slots[2] == np.where(flags, slots[0], slots[1])).all()


def test_sets_of_rows_that_go_left_and_that_lie_in_a_run():
    model = random_model(4)
    trees, cells = model.trees, random_cells(model, 100)
    lefts = np.zeros((len(trees.feature), 2), np.uint64)
    columns = padded_columns(cells)
    njit(lambda *given: fill_lefts(*given))(trees, 0, len(lefts), columns, lefts)
    for node in np.flatnonzero(trees.feature != LEAF):
        expected = trees.left_segments(node)[cells[:, trees.feature[node]]]
        assert (flags_of(lefts[node], 100) == expected).all()
    below = np.zeros((trees.offsets[-1] + 1, 2), np.uint64)
    fill_rows_below(cells, trees.offsets.copy(), below)
    run = below[trees.offsets[1] + 1] ^ below[trees.offsets[1] + 4]
    assert (flags_of(run, 100) == np.isin(cells[:, 1], [1, 2, 3])).all()


@every_shape
def test_jumps_list_every_margin_that_changes(shape):
    for seed in range(4):
        model = random_model(seed, **shape)
        cells, adder = random_cells(model, 150), sums.Adder(model, sums.plan_of(model))
        expected = moved_by_definition(model, cells)
        assert adder(cells) == pytest.approx(model.apply_link(expected).sum(axis=0))
        moved, margins = adder._moved_margins(cells[:50])
        listed, expected = flags_of(moved[:, None], 50), expected[:50].swapaxes(0, 1)
        assert margins == pytest.approx(expected[listed])
        assert (expected == np.roll(expected, 1, axis=0))[~listed].all()


def test_a_plan_has_a_jump_wherever_neighbouring_segments_part():
    model = random_model(5, trees=40, depth=1)
    trees, plan = model.trees, sums.plan_of(model)
    splits = np.flatnonzero(trees.feature != LEAF)
    expected = [[n, s + 1] for n in splits for s in np.flatnonzero(np.diff(trees.left_segments(n)))]
    assert plan.jumps[:, :2].tolist() == expected


def test_a_plan_that_does_not_fit_is_given_up(monkeypatch):
    model = random_model(0, depth=6)
    full = np.empty((5, 3), np.int32), np.empty((5, 4), np.int32), np.zeros((13, 4), np.int32)
    parents, work = sums._parents(model.trees), np.empty((3, 127), np.int32)
    assert not jump_kernels.plan_jumps(model.trees, parents, work, *full)
    monkeypatch.setattr(sums, "_MOST_PER_TREE", 5)
    assert sums.plan_of(model) is None


def test_small_predictions_survive_large_ones():
    total, moved = np.zeros((3, 1)), np.array([0b11, 0b01, 0], np.uint64)
    jump_kernels.add_predictions(moved, np.array([[1e30], [2], [3]]), np.zeros(64), total)
    assert total[:, 0].tolist() == [1e30, 5, 5]
