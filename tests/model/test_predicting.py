import numpy as np
import pytest

from ensemble_explorer.analysis.shapley import shapley_shares
from ensemble_explorer.model import _kernels
from ensemble_explorer.model.trees import LEAF
from tests.random_models import every_point, random_model


@pytest.mark.parametrize("shape", [{}, {"outputs": 3}, {"outputs": 2, "vector_leaves": True}])
def test_rows_in_groups_give_what_they_give_alone(shape):
    model = random_model(1, **shape)
    cells = model.cells(every_point(model, missing=True))
    cells = cells[np.random.default_rng(0).integers(len(cells), size=5_000)]
    alone = np.concatenate([model.margins(few) for few in np.split(cells, 100)])
    assert np.array_equal(model.margins(cells), alone)

    shares = shapley_shares(model, cells[0], cells)
    assert np.allclose(shares.baseline, alone.mean(axis=0))
    assert np.allclose(shares.baseline + shares.values.sum(axis=0), alone[0])


def test_the_walking_kernels_agree_with_masks_of_rows():
    model = random_model(2, outputs=2, vector_leaves=True)
    trees, cells = model.trees, model.cells(every_point(model, missing=True))[::7].copy()
    reach = np.zeros((len(trees.feature), len(cells)), bool)
    reach[trees.roots[:-1]] = True
    for node in np.flatnonzero(trees.feature != LEAF):
        left = trees.left_segments(node)[cells[:, trees.feature[node]]]
        reach[node + 1], reach[trees.right[node]] = reach[node] & left, reach[node] & ~left
    visits, margins = np.zeros(len(reach), np.int32), np.zeros((len(cells), 2))
    _kernels.count_visits(trees, trees.roots[:-1].copy(), cells, visits)
    _kernels.add_margins(trees, cells, margins)
    assert np.array_equal(visits, reach.sum(axis=1))
    assert np.allclose(margins, reach.T @ trees.value)


@pytest.mark.parametrize("count", [1, 2, 3, 8, 101])
def test_cuts_are_counted_on_and_beside_them(count):
    cuts = np.sort(np.random.default_rng(0).normal(size=count))
    cuts.flags.writeable = False
    numbers = np.r_[cuts, np.nextafter(cuts, -np.inf), np.inf, -np.inf, np.nan]
    counts = np.empty(len(numbers), np.int32)
    _kernels.count_cuts_reached(cuts, numbers, counts)
    assert np.array_equal(counts, (cuts <= numbers[:, None]).sum(axis=1))


def test_a_long_table_has_the_cells_of_its_parts():
    model = random_model(1)
    rows = every_point(model, missing=True).sample(6_000, replace=True, random_state=0)
    assert np.array_equal(
        model.cells(rows), np.r_[model.cells(rows[:3000]), model.cells(rows[3000:])]
    )
