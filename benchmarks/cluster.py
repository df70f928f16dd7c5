"""How a search scales: on two real Dask workers, and on many simulated ones.

The simulation runs the real engine under the runner's real policy, one task at a time. It records
each task's processor time and lays the tasks out on a virtual clock, with the round trip and the
cost per task that it has just measured on the real cluster. A task knows only the best score of
its moment, so work that a cluster would waste is wasted here too. A longer search is simulated by
stretching all recorded times. The network's bandwidth, failures and probes are not modelled.
"""

import argparse
import heapq
import statistics
import time
from concurrent.futures import wait
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import count

from distributed import Client, LocalCluster

import ensemble_explorer as ee
from ensemble_explorer.analysis.realism.restrictions import Restrictions
from ensemble_explorer.search.compile.formulation import Formulation
from ensemble_explorer.search.compile.problem import Problem
from ensemble_explorer.search.runtime.cluster import Cluster
from ensemble_explorer.search.runtime.frontier import Frontier
from ensemble_explorer.search.runtime.runner import ALONE_BEFORE_CLUSTER
from ensemble_explorer.search.runtime.walk import Slice, Walk, explore

from . import suite
from .tables import header, row


@dataclass(frozen=True)
class Overhead:
    """The seconds that a task adds to its own time, and those that it costs the coordinator."""

    round_trip: float
    per_task: float


def real_speed_up(client: Client, model: ee.Model, goal: str, limit: float) -> None:
    header("Real workers", "Seconds", "Status", "Prediction", "Speed-up")
    results = []
    for workers in (1, 2):
        client.cluster.scale(workers)
        client.wait_for_workers(workers)
        client.run(load_compiled_code)
        results.append(found := ee.optimize(model, goal=goal, client=client, time_limit=limit))
        proved = all(result.status == "optimal" for result in results)
        ratio = f"{results[0].seconds / found.seconds:.2f}" if proved else "–"
        row(workers, f"{found.seconds:.1f}", found.status, f"{found.prediction:.8g}", ratio)


def load_compiled_code() -> None:
    ee.optimize(ee.demo())


def measure_overhead(client: Client) -> Overhead:
    """Time tasks that do nothing. This process holds both the client and the scheduler."""
    problem = problem_of(ee.demo(), "max")
    with closing(Cluster(partial(Walk, problem), client)) as cluster:
        idle = partial(cluster.submit, [problem.root()] * 16, float("inf"), 0)
        trips = []
        for _ in range(30):
            started = time.perf_counter()
            idle().result()
            trips.append(time.perf_counter() - started)
        started = time.process_time()
        wait([idle() for _ in range(200)])
        return Overhead(statistics.median(trips), (time.process_time() - started) / 200)


def problem_of(model: ee.Model, goal: str) -> Problem:
    return Formulation(model, ee.Query(goal=goal).checked(model), Restrictions()).problem()


class Simulation:
    """One search on virtual workers. ``now`` is its clock, and ``work`` its total task time."""

    def __init__(self, problem: Problem, slots: int, stretch: float, overhead: Overhead) -> None:
        self.problem, self.slots, self.stretch, self.overhead = problem, slots, stretch, overhead
        self.frontier = Frontier([problem.root()], None)
        self.now = self.work = 0.0
        self.tickets = count()
        self.running: list[tuple[float, int, Slice]] = []
        self.start_task(ALONE_BEFORE_CLUSTER, round_trip=0)
        while self.running:
            ends, ticket, result = heapq.heappop(self.running)
            self.now = max(self.now, ends)
            self.frontier.settle(ticket, result)
            self.hand_out()

    def hand_out(self) -> None:
        seconds = self.frontier.slice_seconds(self.now, self.slots, Cluster.shortest_slice)
        while self.frontier.queue and len(self.running) < self.slots:
            self.now += self.overhead.per_task
            self.start_task(seconds, self.overhead.round_trip)

    def start_task(self, seconds: float, round_trip: float) -> None:
        ticket = next(self.tickets)
        partitions = self.frontier.lend(ticket, self.slots)
        started = time.process_time()
        result = explore(self.problem, partitions, self.frontier.score, seconds / self.stretch)
        recorded = self.stretch * (time.process_time() - started)
        self.work += recorded
        heapq.heappush(self.running, (self.now + recorded + round_trip, ticket, result))


def simulated_speed_up(problem: Problem, stretches: list[float], overhead: Overhead) -> None:
    started = time.process_time()
    optimum = explore(problem, [problem.root()], float("-inf"), float("inf")).incumbent.score
    alone = time.process_time() - started
    header("Simulated workers", "One core, s", "Seconds", "Speed-up", "Busy", "Total work", "Tasks")
    for stretch in stretches:
        for slots in (16, 64, 256):
            run = Simulation(problem, slots, stretch, overhead)
            if abs(run.frontier.score - optimum) > 1e-9 * abs(optimum):
                raise SystemExit(f"{slots} workers found {run.frontier.score}, not {optimum}.")
            row(
                *(slots, f"{stretch * alone:.0f}", f"{run.now:.1f}"),
                f"{stretch * alone / run.now:.1f}",
                f"{run.work / (slots * run.now):.0%}",
                f"{run.work / (stretch * alone):.2f}×",
                next(run.tickets),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("real", "simulated"), help="default: both")
    parser.add_argument("--model", choices=suite.RECIPES, default="ames-130x6", metavar="NAME")
    parser.add_argument("--goal", choices=("max", "min"), default="min")
    parser.add_argument("--time-limit", type=float, default=120, help="for each real search")
    parser.add_argument("--stretch", type=float, nargs="+", default=[1, 30])
    args = parser.parse_args()
    model = ee.load(suite.model_file(args.model), allow_pickle=True)
    load_compiled_code()
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as local,
        Client(local) as client,
    ):
        if args.part != "simulated":
            real_speed_up(client, model, args.goal, args.time_limit)
        overhead = measure_overhead(client)
    print(
        f"\nA task's round trip takes {1000 * overhead.round_trip:.1f} ms, and costs the client "
        f"and scheduler {1000 * overhead.per_task:.1f} ms."
    )
    if args.part != "real":
        simulated_speed_up(problem_of(model, args.goal), args.stretch, overhead)


if __name__ == "__main__":
    main()
