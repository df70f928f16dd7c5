"""A small process whose truth is known, and users' models of it."""

from functools import cache

import numpy as np
import pandas as pd
import xgboost
from scipy.special import expit

import ensemble_explorer as ee

OVENS = {"gas": 0.0, "electric": 2.0, "wood": -1.0}
INPUTS = ["heat", "time", "salt", "oven", "humidity", "shift"]
BEST = 20 + 6 + 3 + 2


def truth(rows):
    """Highest at heat 70, time 10, salt under 3 and an electric oven; the rest does not matter."""
    rows = pd.DataFrame([rows]) if isinstance(rows, dict) else rows
    ovens = rows.oven.astype(str).map(OVENS)
    return (
        20 - (rows.heat - 70) ** 2 / 400 + 0.6 * rows.time + 3 * (rows.salt < 3) + ovens
    ).to_numpy()


def chance(rows):
    return expit((truth(rows) - 23) / 2)


def table(count, seed=0):
    rng = np.random.default_rng(seed)
    heat = rng.uniform(0, 100, count).round(1)
    rows = pd.DataFrame(
        {
            "heat": heat,
            "time": rng.uniform(0, 10, count).round(2),
            "salt": rng.uniform(0, 8, count).round(2),
            "oven": pd.Categorical(rng.choice(list(OVENS), count)),
            "humidity": (heat / 2 + rng.uniform(0, 50, count)).round(1),
            "shift": rng.integers(1, 4, count),
        }
    )
    return rows.assign(
        taste=truth(rows) + rng.normal(0, 2, count), sold=(rng.random(count) < chance(rows)) * 1
    )


def booster(rows, target="taste", **settings):
    matrix = xgboost.DMatrix(rows[INPUTS], rows[target], enable_categorical=True)
    return xgboost.train({"max_depth": 4, "eta": 0.2, "nthread": 1} | settings, matrix, 40)


def model_of(rows, target="taste", **settings):
    return ee.load(booster(rows, target, **settings), rows[[*INPUTS, target]], target=target)


@cache
def bakery():
    return model_of(table(600))


@cache
def shop():
    return model_of(table(1_200), "sold", objective="binary:logistic")
