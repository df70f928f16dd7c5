"""Does advice come true? `recommend` beside its peers, on worlds whose truth is known.

Figures are in standard deviations of the truth. Regret is the true best within the data's range
less the truth at the advised setting, and an error is the distance of a promise from the truth.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

import ensemble_explorer as ee

from .tables import header, row
from .truths import TUNED, UNSEEN, World

TABLES = {
    "The highest outcome": {
        "regret": "Regret",
        "optimize": "`optimize`",
        "best row": "Best real row",
        "process": "Gaussian process",
        "changed": "Inputs changed",
        "error": "Error of `expected`",
        "model error": "Error of `optimize`",
    },
    "The 80% range": {
        "holds near": "Holds: new rows",
        "holds advised": "Advice within locks",
        "holds best": "The highest",
        "width near": "Width: new rows",
        "width advised": "Advice within locks",
        "width best": "The highest",
    },
    "A target at the 80th percentile": {
        "reached": "Truly reached",
        "chance": "Stated chance",
        "changes": "Changes",
        "model reached": "`counterfactual`: reached",
        "model changes": "Changes",
    },
}


def gaussian_process_best(world: World, model: ee.Model, table: pd.DataFrame) -> pd.DataFrame:
    """The highest mean less half a deviation of scikit-learn's process, by coordinate ascent.

    It has a length scale for each of the model's ten strongest inputs, learned on 400 rows.
    """
    names = list(ee.importance(model).order[:10])
    inputs = table[world.names].fillna(table[world.names].mode().iloc[0])
    levels = {name: model.feature(name).levels for name in names if model.feature(name).levels}

    def encoded(rows: pd.DataFrame) -> np.ndarray:
        typed = {name: pd.CategoricalDtype(labels) for name, labels in levels.items()}
        return pd.get_dummies(rows[names].astype(typed)).to_numpy(float)

    x = encoded(inputs)
    kernel = 1.0 * RBF(np.ones(x.shape[1]), (0.05, 100)) + WhiteKernel(0.3)
    kernel = GaussianProcessRegressor(kernel, normalize_y=True).fit(x[:400], table.y[:400]).kernel_
    process = GaussianProcessRegressor(
        kernel.k1, alpha=kernel.k2.noise_level, optimizer=None, normalize_y=True
    )
    process.fit(x, table.y)

    def best_of(rows: pd.DataFrame) -> pd.DataFrame:
        means, deviations = process.predict(encoded(rows), return_std=True)
        return rows.iloc[[np.argmax(means - deviations / 2)]]

    best = best_of(inputs)
    for name in names * 3:
        values = levels.get(name) or np.linspace(inputs[name].min(), inputs[name].max(), 25)
        best = best_of(best.iloc[[0] * len(values)].assign(**{name: values}))
    return best


def measure(world: World, seed: int, queries: int, with_process: bool) -> dict[str, float]:
    table, x = world.sample(seed)
    model, unit = ee.train(table, "y", keep=world.names), world.usual.std()
    rng, best = np.random.default_rng(seed), world.best(x)
    # Whole rows, since the truth depends on the values that went missing too.
    rows = world.frame(x)
    start = rows.iloc[model.typical_row]

    def truth(points: list[dict]) -> np.ndarray:
        return world.truth(pd.DataFrame(points))

    def ranges(name: str, expected: pd.DataFrame, true: np.ndarray) -> dict[str, float]:
        return {
            f"holds {name}": np.mean((expected.low <= true) & (true <= expected.high)),
            f"width {name}": np.mean(expected.high - expected.low) / unit,
        }

    def advised(name: str, results: list[ee.Recommendation]) -> dict[str, float]:
        expected = pd.DataFrame([found.expected for found in results])
        return ranges(name, expected, truth([found.point for found in results]))

    found, proved = ee.recommend(model, start=start), ee.optimize(model, start=start, time_limit=5)
    ours, theirs = truth([found.point, proved.point])
    figures = {
        "regret": (best - ours) / unit,
        "optimize": (best - theirs) / unit,
        # Among equal outcomes, the row that the model likes best.
        "best row": (best - world.mean(x)[np.lexsort((model.predict(table), table.y))[-1]]) / unit,
        "changed": len(found.changes) / world.inputs,
        "error": abs(found.expected.value - ours) / unit,
        "model error": abs(proved.prediction - theirs) / unit,
        "process": np.nan,
    } | advised("best", [found])
    if with_process:
        figures["process"] = (
            best - world.truth(gaussian_process_best(world, model, table))[0]
        ) / unit
    fresh = world.draw(1_000, rng)
    figures |= ranges("near", ee.estimate(model, world.frame(fresh)), world.mean(fresh))
    halves = [rng.permutation(world.names)[: world.inputs // 2] for _ in range(queries)]
    limited = [
        ee.recommend(model, ee.Constraints(free=free), start=rows.iloc[i])
        for i, free in enumerate(halves)
    ]
    figures |= advised("advised", limited)
    median, target = np.quantile(world.usual, [0.5, 0.8])
    starts = [rows.iloc[i] for i in np.flatnonzero(world.mean(x) < median)[: 2 * queries]]
    advice = [ee.recommend(model, start=one, at_least=target) for one in starts]
    plain = [ee.counterfactual(model, one, at_least=target, time_limit=5) for one in starts]
    for prefix, results in ("", advice), ("model ", plain):
        figures[f"{prefix}reached"] = np.mean(truth([one.point for one in results]) >= target)
        figures[f"{prefix}changes"] = np.mean([len(one.changes) for one in results])
    return figures | {"chance": np.mean([one.chance for one in advice])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="tables per world")
    parser.add_argument("--quick", action="store_true", help="one table each, and no process")
    parser.add_argument("--worlds", nargs="+", metavar="NAME")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", category=ConvergenceWarning)
    seeds, queries = (range(1), 4) if args.quick else (range(args.seeds), 6)
    groups = {}
    for group, worlds in ("Tuned on", TUNED), ("Never tuned on", UNSEEN):
        means = {
            world.name: pd.DataFrame(
                measure(world, seed, queries, not args.quick) for seed in seeds
            ).mean()
            for world in worlds
            if world.name in (args.worlds or [world.name])
        }
        groups |= means | ({f"**{group}**": pd.DataFrame(means).mean(axis=1)} if means else {})
    for title, columns in TABLES.items():
        header(title, *columns.values())
        for name, figures in groups.items():
            row(name, *(_shown(key, figures[key]) for key in columns))


def _shown(key: str, value: float) -> str:
    is_share = key.startswith("holds") or key.endswith(("reached", "changed", "chance"))
    return "" if np.isnan(value) else f"{value:.0%}" if is_share else f"{value:.2f}"


if __name__ == "__main__":
    main()
