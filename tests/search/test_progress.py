import math
import sys
from types import SimpleNamespace

import IPython.display

from ensemble_explorer.search.progress import Progress, progress_bar

HISTORY = [
    Progress(None, math.nan, math.inf, math.inf, 0.5),
    Progress({"x": 1}, 80.0, 120.0, 40.0, 1.0),
    Progress({"x": 2}, 90.0, 100.0, 10.0, 2.0),
]


def replay(history):
    with progress_bar() as show:
        for progress in history:
            show(progress)


def test_a_terminal_bar_shows_best_bound_gap_and_time_on_standard_error(capsys):
    replay(HISTORY)
    printed = capsys.readouterr()
    assert not printed.out
    assert "best none yet, bound ∞, 0.5 s" in printed.err
    assert f"|{'█' * 15:20}| best 90, bound 100, gap 10, 2.0 s" in printed.err


def test_a_quick_search_draws_nothing(capsys):
    replay([Progress({"x": 1}, 80.0, 80.0, 0.0, 0.01)])
    assert capsys.readouterr() == ("", "")


def test_a_notebook_gets_one_display_that_is_updated_and_cleared(monkeypatch, capsys):
    shown = []

    def display(views, raw, display_id=False):
        shown.append((display_id, views["text/html"]))
        return SimpleNamespace(update=display)

    monkeypatch.setattr(sys.modules["IPython"], "get_ipython", lambda: SimpleNamespace(kernel=1))
    monkeypatch.setattr(IPython.display, "display", display)
    replay(HISTORY)
    assert [is_new for is_new, _ in shown] == [True, False, False, False]
    assert shown[-2][1] == '<progress value="0.750"></progress> best 90, bound 100, gap 10, 2.0 s'
    assert shown[-1][1] == ""
    assert capsys.readouterr() == ("", "")
