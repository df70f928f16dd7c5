"""From typing ``ensemble-explorer demo`` to a usable page, and to its first proof.

Run ``python -m benchmarks.startup``.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

from .page import open_page
from .tables import header, row

LATER_RUNS = 3


@contextmanager
def serving(*arguments: str, **variables: str) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """The address and the process of a server command."""
    command = [sys.executable, "-m", "ensemble_explorer", *arguments, "--no-show", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | variables
    ) as server:
        try:
            assert server.stdout
            urls = (found[0] for line in server.stdout if (found := re.search(r"http\S+", line)))
            yield next(urls), server
        finally:
            server.terminate()


def one_run(browser: Browser, cache: str) -> list[float]:
    """Seconds from the command to listening, to the first plot, and to a recommendation."""
    start = time.perf_counter()
    with serving("demo", NUMBA_CACHE_DIR=cache) as (url, _):
        moments = [time.perf_counter()]
        page, _ = open_page(browser, url)
        moments.append(time.perf_counter())
        page.get_by_role("button", name="Highest").click()
        page.get_by_role("button", name="Apply").wait_for()
        moments.append(time.perf_counter())
        page.close()
    return [moment - start for moment in moments]


def main() -> None:
    header("Run", "Listening, s", "First plot, s", "“Highest” pressed at once and answered, s")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as cache:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        row("Very first, nothing compiled", *(f"{s:.1f}" for s in one_run(browser, cache)))
        later = zip(*(one_run(browser, cache) for _ in range(LATER_RUNS)), strict=True)
        row("Later, median", *(f"{statistics.median(times):.1f}" for times in later))


if __name__ == "__main__":
    main()
