"""The cheapest setting beside HiGHS, tolerances, and the trade-off beside pymoo's NSGA-II.

python -m benchmarks.decisions [MODEL ...]
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.indicators.hv import HV
from pymoo.optimize import minimize
from pymoo.termination.max_time import TimeBasedTermination

import ensemble_explorer as ee
from benchmarks import suite
from benchmarks.peers import Highs, plain_trees

# The demo, and models on which none of these questions was tuned.
MODELS = ["demo", "sacramento-200x5", "college-lightgbm-100x31"]
PEER_SECONDS = 20
TOLERANCE_SECONDS = 5


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def cheapest_by_highs(
    model: ee.Model, rates: np.ndarray, least: float
) -> tuple[float, float, bool]:
    """The lowest cost, the seconds it took, and whether it is proved."""
    peer = Highs(plain_trees(model, {}, 1))
    lowest = [feature.spans(feature.low, feature.high)[0] for feature in model.features]
    # Where an interval is empty, crossing into it already costs as much as reaching the next.
    costs = [rate * starts for rate, starts in zip(rates, lowest, strict=True)]
    peer.minimise_cost(costs, least)
    attempt = next(peer.attempts([PEER_SECONDS]))
    return -attempt.best, attempt.seconds, attempt.proved


def front_by_nsga(model: ee.Model, rates: np.ndarray, seconds: float) -> np.ndarray:
    """Minus the prediction and the cost of NSGA-II's last front, which predicts by our kernel."""
    whole = np.array([feature.whole for feature in model.features])

    class Goals(Problem):
        def _evaluate(self, values: np.ndarray, out: dict, *_: object, **__: object) -> None:
            values = np.where(whole, values.round(), values)
            out["F"] = np.column_stack([-model.predict(values), values @ rates])

    low, high = np.array([(feature.low, feature.high) for feature in model.features]).T
    problem = Goals(n_var=len(low), n_obj=2, xl=low, xu=high)
    return minimize(problem, NSGA2(pop_size=50), TimeBasedTermination(seconds), seed=0).F


def measure(name: str) -> dict[str, str]:
    model = ee.demo() if name == "demo" else ee.load(suite.booster(name), suite.table(name)[0])
    rates = np.random.default_rng(0).uniform(1, 10, len(model.names))
    rates /= [feature.width for feature in model.features]
    cost = " + ".join(f"{rate:.17g} * `{n}`" for rate, n in zip(rates, model.names, strict=True))
    least = float(np.quantile(model.predict(model.data), 0.8))
    query, output = ee.Query(goal="min", objective=cost, at_least=least), model.outputs[0]
    ee.solve(model, query)
    found, seconds = timed(lambda: ee.solve(model, query))
    theirs, peer_seconds, proved = cheapest_by_highs(model, rates, least)
    assert not proved or abs(theirs - found.bound) < 1e-5 * abs(theirs), (theirs, found.bound)

    options = {"tolerances": dict.fromkeys(model.names, "2%"), "time_limit": TOLERANCE_SECONDS}
    best, best_seconds = timed(lambda: ee.optimize(model, **options))
    limits = ee.Constraints(outputs={output: (least, None)})
    safe, safe_seconds = timed(lambda: ee.optimize(model, limits, "min", objective=cost, **options))

    front, front_seconds = timed(
        lambda: ee.trade_off(model, {output: "max", cost: "min"}, max_points=50)
    )
    ours = np.array(front.values) * [-1, 1]
    ideal, worst = ours.min(axis=0), ours.max(axis=0)
    volume = HV(ref_point=np.full(2, 1.1))
    peer = front_by_nsga(model, rates, front_seconds)
    share = volume((peer - ideal) / (worst - ideal)) / volume((ours - ideal) / (worst - ideal))

    def outcome(result: ee.SearchResult, spent: float) -> str:
        gap = abs(result.bound - result.objective) / abs(result.objective)
        return f"{spent:.2f} s" if result.status == "optimal" else f"open, gap {gap:.1%}"

    return {
        "Model": name,
        "Cheapest": f"{seconds:.3f} s",
        "HiGHS": f"{'' if proved else '> '}{peer_seconds / seconds:.0f} times as long",
        "Best at ±2%": outcome(best, best_seconds),
        "Cheapest at ±2%": outcome(safe, safe_seconds),
        "Front": f"{len(front)} points in {front_seconds:.2f} s",
        "NSGA-II's hypervolume": f"{share:.0%}",
    }


if __name__ == "__main__":
    print(pd.DataFrame(map(measure, sys.argv[1:] or MODELS)).to_string(index=False))
