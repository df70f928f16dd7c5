"""Small random models, and the brute-force oracle for them."""

import itertools

import numpy as np
import pandas as pd

from ensemble_explorer.model.ensemble import Model
from ensemble_explorer.model.features import Feature
from ensemble_explorer.model.grid import RawTrees, build_trees
from ensemble_explorer.model.outputs import Output


def random_raw_trees(rng, features, *, trees, depth, outputs, vector_leaves, leaf):
    columns = {key: [] for key in ("left", "right", "feature", "cut", "missing_left", "cover")}
    values, left_segments, sizes = [], {}, []

    def grow(root, level):
        node = len(values)
        feature = int(rng.integers(len(features)))
        row = (-1, -1, feature, rng.integers(1, 6) - 0.5, rng.random() < 0.5, rng.integers(1, 20))
        for column, entry in zip(columns.values(), row, strict=True):
            column.append(entry)
        values.append(leaf(rng, outputs if vector_leaves else 1))
        if level < depth and rng.random() < 0.9:
            if features[feature].levels:
                left_segments[node] = rng.random(features[feature].n_segments) < 0.5
            left, right = grow(root, level + 1), grow(root, level + 1)
            columns["left"][node], columns["right"][node] = left - root, right - root
            columns["cover"][node] = columns["cover"][left] + columns["cover"][right]
        return node

    for _ in range(trees):
        root = grow(len(values), 0)
        sizes.append(len(values) - root)
    return RawTrees(
        sizes=np.array(sizes),
        output=np.arange(trees) % (1 if vector_leaves else outputs),
        value=np.array(values, dtype=float),
        left_segments=left_segments,
        **{key: np.array(column) for key, column in columns.items()},
    )


def random_model(
    seed,
    *,
    numeric=3,
    categorical=1,
    trees=12,
    depth=3,
    outputs=1,
    link="identity",
    vector_leaves=False,
    leaf=lambda rng, width: rng.normal(size=width),
):
    """Features ``x0…`` are cut at some of 0.5 … 4.5; ``c0…`` have the levels a to d."""
    rng = np.random.default_rng(seed)
    features = [Feature(f"x{i}") for i in range(numeric)]
    features += [Feature(f"c{i}", levels=tuple("abcd")) for i in range(categorical)]
    raw = random_raw_trees(
        rng,
        features,
        trees=trees,
        depth=depth,
        outputs=outputs,
        vector_leaves=vector_leaves,
        leaf=leaf,
    )
    built, features = build_trees(raw, features, outputs)
    probability = link in ("sigmoid", "softmax")
    info = tuple(Output(f"y{i}", link, probability) for i in range(outputs))
    return Model(features, info, built, leaf(rng, outputs).astype(float))


def every_point(model, *, missing=False):
    """A row in every cell of a `random_model`: the whole numbers 0 to 5, and every level."""
    axes = [[*(f.levels or range(6)), *([np.nan] if missing else [])] for f in model.features]
    return pd.DataFrame(itertools.product(*axes), columns=model.names)
