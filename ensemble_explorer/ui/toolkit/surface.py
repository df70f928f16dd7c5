"""A piece of the page that Python describes and the browser only shows and listens to."""

import json
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import panel as pn
import param

from ...plots.notebook import prepare_notebook
from ...support.markup import THEME, beside, flatten

Actions = Mapping[str, Callable[..., Any]]
Guard = Callable[[], AbstractContextManager[Any]]

# What every surface runs. A subclass adds a `render` that calls `mount`.
SCRIPT = beside(__file__, "patch.js", "input.js")
_CSS = THEME + beside(__file__, "controls.css")


class Slide(NamedTuple):
    """One step of using a slider: a pointer ``at`` a share of its width, or a ``key``.

    Steps of one drag, or of one held key, share a ``gesture``. The last one is ``done``.
    """

    at: float | None
    key: str | None
    gesture: float
    done: bool


class Surface(pn.custom.JSComponent):
    """Shows what ``render()`` returns (see `markup.h`), and calls ``actions`` on input.

    An element's ``on_x=("name", *args)`` calls ``actions["name"](*args)``, adding for

    - ``on_click``, ``on_double``, ``on_escape`` (also a press outside a ``.popover``): nothing;
    - ``on_change`` (committed) and ``on_input`` (each keystroke): the text, or a tick's state;
    - ``on_submit``: a dict of the form's named fields;
    - ``on_slide``: a `Slide`;
    - ``on_pick`` (a click) and ``on_hover``: ``(x, y)`` as shares of the element's size, or
      None when the pointer leaves;
    - ``on_resize``: the element's width in pixels.

    The second click of a double click is ignored, as it may land on whatever took the first
    one's place, unless the element has ``data_repeats``.

    One message is in flight at a time, and of waiting drag steps only the newest is sent.
    The surface is rendered again after each action; call `refresh` for other reasons.

    Parameters
    ----------
    render : callable
    actions : mapping of name to callable
        Their arguments come from the browser, so they check them like any other input.
    guard : callable
        Gives the context in which actions run, usually ``state.reporting``.
    css : str
        Styles besides the theme.
    """

    tree = param.String("[]", doc="The elements, as JSON.")
    parts = pn.custom.Children(doc="Panel widgets and plots, each shown where its `slot` is.")

    _esm = SCRIPT + beside(__file__, "surface.js")

    def __init__(
        self,
        render: Callable[..., Any],
        actions: Actions,
        *,
        guard: Guard = nullcontext,
        css: str = "",
        **params: Any,
    ) -> None:
        prepare_notebook()
        if (page := pn.state.curdoc) is not None:
            # Without it a phone shrinks a desktop's layout. Panel's plain page has no such tag.
            viewport = {"viewport": "width=device-width, initial-scale=1"}
            page.template_variables.setdefault("meta", viewport)
        super().__init__(**{"margin": 0, "stylesheets": [_CSS, css], **params})
        self._describe, self._actions, self._guard = render, actions, guard
        self._acting = False
        self.refresh()

    def refresh(self, *_: Any) -> None:
        """Render again. It takes and ignores arguments, so that it can be a watcher."""
        if not self._acting:
            self._draw()

    def _draw(self) -> None:
        self._show(self._describe())

    def _show(self, *nodes: Any) -> None:
        self.tree = json.dumps(flatten(nodes), separators=(",", ":"), check_circular=False)

    def _handle_msg(self, data: Any) -> None:
        with pn.io.hold():
            try:
                self._acting = True
                self._act(data["event"], *data["call"])
            finally:
                self._acting = False
                try:
                    self._draw()
                finally:
                    # Without this the browser would wait before it sent anything more.
                    self._send_msg("done")

    def _act(self, event: str, name: str, *arguments: Any) -> None:
        if event == "slide":
            arguments = (*arguments[:-1], Slide(**arguments[-1]))
        # Looking around must not clear a message that the visitor has yet to read.
        with nullcontext() if event in ("hover", "resize") else self._guard():
            self._actions[name](*arguments)
