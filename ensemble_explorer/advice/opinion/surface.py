"""A smooth function of several inputs at once: a sparse Gaussian process."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from ...support.numbers import Floats
from .axes import Indices, Rows
from .posterior import LEAST_NOISE, LEAST_VARIANCE, MOST_VARIANCE, Moments, cholesky, inverse
from .terms import Basis

_ANCHORS = 160
_JITTER = 1e-6
_STEPS = 35


@dataclass(frozen=True, eq=False)
class Surface:
    """The kernel ``exp(-|a - b|² / 2)`` on scaled inputs, as seen from some anchor rows.

    The product of two rows' columns approximates their kernel (Nyström's method).
    """

    bases: tuple[Basis, ...]
    scales: Floats
    anchors: Floats
    kind = "surface"

    @property
    def width(self) -> int:
        return len(self.anchors)

    @cached_property
    def _whitening(self) -> Floats:
        return lapack.dtrtri(cholesky(_among(self.anchors)), lower=True)[0].T

    def columns(self, rows: Rows) -> Floats:
        return self.columns_at(np.hstack([basis.columns(rows) for basis in self.bases]))

    def columns_at(self, places: Floats) -> Floats:
        """The columns, given those of the bases."""
        return _kernel(places * self.scales, self.anchors) @ self._whitening


def _kernel(first: Floats, second: Floats) -> Floats:
    exponents = first @ second.T
    exponents -= (first**2).sum(axis=1)[:, None] / 2
    exponents -= (second**2).sum(axis=1) / 2
    return np.exp(exponents, out=exponents)


def _among(anchors: Floats) -> Floats:
    return _kernel(anchors, anchors) + _JITTER * np.eye(len(anchors))


def _spread_out(places: Floats) -> Indices:
    """Rows that lie apart, each drawn in proportion to its squared distance from those before."""
    rng, chosen, gaps = np.random.default_rng(0), [0], np.full(len(places), np.inf)
    while len(chosen) < _ANCHORS:
        gaps = np.minimum(gaps, ((places - places[chosen[-1]]) ** 2).sum(axis=1))
        if gaps.max() < 1e-9:
            break
        chosen.append(int(gaps.cumsum().searchsorted(rng.random() * gaps.sum())))
    return np.array(chosen)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Titsias's bound on the marginal likelihood of a surface plus grouped columns.

    With C the columns beside the kernel K to the anchors, L their prior precision, W the rows'
    precisions, A = C'WC + L and s the surface's variance, twice the loss is
    ``log|A| - log|L| - log|W| + y'Wy - y'WC A⁻¹ C'Wy + s trace(W (1 - K among⁻¹ K'))``.
    Its argument is the logarithm of: s, the noise, each input's squared scale, each group's
    variance.
    """

    places: Floats
    owners: Indices
    anchors: Indices
    columns: Floats
    groups: Indices
    weights: Floats
    responses: Floats
    count: float

    @cached_property
    def _fixed(self) -> Moments:
        return Moments.of(self.columns, self.weights, self.responses, self.count)

    def __call__(self, logs: Floats) -> tuple[float, Floats]:
        """The loss and its gradient."""
        size, noise, count = np.exp(logs[0]), np.exp(logs[1]), self.owners[-1] + 1
        variances = np.exp(logs[2 + count :])[self.groups]
        places = self.places * np.exp(logs[2 : 2 + count] / 2)[self.owners]
        anchors, weights, m = places[self.anchors], self.weights / noise, len(self.anchors)
        kernel, among = _kernel(places, anchors), _among(anchors)
        weighted, among_factor = kernel * weights[:, None], cholesky(among)
        among_inverse, own, mixed = (
            inverse(among_factor),
            kernel.T @ weighted,
            self.columns.T @ weighted,
        )
        rest = self._fixed.gram / noise + np.diag(1 / variances)
        factor = cholesky(np.block([[own + among / size, mixed.T], [mixed, rest]]))
        covariance = inverse(factor)
        cross = np.append(self.responses @ weighted, self._fixed.cross / noise)
        mean = covariance @ cross
        residuals = self.responses - kernel @ mean[:m] - self.columns @ mean[m:]
        explained = among_inverse @ own
        unexplained = size * (weights.sum() - explained.trace())
        loss = 2 * np.log(factor.diagonal()).sum() - 2 * np.log(among_factor.diagonal()).sum()
        loss += m * logs[0] + np.log(variances).sum() + self.count * logs[1]
        loss += self._fixed.total / noise - cross @ mean + unexplained

        # Twice the loss's derivative in each entry of the two kernel matrices, times that entry.
        moments = covariance[:m, :m] + np.outer(mean[:m], mean[:m])
        by_row = kernel @ (covariance[:m, :m] - size * among_inverse)
        by_row += self.columns @ covariance[m:, :m] - np.outer(residuals, mean[:m])
        by_row *= 2 * weighted
        by_anchor = (moments / size - among_inverse + size * explained @ among_inverse) * among
        by_scale = _pulls(by_row, places, anchors) + _pulls(by_anchor, anchors, anchors)
        shares = covariance.diagonal()[m:] / variances
        used = len(mean) - shares.sum() - (covariance[:m, :m] * among).sum() / size
        gradient: list[Any] = [
            [m - (moments * among).sum() / size + unexplained],
            [self.count - used - weights @ residuals**2 - unexplained],
            np.bincount(self.owners, by_scale),
            np.bincount(self.groups, 1 - shares - mean[m:] ** 2 / variances),
        ]
        return loss / 2, np.concatenate(gradient) / 2


def _pulls(sizes: Floats, first: Floats, second: Floats) -> Floats:
    """``-sum(sizes[i, k] * (first[i] - second[k])²) / 2``, for each column."""
    squares = sizes.sum(axis=1) @ first**2 + sizes.sum(axis=0) @ second**2
    return (first * (sizes @ second)).sum(axis=0) - squares / 2


def fit_surface(
    bases: Sequence[Basis],
    strengths: Floats,
    rows: Rows,
    given: tuple[Floats, Indices, Floats, Floats, float],
    variances: Floats,
    noise: float | None,
    tick: Callable[[], None],
) -> tuple[Surface, float, Floats]:
    """Learn a surface beside the ``given`` columns, groups, weights and responses.

    ``strengths`` say how much each input seems to matter, and ``noise`` is None if it is known
    to be 1. Returns the surface, its variance, and the groups' new variances.
    """
    from scipy.optimize import minimize

    parts = [basis.columns(rows) for basis in bases]
    owners = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    places, squares = np.hstack(parts), 0.25 * np.sqrt(strengths / strengths.max()).clip(0.05)
    squares *= min(1, 0.8 / squares.sum())
    anchors = _spread_out(places * np.sqrt(squares)[owners])
    evidence = Evidence(places, owners, anchors, *given)
    start = np.log([0.3, noise or 1, *squares, *(variances / 2).clip(1e-4)])
    ends: list[tuple[float, float]] = [
        (1e-4, 100),
        (LEAST_NOISE, 2) if noise else (1, 1),
        *[(1e-5, 10)] * len(parts),
    ]
    ends += [(LEAST_VARIANCE, MOST_VARIANCE)] * len(variances)
    # The noise is known far more exactly than the rest, so its steps are smaller.
    units = np.ones(len(start))
    units[1] = 2 / np.sqrt(len(places))

    def loss(scaled: Floats) -> tuple[float, Floats]:
        tick()
        value, gradient = evidence(scaled * units)
        return value, gradient * units

    options = {"maxfun": _STEPS, "maxiter": _STEPS, "gtol": 0.1}
    bounds = np.log(ends) / units[:, None]
    best = minimize(
        loss, start / units, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    found = np.exp(best.x * units)
    scales = np.sqrt(found[2 : 2 + len(parts)])[owners]
    surface = Surface(tuple(bases), scales, (places * scales)[_spread_out(places * scales)])
    return surface, found[0], found[2 + len(parts) :]
