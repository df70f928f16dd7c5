"""Two features together: the prediction for every combination, the others staying as they are."""

from collections import Counter
from collections.abc import Hashable
from functools import partial
from typing import Any

import panel as pn
import param

from ...model.features import Point
from ...plots.axis import Axis
from ...plots.dependence import by_influence
from ...plots.heatmap import BLANK, HeatMap, Side, heat_map, picture
from ...plots.profile import Profile
from ...plots.words import titled
from ...state.explorer import ExplorerState
from ...support.markup import Node, beside, h
from ...support.ordering import in_reading_order
from ..toolkit.computed import ComputedView
from ..toolkit.elements import slot, widget
from ..toolkit.live import LivePlot
from ..toolkit.sliders import current_axis, slid, slide, slider
from ..toolkit.surface import Actions, Slide

_MOST_LABELS = 32
_SIDES = {"x": "Across", "y": "Up"}


class HeatMapView(ComputedView):
    """A map of the prediction over features ``x`` and ``y``. A click moves the point.

    Examples
    --------
    >>> ee.HeatMapView(ee.ExplorerState(ee.demo()), x="cement", y="water").y
    'water'
    """

    x = param.Selector[str](label="Across", doc="The feature that runs across.")
    y = param.Selector[str](label="Up", doc="The feature that runs up.")

    css = beside(__file__, "explain.css")
    _painted: HeatMap | None = None
    _middle = 0.0
    _hovered: list[float] | None = None

    def __init__(self, state: ExplorerState, **params: Any) -> None:
        model = state.model
        order = by_influence(Profile(model, state.cell), state.output_index)
        # The first map is of the two features that matter most, hidden ones coming last.
        names = sorted((model.names[index] for index in order), key=state.hidden.__contains__)
        unused = (name for name in names if name not in params.values())
        for side in _SIDES:
            params[side] = model.feature(params.get(side) or next(unused, names[0])).name
        self._sides = params["x"], params["y"]
        super().__init__(state, **params)
        state.remember("heatmap", self, "x", "y")

    def build(self) -> Any:
        features = sorted(self.state.model.features, key=lambda f: f.title.casefold())
        titles = Counter(feature.title for feature in features)
        choices = {f.title if titles[f.title] == 1 else f.name: f.name for f in features}
        for side in _SIDES:
            self.param[side].objects, self.param[side].check_on_set = choices, True
        self._picture = LivePlot(picture, BLANK)
        lists = [widget(pn.widgets.Select, self.param[side]) for side in _SIDES]
        return self.surface(
            self.render, sizing_mode="stretch_both", parts=[*lists, self._picture.pane]
        )

    def actions(self) -> Actions:
        return {
            "hover": self._hover,
            "pick": self._pick,
            "slide": partial(slide, self.state),
        }

    @param.depends("x", "y", watch=True)
    def _keep_apart(self) -> None:
        """Choosing the other side's feature swaps the two."""
        if self.x == self.y:
            self.param.update(y=self._sides[0], x=self._sides[1])
        self._sides = self.x, self.y

    def _hover(self, shares: list[float] | None) -> None:
        self._hovered = shares

    def _pick(self, shares: list[float]) -> None:
        self.state.point = self._moves(shares)

    def _moves(self, shares: list[float]) -> Point:
        """The values at a place on the map. A locked feature stays, unless both are locked."""
        sides = self.answer.across, self.answer.up
        places = zip(sides, (shares[0], 1 - shares[1]), strict=True)
        values = {
            side.axis.feature.name: slid(self.state, side.choice[0], None, Slide(at, None, 0, True))
            for side, at in places
        }
        return {name: v for name, v in values.items() if name not in self.state.locked} or values

    @param.depends("state.point", "state.output", "state.locked", "state.dragging", "x", "y")
    def question(self) -> Hashable:
        state, model = self.state, self.state.model
        if self.x == self.y:
            return None
        indices = model.feature_index(self.x), model.feature_index(self.y)
        sides = tuple((index, current_axis(state, index)) for index in indices)
        # The map is the same wherever the point is on it.
        typical = model.typical_point()
        point = state.point | {name: typical[name] for name in (self.x, self.y)}
        return tuple(point.items()), sides, state.output_index

    def compute(self, question: Any) -> HeatMap:
        point, (across, up), column = question
        return heat_map(self.state.model, dict(point), Side(*across), Side(*up), column)

    def present(self, found: HeatMap | None) -> Any:
        if found is None:
            return h("p.empty", "A map needs two inputs, and this model has one.")
        across, up = found.across.axis, found.up.axis
        x, y = (axis.position(self.state.point[axis.feature.name]) for axis in (across, up))
        hatched = not found.realistic.all()
        self._paint(found)
        chart = h(
            ".map",
            slot(len(_SIDES)),
            h(".here", style=f"left:{x:.2%};bottom:{y:.2%}", key="here"),
            self._hovered and self._tip(self._hovered),
            role="img",
            aria_label=f"The prediction by {across.feature.title} and {up.feature.title}",
            on_hover="hover",
            on_pick="pick",
        )
        crowded = sum(len(str(level)) for level in across.feature.levels[:_MOST_LABELS]) > 50
        frame = h(
            ".frame.named" if up.feature.levels else ".frame",
            h(".title.up.clip", titled(up.feature)),
            h(".ticks.up", _ticks(up)),
            chart,
            h(".ticks.across.slanted" if crowded else ".ticks.across", _ticks(across)),
            h(".title.across.clip", titled(across.feature)),
            style=f"--lines:{min(len(up.feature.levels), _MOST_LABELS)}",
        )
        panel = h(".stack.controls", map(self._control, _SIDES), self._legend(found, hatched))
        hint = "The other inputs stay as they are. Click the map to move there."
        return [
            h(".toolbar", h("h2", "Two inputs together"), h("span.muted", hint)),
            h(".sheet.body.padded.heat", frame, panel),
        ]

    def _paint(self, found: HeatMap) -> None:
        """Colour the map around the prediction. During a drag across it, the colours hold still."""
        now, is_new = self.state.prediction, found is not self._painted
        if is_new or (now != self._middle and not self.state.dragging):
            self._painted, self._middle = found, now
            self._picture.show(found.inks(now))

    def _control(self, side: str) -> Node:
        state, model = self.state, self.state.model
        feature = model.feature(getattr(self, side))
        value = feature.with_unit(state.point[feature.name])
        return h(
            ".stack",
            h(
                ".row",
                h("span.muted.grow", _SIDES[side]),
                feature.name in state.locked and h("span.badge", "Locked"),
                h("b.clip", value),
            ),
            slot(list(_SIDES).index(side)),
            slider(state, model.feature_index(feature.name)),
        )

    def _legend(self, found: HeatMap, hatched: bool) -> Node:
        now = self._middle
        output = self.state.model.output_info[self.state.output_index]
        low, high = min(found.predictions.min(), now), max(found.predictions.max(), now)
        depths = [abs(end - now) / found.reach(now) for end in (low, high)]
        ramp = f"--low:{depths[0]:.0%};--high:{depths[1]:.0%};"
        ramp += f"--now:{depths[0] / (sum(depths) or 1):.0%}"
        return h(
            ".stack",
            h("b.clip", output.quantity),
            h(".ramp", style=ramp),
            h(".row.small", h("span.grow", output.format(low)), h("span", output.format(high))),
            h("p.muted.small", f"Blue is above {output.format(now)}, orange below."),
            hatched and h(".row.small.muted", h(".hatch.swatch"), "Unlike the real rows"),
        )

    def _tip(self, shares: list[float]) -> Node:
        state, model = self.state, self.state.model
        moves = self._moves(shares)
        cell = state.cell.copy()
        for name, value in moves.items():
            cell[model.feature_index(name)] = model.feature(name).segment(value)
        prediction = model.apply_link(model.margins(cell[None]))[0, state.output_index]
        x, y = shares
        return h(
            ".popover.tip",
            h("b", model.output_info[state.output_index].format(prediction)),
            [
                h(".clip.small", f"{model.feature(n).title}: {model.feature(n).with_unit(value)}")
                for n, value in moves.items()
            ],
            style=f"left:{x:.1%};top:{y:.1%};--flip-x:{int(x > 0.5)};--flip-y:{int(y > 0.5)}",
            key="tip",
        )


def _ticks(axis: Axis) -> list[Node]:
    feature = axis.feature
    if feature.levels:
        levels = in_reading_order(feature.levels)[:: -(-len(feature.levels) // _MOST_LABELS)]
        ticks = [(axis.position(level), feature.format(level)) for level in levels]
    else:
        ticks = axis.ticks(8)
    if axis.with_missing:
        ticks.append((axis.position(None), "n/a"))
    room = f"--room:{1 / max(len(ticks), 1):.1%}"
    return [h("span.clip", text, title=text, style=f"--at:{at:.2%};{room}") for at, text in ticks]
