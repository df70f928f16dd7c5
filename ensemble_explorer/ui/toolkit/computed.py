"""A view of something that can take too long to compute between two frames."""

from collections.abc import Hashable
from typing import Any

import param

from ...state.explorer import ExplorerState
from ...support.markup import h
from .view import View


class ComputedView(View):
    """Computes in the background, and shows the last answer until the next is ready.

    A subclass gives `question`, `compute` and `present`. Work in progress is left to finish, so
    the view keeps up with a drag as well as it can.
    """

    least_height = 480
    answer: Any = None
    _asked: Hashable = None
    _failure = ""

    @param.depends("state.point", "state.output")
    def question(self) -> Hashable:
        """All that the answer depends on; None if there is nothing to compute.

        Its ``param.depends`` say when the view is redrawn.
        """
        raise NotImplementedError

    def compute(self, question: Any) -> Any:
        """The answer. It runs on another thread, so it reads only the question and the model."""
        raise NotImplementedError

    def present(self, answer: Any) -> Any:
        """The elements for the newest answer, which is None if there is no question."""
        raise NotImplementedError

    def __init__(self, state: ExplorerState, **params: Any) -> None:
        super().__init__(state, **params)
        self.refresh()  # The answer may have come before there was a surface to redraw.

    @param.depends("question")
    def render(self) -> Any:
        question, jobs, key = self.question(), self.state.jobs, str(self.name)
        if question is None:
            return self.present(None)
        if question != self._asked and not jobs.is_running(key):
            self._asked = question
            jobs.run(key, lambda _: self.compute(question), self._receive, failed=self._fail)
        if self.answer is None:
            return h("p.empty", self._failure or "Working it out…", role="status")
        return h(".view", self.present(self.answer), aria_busy=jobs.is_running(key))

    def _receive(self, answer: Any) -> None:
        self.answer = answer
        self.refresh()

    def _fail(self, message: str) -> None:
        self._failure = message
        self._receive(None)
