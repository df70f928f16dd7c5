"""The page's tabs. A new one is a folder with a `View`, and a line here."""

from collections.abc import Callable
from typing import NamedTuple

from ..state.explorer import ExplorerState
from .explain.heatmap import HeatMapView
from .explain.similar import SimilarRowsView
from .explain.waterfall import WaterfallView
from .features.view import FeatureView
from .rows.view import RowsView
from .rules.view import RuleView
from .scenarios.view import ScenarioView
from .toolkit.view import View
from .trust.view import TrustView


class Entry(NamedTuple):
    """A view's place on the page. Views that share a ``tab`` are told apart by their ``label``.

    A view is built when it is first opened, but imported long before: a browser knows only the
    components that existed when it was served.
    """

    build: Callable[[ExplorerState], View]
    tab: str
    label: str = ""
    needs_data: bool = False


# By their names in ``state.view``.
VIEWS = {
    "features": Entry(FeatureView, "Inputs"),
    "waterfall": Entry(WaterfallView, "Explain", "Why this value"),
    "heatmap": Entry(HeatMapView, "Explain", "Two inputs"),
    "similar": Entry(SimilarRowsView, "Explain", "Similar rows", needs_data=True),
    "rules": Entry(RuleView, "Rules"),
    "trust": Entry(TrustView, "Trust"),
    "rows": Entry(RowsView, "Whole table"),
    "scenarios": Entry(ScenarioView, "Scenarios"),
}
