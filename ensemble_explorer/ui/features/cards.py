"""One feature's card: its name, value and buttons, and its chart."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...model.features import same_value
from ...plots.dependence import bar_gap, dependence_bars
from ...plots.profile import Profile, Scale, density_of
from ...plots.shapes import Ink, Shapes
from ...plots.ticks import Tick, tick_labels
from ...plots.words import titled
from ...search.results import SearchResult
from ...state.explorer import ExplorerState
from ...support.markup import Node, h
from ...support.numbers import Floats
from ...wording.phrases import difference, is_change, limit_phrases
from ..search import limits
from ..toolkit.elements import box, icon_button
from ..toolkit.sliders import current_axis, slider
from .values import value_field

# A card's padding around its chart, in pixels.
_LEFT, _TOP, _RIGHT, _BOTTOM = 46, 48, 16, 34
_LANE_TITLE = 20
_BAR_TOP = 2
_DENSITY_HEIGHT = 8


class Lane(NamedTuple):
    """The strip of every chart that shows one output, in pixels from the chart's top."""

    output: int
    scale: Scale
    top: int
    bottom: int

    def y(self, prediction: Floats | float) -> Floats:
        return self.bottom - self.scale.share(prediction) * (self.bottom - self.top)


@dataclass
class Cards:
    """Draws cards of one size for one point.

    Attributes
    ----------
    scales : dict
        The scale of each output that is charted.
    realistic : ndarray of shape (segments,) or None
    averages : ndarray of shape (segments, outputs) or None
        The partial dependence to lay over the bars.
    """

    state: ExplorerState
    profile: Profile
    scales: dict[int, Scale]
    realistic: NDArray[np.bool_] | None
    averages: Floats | None
    flagged: SearchResult | None
    width: int
    height: int

    def __post_init__(self) -> None:
        outputs = self.state.model.output_info
        self.shapes = Shapes()
        self._chart_width = self.width - _LEFT - _RIGHT
        self._chart_height = self.height - _TOP - _BOTTOM
        self._chart_box = box(_LEFT, _TOP, self._chart_width, self._chart_height)
        pitch = self._chart_height / len(self.scales)
        title = _LANE_TITLE if len(self.scales) > 1 else 0
        self._lanes = [
            Lane(output, scale, round(place * pitch) + title, round((place + 1) * pitch))
            for place, (output, scale) in enumerate(self.scales.items())
        ]
        self._grid = h(".grid", map(self._gridlines, self._lanes), style=self._chart_box)
        self._levels = [
            h(".level", style=f"top:{lane.y(self.profile.current[lane.output]):.0f}px")
            for lane in self._lanes
        ]
        self._titles = [
            h("b.lane.clip", titled(outputs[lane.output]), style=f"top:{lane.top - 17}px")
            for lane in self._lanes
            if title
        ]

    def _gridlines(self, lane: Lane) -> list[Node]:
        output, height = self.state.model.output_info[lane.output], lane.bottom - lane.top
        return [
            h("i", h("span", text), style=f"top:{lane.bottom - share * height:.0f}px")
            for share, text in lane.scale.ticks(max(2, min(height // 22, 6)), output)
        ]

    def card(self, index: int, left: int, top: int, *, editing: bool) -> Node:
        """Add a feature's bars to `shapes`, and return its HTML."""
        state, feature = self.state, self.state.model.features[index]
        value = state.point[feature.name]
        # A card's contents start inside its border.
        heights = self._add_bars(index, left + _LEFT + 1, top + _TOP + 1)
        return h(
            "section.sheet.card.locked" if feature.name in state.locked else "section.sheet.card",
            self._header(index, editing),
            self._grid,
            slider(
                state,
                index,
                self._levels,
                self._titles,
                self._average_line(index),
                self._proposal(index),
                style=self._chart_box,
                on_hover=("hover", index),
                on_double=("explain", index),
            ),
            limits.marks(state, index, self._chart_box, editing=editing),
            h(
                ".ticks",
                map(
                    _tick,
                    tick_labels(current_axis(state, index), self._chart_width, value, heights),
                ),
                style=box(_LEFT, self.height - _BOTTOM + 12, self._chart_width, 16),
                key="ticks",
            ),
            style=box(left, top, self.width, self.height),
            aria_label=feature.title,
            key=index,
        )

    def _add_bars(self, index: int, x: int, y: int) -> Floats:
        """Returns the heights of the first lane's bars."""
        model, axis = self.state.model, current_axis(self.state, index)
        lanes = [
            dependence_bars(
                self.profile, index, lane.output, axis, self._chart_width, self.realistic
            )
            for lane in self._lanes
        ]
        for lane, bars in zip(self._lanes, lanes, strict=True):
            tops = y + np.minimum(np.rint(lane.y(bars.heights)), lane.bottom - _BAR_TOP)
            self._add_row(x + bars.left, x + bars.right, tops, y + lane.bottom, bars.ink)
        if model.data is not None:
            rows, floor = density_of(model, index, axis), y + self._chart_height + 2
            inset = np.where(rows.left < axis.end, bar_gap(axis, self._chart_width) / 2, 0)
            self.shapes.add(
                x + rows.left * self._chart_width + inset,
                floor,
                x + rows.right * self._chart_width - inset,
                floor + np.ceil(rows.weight * _DENSITY_HEIGHT),
                Ink.ROWS,
            )
        return lanes[0].heights

    def _add_row(
        self, left: Floats, right: Floats, tops: Floats, bottom: int, ink: NDArray[Any]
    ) -> None:
        """Add bars with a strong line on top. Neighbours that look alike are drawn as one."""
        differs = (left[1:] != right[:-1]) | (tops[1:] != tops[:-1]) | (ink[1:] != ink[:-1])
        first, last = np.append(True, differs), np.append(differs, True)
        left, right, tops, ink = left[first], right[last], tops[first], ink[first]
        self.shapes.add(left, tops + _BAR_TOP, right, bottom, ink)
        self.shapes.add(left, tops, right, tops + _BAR_TOP, ink + Ink.TOP_HIGHER)

    def _average_line(self, index: int) -> Node | None:
        if self.averages is None:
            return None
        axis = current_axis(self.state, index)
        bars = axis.bars(self._chart_width)
        segments = axis.segments[bars.first] + self.state.model.trees.offsets[index]
        apart = np.append(True, bars.left[1:] != bars.right[:-1]) | bool(axis.feature.levels)
        path = []
        for lane in self._lanes:
            ys = np.rint(lane.y(self.averages[segments, lane.output]))
            starts = np.flatnonzero(apart | (np.diff(ys, prepend=-1) != 0))
            ends = bars.right[np.append(starts[1:], len(ys)) - 1]
            steps = np.stack([apart[starts], bars.left[starts], ys[starts], ends], axis=1)
            path += [
                f"M{left} {y}H{right}" if jump else f"V{y}H{right}"
                for jump, left, y, right in steps.astype(int).tolist()
            ]
        return h("svg.average", h("path", d="".join(path)), key="average")

    def _proposal(self, index: int) -> Node | None:
        """A flag where the search result on show would put the feature."""
        result, axis = self.flagged, current_axis(self.state, index)
        if result is None or result.point is None:
            return None
        name = axis.feature.name
        value = result.point[name]
        if same_value(value, self.state.point[name]) or same_value(value, result.start[name]):
            return None
        at = axis.position(value)
        label = h("span.clip", axis.feature.format(value))
        return h(".proposal", label, style=f"--at:{at:.4f}", key="proposal")

    def _header(self, index: int, editing: bool) -> Node:
        state, feature = self.state, self.state.model.features[index]
        title, locked = feature.title, feature.name in state.locked
        limited = bool(limit_phrases(state.constraints, feature))
        return h(
            "header",
            h("h3", title, " ", feature.unit and h("span.unit", feature.unit), title=title),
            h(
                ".extras",
                icon_button("rules", f"Rules behind {title}", on_click=("explain", index)),
                icon_button("hide", f"Hide {title}", on_click=("hide", index)),
            ),
            value_field(feature, index, state.point[feature.name], locked),
            icon_button(
                "limit",
                f"Limit {title}",
                on_click=("edit", index),
                aria_expanded=editing,
                data_on=limited or editing,
                data_keeps_popover=editing,
            ),
            icon_button(
                "lock" if locked else "unlock",
                f"Lock {title}",
                on_click=("lock", index),
                aria_pressed=locked,
            ),
        )

    def tooltip(self, index: int, at: float, left: int, top: int, room: int) -> list[Node]:
        """What the bar under the pointer means; ``room`` is the width of the board."""
        model, axis = self.state.model, current_axis(self.state, index)
        feature = axis.feature
        own = feature.segment(axis.value_at(at))
        segment = model.trees.offsets[index] + own
        start, end = axis.spans(np.array([own]))[:, 0]
        lines = []
        for lane in self._lanes:
            output, current = model.output_info[lane.output], self.profile.current[lane.output]
            there = self.profile.predictions[segment, lane.output]
            lines.append(
                h(
                    ".row",
                    h("span.grow.clip", output.quantity),
                    h("b", output.format(there)),
                    difference(output, current, there) if is_change(current, there) else "as now",
                )
            )
            if self.averages is not None:
                average = output.format(self.averages[segment, lane.output])
                lines.append(h(".row.muted", h("span.grow", "Average over real rows"), average))
        unit = feature.unit if own < feature.n_values and not feature.value_labels else ""
        x = left + _LEFT + 1
        return [
            h(
                ".spot",
                style=box(
                    x + start * self._chart_width,
                    top + _TOP + 1,
                    max((end - start) * self._chart_width, 1),
                    self._chart_height,
                ),
                key="spot",
            ),
            h(
                ".popover.tip",
                h("b", f"{feature.title}: {feature.describe(own, own + 1)} {unit}".rstrip()),
                lines,
                self.realistic is not None
                and not self.realistic[segment]
                and h(".caution", "Unlike the real data"),
                h(".muted.small", "Click to go there, double-click for its rules"),
                style=_beside(x + at * self._chart_width, top + _TOP, room),
                role="tooltip",
                key="tip",
            ),
        ]


def _beside(x: float, top: int, room: int) -> str:
    side = f"left:{x + 18:.0f}px" if x + 320 < room else f"right:{room - x + 18:.0f}px"
    return f"{side};top:{top}px"


def _tick(tick: Tick) -> Node:
    style = f"left:{tick.middle:.0f}px;max-width:{tick.room:.0f}px;--bar:{tick.offset:.0f}px"
    return h(f"span.clip.{tick.kind}", tick.text, style=style)
