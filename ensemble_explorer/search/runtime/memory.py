"""The memory of one running search, and the partitions that go in and come out of it."""

from ctypes import addressof, c_char
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...model.grid import MAX_DEPTH
from ...model.trees import Trees
from ..kernels import layout
from ..kernels.ascent import Neighbourhood
from ..kernels.lanes import LANES
from ..kernels.layout import LOWEST, NONE, PRESENT, Program, Workspace

# A search that outgrows these hands its open frames back as partitions and starts on those.
_FRAMES = 160
_RUNS_PER_FACTOR = 2_000
_MOST_RUNS = 600_000


def _vectors(count: int, dtype: type = np.float64) -> NDArray[Any]:
    """A table of lanes that starts on a cache line, as vector loads prefer."""
    numbers: Any = np.empty(count * LANES + 16, dtype)
    skip = -addressof(c_char.from_buffer(numbers)) % 64 // numbers.itemsize
    return np.ndarray((count, LANES), dtype, numbers[skip:])


def new_workspace(trees: Trees, program: Program, room: int = 1) -> Workspace:
    """Allocate a search's memory; ``room`` multiplies its stacks."""
    n_forms, n_features = program.terms_at.shape
    n_factors, n_segments = len(program.factors), len(program.allowed)
    n_runs = room * max(min(_RUNS_PER_FACTOR * n_factors, _MOST_RUNS), 10 * LANES * n_factors, 64)
    n_covers = 4 * LANES * n_factors + 2 * n_segments
    n_lanes = n_runs // (2 * LANES)
    widest = int((trees.offsets[1:] - trees.offsets[:-1]).max())
    return Workspace(
        status=np.zeros(1, layout.STATUS),
        cell=np.empty(n_features, np.int32),
        removed=np.empty(n_segments, np.int16),
        frames=np.empty(_FRAMES, layout.FRAME),
        spans=np.empty((_FRAMES, n_features), layout.SPAN),
        outcomes=np.empty((_FRAMES, n_factors), layout.OUTCOMES),
        forms=np.empty((_FRAMES, n_forms), layout.FORM),
        bounds=np.empty((_FRAMES, n_forms)),
        multipliers=np.empty((_FRAMES, n_forms, len(program.budgets))),
        edges=np.empty(n_runs // 2, layout.EDGE),
        runs=np.empty(n_runs, layout.RUN),
        lane_values=_vectors(n_lanes),
        lane_nodes=_vectors(n_lanes),
        folded=np.empty(n_lanes, np.int64),
        shifted=_vectors(n_factors),
        blocks=np.empty(n_forms * n_features, layout.BLOCK),
        slots=np.empty(n_forms * n_segments + 1, layout.SLOT),
        degrees=np.empty(n_factors, np.int32),
        following=np.empty(n_segments, np.int32),
        falls=np.empty(n_segments, layout.FALL),
        marks=np.empty(n_segments, np.int32),
        splits=np.empty(((MAX_DEPTH + 2) * LANES, 3), np.int64),
        table=np.empty(widest * (widest.bit_length() + 1)),
        margins=np.empty(len(program.base)),
        values=np.empty(n_forms),
        covers=np.empty(n_covers, layout.COVER),
        duals=np.empty((4, n_covers), np.float32),
        shares=np.empty((3, n_forms * n_segments + 1), np.float32),
        heads=np.empty(n_factors, np.int32),
        logits=_vectors(n_factors, np.float32),
        weights=_vectors(n_factors, np.float32),
    )


def new_neighbourhood(program: Program) -> Neighbourhood:
    """Allocate an ascent's memory."""
    n_forms, n_features = program.terms_at.shape
    return Neighbourhood(
        around=np.empty((len(program.allowed), len(program.base))),
        margins=np.empty(len(program.base)),
        values=np.empty(n_forms),
        moved=np.empty(n_forms),
        favourites=np.empty(n_features, np.int32),
        anchor=np.empty(n_features, np.int32),
        scratch=np.empty((n_features + 3 * (MAX_DEPTH + 1), 3), np.int32),
    )


def enter(
    trees: Trees, program: Program, workspace: Workspace, domain: NDArray[np.uint8], bound: float
) -> None:
    """Make a domain frame 0, whose one child is its root node."""
    workspace.removed[:] = np.unpackbits(domain, count=len(workspace.removed)) * np.int16(PRESENT)
    workspace.status["depth"] = 0
    workspace.frames[0] = (min(bound, -LOWEST), 0, 0, 0, 0, NONE, 0, 0, 0, 1)
    spans = workspace.spans[0]
    spans["first"], spans["stop"], spans["count"] = trees.offsets[:-1], trees.offsets[1:], 0
    workspace.outcomes[0] = (1, NONE)
    forms = workspace.forms[0]
    forms["constant"] = program.weights @ program.base
    forms["size"] = np.abs(program.weights) @ np.abs(program.base)
    workspace.bounds[0], workspace.multipliers[0] = -LOWEST, 0


def child_domain(
    workspace: Workspace, offsets: NDArray[np.int32], depth: int, turn: int
) -> tuple[NDArray[np.uint8], float]:
    """The domain and bound of the child that is searched when ``untried`` falls to ``turn``."""
    bound, *_, feature, start, stop, inside_first, _ = workspace.frames[depth].tolist()
    domain = workspace.removed > depth
    if feature != NONE and turn == inside_first:
        domain[offsets[feature] : start] = domain[stop : offsets[feature + 1]] = False
    elif feature != NONE:
        domain[start:stop] = False
    return np.packbits(domain), bound
