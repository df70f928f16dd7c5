"""Fixtures that open a view in Chromium, against a real server on loopback."""

import asyncio
import logging
import os
import shutil
import threading
from concurrent.futures import Future
from urllib.parse import urlsplit

import pytest


@pytest.fixture(scope="session")
def program():
    """``program(*names)`` finds one that pip cannot install. In CI its tests may not skip."""

    def find(*names):
        folders = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])
        path = next(filter(None, (shutil.which(name, path=folders) for name in names)), None)
        return path or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {names[0]}")

    return find


@pytest.fixture(scope="module")
def browser(program):
    # Not for the whole session: Playwright keeps an event loop running, which Dask and
    # Jupyter's tests must not meet.
    from playwright.sync_api import expect, sync_playwright

    path = program("chromium", "chromium-browser")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()


class Site:
    """A server whose every visitor gets ``build()``."""

    def __init__(self):
        import panel as pn
        from tornado.ioloop import IOLoop
        from tornado.netutil import bind_sockets

        self.build, self.built = None, []
        (free,) = bind_sockets(0, "127.0.0.1")
        self.host = f"127.0.0.1:{free.getsockname()[1]}"
        port = free.getsockname()[1]
        free.close()
        started = Future()

        def app():
            self.built.append((self.build(), pn.state.curdoc))
            return self.built[-1][0]

        def serve():
            asyncio.set_event_loop(asyncio.new_event_loop())
            server = pn.serve(
                app,
                port=port,
                address="127.0.0.1",
                websocket_origin=self.host,
                loop=IOLoop.current(),
                start=False,
                show=False,
                verbose=False,
                check_unused_sessions_milliseconds=500,
            )
            server.start()
            started.set_result(server)
            server.io_loop.start()

        threading.Thread(target=serve, daemon=True).start()
        self.server = started.result(60)

    def stop(self):
        self.server.io_loop.add_callback(self.server.stop, False)


class Visit:
    """One tab: ``page`` is Playwright's, and ``view`` is what was built for it."""

    def __init__(self, page, view, document):
        self.page, self.view, self.document = page, view, document

    def run(self, action):
        """Call ``action()`` on the server's loop, as the page's own callbacks are."""
        outcome = Future()

        def call():
            try:
                outcome.set_result(action())
            except Exception as error:
                outcome.set_exception(error)

        self.document.add_next_tick_callback(call)
        return outcome.result(60)

    def settle(self):
        """Wait until Python has answered all input, and the answer is painted."""
        from playwright.sync_api import expect

        frames = "() => new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))"
        self.page.evaluate(frames)
        expect(self.page.locator("[data-busy=true]")).to_have_count(0)
        self.page.evaluate(frames)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def slider(self, name):
        return self.page.get_by_role("slider", name=name, exact=True)

    def press(self, name):
        self.button(name).click()
        self.settle()

    def enter(self, label, text):
        field = self.page.get_by_label(label, exact=True)
        field.fill(text)
        field.press("Enter")
        self.settle()

    def slow_double_click(self, first, second):
        """A double click whose second half comes after the page has answered the first."""
        for count, target in enumerate((first, second), 1):
            target.hover()
            self.page.mouse.down(click_count=count)
            self.page.mouse.up(click_count=count)
            self.settle()

    def drag(self, track, start, end):
        """Drag along an element, between two shares of its width."""
        area = track.bounding_box()
        y = area["y"] + area["height"] / 2
        self.page.mouse.move(area["x"] + start * area["width"], y)
        self.page.mouse.down()
        self.page.mouse.move(area["x"] + end * area["width"], y, steps=4)
        self.page.mouse.up()
        self.settle()


@pytest.fixture(scope="module")
def site():
    running = Site()
    yield running
    running.stop()


@pytest.fixture
def visit(browser, site, caplog):
    """``visit(build, query="", **context_options)`` opens what ``build()`` returns in a new tab.

    The test fails on any script error, logged server error, or request to another host.
    """
    faults, contexts = [], []

    def check_host(request):
        url = urlsplit(request.url)
        if url.scheme in ("http", "https") and url.netloc != site.host:
            faults.append(f"asked for {request.url}")

    def open_tab(build, query="", **options):
        site.build = build
        context = browser.new_context(**{"viewport": {"width": 1440, "height": 900}, **options})
        contexts.append(context)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", check_host)
        page.goto(f"http://{site.host}/{query}")
        page.wait_for_function("window.Bokeh?.documents[0]?.is_idle")
        tab = Visit(page, *site.built.pop())
        tab.settle()
        tab.run(lambda: None)  # Boards draw once the server has heard that the page is ready.
        tab.settle()
        return tab

    yield open_tab
    for context in contexts:
        context.close()
    records = caplog.get_records("call")
    faults += [record.getMessage() for record in records if record.levelno >= logging.ERROR]
    # An earlier test's tab may have closed while the server was writing to it.
    assert not [fault for fault in faults if "WebSocketClosedError" not in fault]
