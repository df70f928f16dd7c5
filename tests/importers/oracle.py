"""Training tables, and rows on and beside a model's thresholds."""

import sys

import numpy as np
import pandas as pd
import pytest

NUMBERS = ["size", "age", "gain"]


def catboost_or_skip():
    """CatBoost has no build for Python 3.15. Anywhere else, its absence is a failure."""
    if sys.version_info >= (3, 15):
        return pytest.importorskip("catboost")
    import catboost

    return catboost


def table(rows=300, *, missing=True, seed=0):
    """Three numbers, two categories, and an outcome that depends on all of them."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": random.normal(100, 30, rows),
            "colour": pd.Categorical(random.choice(["red", "green", "blue", "grey"], rows)),
            "age": random.integers(0, 8, rows).astype(float),
            "month": pd.Categorical(random.choice([1, 4, 7, 12], rows)),
            "gain": random.normal(size=rows).round(1),
        }
    )
    outcome = (
        frame["size"] / 30
        + 2 * frame["colour"].isin(["red", "blue"])
        + (frame["month"] == 7) * frame["gain"]
        + (frame["month"] == 4)
        + (frame["age"] == 0) * 2
        + frame["age"] / 4
        + frame["gain"]
    )
    if missing:
        for name in ("size", "colour"):
            gaps = random.random(rows) < 0.1
            frame.loc[gaps, name] = np.nan
            outcome += gaps * 1.5
    return frame, outcome.clip(0.1).rename("outcome")


def classes(outcome, count):
    return pd.qcut(outcome, count, labels=False)


def edge_rows(model, like=None, rows=600):
    """Cuts, their float64 and float32 neighbours, zeros, every level and missing values."""
    random = np.random.default_rng(1)
    columns = {}
    for feature in model.features:
        if feature.levels:
            pool = list(feature.levels)
        else:
            cuts = feature.cuts[np.abs(feature.cuts) < 1e30]
            single = cuts.astype(np.float32)
            pool = [0.0, 1e-36, -1e-36, *cuts, *np.nextafter(cuts, -np.inf), *single.tolist()]
            for direction in (-np.inf, np.inf):
                pool += np.nextafter(single, np.float32(direction)).tolist()
        pool += [np.nan] * (1 + len(pool) // 10) * feature.accepts_missing
        columns[feature.name] = [pool[index] for index in random.integers(len(pool), size=rows)]
    frame = pd.DataFrame(columns)
    if like is not None:
        kinds = {name: like[name].dtype for name in frame if like[name].dtype == "category"}
        frame = frame.astype(kinds)
    return frame


def predictions(source, rows):
    found = np.asarray(getattr(source, "predict_proba", source.predict)(rows), dtype=float)
    return found[:, 1] if hasattr(source, "predict_proba") and found.shape[1] == 2 else found


def assert_same(model, predict, like=None):
    """``predict`` is an estimator, or a function of a table."""
    rows = edge_rows(model, like)
    expected = predictions(predict, rows) if hasattr(predict, "predict") else predict(rows)
    np.testing.assert_allclose(model.predict(rows), expected, rtol=2e-5, atol=2e-6)
    assert np.ptp(expected) > 0
