import io
from concurrent.futures import ThreadPoolExecutor

import pytest

import ensemble_explorer as ee
from ensemble_explorer.model import waiting


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(waiting, "_QUIET_SECONDS", 0)


def test_long_work_draws_a_bar_only_for_someone_who_watches(impatient, monkeypatch):
    model = ee.demo()
    for screen, is_drawn in (Terminal(), True), (io.StringIO(), False):
        monkeypatch.setattr("sys.stderr", screen)
        with ThreadPoolExecutor() as pool:
            pool.submit(ee.partial_dependence, model).result()
        assert not screen.getvalue()
        ee.partial_dependence(model)
        assert ("Averaging over the rows" in screen.getvalue()) == is_drawn


def test_ctrl_c_wipes_the_bar(impatient, monkeypatch):
    monkeypatch.setattr("sys.stderr", screen := Terminal())
    with pytest.raises(KeyboardInterrupt):
        for _ in waiting.blocks(10, 3, "Working"):
            raise KeyboardInterrupt
    *drawn, wiped, rest = screen.getvalue().split("\r")
    assert "Working" in drawn[-1] and wiped.isspace() and not rest
