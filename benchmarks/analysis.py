"""Dependence, contributions and realism beside their peers.

    python -m benchmarks.analysis [BEER_TABLE]
    python -m benchmarks.analysis --quick [--against CHECKOUT] [--rows 10000]

The realism table needs the beer table's path. ``--quick`` times only contributions, and partial
dependence on the large model of `interfaces` with every core, beside another checkout's. Both
average over the first ``--rows`` of its 50,000, so that the slower takes seconds, not a minute.
"""

import argparse
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import shap
import xgboost
from sklearn.inspection import partial_dependence

import ensemble_explorer as ee
from ensemble_explorer.analysis.local import segment_margins

from . import checkouts, suite, tables

AVERAGED_ROWS = 1_000
SHAP_ROWS = 100  # shap samples any larger background down to this.
SPLITS = 20
EACH_TABLE = ["concrete-100x6", "diamonds-100x6", "credit-100x6", "ames-100x6"]

_LARGE_PARTIAL = """
model = ee.load(sys.argv[1])
rows = pd.read_csv(sys.argv[2], nrows=int(sys.argv[3]))
ee.partial_dependence(model, rows[:1000])  # Compiling is not timed.
start = time.perf_counter()
table = ee.partial_dependence(model, rows)
print(json.dumps([time.perf_counter() - start, table.prediction.tolist()]))
"""


def seconds(call: Callable[[], Any], budget: float = 0.25) -> float:
    """The median time of as many calls as fit the budget, after one that warms up."""
    call()
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n{title}")
    tables.header(*header)
    for cells in rows:
        tables.row(*cells)


def load(name: str) -> tuple[ee.Model, xgboost.Booster, pd.DataFrame]:
    rows, booster = suite.table(name)[0].astype(float), suite.booster(name)
    booster.set_param("nthread", 1)
    return ee.load(booster, data=rows), booster, rows


def local(name: str) -> list[str]:
    model, booster, _ = load(name)
    point = model.typical_point()
    cell, table = model.cell(point), ee.local_dependence(model, point)
    moved = np.tile(np.array(list(point.values()), np.float32), (len(table), 1))
    moved[table.index, table.feature.map(model.feature_index)] = table.value
    np.testing.assert_allclose(table.prediction, booster.inplace_predict(moved), 1e-4, 1e-4)
    peer = seconds(lambda: booster.inplace_predict(moved, validate_features=False))
    public = seconds(lambda: ee.local_dependence(model, point))
    kernel = seconds(lambda: segment_margins(model, cell))
    ours = [f"{spent * 1e3:.3f} ({peer / spent:.0f}×)" for spent in (public, kernel)]
    return [name, f"{len(table):,}", f"{peer * 1e3:.2f}", *ours]


def partial(name: str) -> list[str]:
    model, _, rows = load(name)
    rows = rows.sample(AVERAGED_ROWS, random_state=0)
    binary = model.output_info[0].probability
    estimator = (xgboost.XGBClassifier if binary else xgboost.XGBRegressor)(n_jobs=1)
    estimator.load_model(suite.model_file(name))
    estimator.get_booster().feature_names = None  # Lets it take an array, which is quicker.
    table, array, peer = ee.partial_dependence(model, rows).dropna(), rows.to_numpy("f4"), 0.0
    for feature, part in table.groupby("feature"):
        index, start = model.feature_index(feature), time.perf_counter()
        values = {index: part.value.to_numpy()}
        theirs = partial_dependence(estimator, array, [index], custom_values=values, method="brute")
        peer += time.perf_counter() - start
        np.testing.assert_allclose(part.prediction, theirs.average[0], 1e-4)
    ours = seconds(lambda: ee.partial_dependence(model, rows))
    return [name, f"{peer * 1e3:,.0f}", f"{ours * 1e3:.1f} ({peer / ours:.0f}×)"]


def contributions(name: str) -> list[str]:
    model, booster, rows = load(name)
    rows = rows.sample(SHAP_ROWS + 1, random_state=0)
    point, background = rows.iloc[0], rows[1:]
    explainer = shap.TreeExplainer(booster, background, feature_perturbation="interventional")
    theirs = explainer.shap_values(rows[:1])[0]
    error = np.abs(ee.contributions(model, point, background).contribution - theirs).max()
    peer = seconds(lambda: explainer.shap_values(rows[:1], check_additivity=False))
    ours = seconds(lambda: ee.contributions(model, point, background))
    share = error / np.abs(theirs).max()
    return [name, f"{share:.0e}", f"{peer * 1e3:.1f}", f"{ours * 1e3:.1f} ({peer / ours:.1f}×)"]


def learning(name: str) -> list[str]:
    model, _, rows = load(name)
    seen = rows.sample(frac=0.8, random_state=0)
    unseen, model = rows.drop(seen.index), model.with_data(seen)
    realism, point = ee.realism_of(model), model.typical_point()
    return [
        name,
        f"{realism.accepts_rows(unseen).mean():.1%}",
        f"{1 - realism.accepts_rows(shuffled(unseen, 0)).mean():.1%}",
        f"{seconds(lambda: ee.realism_of(model.with_data(model.data))) * 1e3:.0f}",
        f"{seconds(lambda: realism.segment_mask(point)) * 1e3:.2f}",
    ]


def shuffled(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: rng.choice(column, 5_000) for name, column in rows.items()})


def beer(path: str) -> list[str]:
    days = ee.read_table(path)
    mean, lowest, highest, target = days.columns[[1, 2, 3, -1]]

    def possible(rows: pd.DataFrame) -> pd.Series:
        return (rows[lowest] <= rows[mean]) & (rows[mean] <= rows[highest])

    passed, flagged, extremes = [], [], []
    for seed in range(SPLITS):
        seen = days.sample(frac=0.8, random_state=seed)
        model = ee.train(seen, target)
        realism, mixed = ee.realism_of(model), shuffled(days, seed)
        passed.append(realism.accepts_rows(days.drop(seen.index)).mean())
        flagged.append(1 - realism.accepts_rows(mixed[~possible(mixed)]).mean())
        for goal in "min", "max":
            extremes.append(ee.optimize(model, ee.Constraints(realistic=True), goal=goal).point)
    shares = [f"{np.mean(share):.1%} ({min(share):.1%})" for share in (passed, flagged)]
    return [*shares, f"{possible(pd.DataFrame(extremes)).sum()} of {len(extremes)}"]


def compare_contributions() -> None:
    print_table(
        f"Contributions of one point against {SHAP_ROWS} rows, in ms (target: 2× shap)",
        ["Model", "Largest difference / largest value", "shap, interventional", "contributions"],
        map(contributions, EACH_TABLE),
    )


def compare_large_partial(against: Path | None, rows: int) -> None:
    from .interfaces import Case

    with TemporaryDirectory() as scratch:
        case = Case("large", Path(scratch))
    print(f"\nPartial dependence on the large model, over {rows:,} rows")
    tables.header("Checkout", "Seconds", "Times ours (target 10)", "Largest difference")
    ours = None
    for folder in filter(None, [checkouts.HERE, against]):
        spent, found = checkouts.run(folder, _LARGE_PARTIAL, case.source, case.table, rows)
        ours = ours or (spent, np.array(found))
        difference = np.abs(found - ours[1]).max()
        tables.row(folder.name, f"{spent:.2f}", f"{spent / ours[0]:.1f}", f"{difference:.0e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("beer", nargs="?", help="the São Paulo beer consumption table")
    parser.add_argument("--rows", type=int, default=10_000, help="of the large model's 50,000")
    checkouts.add_options(parser)
    args = parser.parse_args()
    compare_contributions()
    compare_large_partial(args.against, args.rows)
    if args.quick:
        return
    print_table(
        "Local dependence of all features, in ms, against XGBoost on a ready array",
        ["Model", "Segments", "XGBoost", "local_dependence", "Kernel"],
        map(local, suite.SUITE),
    )
    print_table(
        f"Partial dependence of all features over {AVERAGED_ROWS:,} rows, in ms",
        ["Model", "scikit-learn, brute", "partial_dependence"],
        map(partial, EACH_TABLE),
    )
    print_table(
        "Realism, learned on 80% of the rows",
        ["Model", "Unseen rows passed", "Shuffled rows flagged", "Learning, ms", "Per drag, ms"],
        map(learning, EACH_TABLE),
    )
    if args.beer:
        print_table(
            f"Realism on the beer table: the mean (and worst) of {SPLITS} splits of 80 to 20",
            ["Unseen days passed", "Impossible days flagged", "Realistic extremes possible"],
            [beer(args.beer)],
        )


if __name__ == "__main__":
    main()
