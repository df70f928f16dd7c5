"""The searches that a visitor starts, and what they have found so far."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import param

from ..model.constraints import Constraints
from ..model.features import Point
from ..search.progress import Progress
from ..search.questions import alternatives, best_by_changes, counterfactual, optimize
from ..search.results import SearchResult
from ..support.compiling import on_first_compilation
from .explorer import ExplorerState
from .jobs import Job

Goal = Literal["max", "min"]

_LONGEST_TRACE = 400


class Request(NamedTuple):
    """What was asked: the best value in a direction or, with a ``target``, the least change."""

    goal: Goal
    target: float | None
    output: str
    start: Point
    limits: Constraints
    row: int | None


class SearchState(param.Parameterized):
    """Runs one search at a time. Its answer is the explorer's ``result``."""

    question: Any = param.ClassSelector(class_=Request)
    running: Any = param.Boolean(False)
    stopping: Any = param.Boolean(False, doc="Whether a search has been told to stop.")
    compiling: Any = param.Boolean(False, doc="Whether the search had to wait for the compiler.")
    trace: Any = param.Parameter((), doc="The search's `Progress` so far, oldest first.")
    answer: Any = param.Parameter(doc="The `SearchResult` for the question.")
    variety: Any = param.Selector(objects=[None, "fewer", "alternatives"])
    variants: Any = param.Parameter(doc="The results of that variety; None until they are found.")

    def __init__(self, explorer: ExplorerState) -> None:
        super().__init__()
        self.explorer = explorer

    def ask(self, goal: Goal, target: float | None = None) -> None:
        """Search from the current point, within the current locks and limits."""
        explorer = self.explorer
        asked = Request(
            goal, target, explorer.output, explorer.point, explorer.constraints, explorer.row
        )
        find: Callable[..., Any]
        if target is None:
            find = partial(optimize, explorer.model, asked.limits, goal=goal, start=asked.start)
        else:
            bound: dict[str, Any] = {"at_least" if goal == "max" else "at_most": target}
            find = partial(
                counterfactual,
                explorer.model,
                asked.start,
                asked.limits,
                costs=explorer.costs,
                **bound,
            )

        def work(job: Job) -> SearchResult:
            with on_first_compilation(lambda: job.report(None)):
                found = find(output=asked.output, progress=job.report, **self._run_options(job))
            return _ready_to_show(found)

        self.dismiss()
        self.param.update(question=asked, running=True, stopping=False, compiling=False)
        explorer.jobs.run("search", work, self._finish, progress=self._note, failed=self._fail)

    def _run_options(self, job: Job) -> dict[str, Any]:
        return {
            "cancel": job.cancel,
            "client": self.explorer.client,
            "time_limit": self.explorer.jobs.time_limit,
            # One core is left for the page.
            "threads": max(1, (os.cpu_count() or 1) - 1),
        }

    def _note(self, progress: Progress | None) -> None:
        if progress is None:
            self.compiling = True
            return
        kept = self.trace if len(self.trace) < _LONGEST_TRACE else self.trace[::2]
        self.trace = (*kept, progress)

    def _finish(self, answer: SearchResult) -> None:
        self.explorer.result = answer
        self.param.update(answer=answer, running=False)

    def _fail(self, message: str) -> None:
        self.dismiss()
        self.explorer.tell(message)

    def ask_again(self) -> None:
        """Put the same question from where the visitor now is, within the present limits."""
        if self.question is not None:
            self.explorer.output = self.question.output
            self.ask(self.question.goal, self.question.target)

    def release_blocker(self) -> None:
        """Lift the limit that is most in the way of the target, and try again."""
        if self.answer is not None and self.answer.blocker:
            self.explorer.constraints = self.answer.blocker.limits
            self.ask_again()

    def keep_unchanged(self, feature: str) -> None:
        """Lock a feature where the search started, and look for the best without it."""
        if (asked := self.question) is not None:
            locks = {**asked.limits.locked, feature: asked.start[feature]}
            limits = replace(asked.limits, locked=locks)
            # The answer may have been applied since, and its other changes must not stick.
            self.explorer.change(point=asked.start, constraints=limits, gesture=object())
            self.ask_again()

    def cancel(self) -> None:
        """Stop searching, and keep the best that was found."""
        self.stopping = True
        self.explorer.jobs.stop("search")
        self.explorer.jobs.stop("variants")

    def dismiss(self) -> None:
        """Forget the question and its answers."""
        self.explorer.jobs.drop("search")
        self.explorer.jobs.drop("variants")
        self.param.update(
            question=None, running=False, trace=(), answer=None, variety=None, variants=None
        )
        self.explorer.result = None

    def vary(self, variety: str | None) -> None:
        """Look for the best with "fewer" changes, or for "alternatives" to the answer."""
        explorer, asked = self.explorer, self.question
        explorer.jobs.drop("variants")
        self.param.update(variety=variety, variants=None, stopping=False)
        explorer.result = self.answer
        if variety is None or self.answer is None:
            return
        find: Callable[..., Any]
        if variety == "fewer":
            find = partial(
                best_by_changes,
                explorer.model,
                asked.start,
                asked.limits,
                goal=asked.goal,
                output=asked.output,
            )
        else:
            find = partial(alternatives, explorer.model, self.answer)

        def fail(message: str) -> None:
            self.variety = None
            explorer.tell(message)

        explorer.jobs.run(
            "variants",
            lambda job: list(map(_ready_to_show, find(**self._run_options(job)))),
            lambda found: self.param.update(variants=found),
            failed=fail,
        )

    @property
    def options(self) -> list[SearchResult]:
        """The answer among its variants, for the visitor to choose from."""
        found = [self.answer, *(self.variants or ())]
        if self.variety != "fewer":
            return found
        # Allowing one more change often does not help, which repeats a result.
        by_count = {len(result.changes): result for result in reversed(found)}
        return [by_count[count] for count in sorted(by_count) if count <= len(self.answer.changes)]

    @property
    def best_point(self) -> Point | None:
        """The point on show: the result's, or the best so far of a search that still runs."""
        if self.explorer.result is not None:
            return self.explorer.result.point
        return self.trace[-1].point if self.trace else None

    @property
    def outdated(self) -> str | None:
        """Why the answer no longer fits what is on the page, if it does not."""
        if self.question.row != self.explorer.row:
            return "This was found for another row."
        if self.question.limits != self.explorer.constraints:
            return "The locks or limits have changed since."
        return None

    def apply(self) -> None:
        """Move to `best_point`."""
        if self.best_point is not None:
            # As a gesture, so that the cards stay put and their handles are seen to move.
            self.explorer.change(point=self.best_point, gesture=object())


def _ready_to_show(result: SearchResult) -> SearchResult:
    """Work out a result's lazy parts now, off the page's thread."""
    _ = result.leeway, result.realistic, result.start_prediction
    return result
