import math
import shutil
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from ensemble_explorer import ExplorerError
from ensemble_explorer.search.compile.problem import Incumbent
from ensemble_explorer.search.runtime import frontier, runner
from ensemble_explorer.search.runtime.runner import run
from tests.search import toy_search
from tests.search.toy_search import Toy

FIXTURES = Path(__file__).parent / "fixtures"
ENDLESS = Toy(bits=14)


@pytest.fixture(autouse=True)
def toy_engine(monkeypatch):
    monkeypatch.setattr(runner, "Walk", toy_search.Walk)


def search(toy, best=None, **options):
    return run(toy, toy.roots(), best, **options)


def assert_proved(outcome, toy):
    assert outcome.status == "optimal"
    assert outcome.incumbent.score == outcome.bound == toy.scores.max()


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_any_number_of_threads_proves_the_optimum_and_all_take_part(threads, tmp_path):
    toy = Toy(bits=9, log=tmp_path / "log")
    assert_proved(search(toy, threads=threads), toy)
    assert len({thread for _, thread, _ in toy.tasks()}) == threads + 1


def test_an_easy_search_stays_in_the_calling_thread(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "ALONE_BEFORE_THREADS", 60)
    toy = Toy(bits=3, log=tmp_path / "log")
    assert_proved(search(toy), toy)
    assert {int(thread) for _, thread, _ in toy.tasks()} == {threading.get_ident()}


def test_nothing_to_search_is_a_proof_of_nothing():
    assert run(Toy(), [], None) == runner.Outcome(None, -math.inf, "optimal", 0)


def test_a_given_candidate_is_kept_when_others_only_equal_it():
    toy = Toy(bits=6)
    given = Incumbent(toy.scores.max(), np.zeros(6, np.int32))
    assert search(toy, given).incumbent is given


def test_a_question_asked_again_keeps_its_answer_among_tied_optima():
    class Tied(Toy):
        fingerprint = "tied"
        scores = np.arange(2**7) % 9 / 9

    toy = Tied(bits=7)
    halves = [toy.partition([0]), toy.partition([1])]
    answers = [run(toy, order, None, threads=2) for order in (halves, halves[::-1], toy.roots())]
    assert len({tuple(answer.incumbent.cell) for answer in answers}) == 1


def test_progress_only_tightens_and_is_always_true(monkeypatch):
    monkeypatch.setattr(runner, "_PROGRESS_SECONDS", 0)
    monkeypatch.setattr(runner.Threads, "shortest_slice", lambda *_: 0.02)
    toy, seen = Toy(bits=9), []
    search(toy, threads=2, on_progress=lambda best, bound: seen.append((best, bound)))
    scores = [best.score for best, _ in seen if best]
    bounds = [bound for _, bound in seen]
    assert scores == sorted(scores)
    assert bounds == sorted(bounds, reverse=True)
    assert len(set(bounds)) > 3
    assert bounds[-1] >= toy.scores.max() >= scores[-1]


@pytest.mark.parametrize("seconds", [-1, 0.01, 0.1])
def test_a_time_limit_leaves_a_true_bound(seconds):
    outcome = search(ENDLESS, deadline=time.monotonic() + seconds)
    assert outcome.status == "time_limit"
    assert outcome.bound > ENDLESS.scores.max()


def test_cancel_ends_the_search_and_its_threads():
    cancel = threading.Event()
    outcome = search(ENDLESS, cancel=cancel, on_progress=lambda best, _: best and cancel.set())
    assert outcome.status == "cancelled"
    assert outcome.bound > ENDLESS.scores.max() >= outcome.incumbent.score
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("search_")]


def interrupt(best, _):
    if best:
        raise KeyboardInterrupt


def test_ctrl_c_returns_the_best_so_far():
    outcome = search(ENDLESS, on_progress=interrupt)
    assert outcome.status == "cancelled"
    assert outcome.bound > ENDLESS.scores.max() >= outcome.incumbent.score


def test_a_fault_in_a_task_is_raised(monkeypatch):
    monkeypatch.setattr(runner, "ALONE_BEFORE_THREADS", 0)
    monkeypatch.setattr(toy_search.Walk, "learn", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        search(Toy())


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_a_senseless_thread_count_is_refused(threads):
    with pytest.raises(ExplorerError, match="threads must be"):
        search(Toy(), threads=threads)


def test_a_crowded_frontier_stops_growing(monkeypatch):
    def most_waiting():
        toy, most = Toy(bits=11, pause=0), 0
        left = frontier.Frontier(toy.roots(), None)
        while left.queue:
            walk = toy_search.Walk(toy, left.lend(0, 1), left.score)
            walk.work(seconds=0)
            left.settle(0, walk.result())
            most = max(most, len(left.queue))
        assert left.score == toy.scores.max()
        return most

    assert most_waiting() > 500
    monkeypatch.setattr(frontier, "_ROOM", 20 * frontier._size(Toy(bits=11).roots()[0]))
    assert most_waiting() <= 20 + 11 + 1


def test_a_search_resumes_from_its_checkpoint_without_repeating_work(tmp_path, monkeypatch):
    monkeypatch.setattr(runner.Prober, "start", lambda *_: None)  # Probes do repeat work.
    toy, path = Toy(bits=9), tmp_path / "search.npz"
    first = search(toy, checkpoint=path, threads=1, on_progress=interrupt)
    second = search(toy, checkpoint=path)
    assert first.status == "cancelled"
    assert_proved(second, toy)
    assert second.nodes < 2**9 - 1
    third = search(toy, checkpoint=path)
    assert_proved(third, toy)
    assert third.nodes == 0
    assert list(tmp_path.iterdir()) == [path]


def test_a_checkpoint_written_mid_search_holds_the_work_in_flight(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "CHECKPOINT_SECONDS", 0)
    toy, path, copies = Toy(bits=9), tmp_path / "search.npz", []
    search(toy, checkpoint=path, threads=2, on_progress=lambda *_: copies.append(path.read_bytes()))
    path.write_bytes(copies[0])
    assert_proved(search(Toy(bits=9, pause=0), checkpoint=path), toy)


def test_a_checkpoint_of_format_1_still_resumes(tmp_path):
    toy, path = Toy(pause=0), tmp_path / "search.npz"
    path.write_bytes((FIXTURES / "checkpoint-1.npz").read_bytes())
    outcome = search(toy, checkpoint=path)
    assert_proved(outcome, toy)
    assert 0 < outcome.nodes < 2**8 - 1


def test_other_files_are_refused_and_left_alone(tmp_path):
    toy, path = Toy(pause=0), tmp_path / "search.npz"
    saved = (FIXTURES / "checkpoint-1.npz").read_bytes()
    np.savez(path, checkpoint_version=3, question="")
    for content, problem, roots, cause in [
        (path.read_bytes(), toy, toy.roots(), "format 3"),
        (saved, Toy(seed=1), toy.roots(), "another model, goal or limits"),
        (saved, toy, [toy.partition([0])], "another model, goal or limits"),
        (saved[:-30], toy, toy.roots(), "damaged"),
        (b"a,b\n1,2\n", toy, toy.roots(), "not a checkpoint"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ExplorerError, match=cause):
            run(problem, roots, None, checkpoint=path)
        assert path.read_bytes() == content


def test_a_damaged_checkpoint_is_refused_or_harmless(tmp_path):
    toy, path = Toy(bits=4, pause=0), tmp_path / "search.npz"
    search(toy, checkpoint=path, deadline=0)
    saved, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for position in rng.integers(len(saved), size=80):
        path.write_bytes(saved[:position] + rng.bytes(1) + saved[position + 1 :])
        try:
            assert_proved(search(toy, checkpoint=path), toy)
        except ExplorerError:
            refused += 1
    assert refused


def test_a_checkpoint_that_cannot_be_written_fails_before_the_search(tmp_path):
    toy = Toy(log=tmp_path / "log")
    with pytest.raises(ExplorerError, match="Cannot write"):
        search(toy, checkpoint=tmp_path / "absent" / "search.npz")
    assert not toy.log.exists()


@pytest.mark.parametrize("seconds", [0, 600])
def test_a_checkpoint_that_stops_being_writable_loses_no_answer(
    seconds, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(runner, "CHECKPOINT_SECONDS", seconds)
    toy, folder = Toy(), tmp_path / "disk"
    folder.mkdir()

    def unplug(*_):
        shutil.rmtree(folder, ignore_errors=True)

    assert_proved(search(toy, checkpoint=folder / "search.npz", on_progress=unplug), toy)
    assert caplog.text.count("The checkpoint is not up to date. Cannot write") == 1
