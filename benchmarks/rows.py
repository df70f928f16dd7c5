"""Advice for whole tables: beside a loop in release 0.1.0 and DiCE, with outcomes, and at scale."""

import argparse
import io
import json
import os
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import ensemble_explorer as ee

from . import suite
from .tables import header, row

MODEL, RELEASE, TARGET = "churn-100x5", "906d45a", 0.3
LEVERS = ["international_plan", "voice_mail_plan", "number_customer_service_calls"]
LEVERS += ["total_day_minutes", "total_day_charge"]
POLICY = ["total_day_minutes", "total_eve_minutes", "total_intl_minutes"]

# Runs in the release. It has no `free`, and must be told which features are whole numbers, and the
# ranges by which moves are measured.
LOOP = """
import json, sys, time, ensemble_explorer as ee
from dataclasses import replace
model, kinds, widths, rows, free, target = json.load(sys.stdin)
model = ee.load(model)
features = (replace(one, **kind) for one, kind in zip(model.features, kinds))
model = replace(model, features=tuple(features))
costs = {one.name: one.width / width for one, width in zip(model.features, widths)}
def advise(row):
    locked = {name: value for name, value in row.items() if name not in free}
    return ee.counterfactual(model, row, ee.Constraints(locked), at_most=target, costs=costs).point
for row in rows[:20]:
    advise(row)
started = time.perf_counter()
points = [advise(row) for row in rows]
json.dump([points, time.perf_counter() - started], sys.stdout)
"""


def timed(work, *args, **options):
    started = time.perf_counter()
    return work(*args, **options), time.perf_counter() - started


def customers(count: int, seed: int = 0) -> pd.DataFrame:
    """The table's rows, with two columns shuffled so that hardly any two are equal."""
    rng, table = np.random.default_rng(seed), suite.table(MODEL)[0]
    rows = table.iloc[rng.integers(len(table), size=count)].reset_index(drop=True)
    return rows.assign(
        **{n: rng.permutation(rows[n]) for n in ("account_length", "total_day_calls")}
    )


def at_risk(model: ee.Model, count: int) -> pd.DataFrame:
    rows = customers(10 * count)
    return rows[model.predict(rows) > TARGET].head(count).reset_index(drop=True)


def unpack_release(folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", RELEASE], capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder)
    return folder


def beside_the_loop(model: ee.Model, release: Path, count: int) -> None:
    header("Rows", "Free", "Rows/s", "0.1.0 loop", "Ratio", "Same point", "As few and as small")
    risky, widths = at_risk(model, count), [feature.width for feature in model.features]
    kinds = [{"whole": feature.whole, "limits": feature.limits} for feature in model.features]
    for name, rows, free in [
        ("All", customers(count), model.names),
        ("At risk", risky, model.names),
        ("At risk", risky, LEVERS),
    ]:
        question = [
            str(suite.model_file(MODEL)),
            kinds,
            widths,
            rows.to_dict("records"),
            free,
            TARGET,
        ]
        answer = subprocess.run(
            [sys.executable, "-c", LOOP],
            input=json.dumps(question).encode(),
            stdout=subprocess.PIPE,
            cwd=release,
            env=os.environ | {"PYTHONPATH": str(release)},
            check=True,
        )
        points, theirs = json.loads(answer.stdout)
        advice, ours = timed(ee.advise_rows, model, rows, ee.Constraints(free=free), at_most=TARGET)
        new, old = (
            (table - rows).abs() / widths for table in (advice.points, pd.DataFrame(points))
        )
        as_few = (new > 0).sum(axis=1) == (old > 0).sum(axis=1)
        as_small = np.isclose(new.sum(axis=1), old.sum(axis=1), atol=1e-3)
        same = (advice.points == pd.DataFrame(points)).all(axis=1).sum()
        rates = [f"{len(rows) / seconds:,.0f}" for seconds in (ours, theirs)]
        agreeing = [f"{own} of {len(rows)}" for own in (same, (as_few & as_small).sum())]
        row(name, len(free), *rates, f"{theirs / ours:.1f}", *agreeing)


def beside_dice(count: int) -> None:
    """DiCE asks for the other class, so both lift rows to even odds."""
    from .advice import Dice

    warnings.filterwarnings("ignore", module="dice_ml")
    model, dice, table = ee.load(suite.model_file(MODEL)), Dice(MODEL), suite.table(MODEL)[0]
    rows = table[model.predict(table) < 0.5]
    advice, ours = timed(ee.advise_rows, model, rows, at_least=0.5)
    counts, theirs = timed(lambda: [dice.fewest_changes(rows.iloc[[n]], 0.5) for n in range(count)])
    changes = pd.DataFrame({"ours": advice.results["changes"].head(count), "theirs": counts})
    means = changes.astype(float).dropna().mean()
    header("Rows/s", "DiCE", "DiCE answered", "Mean changes: ours / DiCE")
    answered = f"{changes['theirs'].count()} of {count}"
    row(
        f"{len(rows) / ours:,.0f}",
        f"{count / theirs:.1f}",
        answered,
        f"{means['ours']:.2f} / {means['theirs']:.2f}",
    )


def with_outcomes(count: int) -> None:
    header("With outcomes, first fit included", "Rows", "Searched", "Seconds")
    table, outcomes = suite.table(MODEL)
    for name, free, prices in [
        ("5 free", LEVERS, None),
        ("5 free, priced", LEVERS, dict.fromkeys(LEVERS, 1)),
        ("19 free", None, None),
    ]:
        model = ee.load(suite.model_file(MODEL), table.assign(churn=outcomes), target="churn")
        rows, limits = customers(count), ee.Constraints(free=free)
        advice, seconds = timed(ee.advise_rows, model, rows, limits, at_most=TARGET, prices=prices)
        row(name, f"{count:,}", f"{count - advice.counts['already there']:,}", f"{seconds:.1f}")


def at_scale(sizes: list[int], scratch: Path) -> None:
    """Each size in a process of its own, whose peak memory is then the run's."""
    header("Parquet rows", "Seconds", "µs a row", "Peak MB")
    for size in sizes:
        (folder := scratch / str(size)).mkdir()
        for part in range(10):
            customers(size // 10, part).to_parquet(folder / f"{part}.parquet")
        command = [sys.executable, "-m", "benchmarks.rows", "--stream", str(folder)]
        seconds, peak = json.loads(
            subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        )
        row(f"{size:,}", f"{seconds:.1f}", f"{1e6 * seconds / size:.0f}", f"{peak:.0f}")


def stream(model: ee.Model, folder: Path) -> None:
    def work() -> None:
        advice = ee.advise_rows(model, folder, ee.Constraints(free=LEVERS), at_most=TARGET)
        advice.save(folder.with_suffix(".parquet"), advice.plan(1_000))

    seconds = timed(work)[1]
    # Linux counts kilobytes.
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000]))


def on_workers(model: ee.Model, count: int) -> None:
    from distributed import Client, LocalCluster

    header("Priced rows at risk, on", "Seconds", "Speed-up")
    rows, times = at_risk(model, count), []
    asked = {
        "at_most": TARGET,
        "prices": dict.fromkeys(LEVERS, 1),
        "limits": ee.Constraints(free=LEVERS),
    }
    for workers in 1, 2:
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with (
            LocalCluster(n_workers=workers, threads_per_worker=1, **loopback) as local,
            Client(local) as client,
        ):
            ee.advise_rows(model, rows.head(100), client=client, **asked)
            times.append(timed(ee.advise_rows, model, rows, client=client, **asked)[1])
        row(f"{workers} Dask workers", f"{times[-1]:.1f}", f"{times[0] / times[-1]:.2f}")
    for threads in 1, 2:
        seconds = timed(ee.advise_rows, model, rows, threads=threads, **asked)[1]
        row(f"{threads} threads", f"{seconds:.1f}", f"{times[0] / seconds:.2f}")


def policies(model: ee.Model) -> None:
    header("Policy over 10,000 rows, 3 free", "Goal", "Status", "Seconds")
    diamonds, stones = ee.load(suite.model_file("diamonds-100x6")), suite.table("diamonds")[0]
    for name, own, rows, free in [
        ("Chance of churn", model, customers(10_000), POLICY),
        (
            "Price of diamonds",
            diamonds,
            stones.sample(10_000, random_state=0),
            ["carat", "depth", "table"],
        ),
    ]:
        for goal in "max", "min":
            policy, seconds = timed(ee.best_policy, own, rows, ee.Constraints(free=free), goal)
            row(name, goal, policy.status, f"{seconds:.2f}")


def main() -> None:
    parts = ["loop", "dice", "outcomes", "scale", "workers", "policy"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows")
    parser.add_argument("--release", type=Path, help=f"a checkout of {RELEASE}; default: from git")
    parser.add_argument("--stream", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    model, scale = ee.load(suite.model_file(MODEL)), 100 if args.quick else 1_000
    few = at_risk(model, 200)
    ee.advise_rows(model, few, at_most=TARGET)
    if args.stream:
        return stream(model, args.stream)
    ee.best_policy(model, few, ee.Constraints(free=POLICY))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        steps = {
            "loop": lambda: beside_the_loop(model, args.release or unpack_release(scratch), scale),
            "dice": lambda: beside_dice(scale // 50),
            "outcomes": lambda: with_outcomes(7 * scale),
            "scale": lambda: at_scale([100 * scale, 300 * scale, 1_000 * scale], scratch),
            "workers": lambda: on_workers(model, 4 * scale),
            "policy": lambda: policies(model),
        }
        for part in args.only:
            steps[part]()
    return None


if __name__ == "__main__":
    main()
