"""How outcomes scatter about their average, and the scale on which effects add up."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit, kl_div, logit

from ...support.numbers import Floats


@dataclass(frozen=True)
class Family:
    """A link, and the variance that goes with it: constant, binomial, or as the mean.

    Outcomes are fitted as ``(outcome - centre) / unit``.
    """

    link: Literal["identity", "sigmoid", "exp"]
    centre: float = 0.0
    unit: float = 1.0

    @property
    def noisy(self) -> bool:
        """Whether the amount of noise has to be learned."""
        return self.link != "sigmoid"

    @property
    def scale_and_offset(self) -> tuple[float, float]:
        """What turns a margin into one whose link gives the table's own units."""
        return (1.0, np.log(self.unit)) if self.link == "exp" else (self.unit, self.centre)

    def mean(self, margins: Floats) -> Floats:
        if self.link == "identity":
            return margins
        return expit(margins) if self.link == "sigmoid" else np.exp(np.minimum(margins, 30))

    def margin(self, means: Any) -> Any:
        if self.link == "identity":
            return means
        return logit(means) if self.link == "sigmoid" else np.log(means)

    def outcome(self, margins: Floats) -> Floats:
        """The mean in the table's own units."""
        return self.centre + self.unit * self.mean(margins)

    def margin_of(self, outcomes: Any) -> Any:
        """The inverse of `outcome`, kept finite at the ends of the link's range."""
        ends = {"identity": (None, None), "sigmoid": (1e-6, 1 - 1e-6), "exp": (1e-6, None)}
        return self.margin(np.clip((outcomes - self.centre) / self.unit, *ends[self.link]))

    def linearised(
        self, outcomes: Floats, margins: Floats, variances: Floats | float = 0.0
    ) -> tuple[Floats, Floats]:
        """The weights and responses whose least squares is one Newton step from ``margins``.

        A sigmoid is first averaged over the margins' ``variances``, which flattens it. Without
        that, rows of a class that is never wrong would seem to say nothing.
        """
        if self.link == "identity":
            return np.ones(len(outcomes)), outcomes
        if self.link == "exp":
            weights = means = self.mean(margins)
        else:
            flattening = 1 / np.sqrt(1 + np.pi / 8 * variances)
            means = self.mean(flattening * margins)
            weights = flattening * means * (1 - means)
        weights = weights.clip(1e-4)
        return weights, margins + (outcomes - means) / weights

    def stepped(self, margins: Floats, towards: Floats) -> Floats:
        """A Newton step, cut short where a curved link could make it overshoot without end."""
        return towards if self.link == "identity" else margins + (towards - margins).clip(-3, 3)

    def deviance(self, outcomes: Floats, margins: Floats) -> Floats:
        """Twice the log-likelihood that each row loses against a perfect fit, at a noise of 1."""
        if self.link == "identity":
            return (outcomes - margins) ** 2
        if self.link == "sigmoid":
            return 2 * (np.logaddexp(0, margins) - outcomes * margins)
        return 2 * kl_div(outcomes, self.mean(margins))
