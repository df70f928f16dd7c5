import gc
import threading
import time
import weakref
from argparse import Namespace

import pytest

from ensemble_explorer.server import visit as visit_module
from ensemble_explorer.server.site import Site


@pytest.mark.browser
def test_a_tab_gets_the_options_and_on_closing_stops_its_work_and_goes(
    site, new_tab, free_port, monkeypatch
):
    states, stopped, explore = [], [], visit_module.explore

    def explore_and_work(model, **options):
        explorer = explore(model, **options)
        stopped.append(event := threading.Event())
        explorer.state.jobs.run("long", lambda job: job.cancel.wait(90) and event.set(), print)
        states.append(weakref.ref(explorer.state))
        return explorer

    def hold_until_expired(route):
        # The websocket must then make a session of its own, as it does in another process.
        expire_sessions(site.server, stopped[0])
        route.continue_()

    monkeypatch.setattr(visit_module, "explore", explore_and_work)
    scheduler = f"tcp://127.0.0.1:{free_port()}"  # Only a search would connect to it.
    site.build = Site(Namespace(demo="concrete", scheduler=scheduler, time_limit=5)).visit
    page = new_tab()
    page.route("**/bokeh.min.js*", hold_until_expired)
    page.goto(f"http://{site.host}/")
    page.get_by_role("slider", name="Cement").wait_for()
    assert len(states) == 2
    assert (states[1]().client, states[1]().jobs.time_limit) == (scheduler, 5)
    page.close()
    expire_sessions(site.server, stopped[1])
    site.built.clear()
    wait_until(lambda: (gc.collect(), not any(state() for state in states))[1])


def expire_sessions(server, stopped):
    for session in server.get_sessions():
        server.io_loop.add_callback(session.request_expiration)
    assert stopped.wait(60)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.5)
