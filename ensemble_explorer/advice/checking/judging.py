"""Turning measures and proofs into findings."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...analysis.evaluation import Evaluation
from ...analysis.importance import Importance
from .effects import Effect
from .findings import Finding, Gravity
from .versions import Difference

# Less of the outcomes' variation than this is hardly better than guessing.
WEAK_R2 = 0.15
# One input with this share of all contributions may be the outcome in disguise.
DOMINANT_SHARE, _SEVERAL_INPUTS = 0.8, 4
_WRONG_CHANCE, _WEAK_GROUP_RATIO = 0.05, 2.0
# An input has a trend if real rows move this many times further one way than the other.
_TREND = 3.0
# As shares of the predictions' standard deviation.
_LARGE_REVERSAL, _LARGE_DIFFERENCE = 0.5, 0.5


def fair_r2(measured: Evaluation) -> float | None:
    """The share of variation explained on rows that the model has not seen, if that is known."""
    fair = measured.unseen or measured.held_out
    return None if fair is None else fair.r2


def judge_error(measured: Evaluation) -> Iterator[Finding]:
    """The error, and where there is cause the calibration and the worst groups."""
    r2 = fair_r2(measured)
    is_weak = (measured.r2 if r2 is None else r2) < WEAK_R2
    gravity: Gravity = "warning" if is_weak or r2 is None else "good"
    yield Finding("error", gravity, (measured,), math.inf)
    measured = measured.unseen or measured
    if (bands := measured.calibration) is not None:
        predicted, real, rows = bands.to_numpy().T
        by_chance = 2 * np.sqrt(predicted * (1 - predicted) / rows)
        beyond_chance = (np.abs(predicted - real) - by_chance).clip(0) * rows / rows.sum()
        if beyond_chance.sum() > _WRONG_CHANCE:
            yield Finding("calibration", "warning", (measured,), 3.0, None, beyond_chance.argmax())
    for place, group in enumerate(measured.worst_groups.to_dict("records")):
        ratio = group["error"] / (group["other_error"] or 1e-300)
        gravity = "warning" if ratio >= _WEAK_GROUP_RATIO else "note"
        point = measured.model.parse_point(measured.table.loc[[group["example"]]][:1])
        yield Finding("weak group", gravity, (measured,), min(ratio / 2, 2.0), point, place)


def is_dominated(weighed: Importance) -> bool:
    shares = weighed.inputs["share"]
    return len(shares) >= _SEVERAL_INPUTS and shares[0] >= DOMINANT_SHARE


def judge_importance(weighed: Importance) -> Finding:
    return Finding("importance", "warning" if is_dominated(weighed) else "note", (weighed,), 10.0)


def moved(effect: Effect) -> float:
    """How far an effect's two predictions are apart."""
    return abs(effect.predictions[1] - effect.predictions[0]) if effect.gap else 0.0


def has_trend(effect: Effect) -> bool:
    """Whether real rows mostly move against this effect's direction."""
    if (rows := effect.real_rows) is None:
        return False
    along, against = (rows.mean_rise, rows.mean_fall)[:: 1 if effect.direction == "rise" else -1]
    return against > _TREND * along


def judge_number(rise: Effect, fall: Effect, spread: float) -> Finding:
    """A number's effect against its usual direction, which is the telling one."""
    rows = rise.real_rows
    usually_rises = moved(rise) >= moved(fall)
    if rows and rise.gap and fall.gap and rows.mean_rise != rows.mean_fall:
        usually_rises = rows.mean_rise > rows.mean_fall
    odd, usual = (fall, rise) if usually_rises else (rise, fall)
    if odd.is_tied or not odd.gap:
        is_good = odd.status == "optimal" and usual.gap and not odd.is_tied
        weight = moved(usual) / spread if is_good else 0.0
        return Finding("input", "good" if is_good else "note", (odd, usual), weight)
    is_large = has_trend(odd) and moved(odd) >= _LARGE_REVERSAL * spread
    gravity: Gravity = "warning" if is_large else "note"
    return Finding("input", gravity, (odd, usual), moved(odd) / spread, odd.after)


def judge_category(effect: Effect, flip: Effect | None, spread: float) -> Finding:
    """A category's effect, and whether it can change a decision."""
    evidence = (effect,) if flip is None else (effect, flip)
    point = effect.after if effect.gap else None
    return Finding("input", "note", evidence, moved(effect) / spread, point)


def judge_version(change: Difference, spread: float) -> Finding:
    apart = abs(change.predictions[1] - change.predictions[0]) / spread if change.gap else 0.0
    gravity: Gravity = "warning" if apart >= _LARGE_DIFFERENCE else "note"
    if not change.gap and change.status == "optimal":
        gravity = "good"
    return Finding("version", gravity, (change,), 5 + apart, change.point if change.gap else None)


def judge_promise(proofs: Sequence[Effect | Difference], most: float) -> Finding:
    """A promise that no gap exceeds ``most``. A bound within that keeps it, optimal or not."""
    is_broken = any(proof.gap > most for proof in proofs)
    worst, *others = sorted(proofs, key=lambda p: p.gap if is_broken else p.bound, reverse=True)
    # An input that cannot move alone keeps any promise, for no reason that anyone would accept.
    is_open = worst.bound > most or (isinstance(worst, Effect) and worst.is_tied)
    gravity: Gravity = "broken" if is_broken else "unproved" if is_open else "good"
    point = worst.after if isinstance(worst, Effect) else worst.point
    return Finding("promise", gravity, (worst, *others), 1e9, point if worst.gap else None, most)
