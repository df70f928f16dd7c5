"""One output, pushed up or down, as rows of margins and a score."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...model.ensemble import Model
from ...model.outputs import Output
from ...support.errors import ConstraintError
from ...support.numbers import Floats
from ..kernels.layout import LOWEST, PLAIN, RANKED, SOFT_MAX, SOFT_MIN


@dataclass(frozen=True, eq=False)
class Aim:
    """A score that rises as an output's prediction moves the wanted way.

    The score is a criterion of ``kind`` over the rows ``weights @ margins``, and the prediction
    is ``sign * score`` after ``scale``'s link.
    """

    output: int
    sign: int
    weights: Floats
    kind: int
    rank: int
    scale: Output

    def prediction(self, score: float) -> float:
        with np.errstate(over="ignore"):
            score = math.copysign(math.inf, score) if abs(score) > -LOWEST / 1e10 else score
            return float(self.scale.apply_link(np.array(self.sign * score)))

    def score_for(self, prediction: float) -> float:
        """The lowest score whose prediction is that one or better."""
        # Bisection needs no inverse of each link, and agrees with the link to the last bit.
        low, high = -(2**63 - 2**57), 2**63 - 2**57
        while high - low > 1:
            middle = (low + high) // 2
            reaches = self.sign * self.prediction(_nth_float(middle)) >= self.sign * prediction
            low, high = (low, middle) if reaches else (middle, high)
        score = _nth_float(high)
        # A class's score is summed in another order than its probability is.
        return score - 1e-13 * (1 + abs(score)) if self.kind in (SOFT_MIN, SOFT_MAX) else score


def _nth_float(position: int) -> float:
    return math.copysign(float(np.int64(abs(position)).view(np.float64)), position)


def sign_of(goal: str) -> int:
    if goal not in ("max", "min"):
        raise ConstraintError(f"goal must be 'max' or 'min', not {goal!r}.")
    return 1 if goal == "max" else -1


def aim_at(model: Model, output: int, sign: int) -> Aim:
    """The aim of raising (``sign`` 1) or lowering (-1) one of a model's outputs."""
    info, coupled = model.output_info[output], model.coupled_outputs(output)
    weights = np.zeros((len(coupled), len(model.base)))
    weights[range(len(coupled)), coupled] = sign
    place = coupled.index(output)
    if info.link == "sorted":
        rank = len(coupled) - place if sign > 0 else place + 1
        return Aim(output, sign, weights, RANKED, rank, replace(info, link="identity"))
    if info.link == "softmax":
        # The class's log-odds are a smooth minimum of its leads over each rival.
        leads = np.delete(weights[place] - weights, place, axis=0)
        kind = SOFT_MIN if sign > 0 else SOFT_MAX
        return Aim(output, sign, leads, kind, 0, replace(info, link="sigmoid"))
    return Aim(output, sign, weights, PLAIN, 0, info)
