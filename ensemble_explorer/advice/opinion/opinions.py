"""The average real outcome at any setting, with its uncertainty."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...model.ensemble import Model
from ...model.features import Feature
from ...support.numbers import Floats
from .axes import Axis, Rows
from .boosting import Committee
from .families import Family
from .jumps import Jump
from .structure import Structure

WARINESS = 3.0

_BLOCK_ROWS = 2_048
# The structure and the committee count equally where its variance is this many times discord.
_EVEN = 40.0
# A margin may be off by this share of how far it is beyond the common ones.
_PROPORTIONAL_ERROR = 0.08


@dataclass(frozen=True, eq=False)
class Blend:
    """A weighted mean of the structure and the committee, and its variance.

    The committee has the share ``weight`` among the data, and more where the structure is
    unsure: a curve runs on where the data ends, while trees level off.

    Attributes
    ----------
    discord : float
        The mean squared difference of the two on rows left out. Were their errors independent,
        the best ``weight`` would leave ``weight * (1 - weight)`` times this as its variance.
    knees, bends : ndarray of shape (2,)
        Below the first knee and above the second, the margin's slope is 1 plus a bend. Peaks
        and plateaus need that, since the fit is equally smooth everywhere.
    common : (float, float)
        The margins one standard deviation below and above the data's mean.
    typical : float
        The structure's median variance over the data.
    furthest : float
        No margin is further from 0.
    """

    axes: tuple[Axis, ...]
    structure: Structure
    committee: Committee
    weight: float
    knees: Floats
    bends: Floats
    common: tuple[float, float]
    discord: float
    typical: float
    furthest: float

    def predict(self, numbers: Floats) -> tuple[Floats, Floats]:
        rows = Rows.of(self.axes, numbers)
        margins, variances = tamed(*self.structure.predict(rows), self.furthest)
        gaps = self.committee.predict(rows) - margins
        shifts = gaps * (1 - self.weight) * variances / (variances + _EVEN * self.discord + 1e-12)
        margins = margins + self.weight * gaps + shifts
        margins += tails(margins, self.knees) @ self.bends
        # The posterior takes the parts and their scales as known, which matters most far out.
        variances *= (variances / self.typical).clip(1, 6) ** 0.25
        variances += self.weight * (1 - self.weight) * (self.discord + gaps**2) / 2 + shifts**2
        variances += (_PROPORTIONAL_ERROR * (margins - margins.clip(*self.common))) ** 2
        return margins, variances + self.structure.unseen

    def brinks(self, numbers: Floats) -> Floats:
        """The deviation that comes of not knowing on which side of a jump each row is."""
        variances, structure = np.zeros(len(numbers)), self.structure
        jumps = [part for part in structure.parts if isinstance(part, Jump)]
        for jump, height in zip(
            jumps, structure.posterior.mean[structure.design.jumps], strict=True
        ):
            inside = np.ones(len(numbers))
            for side in jump.sides:
                axis = self.axes[side.axis]
                inside *= side.inside[axis.bins(numbers[:, axis.index])]
            variances += height**2 * inside * (1 - inside)
        return (1 - self.weight) * np.sqrt(variances)


@dataclass(frozen=True, eq=False)
class Deference:
    """The user's model where it has learned from far more rows than the table holds.

    It has the share ``weight`` and the error ``variance``; the table's own opinion has the rest.
    """

    model: Model
    output: int
    family: Family
    own: Blend | Indifference
    weight: float
    variance: float
    common: tuple[float, float]

    def predict(self, numbers: Floats) -> tuple[Floats, Floats]:
        predictions = predictions_of(self.model, numbers)[:, self.output]
        modelled, (margins, variances) = (
            self.family.margin_of(predictions),
            self.own.predict(numbers),
        )
        variances = self.weight**2 * self.variance + (1 - self.weight) ** 2 * variances
        # Trees err most at the extremes, where they also have the fewest rows.
        variances += (_PROPORTIONAL_ERROR * (modelled - modelled.clip(*self.common))) ** 2
        return margins + self.weight * (modelled - margins), variances


@dataclass(frozen=True, eq=False)
class Indifference:
    """The plain average, where the inputs predict unseen rows no better than it does."""

    margin: float
    variance: float

    def predict(self, numbers: Floats) -> tuple[Floats, Floats]:
        return np.full(len(numbers), self.margin), np.full(len(numbers), self.variance)


type Judge = Blend | Deference | Indifference


def tails(margins: Floats, knees: Floats) -> Floats:
    """How far each margin is below the first knee and above the second, shape (rows, 2)."""
    return (margins[:, None] - knees).clip([-np.inf, 0], [0, np.inf])


def tamed(margins: Floats, variances: Floats, furthest: float) -> tuple[Floats, Floats]:
    """Margins drawn in to ``furthest``, with the doubt that is left on the nearer side."""
    if furthest == np.inf:
        return margins, variances
    deviations = np.sqrt(variances)
    left = deviations - (np.abs(margins) - furthest).clip(0) / 1.3
    return margins.clip(-furthest, furthest), np.maximum(left, deviations.clip(max=0.7)) ** 2


def predictions_of(model: Model, numbers: Floats) -> Floats:
    """A model's predictions, shape (rows, outputs), for rows as `numbers_of` gives them."""
    cells = np.empty(numbers.shape, np.int32)
    for index, (feature, column) in enumerate(zip(model.features, numbers.T, strict=True)):
        cells[:, index] = segments_of(feature, column)
    return model.apply_link(model.margins(cells))


def segments_of(feature: Feature, column: Floats) -> Floats:
    """The segments of a column of `numbers_of`."""
    if feature.levels:
        return column
    found = feature.cuts.searchsorted(column, "right")
    return np.where(np.isnan(column), feature.missing_segment, found)


@dataclass(frozen=True, eq=False)
class Opinion:
    """What a table says about one output. Margins are on the scale of ``family``.

    Attributes
    ----------
    ranges : ndarray of shape (2, features)
        The data's lowest and highest numbers; NaN for a category.
    gaps : ndarray of shape (features,)
        How far outside that range a missing number counts: 0 if the data has missing ones too.
    doubts : ndarray of shape (features,)
        The deviation that is added for each unit by which a number lies outside that range.
    idle : ndarray of shape (features,)
        Whether an input's effect is both small and within the doubt about it.
    spread, variation : float
        The standard deviation over the data of the margin, and of the average outcome.
    usual : float
        A deviation that few real rows exceed, and that is not small beside the spread.
    ends : (float, float)
        Margins that no average outcome passes: that of zero for amounts, and that of a cap.
    """

    family: Family
    judge: Judge
    ranges: Floats
    gaps: Floats
    doubts: Floats
    idle: NDArray[np.bool_]
    spread: float
    variation: float
    usual: float
    ends: tuple[float, float]

    def outcome(self, margins: Floats) -> Floats:
        """Margins in the table's own units."""
        return self.family.outcome(margins.clip(*self.ends))

    def wary(self, deviations: Floats) -> Floats:
        """Deviations as advice weighs them: where they are unusual, they may be too small too."""
        return deviations + WARINESS * (deviations - self.usual).clip(0)

    def predict_warily(self, numbers: Floats) -> tuple[Floats, Floats]:
        """As `predict` for advice, which steps clear of a doubtful threshold at little cost."""
        margins, deviations = self.predict(numbers)
        brinks = self.judge.brinks(numbers) if isinstance(self.judge, Blend) else 0
        return margins, self.wary(deviations) + 2 * brinks

    def predict(self, numbers: Floats) -> tuple[Floats, Floats]:
        """The margin and its standard deviation, for rows as `numbers_of` gives them."""
        margins, variances = np.empty((2, len(numbers)))
        for first in range(0, len(numbers), _BLOCK_ROWS):
            block = slice(first, first + _BLOCK_ROWS)
            margins[block], variances[block] = self.judge.predict(numbers[block])
        beyond = np.fmax(np.fmax(self.ranges[0] - numbers, numbers - self.ranges[1]), 0)
        beyond += np.isnan(numbers) * self.gaps
        return margins.clip(*self.ends), np.sqrt(variances) + beyond @ self.doubts
