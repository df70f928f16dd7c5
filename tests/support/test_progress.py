import io
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ensemble_explorer.support import progress as waiting


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(waiting, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(waiting, "_SECONDS_PER_FRAME", 0.001)


def shows(screen, text, seconds=10):
    deadline = time.monotonic() + seconds
    while text not in screen.getvalue() and time.monotonic() < deadline:
        time.sleep(0.002)
    return text in screen.getvalue()


def test_nested_work_shares_one_bar_and_ctrl_c_wipes_it(monkeypatch):
    monkeypatch.setattr("sys.stderr", screen := Terminal())
    with pytest.raises(KeyboardInterrupt), waiting.waiting("Outer"):
        assert shows(screen, "Outer")
        for _ in waiting.blocks(10, 3, "Inner"):
            assert shows(screen, "Inner")
            raise KeyboardInterrupt
    *_, wiped, rest = screen.getvalue().split("\r")
    assert wiped.isspace() and not rest and "\n" not in screen.getvalue()


def test_logs_and_background_jobs_get_no_bar(monkeypatch):
    def work(screen):
        monkeypatch.setattr("sys.stderr", screen)
        with waiting.waiting("Working"):
            return shows(screen, "Working", seconds=0.05)

    assert not work(io.StringIO())
    with ThreadPoolExecutor() as pool:
        assert not pool.submit(work, Terminal()).result()
