"""The labels under a chart: as many as fit without touching."""

from ...model.features import Value
from ...plots.axis import Axis
from ...support.markup import Node, h
from ...support.numbers import Floats

# In pixels.
_CHARACTER, _LONGEST, _OVERHANG = 6.3, 110, 10
_MOST_TRIED = 40


def tick_labels(axis: Axis, width: int, value: Value, heights: Floats) -> list[Node]:
    """The labels of an axis whose feature is at ``value``, and whose bars have those heights."""
    feature, room, selector = axis.feature, float(_LONGEST), "span.clip"
    if not feature.levels:
        wanted = axis.ticks(max(2, width // 48))
    else:
        slot, levels = axis.end * width / feature.n_values, list(feature.levels[:_MOST_TRIED])
        if slot >= 50 or all(len(feature.format(x)) * _CHARACTER < slot for x in levels):
            room = slot - 4 if slot >= 50 else slot
            selector += ".tight" * (slot < 30)
        else:
            # Stumps like "No…" say nothing, so fewer are written out, the telling ones first.
            ordinary = heights[:-1] if axis.with_missing else heights
            telling = axis.bars(width).first[[ordinary.argmax(), ordinary.argmin()]]
            levels = [value, *(feature.levels[i] for i in telling), *levels]
            selector = "span.clip.pointing"
        wanted = [(axis.position(level), feature.format(level)) for level in levels]
    if axis.with_missing:
        wanted.insert(0, (axis.position(None), "n/a"))

    labels: list[Node] = []
    taken: list[tuple[float, float]] = []
    for position, text in wanted:
        half, x = min(len(text) * _CHARACTER, room) / 2, position * width
        middle = min(max(x, half - 3 * _OVERHANG), width + _OVERHANG - half)
        if all(abs(middle - other) >= half + reach + 3 for other, reach in taken):
            taken.append((middle, half))
            style = f"left:{middle:.0f}px;max-width:{room:.0f}px;--bar:{x - middle:.0f}px"
            labels.append(h(selector, text, style=style))
    return labels
