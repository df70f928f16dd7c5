"""The labels under a chart: as many as fit without touching."""

from typing import NamedTuple

from ..model.features import Value
from ..support.numbers import Floats
from .axis import Axis

# In pixels.
_CHARACTER, _LONGEST, _OVERHANG = 6.3, 110, 10
_MOST_TRIED = 40


class Tick(NamedTuple):
    """A label's text, its middle and its room in pixels, and how far off its own place is."""

    text: str
    middle: float
    room: float
    offset: float
    kind: str  # "tight" under narrow bars, and "pointing" where most bars have no label.


def tick_labels(axis: Axis, width: int, value: Value, heights: Floats) -> list[Tick]:
    """The labels of an axis whose feature is at ``value``, and whose bars have those heights."""
    feature, room, kind = axis.feature, float(_LONGEST), ""
    if not feature.levels:
        wanted = axis.ticks(max(2, width // 48))
    else:
        slot, levels = (
            axis.end * width / feature.n_values,
            [feature.levels[i] for i in axis.segments[: min(_MOST_TRIED, feature.n_values)]],
        )
        if slot >= 50 or all(len(feature.format(x)) * _CHARACTER < slot for x in levels):
            room = slot - 4 if slot >= 50 else slot
            kind = "tight" * (slot < 30)
        else:
            # Stumps like "No…" say nothing, so fewer are written out, the telling ones first.
            ordinary = heights[:-1] if axis.with_missing else heights
            telling = axis.segments[axis.bars(width).first[[ordinary.argmax(), ordinary.argmin()]]]
            levels = [value, *(feature.levels[i] for i in telling), *levels]
            kind = "pointing"
        wanted = [(axis.position(level), feature.format(level)) for level in levels]
    if axis.with_missing:
        wanted.insert(0, (axis.position(None), "n/a"))

    labels: list[Tick] = []
    taken: list[tuple[float, float]] = []
    for position, text in wanted:
        half, x = min(len(text) * _CHARACTER, room) / 2, position * width
        middle = min(max(x, half - 3 * _OVERHANG), width + _OVERHANG - half)
        if all(abs(middle - other) >= half + reach + 3 for other, reach in taken):
            taken.append((middle, half))
            labels.append(Tick(text, middle, room, x - middle, kind))
    return labels
