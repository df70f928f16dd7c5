"""A trade-off between two goals: what each step up in one costs in the other."""

from typing import NamedTuple

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np

from ..advice.trade_offs import Front
from ..model.features import Feature
from ..model.outputs import Output
from ..model.query import formula_of
from ..support.errors import DataError
from ..support.markup import Node, beside, h
from ..support.numbers import Floats, format_number, round_numbers
from ..wording.searches import capitalised, subject
from .axis import short_number
from .notebook import prepare_notebook
from .shapes import HIGHER
from .svg import Frame, to_svg
from .ticks import Tick
from .words import literal, titled

FRONT_CSS = beside(__file__, "trade_offs.css")

_TICK_ROOM = 56


class _Side(NamedTuple):
    """One goal along one axis. A chance is in per cent."""

    title: str
    values: Floats
    is_maximised: bool
    is_output: bool

    @property
    def ends(self) -> tuple[float, float]:
        low, high = self.values.min(), self.values.max()
        room = (high - low) / 16 or abs(high) / 10 or 1.0
        return low - room, high + room

    def ticks(self, most: int) -> list[tuple[float, str]]:
        low, high = self.ends
        values = round_numbers(low, high, most + 1)
        texts = [short_number(value) for value in values]
        if len(set(texts)) < len(texts):
            texts = [format_number(value, 10) for value in values]
        return [((v - low) / (high - low), text) for v, text in zip(values, texts, strict=True)]


def _sides(front: Front) -> list[_Side]:
    """Across and up. A prediction runs up, against what is spent on it."""
    model, sides = front.model, []
    named: list[Feature | Output] = [*model.output_info, *model.features]
    things = {thing.name: thing for thing in named}
    columns = np.reshape(front.values, (-1, 2)).T
    for (formula, goal), values in zip(front.goals.items(), columns, strict=True):
        title, expression = capitalised(subject(model, formula)), formula_of(formula, model)
        name = next(iter(expression.weights))
        thing = things.get(str(name)) if expression.weights == {name: 1} else None
        thing = None if expression.constant else thing
        if isinstance(thing, Output) and thing.probability:
            title, values = f"{title} (%)", 100 * values
        elif thing:
            title = titled(thing)
        sides.append(_Side(title, values, goal == "max", isinstance(thing, Output)))
    return sorted(sides, key=lambda side: side.is_output)


def front_chart(front: Front) -> hv.Overlay:
    """A dot for each setting, on the steps that bound what can be had."""
    across, up = _sides(front)
    dots = np.column_stack([across.values, up.values])
    ordered = dots[np.argsort(across.values)]
    # Between two dots, only the one that is worse in height is within reach.
    corners = np.repeat(ordered, 2, axis=0)
    xs, ys = corners[1:, 0], corners[:-1, 1]
    if across.is_maximised:
        xs, ys = corners[:-1, 0], corners[1:, 1]
    axes = [hv.Dimension(n, label=literal(s.title)) for n, s in (("x", across), ("y", up))]
    return hv.Curve((xs, ys), *axes) * hv.Points(dots, axes)


def plot_trade_off(front: Front) -> hv.Overlay:
    """The settings of a `trade_off`, as a dot each.

    Examples
    --------
    >>> goals = {"strength": "max", "cost = 0.11 * cement": "min"}
    >>> front = ee.trade_off(ee.demo(), goals, ee.Constraints(free=["cement"]))
    >>> len(ee.plot_trade_off(front).Points.I) == len(front)
    True
    """
    if not front:
        raise DataError("This trade-off has no point to draw; give its search more time.")
    prepare_notebook()
    (steps, dots), look = front_chart(front), {"color": HIGHER, "backend": "bokeh"}
    chart = steps.opts(alpha=0.5, **look) * dots.opts(size=6, tools=["hover"], **look)
    return chart.opts(width=560, height=380, show_grid=True, padding=0.05, backend="bokeh")


def front_figure(
    front: Front, width: int, height: int, chosen: int | None = None, *over: Node
) -> Node:
    """`front_chart` of a front that has points, for the page and the report.

    The elements ``over`` are drawn last, in the frame's own pixels.
    """
    (across, up), chart = _sides(front), front_chart(front)
    if chosen is not None:
        chart *= hv.Points([(across.values[chosen], up.values[chosen])], group="Chosen")
    marks = across.ticks(width // _TICK_ROOM)
    tag, attributes, drawn = to_svg(
        chart,
        Frame(*across.ends, *up.ends, width, height),
        [Tick(text, share * width, _TICK_ROOM, 0, "") for share, text in marks],
        up.ticks(height // 28),
        f"{up.title} against {across.title}, in {len(front)} points",
    )
    return h(
        "figure.front",
        h("figcaption.small.muted", up.title),
        (tag, attributes, [*drawn, *over]),
        h(".across.small.muted", across.title),
    )


def nearest_point(front: Front, shares: list[float], aspect: float) -> int:
    """The point nearest to a place in the frame, given as shares from its top left."""
    x, y = ((side.values - side.ends[0]) / np.ptp(side.ends) for side in _sides(front))
    return int(np.hypot(aspect * (x - shares[0]), 1 - y - shares[1]).argmin())
