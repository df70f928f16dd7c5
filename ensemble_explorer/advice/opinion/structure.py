"""A Bayesian model of the outcome: curves, pairs, jumps and a surface, as the data calls for."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ...model.trees import Ints
from ...support.numbers import Floats
from .axes import Axis, Rows
from .families import Family
from .jumps import Jump, proposals, refined
from .posterior import LEAST_VARIANCE, Moments, Posterior, averaged, cholesky, most_likely
from .surface import Surface, fit_surface
from .terms import Basis, Shape, Term, main_shapes

Part = Term | Jump | Surface

_LEARNING_ROWS = 3_000
_BLOCK_ROWS = 4_000
_DETAILED_INPUTS, _JOINT_INPUTS = 30, 12
_MOST_MAIN_COLUMNS, _MOST_PAIR_COLUMNS, _MOST_JUMPS = 500, 120, 40
# Twice the log-likelihood that a jump must earn, having been picked from thousands.
_JUMP_PRICE, _SIDE_PRICE = 10.0, 5.0
_PAIR_PRICE = 7.0
_LEVEL = Jump(())


@dataclass(frozen=True, eq=False)
class Structure:
    """Parts, and the posterior of the coefficients of their columns."""

    parts: tuple[Part, ...]
    posterior: Posterior
    surface_variance: float

    def columns(self, rows: Rows) -> Floats:
        return np.hstack([part.columns(rows) for part in self.parts])

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        """The mean and variance of the margin."""
        columns, mean = self.columns(rows), self.posterior.mean
        variances = np.einsum("ij,ij->i", columns @ self.posterior.covariance, columns)
        first = 0
        for part in self.parts:
            own = columns[:, first : first + part.width]
            if isinstance(part, Jump):
                variances += mean[first] ** 2 * own[:, 0] * (1 - own[:, 0])
            elif isinstance(part, Surface):
                variances += self.surface_variance * (1 - (own**2).sum(axis=1)).clip(0)
            first += part.width
        return columns @ mean, variances


class _Learner:
    """The parts chosen so far with their prior variances, and the fit that they give."""

    def __init__(
        self,
        axes: Sequence[Axis],
        rows: Rows,
        outcomes: Floats,
        family: Family,
        tick: Callable[[], None],
    ) -> None:
        self.axes, self.rows, self.outcomes, self.family = axes, rows, outcomes, family
        self.tick, self.noise = tick, 1.0
        self.variances: dict[Part, float] = {_LEVEL: 10.0}
        self.margins = np.full(len(outcomes), family.margin(outcomes.mean()))
        self.spare: list[Part] = []
        self._bases: dict[tuple[int, Shape], Basis] = {}
        self._columns: dict[Part, Floats] = {}
        self.refit(0)

    def basis(self, axis: int, shape: Shape) -> Basis:
        shape = "level" if self.axes[axis].codes is not None else shape
        if (axis, shape) not in self._bases:
            self._bases[axis, shape] = Basis.fitted(self.axes, axis, shape, self.rows)
        return self._bases[axis, shape]

    @property
    def jumps(self) -> list[Jump]:
        return [part for part in self.variances if isinstance(part, Jump) and part.sides]

    def refit(self, rounds: int) -> None:
        """Take a Newton step with the present parts, and adjust their variances."""
        self.tick()
        parts, known = list(self.variances), self._columns
        self._columns = {p: known[p] if p in known else p.columns(self.rows) for p in parts}
        self.columns = np.hstack(list(self._columns.values()))
        self.groups: Ints = np.repeat(np.arange(len(parts)), [part.width for part in parts])
        self.firsts = dict(zip(parts, self.groups.searchsorted(range(len(parts))), strict=True))
        self.weights, self.responses = self.family.linearised(self.outcomes, self.margins)
        self.moments = Moments.of(self.columns, self.weights, self.responses)
        variances, self.posterior = most_likely(
            self.moments,
            self.groups,
            np.array(list(self.variances.values())),
            self.noise,
            self.family.noisy,
            rounds,
        )
        self.variances = dict(zip(parts, variances.clip(max=30), strict=True)) | {_LEVEL: 10.0}
        self.noise = self.posterior.noise
        self.margins = self.margins + (self.columns @ self.posterior.mean - self.margins).clip(
            *self._reach
        )

    @property
    def _reach(self) -> tuple[float, float]:
        # A full Newton step can overshoot without end where outcomes are rare.
        return (-np.inf, np.inf) if self.family.link == "identity" else (-3, 3)

    def _unexplained(self, candidates: Floats) -> tuple[Floats, Floats]:
        """The precision and score of new columns' coefficients, given the present ones."""
        weighted = candidates * (self.weights / self.noise)[:, None]
        shared = self.columns.T @ weighted
        precision = candidates.T @ weighted - shared.T @ self.posterior.covariance @ shared
        return precision, (self.responses - self.columns @ self.posterior.mean) @ weighted

    def add_jumps(self) -> bool:
        """Add the boxes that pay their price, best first; whether there were any."""
        among = range(min(len(self.axes), _DETAILED_INPUTS))
        residuals = self.responses - self.columns @ self.posterior.mean
        tried = proposals(self.jumps, self.axes, among, self.rows, self.weights, residuals)
        columns = np.array([jump.inside(self.rows) for jump in tried]).T
        precision, scores = self._unexplained(columns)
        precision += np.eye(len(tried))
        prices, count = np.array([_price(jump) for jump in tried]), len(self.jumps)
        for _ in range(min(_MOST_JUMPS - count, 3 + count // 2)):
            profits = scores**2 / precision.diagonal().clip(1) - prices
            best = int(profits.argmax())
            if profits[best] <= 0:
                break
            self.variances[tried[best]] = 1.0
            slopes = precision[best] / precision[best, best]
            scores, precision = (
                scores - slopes * scores[best],
                precision - np.outer(slopes, precision[best]),
            )
        if len(self.jumps) == count:
            return False
        self.refit(2)
        self.refine_jumps()
        self.drop_jumps(0.8)
        return True

    def refine_jumps(self) -> None:
        residuals = self.responses - self.columns @ self.posterior.mean
        for jump in self.jumps:
            height = self.posterior.mean[self.firsts[jump]]
            residuals += height * jump.inside(self.rows)
            better = refined(
                jump, height, self.axes, self.rows, self.weights / self.noise, residuals
            )
            residuals -= height * better.inside(self.rows)
            self.variances[better] = self.variances.pop(jump)
        self.refit(1)

    def drop_jumps(self, share: float, rounds: int = 1) -> None:
        """Drop the boxes that earn less than a share of their price, worst first."""
        jumps = self.jumps
        at = [self.firsts[jump] for jump in jumps]
        mean, covariance = self.posterior.mean[at], self.posterior.covariance[np.ix_(at, at)]
        prices = share * np.array([_price(jump) for jump in jumps])
        for _ in jumps:
            profits = mean**2 / covariance.diagonal().clip(1e-300) - prices
            worst = int(profits.argmin())
            if profits[worst] >= 0:
                break
            del self.variances[jumps[worst]]
            slopes, prices[worst] = covariance[worst] / covariance[worst, worst], -np.inf
            mean, covariance = (
                mean - slopes * mean[worst],
                covariance - np.outer(slopes, covariance[worst]),
            )
        if len(self.jumps) < len(jumps):
            self.refit(rounds)

    def add_mains(self) -> None:
        room = _MOST_MAIN_COLUMNS
        for position, axis in enumerate(self.axes):
            detailed = position < _DETAILED_INPUTS
            for shape in main_shapes(axis, self.rows.bins[:, position], detailed):
                term = Term((self.basis(position, shape),))
                if term.width <= room or term.width == 1:
                    self.variances[term], room = (
                        0.01 if shape == "wiggle" else 0.05,
                        room - term.width,
                    )

    def set_aside(self) -> None:
        """Remove the terms that explain next to nothing. The simpler ones return at the end."""
        least = 0.05 * self.noise / self.weights.sum() + LEAST_VARIANCE
        idle = [p for p, v in self.variances.items() if isinstance(p, Term) and v < least]
        self.variances = {part: v for part, v in self.variances.items() if part not in idle}
        self.spare = self.spare + [part for part in idle if part.kind not in ("wiggle", "pair")]

    def copy(self) -> _Learner:
        twin = copy.copy(self)
        twin.variances = dict(self.variances)
        return twin

    def grow_jumps(self, rounds: int) -> None:
        for _ in range(rounds):
            if not self.add_jumps():
                break

    def thin_jumps(self) -> None:
        for share in (0.2, 0.5, 0.8, 1.0):
            self.drop_jumps(share, 2)

    def add_interactions(self, with_surface: bool) -> None:
        strengths = self.strengths()
        # The order of the axes also knows of inputs that matter only together with others.
        ranks = np.minimum(np.argsort(-strengths).argsort(), np.arange(len(self.axes)) + 0.5)
        among = [a for a in ranks.argsort()[:_JOINT_INPUTS].tolist() if self.axes[a].size > 1]
        if among and with_surface and FIRST:
            self.set_aside()
            self.refit(1)
            self.add_surface(among, strengths + 1e-12)
            with_surface = False
        for _ in range(2):
            self.set_aside()
            self.refit(1)
            self.add_pairs(among)
            self.refit(3)
        self.drop_jumps(1.0, 2)
        if among and with_surface:
            self.add_surface(among, strengths + 1e-12)
            self.set_aside()
            self.refit(2)

    def evidence(self) -> float:
        """Twice the log marginal likelihood by Laplace's method, less the price of each choice."""
        variances = np.array(list(self.variances.values()))[self.groups]
        mean, covariance = self.posterior.mean, self.posterior.covariance
        fit = self.family.deviance(self.outcomes, self.margins).sum()
        fit = fit / self.noise + len(self.outcomes) * np.log(self.noise)
        volume = np.log(variances).sum() - 2 * np.log(cholesky(covariance).diagonal()).sum()
        prices = sum(_price(jump) - 5 for jump in self.jumps)
        prices += 3 * sum(part.kind == "pair" for part in self.variances)
        prices += sum(
            len(p.bases) * (v > 1e-3) for p, v in self.variances.items() if isinstance(p, Surface)
        )
        return -float(fit + volume + mean**2 @ (1 / variances) + prices)

    def strengths(self) -> Floats:
        """Roughly how much of the margin's variance involves each input."""
        sizes = np.zeros(len(self.axes))
        for part, first in self.firsts.items():
            effect = self._columns[part] @ self.posterior.mean[first : first + part.width]
            pieces = part.sides if isinstance(part, Jump) else part.bases
            sizes[[piece.axis for piece in pieces]] += effect.var()
        return sizes

    def add_pairs(self, among: Sequence[int]) -> None:
        """Add products of two inputs' bases that raise the marginal likelihood clearly."""
        present = {part.bases for part in self.variances if isinstance(part, Term)}
        shapes: tuple[Shape, ...] = ("line", "bend")
        pairs = {
            (self.basis(first, shape), self.basis(second, shape)): None
            for first, second in combinations(sorted(among), 2)
            for shape in shapes
        }
        terms = [Term(pair) for pair in pairs if pair not in present and Term(pair).width <= 40]
        weights = self.weights / self.noise
        pulls = weights * (self.responses - self.columns @ self.posterior.mean)
        sizes = np.geomspace(1, 1000, 7)[:, None] / weights.sum()

        def gain(precisions: Floats, scores: Floats) -> float:
            spreads = sizes * precisions.clip(0)
            return (sizes * scores**2 / (1 + spreads) - np.log1p(spreads)).sum(axis=1).max()

        def rough_gain(term: Term) -> float:
            first, second = (basis.columns(self.rows) for basis in term.bases)
            precisions = (first.T**2 * weights) @ second**2
            return gain(precisions.ravel() / 2, ((first.T * pulls) @ second).ravel())

        room = _MOST_PAIR_COLUMNS - sum(p.width for p in self.variances if p.kind == "pair")
        for term in sorted(terms, key=rough_gain, reverse=True)[:12]:
            precision, scores = self._unexplained(term.columns(self.rows))
            precisions, axes = np.linalg.eigh(precision)
            if term.width <= room and gain(precisions, scores @ axes) > _PAIR_PRICE:
                self.variances[term], room = 0.02, room - term.width

    def add_surface(self, among: Sequence[int], strengths: Floats) -> None:
        surface, size, variances = fit_surface(
            [self.basis(axis, "line") for axis in among],
            strengths[among],
            self.rows,
            (self.columns, self.groups, self.weights, self.responses),
            np.array(list(self.variances.values())),
            self.noise if self.family.noisy else None,
            self.tick,
        )
        self.variances = dict(zip(self.variances, variances, strict=True)) | {surface: size}


def _price(jump: Jump) -> float:
    return _JUMP_PRICE + _SIDE_PRICE * len(jump.sides)


def fit_structure(
    axes: Sequence[Axis], rows: Rows, outcomes: Floats, family: Family, tick: Callable[[], None]
) -> tuple[Structure, Floats]:
    """Fit shuffled rows, on axes that come strongest first.

    Also returns each row's margin as it would be had that row been left out.
    """
    sample = slice(_LEARNING_ROWS)
    sudden, smooth = (
        _Learner(axes, rows.take(sample), outcomes[sample], family, tick) for _ in "ab"
    )
    # Jumps and curves can each pass for the other, and whichever comes first tends to stay. So
    # both get to come first, and the marginal likelihood decides.
    sudden.grow_jumps(6)
    smooth.add_mains()
    smooth.refit(5)
    smooth.add_interactions(with_surface=True)
    boxes = {jump: sudden.variances[jump] for jump in sudden.jumps}
    sudden.add_mains()
    sudden.refit(5)
    sudden.thin_jumps()
    sudden.add_interactions(with_surface=False)
    both = smooth.copy()
    both.variances |= boxes
    both.refit(3)
    both.thin_jumps()
    tried = [sudden, smooth, both]
    for learner in tried:
        learner.grow_jumps(3)
    learner = max(tried, key=_Learner.evidence)
    DEBUG[:] = [round(l.evidence() - learner.evidence()) for l in tried]
    learner.refine_jumps()
    learner.set_aside()
    learner.variances |= dict.fromkeys(learner.spare, LEAST_VARIANCE)
    learner.refit(0)
    return _weigh(learner, rows, outcomes)


DEBUG = []
FIRST = True


def _weigh(learner: _Learner, rows: Rows, outcomes: Floats) -> tuple[Structure, Floats]:
    """Find the coefficients of the chosen parts from all rows."""
    parts, family = tuple(learner.variances), learner.family
    variances = np.array(list(learner.variances.values()))
    size = sum(v for part, v in learner.variances.items() if isinstance(part, Surface))
    structure = Structure(parts, learner.posterior, size)
    blocks = [slice(first, first + _BLOCK_ROWS) for first in range(0, len(outcomes), _BLOCK_ROWS)]
    moments = Moments(0, 0, 0, 0)  # type: ignore[arg-type]
    for block in blocks:
        learner.tick()
        columns = structure.columns(rows.take(block))
        linear = family.linearised(outcomes[block], columns @ learner.posterior.mean)
        moments = moments.plus(Moments.of(columns, *linear))
    names = [part.kind for part in parts]
    kinds = np.array([-1 if name in ("jump", "surface") else names.index(name) for name in names])
    kinds[kinds >= 0] = np.unique(kinds[kinds >= 0], return_inverse=True)[1]
    posterior = averaged(moments, learner.groups, kinds, variances, learner.noise, family.noisy)
    left_out = []
    for block in blocks[:5]:
        columns = structure.columns(rows.take(block))
        margins = columns @ posterior.mean
        weights, responses = family.linearised(outcomes[block], margins)
        pulls = np.einsum("ij,ij->i", columns @ posterior.covariance, columns) * weights
        pulls = (pulls / posterior.noise).clip(max=0.9)
        left_out.append(margins - (responses - margins) * pulls / (1 - pulls))
    return Structure(parts, posterior, size), np.concatenate(left_out)
