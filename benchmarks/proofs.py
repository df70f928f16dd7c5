"""Time to a proof, beside Veritas and HiGHS in the same run.

``times`` (the default) proves each model's maximum and minimum, free and with a third of its
features locked. ``gaps`` follows the hardest models over time. ``response`` measures the immediate
answer, memory, and how soon a time limit or Cancel takes effect. Values are margins.

``held_out`` is ``times`` on the models that nothing was tuned on, with a minute for each peer.
``release --checkout PATH`` sets this checkout beside another: the very first proof, the fixed cost
of a call, proofs that take seconds, and the gaps that stay open.
"""

import argparse
import json
import math
import multiprocessing
import os
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

import ensemble_explorer as ee

from . import suite
from .peers import Attempt, Highs, Veritas, plain_trees
from .tables import header, row

SIGNS = {"max": 1, "min": -1}
SLOW_PROOFS = ["ames-100x6", "ames-130x6", "college-300x6"]
OPEN_PROOFS = ["ames-500x6", "digits-50x5"]


def load(name: str) -> ee.Model:
    """A model without its data, so that a search ranges over all inputs, as the peers do."""
    return ee.load(suite.model_file(name), allow_pickle=True)


def margin(model: ee.Model, point: dict[str, Any]) -> float:
    return float(model.margins(model.cell(point)[None])[0, 0])


def a_third_locked(name: str, model: ee.Model) -> dict[str, Any]:
    """A seeded third of the features, at the values of one real row."""
    features, rng = suite.table(name)[0], np.random.default_rng(0)
    values = features.iloc[rng.integers(len(features))]
    chosen = rng.choice(len(values), round(len(values) / 3), replace=False)
    return {model.names[index]: float(values.iloc[index]) for index in chosen}


def typical(attempt: Callable[[], Attempt]) -> Attempt:
    """One run or, where that was too short to trust, the median of five."""
    attempts = [attempt()]
    if attempts[0].proved and attempts[0].seconds < 0.2:
        attempts += [attempt() for _ in range(4)]
    return sorted(attempts, key=lambda one: one.seconds)[len(attempts) // 2]


def ours(model: ee.Model, locked: dict[str, Any], goal: str, **options: Any) -> Attempt:
    def attempt() -> Attempt:
        fresh = replace(model)  # A copy remembers nothing from earlier searches.
        started = time.perf_counter()
        found = ee.optimize(fresh, ee.Constraints(locked=locked), goal=goal, **options)
        seconds = time.perf_counter() - started
        best = SIGNS[goal] * margin(model, found.point)
        return Attempt(seconds, best, math.nan, found.status == "optimal")

    return typical(attempt)


def race(peers: Sequence[Any], trees: list[Any], limit: float) -> dict[Any, Attempt]:
    """Run the peers in turn, stopping each once an earlier one has beaten it."""
    attempts = {}
    for peer in peers:
        solver = peer(trees)
        attempts[peer] = typical(lambda: next(solver.attempts([limit])))  # noqa: B023
        if attempts[peer].proved:
            limit = min(limit, attempts[peer].seconds)
    return attempts


def check_agreement(case: str, found: Attempt, other: Attempt) -> None:
    """A proved optimum lies between any solver's best value and its bound."""
    slack = 1e-5 * max(1.0, abs(found.best))
    bound = other.best if other.proved else other.bound
    if found.best > bound + slack or (found.proved and other.best > found.best + slack):
        raise SystemExit(f"The optima differ on {case}: {found} against {other}.")


def seconds_text(attempt: Attempt) -> str:
    return f"{'' if attempt.proved else '> '}{attempt.seconds:.3g}"


def speed_up(found: Attempt, peer: Attempt) -> tuple[float, str]:
    """The ratio of times, and a mark where a time limit makes it a bound."""
    marks = {(True, True): "", (True, False): "> ", (False, True): "< ", (False, False): "? "}
    return peer.seconds / found.seconds, marks[found.proved, peer.proved]


def cases(name: str) -> Iterator[tuple[ee.Model, str, dict[str, Any]]]:
    model = load(name)
    for locked, goal in product([{}, a_third_locked(name, model)], SIGNS):
        yield model, goal, locked


def times(args: argparse.Namespace) -> None:
    header(
        *("Model", "Goal", "Locked", "Veritas, s", "HiGHS, s", "One thread, s", "All cores, s"),
        *("Speed-up, one thread", "Speed-up, all cores"),
    )
    results: dict[str, list[Any]] = {"Suite": [], "Held out": []}
    for name in args.models or suite.SUITE + suite.HELD_OUT:
        peers = [Veritas, Highs]
        for model, goal, locked in cases(name):
            found = [
                ours(model, locked, goal, threads=threads, time_limit=args.our_seconds)
                for threads in (1, None)
            ]
            theirs = race(peers, plain_trees(model, locked, SIGNS[goal]), args.peer_seconds or 3)
            for one, other in product(found, theirs.values()):
                check_agreement(f"{name}, {goal}, {len(locked)} locked", one, other)
            if any(attempt.proved for attempt in theirs.values()):
                peers.sort(key=lambda peer: (not theirs[peer].proved, theirs[peer].seconds))
            faster = theirs[peers[0]]
            if not faster.proved:
                faster = min(theirs.values(), key=lambda attempt: attempt.seconds)
            ratios = [speed_up(one, faster) for one in found]
            results["Held out" if name in suite.HELD_OUT else "Suite"].append((faster, ratios))
            row(
                *(name, goal, len(locked)),
                *map(seconds_text, (theirs[Veritas], theirs[Highs], *found)),
                *(f"{mark}{ratio:.1f}" for ratio, mark in ratios),
            )
    summarise(results)


def summarise(results: dict[str, list[Any]]) -> None:
    header("Models", "Ours on", "Cases", "Geometric mean", "Least where the peer needs over 0.1 s")
    for (group, measured), (column, cores) in product(
        results.items(), enumerate(["one thread", "all cores"])
    ):
        if measured:
            ratios = [both[column] for _, both in measured]
            marks = {mark for _, mark in ratios} - {""}
            mark = "? " if len(marks) > 1 else "".join(marks)
            mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
            slow = [both[column] for peer, both in measured if peer.seconds > 0.1]
            least = "{1}{0:.1f}".format(*min(slow)) if slow else "–"
            row(group, cores, len(ratios), f"{mark}{mean:.1f}", least)
    print("\n'>' and '<' mark bounds, where one side met its time limit; '?' where both did.")


def held_out(args: argparse.Namespace) -> None:
    args.models, args.peer_seconds = suite.HELD_OUT, args.peer_seconds or 60
    times(args)


@contextmanager
def stopwatch(checkout: Path) -> Iterator[Callable[..., dict[str, Any]]]:
    """Times searches in a process that runs a checkout, and starts with nothing compiled."""
    command = [sys.executable, "-P", Path(__file__).with_name("stopwatch.py")]
    with TemporaryDirectory() as cache:
        variables = os.environ | {"PYTHONPATH": str(checkout.resolve()), "NUMBA_CACHE_DIR": cache}
        with Popen(command, stdin=PIPE, stdout=PIPE, text=True, env=variables) as process:

            def measure(name: str | None, repeats: int = 1, **options: Any) -> dict[str, Any]:
                assert process.stdin and process.stdout
                file = name and str(suite.model_file(name))
                print(json.dumps([file, repeats, options]), file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

            yield measure


def release(args: argparse.Namespace) -> None:
    if not args.checkout:
        raise SystemExit("Name the other checkout with --checkout.")
    with stopwatch(args.checkout) as old, stopwatch(Path(__file__).parent.parent) as new:

        def compare(work: str, *arguments: Any, **options: Any) -> float:
            both = old(*arguments, **options), new(*arguments, **options)
            values = [one["prediction"] for one in both if one["proved"]]
            if values and not math.isclose(values[0], values[-1], rel_tol=1e-8):
                raise SystemExit(f"The optima differ on {work}: {both}.")
            ratio = both[0]["seconds"] / both[1]["seconds"]
            texts = (f"{'' if one['proved'] else '> '}{one['seconds']:.3g}" for one in both)
            row(work, *texts, f"{ratio:.2f}")
            return ratio

        header("Work", "Other, s", "This, s", "Times faster")
        compare("The very first proof", None)
        compare("An easy call", "concrete-100x4", 1000, threads=1)
        limit = args.our_seconds
        ratios = [
            compare(f"{name}, min", name, goal="min", time_limit=limit)
            for name in args.models or SLOW_PROOFS
        ]
        row("Slow proofs, geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}")
        header(f"Minimum after {args.gap_seconds:g} s", "Other: best / bound", "This", "Gap left")
        for name in OPEN_PROOFS:
            both = [
                side(name, goal="min", output=0, time_limit=args.gap_seconds) for side in (old, new)
            ]
            ends = np.array([[one["prediction"], one["bound"]] for one in both])
            # A tiny probability is only comparable on the scale of its logarithm.
            widths = np.diff(np.log(ends) if name.startswith("digits") else ends).ravel()
            texts = (f"{best:.6g} / {bound:.6g}" for best, bound in ends)
            row(name, *texts, f"{widths[1] / widths[0]:.0%}" if widths[0] else "–")


def followed(model: ee.Model, marks: Sequence[float]) -> list[Attempt]:
    """Our maximum of a regression model after each number of seconds."""
    history: list[Any] = []
    found = ee.optimize(model, time_limit=marks[-1], progress=history.append)
    attempts = []
    for mark in marks:
        over = found.seconds <= mark or mark == marks[-1]
        last = found if over else [p for p in history if p.seconds <= mark or p is history[0]][-1]
        proved = over and found.status == "optimal"
        attempts.append(Attempt(last.seconds, last.prediction, last.bound, proved))
    return attempts


def gaps(args: argparse.Namespace) -> None:
    header("Model", "Solver", *(f"Best / bound (gap) at {mark:g} s" for mark in args.marks))
    for name in args.models or suite.MOONSHOTS:
        model = load(name)
        if model.output_info[0].link != "identity":
            raise SystemExit(f"Gaps are followed on regression models, and {name} is none.")
        found, trees = followed(model, args.marks), plain_trees(model, {}, 1)
        row(name, "Ours, all cores", *map(gap_text, found))
        for peer in (Veritas, Highs):
            theirs = list(peer(trees).attempts(args.marks))
            check_agreement(name, found[-1], theirs[-1])
            row(name, peer.name, *map(gap_text, theirs))


def gap_text(attempt: Attempt) -> str:
    if attempt.proved:
        return f"{attempt.best:,.6g}, proved in {attempt.seconds:.3g} s"
    best, bound = (
        f"{v:,.6g}" if math.isfinite(v) else "none" for v in (attempt.best, attempt.bound)
    )
    gap = (attempt.bound - attempt.best) / abs(attempt.best)
    return f"{best} / {bound}" + (f" ({gap:.1%})" if math.isfinite(gap) else "")


def immediate_answers(name: str, seconds: float) -> None:
    """How far early answers fall short of the best known, as a share of the model's range."""
    model, first, early, known = load(name), {}, {}, {}
    for goal, sign in SIGNS.items():
        history: list[Any] = []
        early[goal] = ee.optimize(
            replace(model), goal=goal, time_limit=0.09, progress=history.append
        )
        first[goal], patient = history[0], ee.optimize(model, goal=goal, time_limit=seconds)
        known[goal] = max(sign * margin(model, found.point) for found in (early[goal], patient))
    cells = []
    for answers in (first, early):
        short = [
            known[goal] - sign * margin(model, answers[goal].point) for goal, sign in SIGNS.items()
        ]
        cells.append(f"{1000 * max(answer.seconds for answer in answers.values()):.0f}")
        cells.append(" / ".join(f"{gap / sum(known.values()):.2%}" for gap in short))
    row(name, *cells)


def peak_megabytes(name: str, seconds: float) -> float:
    """Resident memory above the loaded model. It needs a process with no freed memory to reuse."""
    warm_up()
    model, process = load(name), psutil.Process()
    sizes = [process.memory_info().rss]
    search = threading.Thread(target=ee.optimize, args=[model], kwargs={"time_limit": seconds})
    search.start()
    while search.is_alive():
        sizes.append(process.memory_info().rss)
        search.join(0.005)
    return (max(sizes) - sizes[0]) / 2**20


def lateness(model: ee.Model, after: float, *, by_cancel: bool) -> float:
    cancel = threading.Event()
    timer = threading.Timer(after, cancel.set)
    started = time.perf_counter()
    timer.start()
    ee.optimize(model, **({"cancel": cancel} if by_cancel else {"time_limit": after}))
    timer.cancel()
    return max(0.0, time.perf_counter() - started - after)


def response(args: argparse.Namespace) -> None:
    header("Model", "First answer, ms", "Short by: max / min", "Limited to 90 ms, ms", "Short by")
    for name in args.models or suite.SUITE + suite.MOONSHOTS + suite.HELD_OUT:
        immediate_answers(name, args.our_seconds / 10)
    header("Model", "Memory above the model, MB", "Time limit late by, ms", "Cancel late by, ms")
    for name in args.models or suite.MOONSHOTS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            memory = process.submit(peak_megabytes, name, args.our_seconds).result()
        model = load(name)
        worst = [
            max(lateness(replace(model), after, by_cancel=way) for after in (0.05, 0.3, 1, 2))
            for way in (False, True)
        ]
        row(name, f"{memory:.0f}", *(f"{1000 * seconds:.0f}" for seconds in worst))


def warm_up() -> None:
    """Load the compiled code, which no measurement includes."""
    ee.optimize(load("concrete-100x6"))


def main() -> None:
    parts = {part.__name__: part for part in (times, held_out, release, gaps, response)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="times")
    parser.add_argument("--models", nargs="+", choices=suite.RECIPES, metavar="NAME")
    parser.add_argument("--peer-seconds", type=float, help="limit for each peer's proof: 3 or 60")
    parser.add_argument("--checkout", type=Path, help="for release")
    parser.add_argument("--gap-seconds", type=float, default=10, help="for release")
    parser.add_argument("--our-seconds", type=float, default=30, help="limit for each of ours")
    parser.add_argument("--marks", type=float, nargs="+", default=[1, 10, 60], help="for gaps")
    args = parser.parse_args()
    warm_up()
    parts[args.part](args)


if __name__ == "__main__":
    main()
