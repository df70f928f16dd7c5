"""Two-point proofs beside Veritas, and the whole check.

Run ``python -m benchmarks.checks``; ``--quick`` takes fewer inputs and waits less.

Veritas cannot order two values, so its question is the largest effect of an input either way: the
trees that test it, and a negated copy that reads a second value. We answer that with two proofs,
rise and fall, and both are timed, from the loaded model. Building Veritas's trees is not timed.
The ratio is of the total times, and ``lowest`` that of the input which favours Veritas most.
The last column gives Veritas our merged trees instead, which leaves only the searches to compare.
"""

import argparse
import math
import statistics
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import xgboost

import ensemble_explorer as ee
from ensemble_explorer.model.differences import effect_model, twin_of, with_twin
from ensemble_explorer.model.trees import LEAF

from . import suite
from .peers import Attempt, Node, Split, Veritas, plain_trees

MODELS = ["concrete-100x4", "credit-100x4", "ames-100x4", "attrition-150x4", "concrete-100x6"]
DIRECTIONS = {"rise": 1, "fall": -1}


def with_data(name: str) -> ee.Model:
    features, outcomes = suite.table(name)
    return ee.load(suite.booster(name), features.join(outcomes))


def tests(node: Node, feature: int) -> bool:
    return isinstance(node, Split) and (
        node.feature == feature or tests(node.left, feature) or tests(node.right, feature)
    )


def veritas_on(trees: list[Node], patience: float) -> Attempt:
    return next(Veritas(trees).attempts([patience]))


def compare(model: ee.Model, name: str, patience: float) -> tuple[list[float], Attempt, float]:
    """Our seconds per direction, Veritas's attempt, and its seconds on the merged trees."""
    # Veritas knows neither the data's range nor whole numbers.
    features = tuple(replace(one, limits=None, whole=False) for one in model.features)
    bare = replace(model, data=None, features=features)
    seconds, gaps = [], []
    for direction in DIRECTIONS:
        started = time.perf_counter()
        effect = ee.largest_effect(bare, name, None, direction, threads=1)
        seconds.append(time.perf_counter() - started)
        assert effect.status == "optimal"
        gaps.append(effect.gap)
    twin, index = twin_of(bare, name), model.feature_index(name)
    before, after = with_twin(bare, name, twin)
    trees = [tree for tree in plain_trees(before, {}, -1) if tests(tree, index)]
    trees += [tree for tree in plain_trees(after, {}, 1) if tests(tree, len(model.features))]
    peer = veritas_on(trees, patience)
    assert not peer.proved or math.isclose(peer.best, max(gaps), rel_tol=1e-4), (name, peer, gaps)
    merged = (effect_model(bare, name, twin, np.array([sign])) for sign in DIRECTIONS.values())
    helped = sum(veritas_on(plain_trees(one, {}, 1), patience).seconds for one in merged)
    return seconds, peer, helped


def effects(count: int, patience: float) -> None:
    print(
        "model             inputs  median ms  worst ms  Veritas proved  ratio  lowest  merged trees"
    )
    for name in MODELS:
        model = with_data(name)
        splits = np.bincount(model.trees.feature[model.trees.feature != LEAF])
        used = np.argsort(-splits, kind="stable")[: np.count_nonzero(splits)]
        # From the most tested input, which is the hardest, to the least.
        chosen = used[np.unique(np.linspace(0, len(used) - 1, count).round().astype(int))]
        rows = [compare(model, model.names[index], patience) for index in chosen]
        ours = [1e3 * one for seconds, _, _ in rows for one in seconds]
        total, proved = sum(ours) / 1e3, sum(peer.proved for _, peer, _ in rows)
        ratio = sum(peer.seconds for _, peer, _ in rows) / total
        lowest = min(peer.seconds / sum(seconds) for seconds, peer, _ in rows)
        print(
            f"{name:<18}{len(rows):>6}{statistics.median(ours):>11.1f}{max(ours):>10.1f}"
            f"{proved:>16}{'>' * (proved < len(rows)) + f'{ratio:.0f}':>7}{lowest:>8.1f}"
            f"{sum(helped for _, _, helped in rows) / total:>14.1f}",
            flush=True,
        )


def fitted(rows: pd.DataFrame, outcomes: pd.Series, trees: int = 100) -> ee.Model:
    estimator = xgboost.XGBRegressor(n_estimators=trees, max_depth=4, learning_rate=0.1)
    return ee.load(estimator.fit(rows, outcomes[rows.index]))


def versions(patience: float) -> None:
    print("\n100 trees of depth 4 against   ours ms  status      bound/gap  Veritas ms")
    for table in "concrete", "credit", "ames":
        features, outcomes = suite.table(table)
        old = fitted(features, outcomes)
        for change, new in [
            ("20 more trees", fitted(features, outcomes, 120)),
            ("90% of the rows", fitted(features.sample(frac=0.9, random_state=0), outcomes)),
        ]:
            found = ee.largest_difference(old, new, threads=1, time_limit=2 * patience)
            both = ee.combine({"old": old, "new": new})
            peers = []
            for sign in DIRECTIONS.values():
                signs = np.where(both.trees.output, sign, -sign).repeat(np.diff(both.trees.roots))
                trees = both.trees._replace(value=both.trees.value * signs[:, None])
                peers.append(veritas_on(plain_trees(replace(both, trees=trees), {}, 1), patience))
            peer = f"{1e3 * sum(one.seconds for one in peers):.0f}"
            print(
                f"{table + ', ' + change:<29}{1e3 * found.seconds:>9.0f}  {found.status:<12}"
                f"{found.bound / found.gap:>9.2f}"
                f"{peer if all(one.proved for one in peers) else 'no proof':>12}",
                flush=True,
            )


def whole_check(name: str) -> None:
    model = with_data(name) if name in suite.RECIPES else ee.demo(name)
    started, worded = time.perf_counter(), []
    found = ee.check(model, on_finding=lambda one: worded.append((one.text, time.perf_counter())))
    statuses = [getattr(one, "status", None) for finding in found for one in finding.evidence]
    print(
        f"{name:<18}{len(model.features):>6}{worded[0][1] - started:>17.2f}"
        f"{time.perf_counter() - started:>7.2f}{statuses.count('time_limit'):>16}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    ee.check(with_data(MODELS[0]))  # Loads the compiled code.
    effects(3 if quick else 8, 0.5 if quick else 2.0)
    versions(0.5 if quick else 5.0)
    print("\nwhole check       inputs  first finding s  all s  proofs stopped")
    for wanted in "concrete", "penguins", "credit-100x4", "ames-100x4":
        whole_check(wanted)
