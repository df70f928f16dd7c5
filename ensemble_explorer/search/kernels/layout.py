"""The arrays that the search kernels share, and the words that they use.

program
    What is searched: maximise a score over the cells of a grid, subject to constraints.
form
    A weighted sum of the model's margins, plus a table of terms per feature.
constraint
    A non-decreasing function of some forms that must reach its right-hand side, ``rhs``. The
    objective is stated by constraints too, each of which caps the score.
budget, multiplier
    A constraint on one form of terms alone, and its Lagrange multiplier in another form.
incumbent, cutoff
    The best cell known that meets every constraint, and the score that another must beat.
node, domain, frame
    A subproblem of branch and bound, its segments, and its record on the stack, at its depth.
    Only where a kernel walks ``trees`` is a node a tree's.
factor
    One tree's part in one form.
lane
    One of a factor's at most ``LANES`` outcomes: a leaf, or a subtree that stands in for its
    leaves with their highest value until narrower domains leave room to unfold it.
block
    One feature's part in one form.
edge
    What ties a factor to a block. It cuts the feature's segments into runs.
run
    Neighbouring segments that allow the same lanes, with the message that the block has moved
    into the factor for them.
slot
    Neighbouring segments that no edge or term of a block tells apart.

Segments are numbered through all features, as by ``Trees.offsets``.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...model.trees import Ints
from ...support.numbers import Floats

Records = NDArray[Any]

LOWEST = -1e300  # Stands for minus infinity, and stays finite in sums.
PRESENT = 32_000
NONE, RETIRED = -1, -2

# A constraint is its one form, a smooth minimum or maximum of its forms, or the `rank`-th highest.
PLAIN, SOFT_MIN, SOFT_MAX, RANKED = range(4)

# Why the search kernel returned.
FINISHED, PAUSED, PROPOSED, FULL = range(4)


def _record(**fields: str) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


FACTOR = _record(form="i4", tree="i4")
# Forms first <= r < stop make its value. With no weight it is a limit: value >= rhs. With one,
# it says that the score is at most (value - rhs) / weight.
CONSTRAINT = _record(kind="i4", first="i4", stop="i4", rank="i4", rhs="f8", weight="f8")


class Program(NamedTuple):
    """What is searched for. A cell's score is the lowest that any weighted constraint allows.

    Attributes
    ----------
    allowed : (segments,)
    base : (outputs,)
    weights : (forms, outputs)
    sizes : (forms,)
        Roughly how much each form varies, above 0.
    terms, terms_at : (forms, features)
        Form ``r`` adds ``terms[terms_at[r, f] + s]`` when feature ``f`` is in its own segment
        ``s``; ``terms_at`` is ``NONE`` where it adds nothing.
    budgets
        The constraints that are one form of terms alone. The other forms have multipliers for them.
    extremes : (nodes, width, 2)
        The lowest and highest leaf below each node; empty if every tree fits the lanes.
    verified : (features,)
        Python must approve these features' segments before a cell counts.
    home, max_changes
        At most that many features may leave their home segment, which is ``NONE`` for the
        uncounted. A budget says so too; this lets the search rule out lanes by it.
    scale
        A usual size of a score, of which the tolerance for ties is a share.
    """

    allowed: NDArray[np.bool_]
    base: Floats
    weights: Floats
    sizes: Floats
    terms: Floats
    terms_at: Ints
    factors: Records
    constraints: Records
    budgets: Ints
    extremes: Ints
    verified: NDArray[np.bool_]
    home: Ints
    max_changes: int
    scale: float


# Fields that index the innermost loops are unsigned, which spares numba's test for negatives.
RUN = _record(
    message="f8",
    reach="f8",  # The factor's best lane here, without this edge's message.
    loss="f8",  # How far the block's best total here is below its peak.
    mask="u4",
    start="i4",
    stop="i4",
    slot="u4",  # Counted from the block's first.
    left="u4",  # The two entries of a range table that cover the run's slots.
    right="u4",
)
# One stretch of runs and slots. A cover's further ones are listed apart, with it as `owner`.
COVER = _record(mask="u4", owner="u4", slot="u4", slot_stop="u4", run="u4", run_stop="u4")
EDGE = _record(factor="u4", feature="u4", lanes="i4", first="u4", stop="u4", next="i4")
SLOT = _record(term="f8", total="f8", start="i4", stop="i4")
BLOCK = _record(peak="f8", first="i4", stop="i4", slot="i4", slot_stop="i4", head="i4")
SPAN = _record(first="i4", stop="i4", count="i4")
# `lanes` is NONE before the factor is built, and RETIRED once it is part of a form's constant.
OUTCOMES = _record(live="i8", lanes="i8")
# `slack` estimates how far the bound must fall to close the node.
FORM = _record(constant="f8", size="f8", floor="f8", slack="f8")
FRAME = _record(
    bound="f8",
    first_edge="i8",
    # The tops of the stacks.
    edges="i8",
    runs="i8",
    lanes="i8",
    # The children have the feature inside [start, stop) and outside it; with feature NONE there
    # is one child. The inside is searched when `untried` falls to `inside_first`.
    feature="i8",
    start="i8",
    stop="i8",
    inside_first="i8",
    untried="i8",
)
# Only scores above `cutoff` matter. Forms with `smoothing_degree` edges per factor are smoothed.
STATUS = _record(depth="i8", nodes="i8", work="i8", cutoff="f8", smoothing_degree="f8")
# Per segment: the cost of being there, and the falls that begin there going up and going down.
FALL = _record(loss="f8", up="f8", down="f8", cuttable="i8")


class Workspace(NamedTuple):
    """A search's memory. It is all here, so a kernel can return and be called again.

    Attributes
    ----------
    cell : (features,)
        The latest proposal.
    removed : (segments,)
        The frame that took a segment out of the domain, or ``PRESENT``.
    frames, spans, outcomes, forms, bounds, multipliers : (frames, ...)
        Per frame, and then per feature, factor, form, form, and form and budget.
    edges, runs, lane_values, lane_nodes, folded
        Stacks, on which each frame adds to its parent's part. Nodes are floats so that they
        can be compared as vectors, and ``folded`` marks the lanes that are subtrees.
    shifted : (factors, LANES)
        The current node's lane values with their messages added.
    blocks, slots, degrees, following, falls
        Also the current node's. ``degrees`` counts a factor's edges, and ``following`` gives the
        first segment of the domain from each one on.
    covers, heads, duals, shares, logits, weights
        For `smoothing`. A factor's covers end at its head. ``duals`` has four numbers per cover,
        ``shares`` three per slot, and the last two are (factors, LANES).
    marks, splits, table, margins, values
        Scratch.
    """

    status: Records
    cell: Ints
    removed: NDArray[np.int16]
    frames: Records
    spans: Records
    outcomes: Records
    forms: Records
    bounds: Floats
    multipliers: Floats
    edges: Records
    runs: Records
    lane_values: Floats
    lane_nodes: Floats
    folded: NDArray[np.int64]
    shifted: Floats
    blocks: Records
    slots: Records
    degrees: Ints
    following: Ints
    falls: Records
    marks: Ints
    splits: NDArray[np.int64]
    table: Floats
    margins: Floats
    values: Floats
    covers: Records
    heads: Ints
    duals: NDArray[np.float32]
    shares: NDArray[np.float32]
    logits: NDArray[np.float32]
    weights: NDArray[np.float32]
