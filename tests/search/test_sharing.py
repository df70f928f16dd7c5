"""The real engine, made to pause, donate and probe at every node, against brute force."""

import math

import numpy as np
import pytest

import ensemble_explorer as ee
from ensemble_explorer.analysis.realism.restrictions import Restrictions
from ensemble_explorer.search.compile.formulation import Formulation
from ensemble_explorer.search.runtime import neighbourhoods, probes, runner
from ensemble_explorer.search.runtime import walk as engine
from tests.random_models import every_point, random_model


@pytest.fixture(autouse=True)
def smallest_steps(monkeypatch):
    monkeypatch.setattr(engine, "_WORK", 1)
    monkeypatch.setattr(runner, "ALONE_BEFORE_THREADS", 0)


def hard_model(seed):
    model = random_model(seed, numeric=4, trees=150, depth=5)
    return model, model.predict(every_point(model)).max()


def cells_in(partition, model):
    domain = np.unpackbits(partition.domain).astype(bool)
    return domain[model.cells(every_point(model)) + model.trees.offsets[:-1]].all(axis=1)


@pytest.mark.parametrize("seed", range(4))
def test_what_a_walk_donates_and_keeps_covers_every_better_cell_once(seed):
    model, _ = hard_model(seed)
    problem = Formulation(model, ee.Query().checked(model), Restrictions()).problem()
    walk, donated = engine.Walk(problem, [problem.root()], -math.inf), []
    for _ in range(3):
        walk.work(seconds=0)
        donated += filter(None, [walk.donate()])
    result, scores = walk.result(), model.predict(every_point(model))
    parts = [(cells_in(part, model), part.bound) for part in donated + result.open]
    assert donated
    covered = sum(inside.astype(int) for inside, _ in parts)
    assert covered.max() == 1
    assert covered[scores > result.incumbent.score + 1e-9].all()
    better = scores > result.incumbent.score + 1e-9
    assert all((scores[inside & better] <= bound + 1e-9).all() for inside, bound in parts)


@pytest.mark.parametrize("seed", range(6))
def test_threads_and_probes_keep_the_bound_true_and_reach_the_optimum(seed, monkeypatch):
    monkeypatch.setattr(probes, "_FIRST_SECONDS", 0)
    monkeypatch.setattr(probes, "_SHORTEST", 0)
    monkeypatch.setattr(neighbourhoods, "_FIRST_SECONDS", 0)
    monkeypatch.setattr(engine, "_SMOOTHING_WORK", 0)
    monkeypatch.setattr(engine, "_SMOOTHING_DEGREE", 0)
    monkeypatch.setattr(runner, "_FIRST_PROGRESS_SECONDS", 0)
    monkeypatch.setattr(runner, "_PROGRESS_SECONDS", 0)
    monkeypatch.setattr(runner.Threads, "shortest_slice", lambda *_: 0.002)
    (model, best), history = hard_model(seed), []
    found = ee.optimize(model, threads=1 + seed, progress=history.append)
    assert found.status == "optimal"
    assert found.prediction == pytest.approx(best)
    assert len(history) > 2
    assert min(progress.bound for progress in history) >= best - 1e-9


def test_a_neighbourhood_holds_its_features_at_the_incumbent_and_only_raises_it():
    model, _ = hard_model(0)
    problem = Formulation(model, ee.Query().checked(model), Restrictions()).problem()
    cells, held = model.cells(every_point(model)), [True, False, False, True, False]
    inside = cells_in(problem.around(cells[0], held), model)
    assert (inside == (cells == cells[0])[:, held].all(axis=1)).all()
    frontier = runner.Frontier([problem.root()], engine.Incumbent(-100.0, cells[0]))
    search = neighbourhoods.NeighbourhoodSearch(problem, frontier)
    assert search.start(elapsed=0.01, slots=1) is None
    partition, _ = search.start(elapsed=1.0, slots=1)
    search.settle(engine.explore(problem, [partition], frontier.score, math.inf), elapsed=2.0)
    scores = model.predict(every_point(model))
    assert scores[cells_in(partition, model)].max() - 1e-9 <= frontier.score <= scores.max() + 1e-9
    assert frontier.bound == math.inf
    assert search.start(elapsed=2.0, slots=1) is None


def test_a_probe_lowers_the_bound_only_as_far_as_it_got():
    frontier = runner.Frontier([engine.Partition(np.zeros(1), 100)], engine.Incumbent(20, None))
    prober = probes.Prober(frontier)
    assert prober.start(elapsed=0.01, slots=1) is None
    assert prober.start(elapsed=10, slots=1)[0] == 80
    prober.settle(engine.Slice(None, [engine.Partition(np.zeros(1), 95)], 1), elapsed=10.1)
    assert frontier.bound == 95
    ceiling, _ = prober.start(elapsed=20, slots=1)
    prober.settle(engine.Slice(None, [], 1), elapsed=20.1)
    assert 80 < frontier.bound == ceiling < 95
    assert [partition.bound for partition in frontier.unfinished()] == [ceiling]
