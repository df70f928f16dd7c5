"""The base of every view."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import panel as pn
import param
from param.parameters import NoNone

from ...state.explorer import ExplorerState
from .notice import notice
from .surface import Actions, Surface


class View(pn.viewable.Viewer):
    """One part of the page, which also stands alone in any Panel layout.

    A subclass gives `render`, marked with the ``param.depends`` that it follows, and its
    `actions`. One that has several parts overrides `build` and makes each with `surface`.

    Attributes
    ----------
    body : panel.viewable.Viewable
        The view without a line for messages, which the shell has already.
    """

    state = param.ClassSelector(class_=ExplorerState, constant=True, allow_None=NoNone)
    active = param.Boolean(True, doc="Whether it is in sight. If not, it is not redrawn.")
    compact = param.Boolean(False, doc="Whether the page is as narrow as a phone's.")

    css: ClassVar[str] = ""
    least_height: ClassVar[int] = 0

    def __init__(self, state: ExplorerState, **params: Any) -> None:
        super().__init__(state=state, **params)
        self._surfaces: list[Surface] = []
        self.body = self.build()

    def __panel__(self) -> pn.Column:
        layout = {"sizing_mode": self.body.sizing_mode, "min_height": self.least_height}
        return pn.Column(self.body, notice(self.state), margin=0, **layout)

    def render(self) -> Any:
        """The view's elements; see `markup.h`."""
        raise NotImplementedError

    def actions(self) -> Actions:
        """What the elements' ``on_*`` attributes call; see `Surface`."""
        return {}

    def build(self) -> Any:
        """The view's Panel object. Whatever `render` needs is set up here first."""
        return self.surface(self.render, sizing_mode="stretch_both")

    def surface(
        self, render: Callable[..., Any], kind: type[Surface] = Surface, **layout: Any
    ) -> Any:
        """A part that is redrawn whenever a dependency of the method ``render`` changes."""
        surface = kind(render, self.actions(), guard=self.state.reporting, css=self.css, **layout)
        followed = self.param.method_dependencies(render.__name__)
        for owner in {one.inst for one in followed}:
            names = {one.name for one in followed if one.inst is owner}
            owner.param.watch(partial(self._redraw, surface), list(names))
        self._surfaces.append(surface)
        return surface

    def _redraw(self, surface: Surface, *_: Any) -> None:
        if self.active:
            surface.refresh()

    @param.depends("active", watch=True)
    def refresh(self) -> None:
        """Redraw every part."""
        for surface in self._surfaces:
            self._redraw(surface)
