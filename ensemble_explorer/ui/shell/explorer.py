"""The whole explorer: tabs for the views, beside the prediction and the search."""

from typing import Any, Literal
from weakref import WeakValueDictionary

import panel as pn
import param

from ...importers.loading import load
from ...state.explorer import ExplorerState
from ...state.jobs import TIME_LIMIT
from ...support.errors import ExplorerError, suggestion
from ...support.icons import icon
from ...support.markup import Node, beside, h
from ..features.view import FeatureView
from ..prediction.view import PredictionView
from ..search.view import SearchPanel
from ..tabs import VIEWS
from ..toolkit.elements import icon_button
from ..toolkit.notice import notice
from ..toolkit.surface import Surface
from .address import AddressBar

_SIDE_BY_SIDE = 2200
_NOTEBOOK_HEIGHT = 760
_SCHEMES = {"auto": "light dark", "light": "light", "dark": "dark"}

# A page has one address, which goes to its first explorer.
_address_owners: WeakValueDictionary[int, ExplorerState] = WeakValueDictionary()


def explore(
    model: Any,
    data: Any = None,
    *,
    client: Any = None,
    time_limit: float | None = None,
    theme: Literal["auto", "light", "dark"] | None = None,
    height: int | None = None,
    home: str | None = None,
) -> Explorer:
    """Open a model in the explorer, which shows in a notebook and has ``.servable()``.

    Parameters
    ----------
    model, data
        A `Model`, or whatever `load` takes.
    client : distributed.Client, optional
        Where searches run; local threads by default.
    time_limit : float, optional
        The seconds after which a search returns its best so far; 60 by default.
    theme : {"auto", "light", "dark"}, optional
        A served page follows the visitor's system, and a notebook follows Panel's theme.
    height : int, optional
        In pixels. A served page fills its window, and a notebook cell takes 760.
    home : str, optional
        The address of an "All models" link in the header.

    Returns
    -------
    Explorer
        Its ``state`` holds the point, locks and limits.
    """
    seconds = TIME_LIMIT if time_limit is None else time_limit
    state = ExplorerState(load(model, data), client=client, time_limit=seconds)
    return Explorer(state, theme=theme, height=height, home=home)


class Explorer(pn.viewable.Viewer):
    """Every view of one `ExplorerState`, on one screen. See `explore`.

    Attributes
    ----------
    state : ExplorerState
    features : FeatureView
    search : SearchPanel
    """

    theme: Any = param.Selector(objects=list(_SCHEMES))

    def __init__(
        self,
        state: ExplorerState,
        *,
        theme: str | None = None,
        height: int | None = None,
        home: str | None = None,
    ) -> None:
        page = pn.state.curdoc
        served = page is not None and page.session_context is not None
        usual = "dark" if pn.config.theme == "dark" else "auto" if served else "light"
        if theme is not None and theme not in _SCHEMES:
            raise ExplorerError(f"There is no theme {theme!r}; {suggestion(theme, _SCHEMES)}")
        super().__init__(theme=theme or usual)
        self.state, self._home, self._width = state, home, 0
        self._tabs: dict[str, list[str]] = {}
        self._last_opened: dict[str, str] = {}
        for name, entry in VIEWS.items():
            if state.model.data is not None or not entry.needs_data:
                self._tabs.setdefault(entry.tab, []).append(name)
        state.param.view.objects, state.param.view.check_on_set = list(VIEWS), True
        self.features, self.search = FeatureView(state), SearchPanel(state)
        self._views: dict[str, Any] = {"features": self.features}
        self._slots = {"features": self.features.body}
        self._header = Surface(
            self._render_header,
            {
                "view": lambda name: state.param.update(view=name, step=None),
                "undo": state.undo,
                "redo": state.redo,
                "reset": state.reset,
                "theme": lambda name: self.param.update(theme=name),
                "resize": self._resize,
            },
            guard=state.reporting,
            css=beside(__file__, "shell.css"),
            sizing_mode="stretch_width",
        )
        self._stage = pn.Row(self.features.body, sizing_mode="stretch_both", margin=0)
        self._sidebar = pn.Column(
            PredictionView(state).body, self.search.body, width=348, sizing_mode="stretch_height"
        )
        height = height or (None if served else _NOTEBOOK_HEIGHT)
        self._layout = pn.Column(
            self._header,
            pn.Row(self._stage, self._sidebar, sizing_mode="stretch_both"),
            notice(state),
            sizing_mode="stretch_width" if height else "stretch_both",
            height=height,
            min_height=min(height or 520, 520),
            margin=0,
        )
        owner = _address_owners.get(id(page))
        if served and (owner is None or owner.jobs.closed):
            _address_owners[id(page)] = state
            self._layout.append(AddressBar(state))
        self._apply_theme()
        self.param.watch(self._apply_theme, "theme")
        state.param.watch(self._arrange, "view")
        state.param.watch(self._header.refresh, ["point", "constraints", "hidden", "costs"])

    def __panel__(self) -> pn.Column:
        return self._layout

    def close(self) -> None:
        """Stop all background work. A served tab does this by itself when it goes."""
        self.state.jobs.close()

    def view(self, name: str) -> Any:
        """A tab's view, by its name in ``state.view``."""
        if name not in VIEWS:
            raise ExplorerError(f"There is no view {name!r}; {suggestion(name, VIEWS)}")
        if name not in self._views:
            self._views[name] = VIEWS[name].build(self.state)
        return self._views[name]

    def _slot(self, name: str) -> pn.Column:
        """A view, under the choice of its tab's others if there are any."""
        names = self._tabs.get(VIEWS[name].tab, [])
        choices = [
            h("button", VIEWS[one].label, aria_pressed=one == name, on_click=("view", one))
            for one in names
        ]
        switch = Surface(
            lambda: h(".switch", h(".choices", choices, role="group")),
            {"view": lambda name: self.state.param.update(view=name)},
            css=beside(__file__, "shell.css"),
            sizing_mode="stretch_width",
        )
        return pn.Column(
            *[switch] * (len(names) > 1), self.view(name).body, sizing_mode="stretch_both"
        )

    def _open_views(self) -> list[str]:
        if self._width < _SIDE_BY_SIDE:
            return [self.state.view]
        return ["features", "rules" if self.state.view == "features" else self.state.view]

    def _arrange(self, *_: Any) -> None:
        wanted = self._open_views()
        self._last_opened[VIEWS[self.state.view].tab] = self.state.view
        for name in wanted:
            if name not in self._slots:
                self._slots[name] = self._slot(name)
                self._stage.append(self._slots[name])
        for name, slot in self._slots.items():
            slot.visible = name in wanted
            if "active" in self._views[name].param:
                self._views[name].active = name in wanted
        self._header.refresh()

    def _resize(self, width: int) -> None:
        self._width = width
        self._sidebar.width = 316 if width < 1340 else 348 if width < 1900 else 400
        self._arrange()

    def _apply_theme(self, *_: Any) -> None:
        self._layout.styles = {
            "color-scheme": _SCHEMES[self.theme],
            "background": "light-dark(#f4f6f9, #11151c)",
        }
        self._header.refresh()

    def _render_header(self) -> Node:
        state, model, open_views = self.state, self.state.model, self._open_views()
        tabs = (
            h(
                "button",
                tab,
                aria_current="page" if any(VIEWS[v].tab == tab for v in open_views) else None,
                on_click=("view", self._last_opened.get(tab, names[0])),
            )
            for tab, names in self._tabs.items()
        )
        # With "auto" only the browser knows the theme, so a style sheet hides one of the two.
        themes = (
            icon_button("theme", f"Use the {name} theme", on_click=("theme", name), data_theme=name)
            for name in ("dark", "light")
            if name != self.theme
        )
        return h(
            "header.bar",
            h(
                ".row.brand",
                h("span.logo", h("i"), h("i"), h("i"), title="Ensemble Explorer"),
                h("h1.clip", model.name, title=model.name),
                self._home and h("a.small", "All models", href=self._home),
            ),
            h("nav", tabs, aria_label="Views"),
            h(
                ".row.history",
                icon_button("undo", "Undo", on_click=("undo",), disabled=not state.can_undo),
                icon_button("redo", "Redo", on_click=("redo",), disabled=not state.can_redo),
                h(
                    "button.quiet",
                    icon("reset"),
                    "Reset",
                    title="Back to the typical row, with nothing locked, limited or hidden",
                    on_click=("reset",),
                ),
                h("span.themes.auto" if self.theme == "auto" else "span.themes", themes),
            ),
            on_resize=("resize",),
        )
