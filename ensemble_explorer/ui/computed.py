"""A view of something that can take too long to compute between two frames."""

from collections.abc import Hashable
from typing import Any

import panel as pn
import param

from ..state.explorer import ExplorerState
from ..support.markup import h
from .surface import Actions, Surface


class ComputedView(pn.viewable.Viewer):
    """Computes in the background, and shows the last answer until the next is ready.

    A subclass gives `_question`, `_compute` and `_show`. Work in progress is left to finish, so
    the view keeps up with a drag as well as it can.
    """

    active: Any = param.Boolean(True, doc="Whether it is in sight. If not, nothing is computed.")

    def __init__(self, state: ExplorerState, actions: Actions, **params: Any) -> None:
        super().__init__(**params)
        self.state = state
        self._asked: Hashable = None
        self._answer: Any = None
        self._failure = ""
        self._surface: Surface | None = None
        self._surface = Surface(
            self._render,
            actions,
            guard=state.reporting,
            css=["analysis.css"],
            sizing_mode="stretch_both",
            min_height=480,
        )
        state.param.watch(self._refresh, ["point", "output", "locked", "hidden", "row"])
        self.param.watch(self._refresh, "active")
        self._refresh()

    def __panel__(self) -> Any:
        return self._surface

    def _question(self) -> Hashable:
        """All that the answer depends on; None if there is nothing to compute."""
        raise NotImplementedError

    def _compute(self, question: Any) -> Any:
        """The answer. It runs on another thread, so it reads only the question and the model."""
        raise NotImplementedError

    def _show(self, answer: Any) -> Any:
        """The elements for the newest answer, which is None if there is no question."""
        raise NotImplementedError

    def _refresh(self, *_: Any) -> None:
        if self.active and self._surface:
            self._surface.refresh()

    def _render(self) -> Any:
        question, key = self._question(), f"view {id(self)}"
        if question is None:
            return self._show(None)
        if self._surface and question != self._asked and not self.state.jobs.is_running(key):
            self._asked = question
            self.state.jobs.run(
                key, lambda _: self._compute(question), self._receive, failed=self._fail
            )
        if self._answer is None:
            return h("p.empty", self._failure or "Working it out…", role="status")
        return h(".view", self._show(self._answer), aria_busy=self.state.jobs.is_running(key))

    def _receive(self, answer: Any) -> None:
        self._answer = answer
        self._refresh()

    def _fail(self, message: str) -> None:
        self._failure = message
        self._receive(None)
