"""Every feature through the API, the command and the page, on three sizes of model.

Run ``python -m benchmarks.interfaces [NAME...]``. A name is a size, a feature, or one of ``api``,
``command`` and ``page``. The first run also makes and caches the tables and models.
"""

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from playwright.sync_api import Browser, sync_playwright

import ensemble_explorer as ee

from . import suite, tables
from .page import open_page
from .startup import serving

SEARCH_SECONDS, PATIENCE = 1, 8

# A child's peak memory starts at its parent's, so a small process in between takes the measure.
_LAUNCHER = """
import resource, signal, subprocess, sys, time
start = time.perf_counter()
command = subprocess.Popen(sys.argv[2:], stdout=subprocess.DEVNULL)
signal.signal(signal.SIGALRM, lambda *_: command.send_signal(signal.SIGINT))
signal.alarm(int(sys.argv[1]))
code, used = command.wait(), resource.getrusage(resource.RUSAGE_CHILDREN)
print(code, time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


@dataclass(frozen=True)
class Size:
    rows: int
    features: int
    trees: int
    depth: int
    classifier: bool


SIZES = {
    "small": Size(500, 8, 50, 4, classifier=True),
    "usual": Size(5_000, 20, 200, 6, classifier=False),
    "large": Size(50_000, 200, 2_000, 6, classifier=True),
}


def made_up(size: Size) -> pd.DataFrame:
    """Correlated columns: every fifth holds labels, and every fourth has blanks."""
    rng = np.random.default_rng(size.rows)
    values = rng.normal(size=(size.rows, size.features))
    values[:, 1:] += 0.7 * values[:, :-1]
    score = np.sin(values) @ (1 / np.sqrt(np.arange(1, size.features + 1)))
    score += values[:, 0] * values[:, 1] / 2 + rng.normal(size=size.rows) / 2
    columns = {}
    for index, column in enumerate(values.T):
        kept = pd.Series(column.round(2)).mask((index % 4 == 3) & (rng.random(size.rows) < 0.1))
        columns[f"x{index}"] = pd.cut(kept, 8, labels=[*"abcdefgh"]) if index % 5 == 4 else kept
    outcome = (score > np.median(score)).astype(int) if size.classifier else score.round(3)
    return pd.DataFrame(columns | {"outcome": outcome})


class Case:
    """One size's files, and what the features are asked about it."""

    def __init__(self, name: str, scratch: Path) -> None:
        self.table = suite.CACHE / f"interfaces-{name}.csv"
        self.source = self.table.with_suffix(".ubj")
        if not self.source.exists():
            self._make(SIZES[name])
        self.frame = ee.read_table(self.table)
        self.model = ee.load(self.source, self.frame, target="outcome")
        predictions = self.model.predict(self.frame[:500])
        self.row = int(predictions.argsort()[len(predictions) // 4])
        self.point, self.target = self.model.row(self.row), float(np.quantile(predictions, 0.75))
        self.scenarios = [ee.Scenario(f"Row {row}", self.model.row(row)) for row in range(10)]
        self.saved, self.out = scratch / f"{name}-scenarios.json", scratch / f"{name}-out.json"
        ee.save_scenarios(self.saved, self.model, self.scenarios)

    def _make(self, size: Size) -> None:
        import xgboost

        suite.CACHE.mkdir(parents=True, exist_ok=True)
        frame = made_up(size)
        frame.to_csv(self.table, index=False)
        rows = frame[:10_000]  # Enough for full trees.
        settings = {
            "objective": "binary:logistic" if size.classifier else "reg:squarederror",
            "max_depth": size.depth,
            "eta": min(0.1, 20 / size.trees),
            "colsample_bytree": min(1, 30 / size.features),
        }
        matrix = xgboost.DMatrix(rows.iloc[:, :-1], rows.outcome, enable_categorical=True)
        xgboost.train(settings, matrix, size.trees).save_model(self.source)


@dataclass(frozen=True)
class Feature:
    """A call, the command that does the same, and the tab that shows it with a sign of its end."""

    call: Callable[[ee.Model, Case], Any] | None
    command: str = ""
    tab: tuple[str, str] | None = None


def _cheapest(case: Case, **more: Any) -> ee.Query:
    return ee.Query(goal="min", objective="x0 + x1", at_least=case.target, **more)


_OPEN = "{source} --data {table} --target outcome"
_FEW_FREE = ee.Constraints(free=["x0", "x1", "x2"])
_LIMIT = f"--time-limit {SEARCH_SECONDS}"
FEATURES = {
    "read": Feature(lambda _, case: ee.read_table(case.table)),
    "train": Feature(
        lambda _, case: ee.train(case.frame, "outcome"),
        "train {table} --target outcome --out {out}",
    ),
    "load": Feature(lambda _, case: ee.load(case.source, case.frame)),
    "predict": Feature(lambda model, case: model.predict(case.frame)),
    "local": Feature(
        lambda model, case: ee.local_dependence(model, case.point), f"dependence {_OPEN}"
    ),
    "partial": Feature(
        lambda model, _: ee.partial_dependence(model),
        f"dependence {_OPEN} --partial",
        ("Average", ".average"),
    ),
    "pair": Feature(
        lambda model, case: ee.pair_dependence(model, case.point, "x0", "x1"),
        f"dependence {_OPEN} --pair x0 x1",
        ("Explain > Two inputs", "[role=img][aria-label^='The prediction by']"),
    ),
    "contributions": Feature(
        lambda model, case: ee.contributions(model, case.point),
        f"explain {_OPEN}",
        ("Explain > Why this value", ".waterfall tr"),
    ),
    "realism": Feature(lambda model, case: ee.realism_of(model).accepts(case.point)),
    "similar": Feature(
        lambda model, case: ee.similar_rows(model, case.point),
        tab=("Explain > Similar rows", "tr:has-text('Real outcome')"),
    ),
    "rules": Feature(
        lambda model, _: ee.extract_rules(model, max_rules=25).summary(),
        f"rules {_OPEN}",
        ("Rules", ".rule"),
    ),
    "optimize": Feature(
        lambda model, _: ee.optimize(model, time_limit=SEARCH_SECONDS),
        f"optimize {_OPEN} {_LIMIT}",
    ),
    "counterfactual": Feature(
        lambda model, case: ee.counterfactual(
            model, case.point, at_least=case.target, time_limit=SEARCH_SECONDS
        ),
        f"counterfactual {_OPEN} {_LIMIT} --row {{row}} --at-least={{target}}",
    ),
    "recommend": Feature(
        lambda model, _: ee.recommend(model, time_limit=SEARCH_SECONDS).summary(),
        f"recommend {_OPEN} {_LIMIT}",
    ),
    "cheapest": Feature(
        lambda model, case: ee.solve(
            model, _cheapest(case, tolerances={"x0": 0.05, "x1": 0.05}), time_limit=SEARCH_SECONDS
        ),
        f"optimize {_OPEN} {_LIMIT} --min --objective x0+x1 --at-least={{target}} "
        "--tolerance x0,x1=0.05",
    ),
    "trade-off": Feature(
        lambda model, case: ee.answer(
            model, _cheapest(case, against=(model.outputs[0], "max")), time_limit=SEARCH_SECONDS
        ),
    ),
    "advise": Feature(
        lambda model, case: ee.advise_rows(
            model, case.frame[:100], _FEW_FREE, at_least=case.target
        ).summary(),
    ),
    "policy": Feature(
        lambda model, case: ee.best_policy(model, case.frame[:5_000], _FEW_FREE, time_limit=5),
    ),
    "check": Feature(
        lambda model, _: ee.check(model, time_limit=3), f"check {_OPEN} --time-limit 3"
    ),
    "scenarios": Feature(
        lambda model, case: ee.compare_scenarios(model, ee.load_scenarios(case.saved, model)),
        f"compare {_OPEN} --scenario {{saved}}",
        ("Scenarios", "button:has-text('Report')"),
    ),
    "report": Feature(
        lambda model, case: ee.write_report(model, case.out, time_limit=SEARCH_SECONDS),
        f"report {_OPEN} {_LIMIT} --out {{out}}",
    ),
    "open": Feature(None),
}


def by_api(feature: Feature, case: Case, args: argparse.Namespace) -> str:
    if feature.call is None:
        return ""
    clock = time.process_time if args.cpu else time.perf_counter
    model = replace(case.model, data=case.model.data.copy())  # Nothing is left from before,
    _ = model.data_cells  # except what `load` leaves.
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(args.patience)
    start = clock()
    try:
        feature.call(model, case)
    except _OutOfPatience:
        return f"over {clock() - start:.0f}"
    finally:
        signal.alarm(0)
    return f"{clock() - start:.2f}"


class _OutOfPatience(BaseException):
    pass


def _give_up(*_: object) -> None:
    raise _OutOfPatience


def by_command(feature: Feature, case: Case, args: argparse.Namespace) -> str:
    if not feature.command:
        return ""
    values = vars(case) | {"row": case.row + 1}
    words = [word.format_map(values) for word in feature.command.split()]
    launcher = [sys.executable, "-c", _LAUNCHER, str(args.patience)]
    output = subprocess.check_output([*launcher, sys.executable, "-m", "ensemble_explorer", *words])
    code, wall, used, megabytes = map(float, output.split())
    seconds = used if args.cpu else wall
    outcome = {0: f"{seconds:.1f}", 130: f"over {seconds:.0f}"}.get(int(code), "failed")
    return f"{outcome} ({megabytes:.0f})"


def by_page(browser: Browser, names: list[str], case: Case) -> dict[str, str]:
    """Seconds from ``serve`` to the first plot, and from each click to what it shows."""
    start = time.perf_counter()
    with serving("serve", str(case.source), "--data", str(case.table)) as (url, _):
        page, _ = open_page(browser, url)
        seconds = {"open": time.perf_counter() - start}
        for name in names:
            if tab := FEATURES[name].tab:
                start = time.perf_counter()
                for label in tab[0].split(" > "):
                    page.get_by_role("button", name=label, exact=True).click()
                page.locator(tab[1]).first.wait_for()
                seconds[name] = time.perf_counter() - start
        page.close()
    return {name: f"{value:.1f}" for name, value in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--cpu", action="store_true", help="CPU time for calls and commands")
    parser.add_argument(
        "--patience", type=int, default=PATIENCE, help="seconds until Ctrl-C; 0 for never"
    )
    args = parser.parse_args()
    groups = SIZES, FEATURES, ("api", "command", "page")
    if unknown := set(args.names).difference(*groups):
        parser.error(f"unknown names: {', '.join(unknown)}")
    sizes, names, ways = ([n for n in group if n in args.names] or [*group] for group in groups)

    print(f"Seconds, with a command's peak MB. Searches stop after {SEARCH_SECONDS} s.")
    for name in sizes:
        size = SIZES[name]
        print(
            f"{name}: a {'classifier' if size.classifier else 'regression'} of {size.trees:,} "
            f"trees of depth {size.depth}, on {size.rows:,} rows of {size.features} features."
        )
    with tempfile.TemporaryDirectory() as scratch:
        cases, warm_up = [Case(name, Path(scratch)) for name in sizes], Case("small", Path(scratch))
        pages = []
        if "page" in ways:
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                pages = [by_page(browser, names, case) for case in cases]
        tables.header("Feature", *(f"{way}, {size}" for way in ways for size in sizes))
        for name in names:
            feature, cells = FEATURES[name], []
            if "api" in ways:
                by_api(feature, warm_up, args)  # Imports and kernels count in commands.
                cells += [by_api(feature, case, args) for case in cases]
            if "command" in ways:
                cells += [by_command(feature, case, args) for case in cases]
            tables.row(name, *cells, *(page.get(name, "") for page in pages))


if __name__ == "__main__":
    main()
