"""A scenario's feature charts as plain SVG, which needs no script and prints sharply."""

from collections.abc import Mapping

import numpy as np

from ..model.ensemble import Model
from ..model.features import Feature, Value, is_missing
from ..model.scenarios import Scenario
from ..plots.axis import Axis, axis_of
from ..plots.profile import Profile, Scale, bar_heights
from ..support.markup import Node, h
from ..support.numbers import Floats
from ..wording.phrases import counted, is_change

_MOST_CHARTS = 9
_LEFT, _TOP, _WIDTH, _HEIGHT, _BELOW = 38, 6, 186, 84, 30
_CHARACTER = 5.2  # The width of an average letter in a tick's label.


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
    bars = axis.bars(_WIDTH)
    first, stop = model.trees.offsets[place : place + 2]
    heights = bar_heights(profile.predictions[first:stop, index], bars, current)
    floor = _TOP + _HEIGHT

    def y(prediction: float) -> float:
        return round(floor - _HEIGHT * float(scale.share(prediction)), 1)

    outlines = {"up": "", "down": "", "level": ""}
    for left, right, height in zip(bars.left, bars.right, heights, strict=True):
        kind = "level" if not is_change(current, height) else "up" if height > current else "down"
        end = _LEFT + right - (1.5 if feature.levels and right - left > 5 else 0)
        outlines[kind] += f"M{_LEFT + left:g} {floor}V{y(height)}H{end:g}V{floor}z"
    grid = [
        [
            h("path.grid", d=f"M{_LEFT} {floor - _HEIGHT * share:.1f}h{_WIDTH}"),
            _label(text, _LEFT - 4, floor - _HEIGHT * share + 3, "end"),
        ]
        for share, text in scale.ticks(4, output)
    ]
    now, then = (_LEFT + _WIDTH * axis.position(one) for one in (value, goal))
    low, high = profile.lows[place, index], profile.highs[place, index]
    picture = h(
        "svg",
        grid,
        (h(f"path.{kind}", d=outline) for kind, outline in outlines.items() if outline),
        h("path.current", d=f"M{_LEFT} {y(current)}h{_WIDTH}"),
        h("path.rail", d=f"M{_LEFT} {floor + 7}h{_WIDTH}"),
        feature.name in advised and h("path.advised", d=f"M{then:.1f} {floor + 2}l5 9h-10z"),
        h("circle", cx=f"{now:.1f}", cy=floor + 7, r=3.5),
        (_label(text, _LEFT + _WIDTH * at, floor + 22, "middle") for at, text in _ticks(axis)),
        viewBox=f"0 0 {_LEFT + _WIDTH + 12} {floor + _BELOW - 3}",
        role="img",
        aria_label=f"{feature.title} moves it from {output.format(low)} to {output.format(high)}",
    )
    state = feature.with_unit(value) + (
        ", locked" if feature.name in scenario.limits.locked else ""
    )
    caption = h("figcaption", h("b", feature.title), h("span.muted", state))
    return h("figure", caption, picture, _key(feature, heights))


def _label(text: str, x: float, y: float, anchor: str) -> Node:
    return h("text", text, x=f"{x:.1f}", y=f"{y:.1f}", text_anchor=anchor)


def _names_fit(feature: Feature) -> bool:
    room = 0.9 * _WIDTH / len(feature.levels) / _CHARACTER
    return all(len(feature.format(level)) <= room for level in feature.levels)


def _ticks(axis: Axis) -> list[tuple[float, str]]:
    feature = axis.feature
    if not feature.levels:
        ticks = axis.ticks(3 if feature.value_labels else 4)
    elif _names_fit(feature):
        ticks = [(axis.position(level), feature.format(level)) for level in feature.levels]
    else:
        ticks = []
    if not axis.with_missing:
        return ticks
    return [*(tick for tick in ticks if tick[0] < 0.86), (axis.position(None), "n/a")]


def _key(feature: Feature, heights: Floats) -> Node | None:
    """Paper has no hover, so categories whose names do not fit under their bars are named here."""
    if not feature.levels or _names_fit(feature):
        return None
    names = [feature.format(level) for level in feature.levels]
    if len(names) <= 6:
        return h("p.key.muted", f"Left to right: {', '.join(names)}")
    if len(heights) < len(names) or not is_change(heights.min(), heights.max()):
        return h("p.key.muted", f"{len(names)} categories")
    best, worst = heights[: len(names)].argmax(), heights[: len(names)].argmin()
    return h("p.key.muted", f"Of {len(names)}, highest: {names[best]}; lowest: {names[worst]}")
