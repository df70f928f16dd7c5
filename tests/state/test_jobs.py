import threading

from ensemble_explorer.state.jobs import JOBS_PER_PROCESS, JOBS_PER_VISITOR, Jobs
from ensemble_explorer.support.errors import DataError


def until_cancelled(started):
    def work(job):
        started.release()
        assert job.cancel.wait(30)
        return "stopped"

    return work


def test_stopping_delivers_the_result_and_replacing_does_not():
    jobs, heard, started = Jobs(print), [], threading.Semaphore(0)
    jobs.run("a", until_cancelled(started), lambda _: heard.append("replaced"))
    assert started.acquire(timeout=30)
    jobs.run("a", until_cancelled(started), heard.append)
    assert started.acquire(timeout=30)
    jobs.stop("a")
    assert jobs.wait(30)
    assert heard == ["stopped"]
    assert not jobs.is_running("a")


def test_a_failure_becomes_one_line(caplog):
    def refuse(_):
        raise DataError("No rows.")

    messages = []
    jobs = Jobs(messages.append)
    for work in (refuse, lambda _: 1 / 0):
        jobs.run("a", work, print)
        assert jobs.wait(30)
    assert messages[0] == "No rows."
    assert "division" not in messages[1]
    assert "ZeroDivisionError" in caplog.text


def test_visitors_and_the_process_have_limits_and_closing_frees_them():
    visitors = [Jobs(print) for _ in range(JOBS_PER_PROCESS)]
    started, heard = threading.Semaphore(0), []

    def start(jobs, expected):
        for key in range(JOBS_PER_VISITOR + 2):
            jobs.run(str(key), until_cancelled(started), heard.append)
        assert all(started.acquire(timeout=30) for _ in range(expected))
        assert not started.acquire(blocking=False)

    free = JOBS_PER_PROCESS
    for jobs in visitors:
        start(jobs, min(free, JOBS_PER_VISITOR))
        free = max(free - JOBS_PER_VISITOR, 0)
    for jobs in visitors:
        jobs.close()
    assert all(jobs.wait(30) for jobs in visitors)
    assert heard == []
