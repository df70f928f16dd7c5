"""Searches on a real scheduler with worker processes, all on loopback."""

import os
import pickletools
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import pytest
from distributed import Client, LocalCluster, Security
from distributed.protocol.pickle import dumps

from ensemble_explorer import ClusterError, ExplorerError
from ensemble_explorer.search.runtime import connecting, dispatch, runner
from ensemble_explorer.search.runtime.runner import run
from tests.search import toy_search
from tests.search.toy_search import Toy

pytestmark = pytest.mark.cluster

ENDLESS = Toy(bits=16)


def local_cluster(workers, **options):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=workers, threads_per_worker=1, **loopback, **options)


def light_cluster(workers, **options):
    """Workers in this process, which start at once, but are reached over the network."""
    return local_cluster(workers, processes=False, **{"protocol": "tcp://"} | options)


@pytest.fixture(scope="module")
def local():
    # Whoever is fetching from a worker as it dies waits this long; the default is 30 s.
    patience = dask.config.set({"distributed.comm.timeouts.connect": "5s"})
    with patience, local_cluster(2) as started:
        yield started


@pytest.fixture
def client(local):
    with connecting.connect(local.scheduler_address) as connected:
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
    assert outcome.incumbent.score == outcome.bound == toy.scores.max()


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
    monkeypatch.setattr(dispatch, "SILENCE_SECONDS", 600)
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


@pytest.mark.parametrize("fault", ["package", "version", "python"])
def test_a_worker_with_the_wrong_software_gives_a_clear_error(client, fault, monkeypatch):
    def hide(hidden):
        name = "ensemble_explorer.search.runtime.dispatch"
        sys.modules.pop(name, None)
        if hidden:
            sys.modules[name] = None  # Importing it now fails as if it were not installed.

    if fault == "version":
        monkeypatch.setattr(dispatch, "__version__", "0.0.1")
    if fault == "python":
        monkeypatch.setattr(dispatch, "PYTHON", "3.99")
    client.run(hide, fault == "package", workers=list(client.nthreads())[:1])
    try:
        with pytest.raises(ExplorerError, match=r"A Dask worker .* Python .* on every worker"):
            search(ENDLESS, client)
    finally:
        client.run(hide, False)


def test_no_bytecode_travels_because_another_python_would_crash_on_it(client, monkeypatch):
    sent, submit = [], client.submit
    monkeypatch.setattr(client, "submit", lambda *a, **k: sent.append(a) or submit(*a, **k))
    assert_proved(search(Toy(), client), Toy())
    words = {word for _, word, _ in pickletools.genops(dumps(sent)) if isinstance(word, str)}
    assert "loads" in words
    assert not [word for word in words if word.startswith(("cloudpickle", "ensemble_explorer"))]


@pytest.mark.parametrize("moment", ["before", "holding the model", "working"])
def test_a_frozen_workers_partitions_go_to_the_others(client, moment, tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "LATE_SECONDS", 0.5)
    monkeypatch.setattr(dispatch, "SILENCE_SECONDS", 1)
    toy, frozen = Toy(bits=9, log=tmp_path / "log"), []
    processes, submit = client.run(os.getpid), client.submit
    victim = next(iter(processes))

    def freeze():
        frozen.append(processes[victim])
        os.kill(frozen[0], signal.SIGSTOP)

    def submit_and_freeze(*call, key, workers, **options):
        if key.startswith("search") and workers == [victim] and not frozen:
            freeze()
        return submit(*call, key=key, workers=workers, **options)

    if moment == "before":
        freeze()
    elif moment == "working":
        monkeypatch.setattr(client, "submit", submit_and_freeze)
    else:
        held = [submit(bytes, 1, workers=[victim], pure=False)]
        held[0].result()
        freeze()
        monkeypatch.setattr(dispatch, "SILENCE_SECONDS", 600)

        def give_the_held_model_first(*call, key, **options):
            if key.startswith("model") and held:
                dispatch.SILENCE_SECONDS = 1
                return held.pop()
            return submit(*call, key=key, **options)

        monkeypatch.setattr(client, "submit", give_the_held_model_first)
    try:
        assert_proved(search(toy, client), toy)
        assert frozen
    finally:
        os.kill(processes[victim], signal.SIGCONT)
    wait_until(lambda: not tasks_on(client))


def test_a_search_gives_up_when_every_worker_is_frozen(client, monkeypatch):
    monkeypatch.setattr(dispatch, "PATIENCE_SECONDS", 0.5)
    processes = client.run(os.getpid).values()
    try:
        for process in processes:
            os.kill(process, signal.SIGSTOP)
        with pytest.raises(ClusterError, match="no workers"):
            search(ENDLESS, client)
    finally:
        for process in processes:
            os.kill(process, signal.SIGCONT)


def test_an_adaptive_cluster_grows_for_a_long_search_and_shrinks_after_it(monkeypatch):
    monkeypatch.setattr(dispatch, "GROW_AFTER_SECONDS", 0)
    enough = threading.Event()
    with light_cluster(1) as local, Client(local, set_as_default=False) as client:
        local.adapt(minimum=1, maximum=4, interval="50ms")
        with ThreadPoolExecutor() as background:
            background.submit(search, Toy(bits=16, pause=0.01), client, cancel=enough)
            try:
                wait_until(lambda: len(local.scheduler.workers) == 4)
            finally:
                enough.set()
        wait_until(lambda: not tasks_on(client) and len(local.scheduler.workers) == 1)


def test_an_address_outlives_its_scheduler(monkeypatch):
    with light_cluster(1) as local:
        address, port = local.scheduler_address, local.scheduler.port
        assert_proved(search(Toy(), address), Toy())
        wait_until(lambda: not [name for name in local.scheduler.clients if "Client" in name])
    with monkeypatch.context() as hurried, pytest.raises(ClusterError, match="No Dask scheduler"):
        hurried.setattr(connecting, "CONNECT_SECONDS", 0.1)
        search(ENDLESS, address)
    with light_cluster(1, scheduler_port=port):
        assert_proved(search(Toy(), address), Toy())


def test_tls_works_with_dasks_settings_and_names_them_otherwise(program, tmp_path, monkeypatch):
    def certificate(name):
        path = str(tmp_path / name)
        key = [
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:prime256v1",
            "-nodes",
            "-subj",
            "/CN=dask",
        ]
        command = [program("openssl"), "req", "-x509", *key, "-keyout", path, "-out", path]
        subprocess.run(command, check=True, capture_output=True)
        return path

    def settings(path):
        names = ("distributed.comm.tls.ca-file", "distributed.comm.tls.client.cert")
        return dask.config.set(dict.fromkeys(names, path))

    ours = certificate("ours.pem")
    roles = {f"tls_{role}_cert": ours for role in ("client", "scheduler", "worker")}
    with light_cluster(1, protocol="tls://", security=Security(tls_ca_file=ours, **roles)) as local:
        address = local.scheduler_address
        with settings(ours):
            assert_proved(search(Toy(), address), Toy())
        monkeypatch.setattr(connecting, "CONNECT_SECONDS", 0.3)
        for wrong in (None, certificate("theirs.pem"), str(tmp_path / "absent.pem"), __file__):
            with settings(wrong), pytest.raises(ClusterError, match=r"comm\.tls\.ca-file"):
                connecting.connect(address)
        with pytest.raises(ClusterError, match="tls://host"):
            connecting.connect(address.replace("tls", "tcp"))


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
    monkeypatch.setattr(dispatch, "PATIENCE_SECONDS", 0.1)
    with local_cluster(0) as local, Client(local, set_as_default=False) as client:
        with pytest.raises(ExplorerError, match="no workers"):
            search(ENDLESS, client)
        client.close()
        with pytest.raises(ExplorerError, match="not connected"):
            search(ENDLESS, client)


def test_an_address_where_no_scheduler_listens_is_named(monkeypatch):
    monkeypatch.setattr(connecting, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        for wrong in (address, "tcp://127.0.0.1:port", "nonsense://"):
            with pytest.raises(ExplorerError, match="No Dask scheduler answers"):
                connecting.connect(wrong)
