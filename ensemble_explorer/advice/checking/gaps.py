"""The widest gap between the two sides of a pair: one query on the margin, a loop after a link."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ...model.features import Point
from ...model.outputs import JOINT_LINKS
from ...search.options import Run
from ...support.errors import ConstraintError
from .loops import by_front, by_intervals, by_lead, by_tangents
from .pairs import Pair
from .widest import Scale, Status, Widest

# Given the widest gap so far and the bound: is that all that the caller needs to know?
type Enough = Callable[[float, float], bool]

# Some gaps stay open however long one waits, and a question without a limit must still end.
USUAL_SECONDS = 60.0


@dataclass(frozen=True)
class Gap:
    """``size`` is reached at ``point``, as a point of ``pair``, and nothing exceeds ``bound``."""

    size: float
    bound: float
    status: Status
    scale: Scale
    point: Point | None
    pair: Pair


def widest_gap(
    pairs: Sequence[Pair],
    scale: Scale | None,
    run: Run,
    enough: Enough | None = None,
    across: float | None = None,
) -> Gap:
    """The most that any pair's high side exceeds its low side; 0 if it never does.

    With ``across``, the low side must be under that prediction, and the high side not.
    """
    search = Widest(pairs, _checked_scale(pairs[0], scale), run, across)
    follow = _loop_for(pairs[0], search.scale)
    if len(pairs) > 1 or follow is not by_lead or pairs[0].max_step is not None:
        run.refuse_checkpoint("This proof")
    loops = {follow(search, pair): math.inf for pair in pairs}
    ended = 0.0
    while True:
        loops = {loop: bound for loop, bound in loops.items() if search.can_beat(bound)}
        search.bound = max(ended, search.size, *loops.values())
        search.waiting = sum(map(math.isinf, loops.values()))
        if not loops or (enough and enough(search.size, search.bound)):
            break
        loop = max(loops, key=loops.__getitem__)
        if (bound := next(loop, None)) is None:
            ended = max(ended, loops.pop(loop))
        else:
            loops[loop] = min(loops[loop], bound)
    bound, status = search.bound, search.stopped or "bounded"
    if not search.can_beat(bound):
        bound, status = search.size, "optimal"
    elif search.scale == "prediction" and pairs[0].low.info.probability:
        bound = min(bound, 1.0)
    return Gap(search.size, bound, status, search.scale, search.point, search.pair)


def close_enough(share: float) -> Enough:
    """Stop once the bound is within a share of the gap."""
    if not (hasattr(share, "__float__") and 0 <= share < math.inf):
        raise ConstraintError(f"within must be a share from 0 up, not {share!r}.")
    return lambda gap, bound: bound <= (1 + share) * gap


def _loop_for(pair: Pair, scale: Scale) -> Callable[[Widest, Pair], Iterator[float]]:
    if scale == "margin" or pair.is_plain_sum:
        return by_lead
    if not _has_margin(pair):
        return by_front
    return by_tangents if pair.low.info.link in ("exp", "expm1") else by_intervals


def _has_margin(pair: Pair) -> bool:
    """Whether both predictions are the same rising function of one margin each."""
    return bool(pair.leads) and pair.low.info.link not in JOINT_LINKS


def _checked_scale(pair: Pair, scale: Scale | None) -> Scale:
    if scale not in ("margin", "prediction", None):
        raise ConstraintError(f"scale must be 'margin' or 'prediction', not {scale!r}.")
    if _has_margin(pair):
        return "prediction" if pair.is_plain_sum else scale or "margin"
    if scale == "margin":
        raise ConstraintError("No one margin decides these predictions; leave out the scale.")
    return "prediction"
