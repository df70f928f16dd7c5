"""Choosing the parts of a structure, by the marginal likelihood of the outcomes."""

import copy
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ...support.numbers import Floats
from .axes import Axis, Indices, Rows
from .families import Family
from .jumps import Jump, proposals, refined
from .posterior import LEAST_VARIANCE, Moments, cholesky, most_likely
from .surface import Surface, fit_surface
from .terms import Basis, Shape, Term, main_shapes

Part = Term | Jump | Surface

_DETAILED_INPUTS, _JOINT_INPUTS = 30, 12
_MOST_MAIN_COLUMNS, _MOST_PAIR_COLUMNS, _MOST_JUMPS = 500, 120, 40
_WIDEST_PAIR, _PAIRS_TRIED = 40, 12
# Twice the log-likelihood that a pair must earn, having been picked from about a hundred.
_PAIR_PRICE = 7.0
# An input's own effect is faint below the variance that this many coefficients have by chance.
_FAINT = 10.0
_LEVEL = Jump(())


class Sample(NamedTuple):
    """Rows with outcomes. A row that shares its error with others has a ``trust`` below 1."""

    rows: Rows
    outcomes: Floats
    trust: Floats

    def take(self, chosen: Indices | slice) -> Sample:
        return Sample(self.rows.take(chosen), self.outcomes[chosen], self.trust[chosen])


class Learner:
    """The parts chosen so far with their prior variances, and the fit that they give.

    The first part is the constant. ``spare`` has the terms that were set aside.
    """

    def __init__(
        self, axes: Sequence[Axis], sample: Sample, family: Family, tick: Callable[[], None]
    ) -> None:
        self.axes, self.family, self.tick = axes, family, tick
        self.rows, self.outcomes, self.trust = sample
        self.variances: dict[Part, float] = {_LEVEL: 10.0}
        self.spare: list[Part] = []
        self.noise = 1.0
        self.margins = np.full(len(self.outcomes), family.margin(self.outcomes.mean()))
        self._bases: dict[tuple[int, Shape], Basis] = {}
        self._columns: dict[Part, Floats] = {}
        self.refit(0)

    def copy(self) -> Learner:
        twin = copy.copy(self)
        twin.variances = dict(self.variances)
        return twin

    def basis(self, axis: int, shape: Shape) -> Basis:
        shape = "level" if self.axes[axis].codes is not None else shape
        if (axis, shape) not in self._bases:
            self._bases[axis, shape] = Basis.fitted(self.axes, axis, shape, self.rows)
        return self._bases[axis, shape]

    @property
    def jumps(self) -> list[Jump]:
        return [part for part in self.variances if isinstance(part, Jump) and part.sides]

    def refit(self, rounds: int, linear: tuple[Floats, Floats] | None = None) -> None:
        """Take a Newton step with the present parts, and adjust their variances.

        ``linear`` has weights and responses to use in place of those at the present margins.
        """
        self.tick()
        parts, known = list(self.variances), self._columns
        self._columns = {p: known[p] if p in known else p.columns(self.rows) for p in parts}
        self.columns = np.hstack(list(self._columns.values()))
        self.groups: Indices = np.repeat(np.arange(len(parts)), [part.width for part in parts])
        self.firsts = dict(zip(parts, self.groups.searchsorted(range(len(parts))), strict=True))
        self.linear = linear or self.family.linearised(self.outcomes, self.margins)
        weights, self.responses = self.linear
        self.weights = weights * self.trust
        self.moments = Moments.of(self.columns, self.weights, self.responses, self.trust.sum())
        variances = np.array(list(self.variances.values()))
        variances, self.posterior = most_likely(
            self.moments, self.groups, variances, self.noise, self.family.noisy, rounds
        )
        self.variances = dict(zip(parts, variances.clip(max=30), strict=True)) | {_LEVEL: 10.0}
        self.noise = self.posterior.noise
        fitted = self.columns @ self.posterior.mean
        self.residuals = self.responses - fitted
        self.margins = self.family.stepped(self.margins, fitted)

    def _settle(self) -> None:
        """Move from the posterior's mode to its bulk, by damped variational steps."""
        for _ in range(10):
            fitted, doubts = self.responses - self.residuals, self.posterior.variances(self.columns)
            pairs = np.array([self.linear, self.family.linearised(self.outcomes, fitted, doubts)])
            weights, responses = pairs.swapaxes(0, 1)
            self.refit(1, (weights.mean(axis=0), np.average(responses, 0, weights)))

    def finish(self) -> set[Part]:
        """Bring back the spare terms, and damp faint inputs' terms; those are returned.

        They keep some variance, since the effect may only have been missed.
        """
        self.refine_jumps()
        self.set_aside()
        if self.family.link == "sigmoid":
            self._settle()
        chances, least = self.faint_inputs(), 0.05 * self.noise / self.weights.sum()
        self.variances |= dict.fromkeys(self.spare, least)
        damped: dict[Part, float] = {
            part: max(variance * chances[part.bases[0].axis] / 4, least)
            for part, variance in self.variances.items()
            if isinstance(part, Term) and part.kind != "pair" and part.bases[0].axis in chances
        }
        self.variances.update(damped)
        self.refit(0, self.linear)
        return set(damped)

    def evidence(self) -> float:
        """Twice the log marginal likelihood by Laplace's method, less a price for each choice."""
        variances = np.array(list(self.variances.values()))[self.groups]
        misfit = self.trust @ self.family.deviance(self.outcomes, self.margins) / self.noise
        misfit += self.trust.sum() * np.log(self.noise) + self.posterior.mean**2 @ (1 / variances)
        factor = cholesky(self.posterior.covariance)
        volume = np.log(variances).sum() - 2 * np.log(factor.diagonal()).sum()
        # The volume already charges for a jump's height, and for the size of a pair.
        prices = sum(jump.price - 5 for jump in self.jumps)
        prices += 3 * sum(part.kind == "pair" for part in self.variances)
        prices += sum(len(part.bases) for part in self.variances if isinstance(part, Surface))
        return -float(misfit + volume + prices)

    def _unexplained(self, candidates: Floats) -> tuple[Floats, Floats]:
        """The precision and score of new columns' coefficients, given the present ones."""
        weighted = candidates * (self.weights / self.noise)[:, None]
        shared = self.columns.T @ weighted
        precision = candidates.T @ weighted - shared.T @ self.posterior.covariance @ shared
        return precision, self.residuals @ weighted

    def _scatter(self, boxes: Floats) -> Floats:
        """By how much rows in each box scatter more than usual: an outlier alone is no jump."""
        if not self.family.noisy:
            return np.ones(boxes.shape[1])
        powers = self.weights * self.residuals ** np.arange(3)[:, None]
        totals, sums, squares = powers @ boxes
        counts = self.trust @ boxes
        usual = powers[2].sum() / self.trust.sum() + 1e-12
        scatter = (squares - sums**2 / totals.clip(1e-12)) / (counts - 1).clip(1) / usual
        return np.where(counts < 4, np.inf, scatter.clip(1))

    def grow_jumps(self, rounds: int) -> None:
        for _ in range(rounds):
            if not self._add_jumps():
                break
            self.refit(2)
            self.refine_jumps()
            self.drop_jumps(0.8)

    def _add_jumps(self) -> bool:
        """Add the boxes that pay their price, best first; whether there were any."""
        among, count = range(min(len(self.axes), _DETAILED_INPUTS)), len(self.jumps)
        tried = proposals(self.jumps, self.axes, among, self.rows, self.weights, self.residuals)
        boxes = np.array([jump.inside(self.rows) for jump in tried]).T
        precision, scores = self._unexplained(boxes)
        precision += np.eye(len(tried))
        prices = np.array([jump.price for jump in tried]) * self._scatter(boxes)
        for _ in range(min(_MOST_JUMPS - count, 3 + count // 2)):
            profits = scores**2 / precision.diagonal().clip(1) - prices
            if profits[best := int(profits.argmax())] <= 0:
                break
            self.variances[tried[best]] = 1.0
            scores, precision = _given(best, scores, precision)
        return len(self.jumps) > count

    def refine_jumps(self) -> None:
        rest, precisions = self.residuals.copy(), self.weights / self.noise
        for jump in self.jumps:
            height = self.posterior.mean[self.firsts[jump]]
            rest += height * jump.inside(self.rows)
            better = refined(jump, height, self.axes, self.rows, precisions, rest)
            rest -= height * better.inside(self.rows)
            self.variances[better] = self.variances.pop(jump)
        self.refit(1)

    def drop_jumps(self, share: float, rounds: int = 1) -> None:
        """Drop the boxes that earn less than a share of their price, worst first."""
        jumps = self.jumps
        at = [self.firsts[jump] for jump in jumps]
        mean, covariance = self.posterior.mean[at], self.posterior.covariance[np.ix_(at, at)]
        prices = share * np.array([jump.price for jump in jumps])
        for _ in jumps:
            profits = mean**2 / covariance.diagonal().clip(1e-300) - prices
            if profits[worst := int(profits.argmin())] >= 0:
                break
            del self.variances[jumps[worst]]
            prices[worst] = -np.inf
            mean, covariance = _given(worst, mean, covariance)
        if len(self.jumps) < len(jumps):
            self.refit(rounds)

    def thin_jumps(self) -> None:
        """Drop boxes by degrees, so that those which stay can take over from smooth terms."""
        for share in (0.2, 0.5, 0.8, 1.0):
            self.drop_jumps(share, 2)

    def add_mains(self) -> None:
        # Each term has a variance to learn, and more of those than the rows can bear overfit.
        room, count = _MOST_MAIN_COLUMNS, self.trust.sum()
        for position, axis in enumerate(self.axes[: max(int(count / 5), 8)]):
            is_detailed = position < min(max(float(count) / 15, 4), _DETAILED_INPUTS)
            for shape in main_shapes(axis, self.rows.bins[:, position], is_detailed):
                term = Term((self.basis(position, shape),))
                if term.width <= max(room, 1):
                    self.variances[term] = 0.01 if shape == "wiggle" else 0.05
                    room -= term.width
        self.refit(5)

    def set_aside(self) -> None:
        """Remove the terms that explain next to nothing, and keep the simpler ones as spare."""
        least = 0.05 * self.noise / self.weights.sum() + LEAST_VARIANCE
        idle = [p for p, v in self.variances.items() if isinstance(p, Term) and v < least]
        self.variances = {part: v for part, v in self.variances.items() if part not in idle}
        self.spare = self.spare + [part for part in idle if part.kind not in ("wiggle", "pair")]
        self.refit(1)

    def strongest(self) -> dict[int, float]:
        """The inputs that may act together, with the variance that each seems to be part of."""
        sizes = np.full(len(self.axes), 1e-12)
        for part, first in self.firsts.items():
            effect = self._columns[part] @ self.posterior.mean[first : first + part.width]
            pieces = part.sides if isinstance(part, Jump) else part.bases
            sizes[[piece.axis for piece in pieces]] += effect.var()
        # The order of the axes also knows of inputs that matter only together with others.
        ranks = np.minimum(np.argsort(-sizes).argsort(), np.arange(len(sizes)) + 0.5)
        chosen = ranks.argsort()[:_JOINT_INPUTS].tolist()
        return {axis: sizes[axis] for axis in chosen if self.axes[axis].size > 1}

    def add_pairs(self, strengths: dict[int, float]) -> None:
        """Add products of two inputs' bases that raise the marginal likelihood clearly."""
        for _ in range(2):
            if not self._add_pairs(strengths):
                break

    def _add_pairs(self, strengths: dict[int, float]) -> bool:
        self.set_aside()
        shapes: tuple[Shape, ...] = ("line", "bend")
        pairs = dict.fromkeys(
            (self.basis(first, shape), self.basis(second, shape))
            for first, second in combinations(sorted(strengths), 2)
            for shape in shapes
        )
        present = {part.bases for part in self.variances if isinstance(part, Term)}
        terms = [Term(pair) for pair in pairs if pair not in present]
        weights = self.weights / self.noise
        variances = np.geomspace(1, 1000, 7)[:, None] / weights.sum()
        columns = {basis: basis.columns(self.rows) for pair in pairs for basis in pair}

        def gain(precisions: Floats, scores: Floats) -> float:
            ratios = variances * precisions.clip(0)
            return (variances * scores**2 / (1 + ratios) - np.log1p(ratios)).sum(axis=1).max()

        def rough_gain(term: Term) -> float:
            first, second = (columns[basis] for basis in term.bases)
            precisions = (first.T**2 * weights) @ second**2 / 2
            return gain(
                precisions.ravel(), ((first.T * (weights * self.residuals)) @ second).ravel()
            )

        room = _MOST_PAIR_COLUMNS - sum(p.width for p in self.variances if p.kind == "pair")
        narrow = [term for term in terms if term.width <= _WIDEST_PAIR]
        count, faint = len(self.variances), _FAINT * self.noise / self.weights.sum()
        for term in sorted(narrow, key=rough_gain, reverse=True)[:_PAIRS_TRIED]:
            precision, scores = self._unexplained(term.columns(self.rows))
            precisions, directions = np.linalg.eigh(precision)
            # Inputs that do nothing alone seldom do something together.
            price = _PAIR_PRICE * (1 + sum(strengths[basis.axis] < faint for basis in term.bases))
            if term.width <= room and gain(precisions, scores @ directions) > price:
                self.variances[term] = 0.02
                room -= term.width
        self.refit(3)
        return len(self.variances) > count

    def faint_inputs(self) -> dict[int, float]:
        """The inputs that probably have no effect of their own, with the chance that they do.

        Among many idle inputs some look active, so the more are idle the more proof it takes.
        An input's evidence is the ratio of its coefficients' prior and posterior density at 0.
        """
        mean, covariance = self.posterior.mean, self.posterior.covariance
        priors = np.array(list(self.variances.values()))[self.groups]
        columns: dict[int, list[int]] = {}
        for part, first in self.firsts.items():
            if isinstance(part, Term) and part.kind != "pair":
                columns.setdefault(part.bases[0].axis, []).extend(range(first, first + part.width))

        def gain(axis: int) -> float:
            at = columns[axis]
            factor = cholesky(covariance[np.ix_(at, at)])
            distance = (np.linalg.solve(factor, mean[at]) ** 2).sum()
            return distance + 2 * np.log(factor.diagonal()).sum() - np.log(priors[at]).sum()

        gains = {axis: gain(axis) for axis in columns}
        active = max(sum(one > 6 for one in gains.values()), 1)
        price = 4 + 2 * np.log(len(self.axes) / active)
        chances = dict.fromkeys(set(range(len(self.axes))) - gains.keys(), 0.0)
        for axis in sorted(gains, key=gains.__getitem__):
            if (own := gain(axis)) < price + 2:
                chances[axis] = float(expit((own - price) / 2))
                # Of two inputs that can stand in for each other, this leaves one.
                for column in columns[axis]:
                    if covariance[column, column] > 0:
                        mean, covariance = _given(column, mean, covariance)
        return chances

    def add_surface(self, strengths: dict[int, float]) -> None:
        self.set_aside()
        surface, size, variances = fit_surface(
            [self.basis(axis, "line") for axis in strengths],
            np.array(list(strengths.values())),
            self.rows,
            (self.columns, self.groups, self.weights, self.responses, self.trust.sum()),
            np.array(list(self.variances.values())),
            self.noise if self.family.noisy else None,
            self.tick,
        )
        self.variances = dict(zip(self.variances, variances, strict=True)) | {surface: size}


def _given(pivot: int, vector: Floats, matrix: Floats) -> tuple[Floats, Floats]:
    """One step of Gaussian elimination: the rest, once entry ``pivot`` is accounted for."""
    slopes = matrix[pivot] / matrix[pivot, pivot]
    return vector - slopes * vector[pivot], matrix - np.outer(slopes, matrix[pivot])


def learn(
    axes: Sequence[Axis], sample: Sample, family: Family, tick: Callable[[], None]
) -> Learner:
    """The best of three ways to explain a sample, on axes that come strongest first.

    Jumps and curves can each pass for the other, and whichever comes first tends to stay. So
    each comes first once, and they are also tried together.
    """
    sudden = Learner(axes, sample, family, tick)
    smooth = sudden.copy()
    sudden.grow_jumps(6)
    boxes: dict[Part, float] = {jump: sudden.variances[jump] for jump in sudden.jumps}
    sudden.add_mains()
    sudden.thin_jumps()
    sudden.add_pairs(sudden.strongest())
    sudden.drop_jumps(1.0, 2)
    smooth.add_mains()
    plain, strengths = smooth.copy(), smooth.strongest()
    plain.add_pairs(strengths)
    if strengths:
        smooth.add_surface(strengths)
        smooth.add_pairs(strengths)
    smooth = max(plain, smooth, key=Learner.evidence)
    both = smooth.copy()
    both.variances |= boxes
    both.refit(3)
    both.thin_jumps()
    tried = [sudden, smooth, both] if both.jumps else [sudden, smooth]
    for learner in tried:
        learner.grow_jumps(3)
    return max(tried, key=Learner.evidence)
