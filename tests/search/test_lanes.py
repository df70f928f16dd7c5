"""The vector instructions, which rest on numba's private API, against NumPy."""

import numba
import numpy as np
import pytest

from ensemble_explorer.search.kernels import lanes as v
from ensemble_explorer.search.kernels import weights as w


@numba.njit
def apply_all(table, singles, mask):
    lanes = v.load(table, 0)
    v.store(table, 1, v.raised(lanes, mask, 0.3) + v.filled(1.0) - lanes)
    logits = w.lowered(w.scaled(lanes, mask, 2.0), mask & 0xFFFF, np.float32(0.5))
    w.store_weights(singles, 0, logits)
    w.store_weights(singles, 1, w.softmax(logits))
    bits = v.at_least(lanes, 0.3), v.count_bits(mask), v.lowest_bit(mask), v.highest_bit(mask)
    return v.highest(lanes, mask), w.total(w.load_weights(singles, 1), 0xFFFF), bits


@pytest.mark.parametrize("seed", range(5))
def test_each_instruction_is_its_numpy_formula(seed):
    rng, bits = np.random.default_rng(seed), 1 << np.arange(v.LANES)
    table, singles = rng.normal(size=(2, v.LANES)), np.empty((2, v.LANES), np.float32)
    lanes, chosen = table[0], rng.random(v.LANES) < 0.5
    top, total, counts = apply_all(table, singles, bits @ chosen)
    assert top == lanes[chosen].max()
    assert counts == (bits @ (lanes >= 0.3), chosen.sum(), *np.flatnonzero(chosen)[[0, -1]])
    assert table[1] == pytest.approx(np.where(chosen, lanes.clip(0.3), lanes) + 1 - lanes)
    logits = np.where(chosen, 2 * lanes - 0.5 * (bits <= 0xFFFF), -1e30)
    assert singles[0] == pytest.approx(logits, rel=1e-6, abs=1e-6)
    assert singles[1] == pytest.approx(2**logits / (2**logits).sum(), rel=0.07, abs=1e-9)
    assert total == pytest.approx(singles[1, :16].sum())
