"""Worlds: known functions, each seen through a small, noisy table of correlated inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

# Inputs are in [0, 1], a column each; a category is the number of its level.
Formula = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class World:
    """A process. ``noise`` is in standard deviations of the truth; None gives yes or no."""

    name: str
    formula: Formula
    inputs: int
    rows: int
    noise: float | None
    correlation: float = 0.5
    levels: tuple[int, ...] = ()  # The last inputs are categories, of these sizes.
    missing: float = 0.0
    bell_shaped: bool = False

    @cached_property
    def names(self) -> list[str]:
        return [f"x{index}" for index in range(self.inputs)]

    @cached_property
    def _sizes(self) -> dict[int, int]:
        return dict(enumerate(self.levels, self.inputs - len(self.levels)))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Inputs that share three hidden causes."""
        loads = np.random.default_rng(self.inputs).normal(size=(3, self.inputs))
        loads *= np.sqrt(self.correlation) / np.linalg.norm(loads, axis=0)
        own = rng.normal(size=(count, self.inputs)) * np.sqrt(1 - self.correlation)
        scores = rng.normal(size=(count, 3)) @ loads + own
        x = (np.clip(0.5 + scores / 6, 0, 1) if self.bell_shaped else ndtr(scores)).round(3)
        for index, size in self._sizes.items():
            x[:, index] = (ndtr(scores[:, index]) * size).astype(int)
        return x

    @cached_property
    def _scale(self) -> tuple[float, float]:
        values = self.formula(self.draw(20_000, np.random.default_rng(0)))
        return values.mean(), values.std()

    def mean(self, x: np.ndarray) -> np.ndarray:
        """The true average outcome."""
        standard = (self.formula(x) - self._scale[0]) / self._scale[1]
        return expit(2 * standard - 0.7) if self.noise is None else 10 * standard

    @cached_property
    def usual(self) -> np.ndarray:
        """The truth at many new rows."""
        return self.mean(self.draw(20_000, np.random.default_rng(0)))

    def frame(self, x: np.ndarray) -> pd.DataFrame:
        table = pd.DataFrame(x, columns=self.names)
        for index in self._sizes:
            table[f"x{index}"] = [f"level {code:.0f}" for code in x[:, index]]
        return table

    def truth(self, table: pd.DataFrame) -> np.ndarray:
        """`mean` for rows as `frame` writes them."""
        columns = {f"x{i}": table[f"x{i}"].str.removeprefix("level ") for i in self._sizes}
        return self.mean(table.assign(**columns)[self.names].to_numpy(float))

    def sample(self, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
        """A table with the outcome ``y``, and its inputs before any went missing."""
        rng = np.random.default_rng([seed, self.rows, self.inputs])
        x = self.draw(self.rows, rng)
        mean, table = self.mean(x), self.frame(x)
        table = table.mask(rng.random(table.shape) < self.missing)
        if self.noise is None:
            return table.assign(y=(rng.random(self.rows) < mean).astype(int)), x
        return table.assign(y=mean + rng.normal(size=self.rows) * 10 * self.noise), x

    def best(self, x: np.ndarray) -> float:
        """The true maximum within the range of some inputs, by ascent from many starts."""
        rng, low, high = np.random.default_rng(0), x.min(axis=0), x.max(axis=0)
        choices = [
            np.arange(self._sizes[i]) if i in self._sizes else np.linspace(low[i], high[i], 101)
            for i in range(self.inputs)
        ]
        points = np.column_stack([rng.choice(values, 20_000) for values in choices])
        points = points[np.argsort(self.mean(points))[-20:]]
        for _ in range(5):
            for index, values in enumerate(choices):
                tried = np.repeat(points, len(values), axis=0)
                tried[:, index] = np.tile(values, len(points))
                points[:, index] = values[self.mean(tried).reshape(len(points), -1).argmax(axis=1)]
        return float(self.mean(points).max())


def _friedman(x: np.ndarray) -> np.ndarray:
    a, b, c, d, e = x.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def _bowl(x: np.ndarray) -> np.ndarray:
    gaps = x[:, :6] - [0.3, 0.7, 0.6, 0.45, 0.8, 0.25]
    twist = gaps[:, 0] * gaps[:, 1] - 0.8 * gaps[:, 2] * gaps[:, 3]
    return twist - gaps**2 @ [1.5, 1.2, 1.0, 0.8, 0.5, 0.3]


def _hills(x: np.ndarray) -> np.ndarray:
    def hill(centre: list[float], width: float) -> np.ndarray:
        return np.exp(-((x[:, :4] - centre) ** 2).sum(axis=1) / (2 * width**2))

    return hill([0.7, 0.3, 0.6, 0.65], 0.3) + 0.6 * hill([0.2, 0.8, 0.3, 0.3], 0.25)


def _saturating(x: np.ndarray) -> np.ndarray:
    a, b, c, d, e, f, g = x.T[:7]
    growth = (1 - np.exp(-4 * a)) * (1 + 0.7 * b) + np.tanh(6 * (c - 0.4)) / 3
    return growth - 2 * (d - 0.6) ** 2 + 0.4 * np.sqrt(e) - 0.3 * f + 0.15 * np.sin(5 * g)


def _stairs(x: np.ndarray) -> np.ndarray:
    a, b, c, d, e, f = x.T[:6]
    alone = 1.0 * (a > 0.6) + 0.7 * ((b > 0.3) & (b < 0.55)) - 0.5 * (f > 0.8)
    return alone + 1.2 * ((c < 0.4) & (d > 0.5)) + 0.8 * ((a > 0.3) & (e < 0.5) & (d < 0.85))


def _suppliers(x: np.ndarray) -> np.ndarray:
    first, second = x[:, -3].astype(int), x[:, -2].astype(int)
    ideal = np.array([0.2, 0.5, 0.8, 0.6])[first]
    shifts = np.array([0, 0.4, -0.3, 0.2])[first] + np.array([0, 0.5, 0.1, -0.4, 0.3, -0.1])[second]
    return shifts - 3 * (x[:, 0] - ideal) ** 2 + x[:, 1] + 0.5 * np.sin(4 * x[:, 2])


def _customers(x: np.ndarray) -> np.ndarray:
    a, b, c, d = x.T[:4]
    plan = np.array([0, 0.6, -0.4])[x[:, -1].astype(int)]
    return 1.5 * a - 4 * (b - 0.4) ** 2 + c * d + plan


def _waves(used: int, seed: int, frequency: float) -> Formula:
    """A draw from a Gaussian process, whose later inputs matter less."""
    rng = np.random.default_rng(seed)
    speeds = rng.normal(size=(used, 60)) * frequency * np.linspace(1, 0.3, used)[:, None]
    phases = rng.uniform(0, 2 * np.pi, 60)
    return lambda x: np.cos(x[:, :used] @ speeds + phases).sum(axis=1)


def _rules(used: int, count: int, seed: int) -> Formula:
    """A sum of boxes of one to three sides."""
    rng = np.random.default_rng(seed)
    sides = [rng.choice(used, rng.integers(1, 4), replace=False) for _ in range(count)]
    boxes = [(s, rng.uniform(0.2, 0.8, len(s)), rng.random(len(s)) < 0.5) for s in sides]
    heights = rng.normal(size=count)
    return lambda x: heights @ [((x[:, s] < cut) == way).all(axis=1) for s, cut, way in boxes]


def _network(used: int, seed: int) -> Formula:
    rng = np.random.default_rng(seed)
    weights, heights = rng.normal(size=(used, 4)) * 1.5, rng.normal(size=4)
    return lambda x: np.tanh((x[:, :used] - 0.5) @ weights + [0.5, -0.5, 0, 1]) @ heights


def _reactor(x: np.ndarray) -> np.ndarray:
    heat, time, catalyst, acid, stirring = x.T[:5]
    made, spoilt = np.exp(2 * heat) * (0.4 + catalyst), 0.08 * np.exp(3 * heat)
    converted = (1 - np.exp(-made * (0.2 + time))) * np.exp(-spoilt * (0.2 + time))
    return converted * (1 - (acid - 0.6) ** 2) + 0.05 * stirring


def _kinks(x: np.ndarray) -> np.ndarray:
    a, b, c, d, e, f = x.T[:6]
    return 2 * np.minimum(a, b) - 2 * np.abs(c - 0.35) + 0.6 * (d > 0.7) + e * (f < 0.5)


def _machines(x: np.ndarray) -> np.ndarray:
    machine, shift = x[:, -2].astype(int), x[:, -1].astype(int)
    slopes = np.array([1.0, -0.6, 0.3, 0.8, 0, -0.2, 0.5, 1.2])[machine]
    night = 0.5 * ((shift == 2) & (x[:, 1] > 0.5))
    return slopes * x[:, 0] - night + np.sin(3 * x[:, 2]) * (0.5 + x[:, 3]) + 0.1 * shift


def _defects(x: np.ndarray) -> np.ndarray:
    a, b, c, d, e = x.T[:5]
    return np.sin(3 * a) + 0.8 * (b > 0.6) - c * (1 + d) / 2 + 0.4 * e


def _kiln(x: np.ndarray) -> np.ndarray:
    heat, hold, clay, flux, grind, damp = x.T[:6]
    fired = np.exp(-(((heat + 0.4 * hold + 0.3 * flux - 1.05) / 0.45) ** 2))
    return fired * (0.7 + 0.6 * clay) + 0.35 * np.log1p(4 * grind) - 0.8 * (damp - 0.3) ** 2


def _harvest(x: np.ndarray) -> np.ndarray:
    feed, water, sun, acid, spacing, pests, depth, age = x.T[:8]
    growth = feed / (0.25 + feed) * water / (0.3 + water) * (1 + sun)
    ideal = 1.6 * (acid - 0.55) ** 2 + (spacing - 0.3 - 0.3 * water) ** 2
    return growth - ideal - 0.3 * pests**2 + 0.15 * np.sin(4 * depth) + 0.1 * age


def _tariffs(x: np.ndarray) -> np.ndarray:
    a, b, c, d, e, f = x.T[:6]
    bands = np.array([0, 0.5, 1.1, 0.6])[np.digitize(a, [0.25, 0.5, 0.8])]
    return (
        bands + 0.8 * (b > 0.45) * (1 - (c > 0.7)) - 0.6 * (d > 0.35) + 0.5 * (e > 0.6) * (f > 0.3)
    )


def _coatings(x: np.ndarray) -> np.ndarray:
    resin, line = x[:, -2].astype(int), x[:, -1].astype(int)
    cure = np.exp(-(((x[:, 0] - np.array([0.35, 0.6, 0.5, 0.75, 0.4])[resin]) / 0.35) ** 2))
    shifts = np.array([0.1, 0.5, -0.2, 0.3, 0])[resin] + np.array([0, -0.3, 0.2])[line]
    return cure + shifts + 0.7 * np.sqrt(x[:, 1]) - 0.6 * x[:, 2] * x[:, 3]


def _renewals(x: np.ndarray) -> np.ndarray:
    price, use, wait, tenure = x.T[:4]
    channel = np.array([0.3, -0.2, 0, 0.5])[x[:, -1].astype(int)]
    return np.tanh(3 * use) - price * (1.4 - tenure) - 0.5 * (wait > 0.65) + channel


# The method was developed on these, and on none of `UNSEEN`.
TUNED = (
    World("friedman", _friedman, 10, 800, 0.4),
    World("bowl", _bowl, 12, 365, 0.5),
    World("hills", _hills, 8, 1000, 0.4),
    World("saturating", _saturating, 30, 1200, 0.6, bell_shaped=True),
    World("waves", _waves(7, 1, 2.0), 15, 1000, 0.3),
    World("stairs", _stairs, 12, 1000, 0.5),
    World("suppliers", _suppliers, 10, 900, 0.5, levels=(4, 6, 3), missing=0.02),
    World("customers", _customers, 10, 1500, None, levels=(4, 3)),
    World("reactor", _reactor, 9, 500, 0.4),
    World("network", _network(8, 2), 20, 1500, 0.5, correlation=0.6),
    World("swell", _waves(10, 3, 1.2), 40, 1500, 0.7),
    World("kinks", _kinks, 12, 700, 0.4, missing=0.03),
    World("boxes", _rules(8, 12, 4), 16, 1200, 0.4),
    World("ripples", _waves(4, 5, 3.0), 8, 400, 0.3, bell_shaped=True),
    World("machines", _machines, 12, 1200, 0.5, levels=(8, 3)),
    World("defects", _defects, 12, 2000, None),
)
UNSEEN = (
    World("kiln", _kiln, 10, 600, 0.4),
    World("harvest", _harvest, 24, 1100, 0.5, correlation=0.6),
    World("tide", _waves(6, 21, 1.6), 14, 365, 0.3),
    World("layers", _network(6, 22), 40, 1500, 0.7, bell_shaped=True),
    World("tariffs", _tariffs, 18, 800, 0.6),
    World("crates", _rules(7, 9, 23), 11, 1400, 0.4),
    World("coatings", _coatings, 13, 1000, 0.5, levels=(5, 3), missing=0.02),
    World("renewals", _renewals, 9, 1500, None, levels=(4,)),
)
