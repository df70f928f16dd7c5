"""A model's outputs, and the links that turn margins into predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..support.numbers import Floats, format_number
from .held_out import HeldOut

Link = Literal[
    "identity", "sigmoid", "exp", "expm1", "softplus", "signed_square", "step", "softmax", "sorted"
]


def _sigmoid(margins: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-margins))


def _softmax(margins: Floats) -> Floats:
    weights = np.exp(margins - margins.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


# Every link that is not joint is non-decreasing, so a search can work on the margin.
LINKS: dict[Link, Callable[[Floats], Floats]] = {
    "identity": lambda margins: margins,
    "sigmoid": _sigmoid,
    "exp": np.exp,
    "expm1": np.expm1,
    "softplus": lambda margins: np.logaddexp(0, margins),
    "signed_square": lambda margins: margins * np.abs(margins),
    "step": lambda margins: (margins > 0).astype(np.float64),
    "softmax": _softmax,
    "sorted": lambda margins: np.sort(margins, axis=-1),
}
JOINT_LINKS = ("softmax", "sorted")

# What a column of outcomes may have gone through before training, with how that is written.
OUTCOME_SCALES: dict[str, Callable[[Floats], Floats]] = {
    "log({})": np.log,
    "log(1 + {})": np.log1p,
    "log10({})": np.log10,
    "log2({})": np.log2,
    "sqrt({})": np.sqrt,
    "exp({})": np.exp,
}

# Outputs that say how uncertain another one is. No column holds their outcomes.
SPREADS = ("variance", "log variance")


@dataclass(frozen=True)
class Output:
    """One predicted quantity.

    Attributes
    ----------
    name : str
    link : str
        Importers fold any factor on the margin into the leaves.
    probability : bool
        Whether the prediction is the chance of a class.
    group : int
        Outputs of one source model share a group; a joint link acts on the whole group.
    label, unit : str
        For display only.
    column : str or None
        The column of real outcomes, where the model's ``target`` does not say it.
    level : optional
        For a class, its label in that column, where the name does not say it.
    scale : str or None
        The key in ``OUTCOME_SCALES`` of what turns that column into the predicted quantity.
    held_out : HeldOut or None
        How the model did on rows that it had not seen, where its training recorded that.
    """

    name: str
    link: Link = "identity"
    probability: bool = False
    group: int = 0
    label: str = ""
    unit: str = ""
    column: str | None = None
    level: Any = None
    scale: str | None = None
    held_out: HeldOut | None = None

    @property
    def title(self) -> str:
        """The name to show."""
        return self.label or self.name

    @property
    def quantity(self) -> str:
        """What the number is, in words."""
        return f"Chance of {self.title}" if self.probability else self.title

    def apply_link(self, margins: Floats) -> Floats:
        """Predictions from margins; for a joint link, the group's lie along the last axis."""
        if self.probability and self.link == "identity":
            # A forest's votes add up to 0.5 or 1 only within rounding, and targets ask for those.
            return margins.round(13)
        return LINKS[self.link](margins)

    def format(self, prediction: float) -> str:
        """A prediction as plain text, with its unit."""
        if self.probability:
            return f"{prediction:.1%}"
        return f"{format_number(prediction)} {self.unit}".rstrip()
