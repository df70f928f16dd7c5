"""Running the server of the `demo` and `serve` commands."""

import asyncio
import ctypes
import gc
import os
import secrets
import signal
import socket
import sys
import threading
import webbrowser
from argparse import Namespace
from typing import Any

from panel.io.server import get_server
from tornado.ioloop import PeriodicCallback
from tornado.process import task_id
from tornado.web import GZipContentEncoding, RequestHandler

import ensemble_explorer as ee

from ..support.errors import DataError
from .login import is_loopback, login_settings
from .site import TITLE, Site
from .visitors import BROWSER_COOKIE, RenewBrowserCookie
from .warming import Warming

DEFAULT_PORT = 5006


class _Health(RequestHandler):
    """Answers without a login, and says nothing about the models."""

    def get(self) -> None:
        self.write({"status": "ok"})

    def head(self) -> None:
        pass


def serve(args: Namespace) -> None:
    """Serve until interrupted.

    ``args`` holds the listening options, and either the catalogue's or the name of a ``demo``.
    """
    if args.num_procs < 1 or (args.num_procs > 1 and not hasattr(os, "fork")):
        raise DataError("--num-procs must be 1 or, on Linux and macOS, more.")
    site, warming = Site(args), Warming()
    login = login_settings(args, site.store)
    port = _free_port(args.address, args.port)
    if args.num_procs == 1:
        # Before listening, so that a bad file or scheduler ends the command with its message.
        asyncio.set_event_loop(asyncio.new_event_loop())
        if site.args.scheduler:
            from ..search.runtime.connecting import check_address

            check_address(site.args.scheduler)
        warming.prepare(ee.demo if site.is_choice else site.only_model)
        threading.Thread(target=warming.finish, name="explorer-warming", daemon=True).start()
    else:
        # Kernels survive a fork. OpenMP and Dask do not, so models wait for their first visitor.
        warming.prepare(ee.demo)
        warming.finish()
    # A full collection would walk every library's objects, and stall all tabs while it does.
    gc.freeze()
    server = get_server(site.visit, **_settings(args, port), **login)
    loop: Any = server.io_loop
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: loop.asyncio_loop.call_soon_threadsafe(loop.stop))
    if gate := login.get("auth_provider"):
        PeriodicCallback(gate.close_ended_tabs, 500).start()
    loop.run_in_executor(None, site.store.sweep)
    PeriodicCallback(lambda: loop.run_in_executor(None, site.store.sweep), 3_600_000).start()
    _return_freed_memory(loop)
    server.start()
    if not task_id():
        url = f"http://{_hosts(args.address)[0]}:{port}{server.prefix}/"
        print(f"{TITLE} is running at {url} (Ctrl-C stops it)", flush=True)
        if not args.no_show:
            loop.run_in_executor(None, webbrowser.open, url)
    loop.start()


def _return_freed_memory(loop: Any) -> None:
    """glibc would keep what closed tabs and finished searches have freed."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        PeriodicCallback(lambda: loop.run_in_executor(None, trim, 0), 3_000).start()


def _settings(args: Namespace, port: int) -> dict[str, Any]:
    # Compressing Bokeh's scripts costs more than it saves on loopback, and a proxy does it better.
    compressing = [] if is_loopback(args.address) else [GZipContentEncoding]
    return {
        "title": TITLE,
        "address": args.address,
        "port": port,
        "prefix": args.prefix.rstrip("/"),
        "num_procs": args.num_procs,
        "websocket_origin": [f"{host}:{port}" for host in _hosts(args.address)]
        + args.allow_websocket_origin,
        "extra_patterns": [("/health", _Health)],
        # Otherwise whoever sends a link could choose the session's id, and join it later.
        "sign_sessions": True,
        "secret_key": secrets.token_bytes(32),
        # A closed tab's work ends with its session. A page that loads slower gets a new one.
        "unused_session_lifetime_milliseconds": 5_000,
        "check_unused_sessions_milliseconds": 1_000,
        "use_xheaders": is_loopback(args.address),
        "websocket_nodelay": True,
        "transforms": [*compressing, RenewBrowserCookie],
        # Bokeh copies these into the page and the websocket's request. OAuth's tokens belong in
        # neither, and would overflow a proxy's buffers.
        "include_cookies": ["user", BROWSER_COOKIE],
        "exclude_headers": ["Cookie", "Authorization"],
    }


def _hosts(address: str) -> list[str]:
    """The names under which a browser may reach an address, the likeliest first."""
    local = ["localhost", "127.0.0.1"]
    if address in ("", "0.0.0.0", "::"):
        return [*local, socket.gethostname().lower()]
    return local if address in local or ":" in address else [address, *local]


def _free_port(address: str, wanted: int | None) -> int:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    for port in (DEFAULT_PORT, 0) if wanted is None else (wanted,):
        try:
            with socket.create_server((address, port), family=family) as probe:
                return probe.getsockname()[1]
        except (OSError, OverflowError) as error:
            reason = str(error).partition(" (while")[0]
    raise DataError(f"Cannot listen on {address}:{port}: {reason}; choose another with --port.")
