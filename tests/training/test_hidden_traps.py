"""Leaks, clocks and outcomes that do not show their nature at first sight."""

import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from ensemble_explorer.training.folds import honest_folds
from ensemble_explorer.training.leaks import find_leaks

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "size": RANDOM.uniform(1, 9, 300).round(2),
        "cost": RANDOM.uniform(1, 5, 300).round(2),
        "off": RANDOM.choice([0, 10, 20, 35], 300).astype(float),
    }
)
PRICE = (10 + 3 * ROWS["size"] + RANDOM.normal(0, 2, 300)).round(2).rename("price")


@pytest.mark.parametrize(
    "leak",
    [
        (PRICE * (1 - ROWS.off / 100)).round(2),
        (PRICE * (1 + ROWS.off / 100)).round(2),
        (1 - ROWS.cost / PRICE).round(4),
        (PRICE * 1.19).round(),
        -np.log(PRICE).round(2),
    ],
    ids=["discount", "tax", "margin", "rounded", "logarithm"],
)
def test_a_leak_through_a_percentage_or_rounding_is_found(leak):
    leaks = find_leaks({**ROWS, "leak": leak}, PRICE, {})
    assert "leak" in leaks
    assert "size" not in leaks


@pytest.mark.parametrize(
    "clock",
    [
        pd.period_range("1950-01", periods=300, freq="M").astype(str),
        pd.period_range("1950-01", periods=300, freq="Q").astype(str),
        1.6e9 + 3600 * np.arange(300),
    ],
)
def test_periods_and_timestamps_order_the_rows(clock):
    rows = ROWS.assign(time=clock, y=PRICE + np.arange(300) / 5).sample(frac=1, random_state=0)
    folds = honest_folds(rows, [*ROWS], rows.y.to_numpy())
    assert folds.scheme == "time"
    assert all(rows.index[known].max() < rows.index[later].min() for known, later in folds.splits)


def test_rare_large_amounts_keep_their_mean():
    claims = np.where(np.arange(300) % 33, 0, np.random.default_rng(1).lognormal(8, 1, 300))
    model = ee.train(ROWS.assign(claim=claims), "claim")
    assert model.predict(ROWS).mean() == pytest.approx(claims.mean(), rel=1e-3)
