"""Searches on a real scheduler with worker processes, all on loopback."""

import os
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import pytest
from distributed import Client, LocalCluster

from ensemble_explorer import ExplorerError
from ensemble_explorer.search.runtime import cluster, runner
from ensemble_explorer.search.runtime.runner import run
from tests.search import toy_search
from tests.search.toy_search import Toy

pytestmark = pytest.mark.cluster

ENDLESS = Toy(bits=16)


def local_cluster(workers):
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


@pytest.fixture(scope="module")
def local():
    # Whoever is fetching from a worker as it dies waits this long; the default is 30 s.
    patience = dask.config.set({"distributed.comm.timeouts.connect": "5s"})
    with patience, local_cluster(2) as started:
        yield started


@pytest.fixture
def client(local):
    with cluster.connect(local.scheduler_address) as connected:
        connected.wait_for_workers(2, timeout=60)
        # Otherwise one worker may do all the work while the other is still importing.
        connected.run(toy_search.Toy)
        yield connected


@pytest.fixture(autouse=True)
def toy_engine(monkeypatch):
    monkeypatch.setattr(runner, "Walk", toy_search.Walk)
    monkeypatch.setattr(runner, "ALONE_BEFORE_CLUSTER", 0.02)


def search(toy, client, **options):
    return run(toy, toy.roots(), None, client=client, **options)


def assert_proved(outcome, toy):
    assert outcome.status == "optimal"
    assert outcome.best.score == outcome.bound == toy.scores.max()


def worker_processes(toy):
    return {int(process) for process, _, _ in toy.tasks()} - {os.getpid()}


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def tasks_on(client):
    return client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))


def test_all_workers_share_a_search_whose_model_travels_once(client, tmp_path, monkeypatch):
    keys, submit = [], client.submit
    monkeypatch.setattr(client, "submit", lambda *a, **k: keys.append(k["key"]) or submit(*a, **k))
    toy = Toy(bits=10, log=tmp_path / "log")
    assert_proved(search(toy, client), toy)
    assert len(worker_processes(toy)) == 2
    assert sum(key.startswith("model") for key in keys) == 1
    assert float(toy.tasks()[-1][2]) > 0.9, "Later tasks know the best score."
    wait_until(lambda: not tasks_on(client))


def test_an_easy_search_sends_nothing(client, monkeypatch):
    monkeypatch.setattr(runner, "ALONE_BEFORE_CLUSTER", 60)
    monkeypatch.setattr(client, "submit", None)
    assert_proved(search(Toy(bits=3), client), Toy(bits=3))


def test_one_visitors_cancel_spares_anothers_identical_search(client):
    toy, cancel = Toy(bits=10), threading.Event()
    with ThreadPoolExecutor() as visitors:
        patient = visitors.submit(search, toy, client)
        hasty = search(toy, client, cancel=cancel, on_progress=lambda *_: cancel.set())
    assert hasty.status == "cancelled"
    assert hasty.bound > toy.scores.max()
    assert_proved(patient.result(), toy)
    wait_until(lambda: not tasks_on(client))


def test_a_time_limit_leaves_a_true_bound(client):
    outcome = search(ENDLESS, client, deadline=time.monotonic() + 0.4)
    assert outcome.status == "time_limit"
    assert outcome.bound > ENDLESS.scores.max()


@pytest.mark.parametrize("fault", ["package", "version"])
def test_a_worker_with_the_wrong_software_gives_a_clear_error(client, fault, monkeypatch):
    def hide(hidden):
        name = "ensemble_explorer.search.runtime.cluster"
        sys.modules.pop(name, None)
        if hidden:
            sys.modules[name] = None  # Importing it now fails as if it were not installed.

    if fault == "version":
        monkeypatch.setattr(cluster, "__version__", "0.0.1")
    client.run(hide, fault == "package", workers=list(client.nthreads())[:1])
    try:
        with pytest.raises(ExplorerError, match=r"A Dask worker .* on every worker"):
            search(ENDLESS, client)
    finally:
        client.run(hide, False)


def test_workers_may_be_killed_and_others_join_mid_search(client, tmp_path):
    toy, killed = Toy(bits=10, pause=0.004, log=tmp_path / "log"), []

    def kill_all_once(*_):
        if not killed and len(worker_processes(toy)) == 2:
            killed.extend(worker_processes(toy))
            for process in killed:
                os.kill(process, signal.SIGKILL)

    # With both gone, the model is gone too. Their nannies start new workers.
    assert_proved(search(toy, client, on_progress=kill_all_once), toy)
    assert worker_processes(toy) - set(killed)


def test_work_lost_for_good_is_no_proof_and_can_be_resumed(
    local, client, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(runner, "ALONE_BEFORE_CLUSTER", 0)
    # One death is final, so that this takes one restart and not four.
    monkeypatch.setattr(local.scheduler, "allowed_failures", 0)
    toy, path = Toy(fatal=True, home=os.getpid(), pause=0), tmp_path / "search.npz"
    outcome = search(toy, client, checkpoint=path)
    assert outcome.status == "cancelled"
    assert outcome.bound > toy.scores.max()
    assert "every worker that tried it died" in caplog.text
    assert_proved(search(toy, None, checkpoint=path), toy)


@pytest.mark.parametrize("closed", ["client", "scheduler"])
def test_losing_the_cluster_returns_the_best_so_far(closed, caplog):
    with local_cluster(0) as local, Client(local.scheduler_address, set_as_default=False) as client:
        with ThreadPoolExecutor() as background:
            outcome = background.submit(search, ENDLESS, client)
            wait_until(lambda: len(tasks_on(client)) > 1)
            (client if closed == "client" else local).close()
        assert outcome.result().status == "cancelled"
        assert outcome.result().bound > ENDLESS.scores.max()
        assert "Part of the search is unfinished" in caplog.text


def test_a_cluster_without_workers_and_a_closed_client_are_named(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.1)
    with local_cluster(0) as local, Client(local, set_as_default=False) as client:
        with pytest.raises(ExplorerError, match="no workers"):
            search(ENDLESS, client)
        client.close()
        with pytest.raises(ExplorerError, match="not connected"):
            search(ENDLESS, client)


def test_an_address_where_no_scheduler_listens_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        for wrong in (address, "tcp://127.0.0.1:port", "nonsense://"):
            with pytest.raises(ExplorerError, match="No Dask scheduler answers"):
                cluster.connect(wrong)
