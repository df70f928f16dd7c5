"""Counterfactuals beside DiCE, and the optimum under realism or a budget."""

import argparse
import contextlib
import io
import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

import dice_ml
import numpy as np
import pandas as pd
from raiutils.exceptions import UserConfigValidationException

import ensemble_explorer as ee

from . import suite
from .tables import header, row

MODELS = [name for name in suite.SUITE if suite.RECIPES[name].trees == 100]
BUDGET = (
    "0.11 * cement + 0.06 * blast_furnace_slag + 0.03 * fly_ash + 3 * superplasticizer"
    " + 0.012 * coarse_aggregate + 0.01 * fine_aggregate <= 70"
)
RECIPE = ["water >= 0.35 * cement", "water <= 0.6 * cement"]


class Estimator:
    """An XGBoost Booster with the two methods that DiCE calls."""

    def __init__(self, booster: Any) -> None:
        self.booster = booster

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        return self.booster.inplace_predict(rows.to_numpy(float))

    def predict_proba(self, rows: pd.DataFrame) -> np.ndarray:
        chance = self.predict(rows)
        return np.column_stack([1 - chance, chance])


class Dice:
    """DiCE's random method, which changes one feature at a time and so gives its sparsest."""

    def __init__(self, name: str) -> None:
        features, outcome = suite.table(name)
        self.binary = suite.TABLES[suite.RECIPES[name].table].binary
        self.estimator = Estimator(suite.booster(name))
        data = dice_ml.Data(
            dataframe=features.assign(outcome=outcome),
            continuous_features=list(features),
            outcome_name="outcome",
        )
        kind = "classifier" if self.binary else "regressor"
        model = dice_ml.Model(self.estimator, backend="sklearn", model_type=kind)
        self.explainer = dice_ml.Dice(data, model, method="random")

    def fewest_changes(self, start: pd.DataFrame, target: float) -> int | None:
        """The fewest changes among four counterfactuals, counting those that really work."""
        goal = {"desired_class": 1} if self.binary else {"desired_range": [target, 1e30]}
        quiet = io.StringIO()
        with contextlib.redirect_stdout(quiet), contextlib.redirect_stderr(quiet):
            try:
                found = self.explainer.generate_counterfactuals(start, 4, random_seed=0, **goal)
            except UserConfigValidationException:
                return None
        points = found.cf_examples_list[0].final_cfs_df[start.columns].astype(float)
        points = points[self.estimator.predict(points) >= target]
        changed = ~np.isclose(points, start.to_numpy(float), rtol=1e-6, atol=0)
        return min(changed.sum(axis=1), default=None)


def timed(work: Callable[..., Any], *args: Any, **options: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(*args, **options), time.perf_counter() - started


def load(name: str) -> ee.Model:
    return ee.load(suite.model_file(name), suite.table(name)[0])


def counterfactuals(name: str, queries: int) -> None:
    """Lift seeded rows by one standard deviation of the predictions, or to even odds."""
    model, features, dice = load(name), suite.table(name)[0], Dice(name)
    predictions = model.predict(features)
    targets = np.full(len(features), 0.5) if dice.binary else predictions + predictions.std()
    eligible = np.flatnonzero((predictions < targets) & (targets < predictions.max()))
    results = []
    for index in np.random.default_rng(0).choice(eligible, queries, replace=False).tolist():
        target = float(targets[index])
        found, seconds = timed(
            ee.counterfactual, model, model.row(index), at_least=target, time_limit=10
        )
        if dice.estimator.predict(pd.DataFrame([found.point]))[0] < target - 1e-5 * abs(target):
            raise SystemExit(f"XGBoost does not confirm the answer for row {index} of {name}.")
        theirs, their_seconds = timed(dice.fewest_changes, features.iloc[[index]], target)
        proved = found.status == "optimal"
        results.append((seconds, their_seconds, proved, len(found.changes), theirs or np.nan))
    table = pd.DataFrame(results, columns=["seconds", "their_seconds", "proved", "ours", "theirs"])
    both = table.dropna()
    row(
        name,
        f"{1000 * table.seconds.median():.1f} / {1000 * table.seconds.max():.0f}",
        f"{table.proved.sum()} of {queries}",
        f"{1000 * table.their_seconds.median():.0f}",
        f"{len(both)} of {queries}",
        f"{both.ours.mean():.2f} / {both.theirs.mean():.2f}",
        *((np.sign(both.ours - both.theirs) == sign).sum() for sign in (-1, 0, 1)),
    )


def constrained_optima() -> None:
    header("Limits on concrete-100x6", "Goal", "Status", "Prediction", "Seconds")
    for label, limits in {
        "Realistic": ee.Constraints(realistic=True),
        "Budget": ee.Constraints(relations=[BUDGET]),
        "Budget, water ratio, 28 days": ee.Constraints({"age": 28}, relations=[BUDGET, *RECIPE]),
        "Realistic and budget": ee.Constraints(relations=[BUDGET], realistic=True),
    }.items():
        for goal in ("max", "min"):
            # A fresh model each time, so that learning what is realistic is timed too.
            runs = [
                timed(ee.optimize, load("concrete-100x6"), limits, goal=goal, time_limit=5)
                for _ in range(3)
            ]
            found, seconds = runs[-1][0], statistics.median(seconds for _, seconds in runs)
            row(label, goal, found.status, f"{found.prediction:.2f}", f"{seconds:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS, metavar="NAME")
    parser.add_argument("--queries", type=int, default=12, help="rows per model")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", module="dice_ml")
    warm = load("concrete-100x4")
    ee.counterfactual(warm, warm.typical_point(), at_least=60)
    header(
        *("Model", "Ours, ms: median / worst", "Proved", "DiCE, ms", "DiCE answered"),
        *("Mean changes: ours / DiCE", "We need fewer", "The same", "More"),
    )
    for name in args.models:
        counterfactuals(name, args.queries)
    constrained_optima()


if __name__ == "__main__":
    main()
