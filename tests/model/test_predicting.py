import numpy as np
import pytest

from ensemble_explorer.analysis.shapley import shapley_shares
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
