"""Made-up tables whose laws are known, and models over them."""

import itertools

import numpy as np
import pandas as pd
import xgboost

import ensemble_explorer as ee

SHAPE = ["floor", "walls", "height", "compactness"]
SEASONS = np.array(["winter", "spring", "summer", "autumn"])


def buildings():
    """Eight shapes, each facing four ways with four kinds of glazing, twice over."""
    plans = [(10, 22, 3.5), (14, 16, 3.5), (8, 28, 3.5), (7, 32, 3.5)]
    plans += [(10, 11, 7), (8, 14, 7), (7, 16, 7), (6, 19, 7)]
    shapes = [
        (a * b, 2 * (a + b) * h, h, round(4 * (a * b) ** 0.5 / (a + b) / 2, 2)) for a, b, h in plans
    ]
    rows = itertools.product(shapes, "NESW", [0, 0.1, 0.25, 0.4], range(2))
    return (
        pd.DataFrame([(*shape, *rest) for shape, *rest in rows])
        .iloc[:, :6]
        .set_axis([*SHAPE, "facing", "glazing"], axis=1)
    )


def days(count=730):
    dates = pd.date_range("2021-01-01", periods=count)
    return pd.DataFrame(
        {
            "month": dates.month,
            "season": SEASONS[dates.month % 12 // 3],
            "weekday": dates.day_name(),
            "weekend": (dates.day_of_week >= 5).astype(int),
        }
    )


def batches(count=600, seed=0):
    """Parts that add up to 100, one temperature in two units, and a weight rounded in two."""
    rng = np.random.default_rng(seed)
    sand, lime = (100 * rng.dirichlet([4, 3, 3], count))[:, :2].round(1).T
    celsius, weight = rng.uniform(150, 250, count).round(1), rng.normal(70, 10, count)
    return pd.DataFrame(
        {
            "sand": sand,
            "lime": lime,
            "clay": (100 - sand - lime).round(1),
            "celsius": celsius,
            "fahrenheit": (1.8 * celsius + 32).round(2),
            "kg": weight.round(1),
            "lb": (weight * 2.20462).round(),
        }
    )


def model_of(rows, seed=0, trees=12):
    """A booster for a wavy outcome, which tempts a search to set each column on its own."""
    rng = np.random.default_rng(seed)
    rows = rows.astype({name: "category" for name in rows if rows[name].dtype.kind not in "iuf"})
    mixed = pd.DataFrame(
        {name: rows[name].sample(400, replace=True, random_state=rng).array for name in rows}
    )
    waves = sum(np.sin(mixed[name].rank(pct=True) * rng.uniform(3, 9)).fillna(0) for name in mixed)
    matrix = xgboost.DMatrix(mixed, waves, enable_categorical=True)
    return ee.load(xgboost.train({"max_depth": 3, "nthread": 1}, matrix, trees), rows)
