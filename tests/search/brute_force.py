"""Random questions about random models, answered by trying every whole-number point."""

from dataclasses import replace

import numpy as np
import pandas as pd

import ensemble_explorer as ee
from tests.random_models import every_point, random_model

KINDS = {
    "plain": {},
    "exp": {"link": "exp"},
    "binary": {"link": "sigmoid"},
    "several": {"outputs": 3},
    "classes": {"outputs": 4, "link": "softmax", "trees": 20},
    "vector classes": {"outputs": 3, "link": "softmax", "vector_leaves": True},
    "forest": {"outputs": 3, "vector_leaves": True, "leaf": lambda rng, n: rng.integers(2, size=n)},
    "quantiles": {"outputs": 3, "link": "sorted"},
    "deep": {"depth": 8, "trees": 4, "numeric": 4, "categorical": 0},
    "deep categories": {"depth": 8, "trees": 3, "numeric": 2, "categorical": 2},
    "ties": {"leaf": lambda rng, n: rng.integers(-1, 2, size=n), "trees": 25},
    "tiny": {"leaf": lambda rng, n: 1e-30 * rng.normal(size=n)},
    "huge": {"leaf": lambda rng, n: 1e30 * rng.normal(size=n)},
    "mixed sizes": {
        "leaf": lambda rng, n: rng.normal(size=n) * rng.choice([1e-3, 1, 1e9], p=[0.5, 0.4, 0.1])
    },
    "one leaf": {"depth": 0},
}


def whole_model(kind, seed):
    """A random model whose data makes every numeric feature a whole number from 0 to 5."""
    model = random_model(seed, **KINDS[kind])
    return model.with_data(every_point(model).iloc[::5])


def random_question(model, rng, *, coupling):
    """A start and limits; with ``coupling``, also limits that tie features together."""
    points = every_point(model)
    start = model.parse_point(points.iloc[rng.integers(len(points))])
    options = {key: {} for key in ("locked", "ranges", "levels", "outputs")}
    options |= {key: [] for key in ("allow_missing", "rise_only", "fall_only", "relations")}
    related = ["x0", "x1"] if coupling else []
    for feature in model.features:
        name, choice = feature.name, rng.integers(9)
        if choice == 0:
            options["locked"][name] = points[name].iloc[rng.integers(len(points))]
        elif choice == 1 and name not in related:
            options["locked"][name] = None
        elif choice == 2 and name not in related:
            options["allow_missing"].append(name)
        elif choice == 3 and feature.levels:
            options["levels"][name] = list(rng.choice(feature.levels, 2, replace=False))
        elif choice == 3:
            options["ranges"][name] = sorted(rng.integers(6, size=2))
        elif choice in (4, 5) and not feature.levels:
            options["rise_only" if choice == 4 else "fall_only"].append(name)
    if coupling:
        for _ in range(rng.integers(3)):
            a, b = rng.choice([-3, -2, -1, 1, 2, 3], 2)
            sign, limit = rng.choice(["<=", "<=", ">=", "=="]), a * 2 + b * 3 + rng.integers(-2, 3)
            options["relations"].append(f"{a} * x0 + {b} * x1 {sign} {limit}")
        if rng.random() < 0.5:
            options["max_changes"] = int(rng.integers(4))
        if rng.random() < 0.4:
            output = rng.integers(len(model.outputs))
            values = predictions(model, points, output)
            ends = np.quantile(values, [0.2, 0.7]) * (1 + 1e-7 * np.array([-1.3, 0.7]))
            options["outputs"][model.outputs[output]] = [sorted(ends), (None, ends[1])][
                rng.integers(2)
            ]
    return start, ee.Constraints(**options)


def predictions(model, points, output):
    return model.predict(points).reshape(len(points), -1)[:, output]


def evaluated(model, points, formula):
    """A formula or a relation, by Python itself."""
    outputs = {name: predictions(model, points, i) for i, name in enumerate(model.outputs)}
    return eval(formula, {}, dict(points.items()) | outputs)


def settable_question(model, rng):
    """A `random_question` that may also have steps, listed numbers and few free inputs."""
    start, limits = random_question(model, rng, coupling=rng.random() < 0.6)
    name, more = f"x{rng.integers(2)}", {}
    if name not in limits.locked and (choice := rng.integers(3)):
        levels = limits.levels | {name: rng.choice(6, 3, replace=False).tolist()}
        more = {"steps": {name: int(rng.integers(2, 4))}} if choice == 1 else {"levels": levels}
        more["allow_missing"] = [other for other in limits.allow_missing if other != name]
    if rng.random() < 0.3:
        more["free"] = rng.choice(model.names, 3, replace=False).tolist()
    if rng.random() < 0.2 and limits.locked.get("x0", 0) is not None and "c0" in model.names:
        more["relations"] = [*limits.relations, "x0 + 2 * (c0 == 'a') - (c0 == 'b') <= 3"]
    return start, replace(limits, **more)


def changed(points, start, limits):
    """Which of the features that are not locked differ from the start."""
    free = [name for name in points if name not in limits.locked]
    return points[free] != pd.Series(start)[free]


def obeys(model, points, start, limits):
    """Which points obey the limits, judged without any of the search's code."""
    kept = pd.Series(True, points.index)
    for name, column in points.items():
        if name in limits.locked:
            value = limits.locked[name]
            kept &= column.isna() if value is None else column == value
        elif name not in limits.allow_missing:
            kept &= column.notna()
    for name, (low, high) in limits.ranges.items():
        kept &= points[name].between(low, high)
    for name, labels in limits.levels.items():
        kept &= points[name].isin(labels)
    for name in limits.rise_only:
        kept &= points[name] >= start[name]
    for name in limits.fall_only:
        kept &= points[name] <= start[name]
    for name, step in limits.steps.items():
        kept &= (points[name] % step == 0) | (points[name] == start[name]) | points[name].isna()
    for name in points if limits.free is not None else ():
        if name not in limits.free and name not in limits.locked:
            kept &= points[name] == start[name]
    for relation in limits.relations:
        kept &= evaluated(model, points, relation)
    if limits.max_changes is not None:
        kept &= changed(points, start, limits).sum(axis=1) <= limits.max_changes
    for name, (low, high) in limits.outputs.items():
        values = predictions(model, points, model.outputs.index(name))
        kept &= (values >= (-np.inf if low is None else low)) & (values <= high)
    return kept.to_numpy()


def allowed_points(model, start, limits):
    points = every_point(model, missing=True)
    return points[obeys(model, points, start, limits)]
