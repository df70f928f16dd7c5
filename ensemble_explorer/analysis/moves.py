"""The margins of many rows with each feature in turn moved to each of its segments."""

from collections.abc import Iterator

import numpy as np

from ..model.ensemble import Model
from ..model.features import Segments
from ..support.numbers import Floats
from ..support.progress import blocks
from ._kernels import fill_many_segment_margins
from .local import scratch_for

# Blocks small enough to stay in the cache.
_MARGINS = 100_000


def margins_by_segment(model: Model, cells: Segments) -> tuple[Floats, Floats]:
    """`segment_margins` for each of some cells, whose index leads in both results."""
    margins = np.zeros((len(cells), model.trees.offsets[-1], len(model.base)))
    current = np.tile(model.base, (len(cells), 1))
    cells = np.require(cells, np.int32, ["C", "W"])
    fill_many_segment_margins(model.trees, cells, scratch_for(model), margins, current)
    return margins, current


def moved_margins(model: Model, cells: Segments, caption: str) -> Iterator[tuple[Floats, Floats]]:
    """`margins_by_segment`, a block of rows at a time."""
    size = max(1, _MARGINS // (int(model.trees.offsets[-1]) * len(model.base)))
    return (margins_by_segment(model, cells[rows]) for rows in blocks(len(cells), size, caption))
