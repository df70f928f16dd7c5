"""One output, pushed up or down, as forms of margins and a score."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ...model.ensemble import Model
from ...model.outputs import Output
from ...support.numbers import Floats
from ..kernels.layout import LOWEST, PLAIN, RANKED, SOFT_MAX, SOFT_MIN


@dataclass(frozen=True, eq=False)
class OutputScore:
    """A score that rises as an output's prediction moves the wanted way.

    The score is a function of ``kind`` over the forms ``weights @ margins``, and the prediction
    is ``sign * score`` after ``scale``'s link.
    """

    output: int
    sign: int
    weights: Floats
    kind: int
    rank: int
    scale: Output

    def prediction(self, score: float) -> float:
        return _prediction(self.scale, self.sign, score)

    def score_for(self, prediction: float) -> float:
        """The lowest score whose prediction is that one or better."""
        score = _lowest_score(self.scale, self.sign, prediction)
        # A class's score is summed in another order than its probability is.
        return score - 1e-13 * (1 + abs(score)) if self.kind in (SOFT_MIN, SOFT_MAX) else score


def _prediction(scale: Output, sign: int, score: float) -> float:
    with np.errstate(over="ignore"):
        score = math.copysign(math.inf, score) if abs(score) > -LOWEST / 1e10 else score
        return float(scale.apply_link(np.array(sign * score)))


@lru_cache(maxsize=1024)
def _lowest_score(scale: Output, sign: int, prediction: float) -> float:
    if scale.link == "identity" and not scale.probability:
        return sign * prediction
    # Bisection needs no inverse of each link, and agrees with the link to the last bit.
    low, high = -(2**63 - 2**57), 2**63 - 2**57
    while high - low > 1:
        middle = (low + high) // 2
        reaches = sign * _prediction(scale, sign, _nth_float(middle)) >= sign * prediction
        low, high = (low, middle) if reaches else (middle, high)
    return _nth_float(high)


def _nth_float(position: int) -> float:
    return math.copysign(float(np.int64(abs(position)).view(np.float64)), position)


def score_of(model: Model, output: int, sign: int) -> OutputScore:
    """The score for raising (``sign`` 1) or lowering (-1) one of a model's outputs."""
    info, coupled = model.output_info[output], model.coupled_outputs(output)
    weights = np.zeros((len(coupled), len(model.base)))
    weights[range(len(coupled)), coupled] = sign
    place = coupled.index(output)
    if info.link == "sorted":
        rank = len(coupled) - place if sign > 0 else place + 1
        return OutputScore(output, sign, weights, RANKED, rank, replace(info, link="identity"))
    if info.link == "softmax":
        # The class's log-odds are a smooth minimum of its leads over each rival.
        leads = np.delete(weights[place] - weights, place, axis=0)
        kind = SOFT_MIN if sign > 0 else SOFT_MAX
        return OutputScore(output, sign, leads, kind, 0, replace(info, link="sigmoid"))
    return OutputScore(output, sign, weights, PLAIN, 0, info)
