"""Collecting forms and constraints into the arrays that the kernels search."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...model.ensemble import Model
from ...model.trees import LEAF, Ints
from ...support.numbers import Floats
from ..kernels.extremes import fill_extremes
from ..kernels.lanes import LANES
from ..kernels.layout import CONSTRAINT, FACTOR, NONE, PLAIN, Program
from .scores import OutputScore

# A form's terms: for some features, a number per segment.
Terms = Mapping[int, Floats]

_SAMPLED_NODES_PER_OUTPUT = 400


class _Summary(NamedTuple):
    """What every search of a model needs to know about its trees."""

    feeds: Floats  # (outputs, trees): 1 where a tree adds to an output.
    sizes: Floats  # (outputs,): roughly how much a margin varies.
    scales: Floats  # (outputs,): the size of a margin made of small leaves only.
    extremes: Ints


def _summarise(model: Model) -> _Summary:
    trees, outputs = model.trees, np.arange(len(model.base))[:, None]
    feeds = (trees.output <= outputs) & (outputs < trees.output + trees.width)
    sizes, scales = np.zeros((2, len(outputs)))
    nodes = np.arange(
        0, len(trees.feature), len(trees.feature) // (_SAMPLED_NODES_PER_OUTPUT * len(outputs)) | 1
    )
    nodes = nodes[trees.feature[nodes] == LEAF]
    owners = trees.roots.searchsorted(nodes, "right") - 1
    for output, fed in enumerate(feeds):
        own, count = fed[owners], np.count_nonzero(fed)
        leaves = np.abs(trees.value[nodes[own], output - trees.output[owners[own]]])
        if len(leaves := leaves[leaves > 0]):
            leaves.sort()
            sizes[output] = count * leaves[len(leaves) // 2]
            scales[output] = count * leaves[len(leaves) // 10]
    folded = (trees.roots[1:] - trees.roots[:-1]).max(initial=0) > 2 * LANES
    extremes = np.empty((len(trees.feature) if folded else 0, trees.value.shape[1], 2), np.int32)
    if folded:
        fill_extremes(trees, extremes)
    return _Summary(feeds.astype(np.float64), sizes, scales, extremes)


class ProgramBuilder:
    """Constraints over a model's margins and segments. One with a ``weight`` bounds the score."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._summary = model.derived("search summary", lambda: _summarise(model))
        self._weights: list[Floats] = []
        self._terms: list[Terms] = []
        self._constraints: list[tuple[int, int, int, int, float, float]] = []
        self._budgets: list[int] = []
        self._scale = 0.0

    def add_score(self, score: OutputScore, rhs: float = 0.0, weight: float = 0.0) -> None:
        """Require an output's score to reach ``rhs`` or, with weight 1, maximise it."""
        self._add(score.weights, {}, rhs, weight, score.kind, score.rank)

    def add_form(
        self, terms: Terms, rhs: float = 0.0, weight: float = 0.0, margins: Floats | None = None
    ) -> None:
        """The same for one form: its terms plus ``margins @`` the model's margins."""
        if margins is None or not margins.any():
            self._budgets.append(len(self._constraints))
            margins = np.zeros(len(self._model.base))
        self._add(margins[np.newaxis], terms, rhs, weight, PLAIN, 0)

    def _add(
        self, weights: Floats, terms: Terms, rhs: float, weight: float, kind: int, rank: int
    ) -> None:
        first = len(self._weights)
        self._constraints.append((kind, first, first + len(weights), rank, rhs, weight))
        self._weights += list(weights)
        self._terms += [terms] * len(weights)
        if weight:
            scale = float((np.abs(weights) @ self._summary.scales).max())
            self._scale = scale if weights.any() else 1e-3

    def build(
        self, allowed: NDArray[np.bool_], verified: list[int], home: Ints | None, max_changes: int
    ) -> Program:
        """The program; see `Program` for the arguments."""
        summary, weights = self._summary, np.array(self._weights)
        n_features, sizes = len(self._model.features), np.abs(weights) @ summary.sizes
        terms_at, parts, count = np.full((len(weights), n_features), NONE, np.int32), [], 0
        for form, terms in enumerate(self._terms):
            for feature, values in terms.items():
                terms_at[form, feature], count = count, count + len(values)
                parts.append(values)
                sizes[form] += np.add.reduce(np.abs(values)) / len(values)
        forms, trees = (np.abs(weights) @ summary.feeds).nonzero()
        factors = np.empty(len(forms), FACTOR)
        factors["form"], factors["tree"] = forms, trees
        is_verified = np.zeros(n_features, np.bool_)
        is_verified[verified] = True
        return Program(
            allowed=allowed,
            base=self._model.base,
            weights=weights,
            sizes=np.where(sizes > 0, sizes, 1.0),
            terms=np.concatenate(parts) if parts else np.empty(0),
            terms_at=terms_at,
            factors=factors,
            constraints=np.array(self._constraints, CONSTRAINT),
            budgets=np.array(self._budgets, np.int32),
            extremes=summary.extremes,
            verified=is_verified,
            home=np.empty(0, np.int32) if home is None else home,
            max_changes=int(max_changes),
            scale=self._scale,
        )
