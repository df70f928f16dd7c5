import gc
import socket
import threading
import time
import weakref
from argparse import Namespace

import panel as pn
import pytest
from distributed import LocalCluster

from ensemble_explorer.server import site as site_module
from ensemble_explorer.server import visit as visit_module


@pytest.mark.browser
@pytest.mark.cluster
def test_a_tab_gets_the_cluster_and_on_closing_stops_its_work_and_goes(
    new_tab, free_port, monkeypatch
):
    states, stopped, explore = [], [], visit_module.explore

    def explore_and_work(model, **options):
        explorer = explore(model, **options)
        stopped.append(event := threading.Event())
        explorer.state.jobs.run("long", lambda job: job.cancel.wait(60) and event.set(), print)
        states.append(weakref.ref(explorer.state))
        return explorer

    monkeypatch.setattr(visit_module, "explore", explore_and_work)
    port = free_port()
    with LocalCluster(
        n_workers=0, host="127.0.0.1", protocol="tcp", dashboard_address=None
    ) as cluster:
        site = site_module.Site(
            Namespace(demo="concrete", scheduler=cluster.scheduler_address, time_limit=5)
        )
        with site.client:
            server = pn.serve(
                site.visit,
                address="127.0.0.1",
                port=port,
                websocket_origin=f"127.0.0.1:{port}",
                check_unused_sessions_milliseconds=200,
                unused_session_lifetime_milliseconds=1_500,
                show=False,
                threaded=True,
            )
            try:
                page = new_tab()
                wait_until(lambda: is_listening(port))
                # The page's session expires, so the websocket makes one, as in another process.
                page.route(
                    "**/bokeh.min.js*", lambda route: (stopped[0].wait(30), route.continue_())
                )
                page.goto(f"http://127.0.0.1:{port}/")
                page.get_by_role("slider", name="Cement").wait_for()
                assert states[-1]().client.scheduler.address == cluster.scheduler_address
                assert states[-1]().jobs.time_limit == 5
                page.close()
                assert stopped[-1].wait(30)
                wait_until(lambda: (gc.collect(), not any(state() for state in states))[1])
            finally:
                server.stop()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.5)
