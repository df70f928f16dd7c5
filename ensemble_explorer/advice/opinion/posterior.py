"""Bayesian linear regression in which each group of columns has a prior variance of its own."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from ...support.numbers import Floats
from .axes import Indices

LEAST_VARIANCE, MOST_VARIANCE = 1e-7, 1e3
# Outcomes have a variance of 1, and a table made by a formula has no noise at all.
LEAST_NOISE = 1e-4

_SWEEPS, _WARM_UP, _THINNING = 160, 40, 15


class Moments(NamedTuple):
    """All that a fit needs of columns X, weights W and responses y: X'WX, X'Wy and y'Wy.

    ``size`` is the number of independent rows that they are worth.
    """

    gram: Floats
    cross: Floats
    total: float
    size: float

    @classmethod
    def of(cls, columns: Floats, weights: Floats, responses: Floats, count: float) -> Self:
        roots = np.sqrt(weights)
        scaled, responses = columns * roots[:, None], responses * roots
        return cls(scaled.T @ scaled, responses @ scaled, float(responses @ responses), count)

    def plus(self, other: Moments) -> Moments:
        return Moments(*map(operator.add, self, other, strict=True))

    def misfit(self, coefficients: Floats) -> float:
        """The weighted sum of squared residuals."""
        return max(
            self.total - float(coefficients @ (2 * self.cross - self.gram @ coefficients)), 0
        )


def cholesky(matrix: Floats) -> Floats:
    """The lower factor of a symmetric, positive definite matrix."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True)
    if failed:  # Only rounding can cause this.
        return cholesky(matrix + np.diag(1e-8 * np.abs(matrix.diagonal()) + 1e-12))
    return factor


def inverse(factor: Floats) -> Floats:
    """The inverse of the matrix that has this `cholesky` factor."""
    half = lapack.dtrtri(factor, lower=True)[0]
    return half.T @ half


@dataclass(frozen=True, eq=False)
class Posterior:
    """A normal distribution of coefficients, and the noise variance of a row of weight 1."""

    mean: Floats
    covariance: Floats
    noise: float

    def variances(self, columns: Floats) -> Floats:
        """The variance of each row's ``columns @ coefficients``."""
        return np.einsum("ij,ij->i", columns @ self.covariance, columns).clip(0)

    @classmethod
    def given(cls, moments: Moments, variances: Floats, noise: float) -> Self:
        """The posterior for a known prior variance of each column."""
        covariance = inverse(_precision_factor(moments, variances, noise))
        return cls(covariance @ moments.cross / noise, covariance, noise)


def _precision_factor(moments: Moments, variances: Floats, noise: float) -> Floats:
    precision = moments.gram / noise
    precision.flat[:: len(precision) + 1] += 1 / variances
    return cholesky(precision)


def most_likely(
    moments: Moments, groups: Indices, variances: Floats, noise: float, noisy: bool, rounds: int
) -> tuple[Floats, Posterior]:
    """Move the groups' variances, and the noise if ``noisy``, up the marginal likelihood.

    This is MacKay's fixed point: a group's variance is ``|mean|² / used``, where ``used`` counts
    the coefficients that the data determines, ``sum(1 - posterior / prior variance)``.
    """
    for _ in range(rounds):
        found = Posterior.given(moments, variances[groups], noise)
        used = (1 - found.covariance.diagonal() / variances[groups]).clip(1e-12)
        sizes = np.bincount(groups, found.mean**2) / np.bincount(groups, used)
        variances = sizes.clip(LEAST_VARIANCE, MOST_VARIANCE)
        if noisy:
            spare = max(moments.size - used.sum(), 1)
            noise = max(moments.misfit(found.mean) / spare, LEAST_NOISE)
    return variances, Posterior.given(moments, variances[groups], noise)


def averaged(
    moments: Moments,
    groups: Indices,
    kinds: Indices,
    variances: Floats,
    noise: float,
    noisy: bool,
    tick: Callable[[], None],
) -> Posterior:
    """The posterior averaged over the groups' variances, by Gibbs sampling from a fixed seed.

    A group's deviation is a half-Cauchy scale of its own times one of its kind (a horseshoe), so
    chance effects shrink to nearly nothing, real ones stay whole, and the doubt about which is
    which stays in the covariance. Groups of kind -1 keep their variance.
    """
    rng, free = np.random.default_rng(0), kinds >= 0
    widths, kinds = np.bincount(groups)[free], kinds[free]
    variances, shared = variances.copy(), np.full(kinds.max(initial=0) + 1, 1e-3)
    # Where classes separate, the likelihood is too flat to hold back the horseshoe's tail.
    most = 4 * variances[free] + 0.05
    variances[free] = variances[free].clip(1e-4)
    own, means, covariances, noises = variances[free] / 1e-3, [], [], []
    for sweep in range(_SWEEPS):
        tick()
        factor = _precision_factor(moments, variances[groups], noise)
        mean = cho_solve((factor, True), moments.cross / noise, check_finite=False)
        shocks = rng.normal(size=len(mean))
        drawn = mean + solve_triangular(factor, shocks, lower=True, trans=1, check_finite=False)
        if sweep >= _WARM_UP:
            means.append(mean)
            noises.append(noise)
            if sweep % _THINNING == 0:
                covariances.append(inverse(factor))
        squares = np.bincount(groups, drawn**2)[free] / 2
        own = _half_cauchy_step(own, squares / shared[kinds], widths, rng)
        totals = np.bincount(kinds, squares / own, len(shared))
        shared = _half_cauchy_step(shared, totals, np.bincount(kinds, widths, len(shared)), rng)
        variances[free] = (own * shared[kinds]).clip(LEAST_VARIANCE / 100, most)
        if noisy:
            noise = max(moments.misfit(drawn) / rng.chisquare(moments.size), LEAST_NOISE)
    covariance = np.mean(covariances, axis=0) + np.cov(means, rowvar=False)
    return Posterior(np.mean(means, axis=0), covariance, float(np.mean(noises)))


def _half_cauchy_step(
    variances: Floats, half_squares: Floats, counts: Indices, rng: np.random.Generator
) -> Floats:
    """Redraw variances whose roots are half-Cauchy, as a mixture of inverse gammas."""
    rates = rng.exponential(size=len(variances)) / (1 + 1 / variances)
    return (rates + half_squares) / rng.gamma((counts + 1) / 2)
