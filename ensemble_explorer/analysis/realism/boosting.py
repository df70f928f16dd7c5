"""A small boosted classifier that tells real rows from rows with shuffled columns.

XGBoost is not used here. It takes longer to import than this takes to run, and it needs more
trees, each of which a search would have to bound: shuffling leaves every column's own
distribution intact, so a greedy first split is a blind one. Here it looks a level ahead.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...support.numbers import Floats

Answers = NDArray[np.bool_]
Sums = NDArray[np.float32]

_TREES, _DEPTH, _RATE = 30, 4, 0.7
_SMALL_TABLE = 600
_ROOTS_TRIED = 12
_FAKES_PER_ROW = 3
_CAPPED = 0.3  # The quantile of real rows above which a tree gives no more credit.
_LEAST_EVIDENCE = 4.0  # In log-likelihood of unseen rows.
# Gradients are whole multiples of 1 / _UNIT, so that float32 adds them exactly in any order and
# every machine learns the same trees.
_UNIT = 256
_DAMPING = 0.5 * _UNIT
_LEAST_GAIN = 2.0 * _UNIT


@dataclass(frozen=True)
class Fork:
    """A node that asks one yes-or-no question. A leaf is a plain float."""

    question: int
    yes: Fork | float
    no: Fork | float


def _scores(tree: Fork | float, answers: Answers) -> Floats:
    """One tree's value for each row of ``answers`` (questions, rows)."""
    if not isinstance(tree, Fork):
        return np.full(answers.shape[1], tree)
    return np.where(answers[tree.question], _scores(tree.yes, answers), _scores(tree.no, answers))


def learn(real: Answers, tempting: Answers, columns: NDArray[np.intp]) -> tuple[list[Fork], Floats]:
    """Learn to tell ``real`` (questions, rows) from shuffled copies and from ``tempting`` fakes.

    ``columns`` is what each question is about. Returns the trees, and the margins of real rows
    under trees that never saw them.
    """
    # A small table cannot spare a third of its rows, and is quick to learn several times.
    small = real.shape[1] < _SMALL_TABLE
    thirds = np.arange(real.shape[1]) % 3
    margins, evidence = [], np.zeros(_TREES + 1)
    for third in range(3 if small else 1):
        seen, unseen = real[:, thirds != third], real[:, thirds == third]
        trees = _boost(seen, tempting, columns)
        checks, is_real = _with_fakes(unseen, columns)
        steps = np.cumsum([np.zeros(len(is_real)), *(_scores(t, checks) for t in trees)], axis=0)
        evidence += _loss(steps[0], is_real) - _loss(steps, is_real)
        trees = _penalties(trees, seen)
        margins.append(np.sum([_scores(tree, unseen) for tree in trees], axis=0))
    # If columns have nothing to do with each other, every combination is as good as another.
    if evidence.max() < _LEAST_EVIDENCE:
        return [], np.zeros(real.shape[1])
    if small:
        trees = _penalties(_boost(real, tempting, columns), real)
    return trees, np.concatenate(margins)


def _boost(real: Answers, tempting: Answers, columns: NDArray[np.intp]) -> list[Fork]:
    answers, is_real = _with_fakes(real, columns)
    rows = real.shape[1]
    answers[:, -rows:] = tempting[
        :, np.random.default_rng(0).integers(tempting.shape[1], size=rows)
    ]
    grower, trees, margins = _Grower(answers), [], np.zeros(len(is_real))
    for _ in range(_TREES):
        chances = 1 / (1 + _FAKES_PER_ROW * np.exp(-margins))
        trees.append(grower.grow(is_real - chances, chances * (1 - chances)))
        margins += _scores(trees[-1], answers)
    return trees


def _penalties(trees: list[Fork], real: Answers) -> list[Fork]:
    """The trees with their best leaves lowered to what ordinary rows get.

    Otherwise a search pays for an odd combination with a bonus from inputs that it has no use for.
    """

    def capped(tree: Fork, cap: float) -> Fork:
        sides = (
            capped(s, cap) if isinstance(s, Fork) else min(s, cap) for s in (tree.yes, tree.no)
        )
        return Fork(tree.question, *sides)

    return [capped(tree, float(np.quantile(_scores(tree, real), _CAPPED))) for tree in trees]


def _loss(margins: Floats, is_real: NDArray[np.bool_]) -> Floats:
    odds = margins - np.log(_FAKES_PER_ROW)
    return np.logaddexp(0, np.where(is_real, -odds, odds)).sum(axis=-1)


def _with_fakes(real: Answers, columns: NDArray[np.intp]) -> tuple[Answers, NDArray[np.bool_]]:
    """The rows, then copies in which some columns come from other rows.

    People move a few inputs of a real row, and searches move them all, so the share varies.
    """
    rng = np.random.default_rng(0)
    rows, fakes = real.shape[1], real.shape[1] * _FAKES_PER_ROW
    distinct = np.unique(columns)
    shares = len(distinct) ** -rng.uniform(0, 0.5, fakes)
    answers = np.tile(real, 1 + _FAKES_PER_ROW)
    for column in distinct:
        moved = rows + np.flatnonzero(rng.random(fakes) < shares)
        questions = np.flatnonzero(columns == column)[:, None]
        answers[questions, moved] = answers[questions, rng.permutation(moved)]
    return answers, np.arange(rows + fakes) < rows


class _Grower:
    """Grows trees by Newton steps, with every node's sums coming from a matrix product."""

    def __init__(self, answers: Answers) -> None:
        self.answers = answers
        self.matrix = answers.T.astype(np.float32, order="C")
        self.promise = np.full(len(answers), np.inf)

    def grow(self, gradient: Floats, curvature: Floats) -> Fork:
        weights = np.rint(_UNIT * np.array([gradient, curvature])).astype(np.float32)
        return self._fork(self._best_root(weights), weights, 1)

    def _best_root(self, weights: Sums) -> int:
        # A root's promise mostly falls as trees are added, so only the best are looked at again.
        first = np.isinf(self.promise[0])
        tried = np.argsort(-self.promise, kind="stable")[: None if first else _ROOTS_TRIED]
        within = (weights[:, None, :] * self.answers[tried]).reshape(-1, weights.shape[1])
        both = (within @ self.matrix).reshape(2, len(tried), -1)
        yes, total = weights @ self.matrix, weights.sum(axis=1)[:, None, None]
        root_yes = yes[:, tried, None]
        self.promise[tried] = (
            _fit(both, root_yes).max(axis=1)
            + _fit(yes[:, None] - both, total - root_yes).max(axis=1)
            - _quality(total).item()
        )
        return int(tried[self.promise[tried].argmax()])

    def _fork(self, question: int, weights: Sums, depth: int) -> Fork:
        yes = weights * self.answers[question]
        return Fork(question, self._node(yes, depth), self._node(weights - yes, depth))

    def _node(self, weights: Sums, depth: int) -> Fork | float:
        total = weights.sum(axis=1)
        if depth < _DEPTH:
            fits = _fit(weights @ self.matrix, total[:, None])
            if fits.max() - _quality(total) > _LEAST_GAIN:
                return self._fork(int(fits.argmax()), weights, depth + 1)
        return _RATE * float(total[0]) / float(total[1] + _DAMPING)


def _quality(sums: Sums) -> Sums:
    return sums[0] ** 2 / (sums[1] + _DAMPING)


def _fit(part: Sums, whole: Sums) -> Sums:
    return _quality(part) + _quality(whole - part)
