"""A scenario's feature charts as plain SVG, which needs no script and prints sharply."""

from collections.abc import Mapping

import holoviews as hv
import numpy as np

from ..model.ensemble import Model
from ..model.features import Value, is_missing
from ..model.scenarios import Scenario
from ..plots.axis import axis_of
from ..plots.dependence import dependence_bars, dependence_chart
from ..plots.profile import Profile, Scale
from ..plots.svg import Frame, to_svg
from ..plots.ticks import tick_labels
from ..support.markup import Node, h
from ..wording.phrases import counted

_MOST_CHARTS = 9
_WIDTH, _HEIGHT = 220, 96


def charts(
    model: Model, scenario: Scenario, index: int, advised: Mapping[str, Value]
) -> list[Node]:
    """Charts of one output: for the ``advised`` features, then for those that matter most."""
    output, profile = model.output_info[index], Profile(model, model.cell(scenario.point))
    lows, highs = profile.lows[:, index], profile.highs[:, index]
    by_effect = np.argsort(lows - highs, kind="stable").tolist()
    shown = sorted(by_effect, key=lambda i: model.names[i] not in advised)[:_MOST_CHARTS]
    shown.sort(key=by_effect.index)
    scale = Scale.around(lows[shown].min(), highs[shown].max(), output)
    which = ""
    if len(shown) < len(model.features):
        chosen = "the advised inputs and " if advised else ""
        which = f" Shown are {chosen}those that matter most here, of {counted(len(lows), 'input')}."
    legend = h(
        "p.legend.small",
        h("span", h("i.up"), "higher than now"),
        h("span", h("i.down"), "lower than now"),
        h("span", "● now"),
        bool(advised) and h("span.advised", "▲ advised"),
    )
    return [
        h(
            "p.muted.small",
            f"Each bar shows the predicted {_lowered(output.quantity)} if that one input moved "
            f"there and the others stayed. The dashed line is the prediction now.{which}",
        ),
        legend,
        h(".charts", (_chart(model, scenario, i, index, profile, scale, advised) for i in shown)),
    ]


def _lowered(quantity: str) -> str:
    return quantity.replace("Chance of", "chance of", 1)


def _chart(
    model: Model,
    scenario: Scenario,
    place: int,
    index: int,
    profile: Profile,
    scale: Scale,
    advised: Mapping[str, Value],
) -> Node:
    feature, output = model.features[place], model.output_info[index]
    value, current = scenario.point[feature.name], float(profile.current[index])
    goal = advised.get(feature.name, value)
    axis = axis_of(model, place, goal if is_missing(goal) else value)
    bars = dependence_bars(profile, place, index, axis, _WIDTH)
    chart = dependence_chart(bars, axis, _WIDTH, output, value=value, now=current, floor=scale.low)
    if feature.name in advised:
        chart *= hv.VLine(axis.number(goal))
    low, high = profile.lows[place, index], profile.highs[place, index]
    left, right = axis.numbers(np.array([0.0, 1.0]))
    picture = to_svg(
        chart,
        Frame(left, right, scale.low, scale.high, _WIDTH, _HEIGHT),
        tick_labels(axis, _WIDTH, value, bars.heights),
        scale.ticks(4, output),
        f"{feature.title} moves it from {output.format(low)} to {output.format(high)}",
    )
    state = feature.with_unit(value) + (
        ", locked" if feature.name in scenario.limits.locked else ""
    )
    caption = h("figcaption", h("b", feature.title), h("span.muted", state))
    return h("figure", caption, picture)
