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
from ..connection import Connection
from ..prediction.view import PredictionView
from ..search.view import SearchPanel
from ..tabs import VIEWS
from ..toolkit.elements import icon_button, slot
from ..toolkit.notice import notice
from ..toolkit.surface import Actions, Surface
from ..toolkit.view import View
from .address import AddressBar

_GRID = beside(__file__, "grid.css")
# In pixels. The style sheets fold the page at the same width.
_COMPACT, _SIDE_BY_SIDE = 820, 2200
_SHORTEST, _NOTEBOOK_HEIGHT = 320, 760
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
    menu: pn.viewable.Viewable | pn.viewable.Viewer | None = None,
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
    menu : Panel object, optional
        Shown at the right end of the header.

    Returns
    -------
    Explorer
        Its ``state`` holds the point, locks and limits.

    Examples
    --------
    >>> explorer = ee.explore(ee.demo())
    >>> explorer.state.point = {"cement": 300}
    >>> explorer.state.view = "rules"
    >>> explorer.close()
    """
    seconds = TIME_LIMIT if time_limit is None else time_limit
    state = ExplorerState(load(model, data), client=client, time_limit=seconds)
    return Explorer(state, theme=theme, height=height, home=home, menu=menu)


class Explorer(View):
    """Every view of one `ExplorerState`, on one screen. See `explore`.

    Attributes
    ----------
    state : ExplorerState
    features : FeatureView
    search : SearchPanel

    Examples
    --------
    >>> explorer = ee.Explorer(ee.ExplorerState(ee.demo()), theme="dark")
    >>> explorer.view("heatmap").state is explorer.state
    True
    >>> explorer.close()
    """

    theme = param.Selector[str](objects=list(_SCHEMES))
    width = param.Integer(1440, bounds=(0, None), doc="In pixels, as the browser reports it.")

    css = beside(__file__, "shell.css")

    def __init__(
        self,
        state: ExplorerState,
        *,
        theme: str | None = None,
        height: int | None = None,
        home: str | None = None,
        menu: pn.viewable.Viewable | pn.viewable.Viewer | None = None,
    ) -> None:
        page = pn.state.curdoc
        served = page is not None and page.session_context is not None
        usual = "dark" if pn.config.theme == "dark" else "auto" if served else "light"
        if theme is not None and theme not in _SCHEMES:
            raise ExplorerError(f"There is no theme {theme!r}; {suggestion(theme, _SCHEMES)}")
        self._home, self._menu = home, [] if menu is None else [pn.panel(menu)]
        self._height = height or (None if served else _NOTEBOOK_HEIGHT)
        self._views: dict[str, View] = {}
        self._slots: dict[str, pn.Column] = {}
        self._last_opened: dict[str, str] = {}
        self._tabs: dict[str, list[str]] = {}
        for name, entry in VIEWS.items():
            if state.model.data is not None or not entry.needs_data:
                self._tabs.setdefault(entry.tab, []).append(name)
        state.param.view.objects, state.param.view.check_on_set = list(VIEWS), True
        super().__init__(state, theme=theme or usual)
        self._apply_theme()
        self._arrange()
        state.remember("page", self, "theme")
        owner = _address_owners.get(id(page))
        if served and (owner is None or owner.jobs.closed):
            _address_owners[id(page)] = state
            self.body.extend([AddressBar(state), Connection()])

    def __panel__(self) -> pn.Column:
        return self.body

    def build(self) -> pn.Column:
        self.features, self.search = self.view("features"), SearchPanel(self.state)
        self._prediction = PredictionView(self.state)
        self._stage = pn.Row(sizing_mode="stretch_both", margin=0)
        areas = {
            "header": self.surface(self.render, sizing_mode="stretch_width", parts=self._menu),
            "stage": self._stage,
            "prediction": self._prediction.body,
            "search": self.search.body,
        }
        for name, part in areas.items():
            part.styles = {"grid-area": name, "min-width": "0", "min-height": "0"}
        grid = pn.Column(*areas.values(), sizing_mode="stretch_both", stylesheets=[_GRID], margin=0)
        return pn.Column(
            grid,
            notice(self.state),
            sizing_mode="stretch_width" if self._height else "stretch_both",
            height=self._height,
            min_height=min(self._height or _SHORTEST, _SHORTEST),
            margin=0,
        )

    def actions(self) -> Actions:
        state = self.state
        return {
            "view": lambda name: state.param.update(view=name, step=None),
            "undo": state.undo,
            "redo": state.redo,
            "reset": state.reset,
            "theme": lambda name: self.param.update(theme=name),
            "resize": lambda width: self.param.update(width=width),
        }

    def close(self) -> None:
        """Stop all background work. A served tab does this by itself when it goes."""
        self.state.jobs.close()

    def view(self, name: str) -> Any:
        """A view, by its name in ``state.view``."""
        if name not in VIEWS:
            raise ExplorerError(f"There is no view {name!r}; {suggestion(name, VIEWS)}")
        if name not in self._views:
            self._views[name] = VIEWS[name].build(self.state)
        return self._views[name]

    def _slot(self, name: str) -> pn.Column:
        """A view, under the choice of its tab's others if there are any."""
        column = pn.Column(
            self.view(name).body, sizing_mode="stretch_both", styles={"min-width": "0"}
        )
        if len(names := self._tabs.get(VIEWS[name].tab, [])) > 1:
            buttons = [
                h("button", VIEWS[one].label, aria_pressed=one == name, on_click=("view", one))
                for one in names
            ]
            switch = h(".switch", h(".choices", buttons, role="group"))
            wide: dict[str, Any] = {"css": self.css, "sizing_mode": "stretch_width"}
            column.insert(0, Surface(lambda: switch, self.actions(), **wide))
        return column

    @param.depends("state.view", "width")
    def _open_views(self) -> list[str]:
        if self.width < _SIDE_BY_SIDE:
            return [self.state.view]
        return ["features", "rules" if self.state.view == "features" else self.state.view]

    @param.depends("_open_views", watch=True)
    def _arrange(self) -> None:
        wanted = self._open_views()
        self._last_opened[VIEWS[self.state.view].tab] = self.state.view
        for name in wanted:
            if name not in self._slots:
                self._slots[name] = self._slot(name)
                self._stage.append(self._slots[name])
        for name, column in self._slots.items():
            column.visible = self._views[name].active = name in wanted
        for view in self._prediction, self.search, *self._views.values():
            view.compact = self.width < _COMPACT

    @param.depends("theme", watch=True)
    def _apply_theme(self) -> None:
        self.body.styles = {
            "container-type": "inline-size",
            "color-scheme": _SCHEMES[self.theme],
            "background": "light-dark(#f4f6f9, #11151c)",
        }

    @param.depends("_open_views", "theme", "state.can_undo", "state.can_redo")
    def render(self) -> Node:
        state, model = self.state, self.state.model
        open_tabs = {VIEWS[name].tab for name in self._open_views()}
        tabs = (
            h(
                "button",
                tab,
                aria_current="page" if tab in open_tabs else None,
                on_click=("view", self._last_opened.get(tab, names[0])),
            )
            for tab, names in self._tabs.items()
        )
        history = (
            icon_button(name, name.title(), on_click=(name,), disabled=not can, data_repeats=True)
            for name, can in (("undo", state.can_undo), ("redo", state.can_redo))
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
                history,
                h(
                    "button.quiet.reset",
                    icon("reset"),
                    h("span", "Reset"),
                    aria_label="Reset",
                    title="Back to the typical row, with nothing locked, limited or hidden",
                    on_click=("reset",),
                ),
                h("span.themes.auto" if self.theme == "auto" else "span.themes", themes),
                bool(self._menu) and slot(0),
            ),
            on_resize=("resize",),
        )
