"""A Bayesian model of the outcome: curves, pairs, jumps and a surface, as the data calls for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ...support.numbers import Floats
from .axes import Axis, Indices, Rows
from .design import Design
from .families import Family
from .jumps import Jump
from .learning import Part, Sample, learn
from .posterior import Moments, Posterior, averaged
from .surface import Surface

_LEARNING_ROWS = 3_000
_BLOCK_ROWS = 4_000
_TESTED_BLOCKS = 5
# A jump that earned less than this many times its price was nearly missed.
_NEARLY = 3


@dataclass(frozen=True, eq=False)
class Structure:
    """Parts, and the posterior of the coefficients of their columns.

    ``unseen`` is the variance of the jumps that were probably missed.
    """

    parts: tuple[Part, ...]
    design: Design
    posterior: Posterior
    surface_variance: float
    unseen: float = 0.0

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        """The mean and variance of the margin."""
        columns, mean, jumps = self.design.columns(rows), self.posterior.mean, self.design.jumps
        variances, inside = self.posterior.variances(columns), columns[:, jumps]
        variances += (inside * (1 - inside)) @ mean[jumps] ** 2
        if self.surface_variance:
            covered = (columns[:, self.design.surface] ** 2).sum(axis=1)
            variances += self.surface_variance * np.maximum(1 - covered, 0)
        return columns @ mean, variances


def fit_structure(
    axes: Sequence[Axis], sample: Sample, family: Family, tick: Callable[[], None]
) -> tuple[Structure, Floats]:
    """Choose the parts on some of a shuffled sample, and weigh them on all of it.

    Also returns the first rows' margins as they would be had each row been left out, with those
    that share its error.
    """
    few = sample.take(_telling_rows(sample.outcomes, family))
    learner = learn(axes, few, family, tick)
    damped = learner.finish()
    parts, variances = tuple(learner.variances), np.array(list(learner.variances.values()))
    size = sum(v for part, v in learner.variances.items() if isinstance(part, Surface))
    structure = Structure(parts, Design(parts, len(axes)), learner.posterior, size)
    shift = family.margin(sample.outcomes.mean()) - family.margin(few.outcomes.mean())
    starts = range(0, len(sample.outcomes), _BLOCK_ROWS)
    blocks = [sample.take(slice(start, start + _BLOCK_ROWS)) for start in starts]

    def moments_of(block: Sample) -> Moments:
        tick()
        columns = structure.design.columns(block.rows)
        margins = columns @ learner.posterior.mean + shift
        weights, responses = family.linearised(block.outcomes, margins)
        return Moments.of(columns, weights * block.trust, responses, block.trust.sum())

    is_whole = len(few.outcomes) == len(sample.outcomes)
    moments = learner.moments if is_whole else reduce(Moments.plus, map(moments_of, blocks))
    shrunk = sorted(
        {part.kind for part in parts if not (is_whole and part in damped)}
        - {Jump.kind, Surface.kind}
    )
    kinds = np.array([shrunk.index(p.kind) if p.kind in shrunk else -1 for p in parts])
    if is_whole:  # More rows may yet show what the few did not.
        kinds[[part in damped for part in parts]] = -1
    posterior = averaged(
        moments, learner.groups, kinds, variances, learner.noise, family.noisy, tick
    )
    # For two jumps that were nearly missed, take it that one which just earns its price was.
    mean, covariance = learner.posterior.mean, learner.posterior.covariance
    earned = {
        jump: mean[at] ** 2 / covariance[at, at]
        for jump in learner.jumps
        for at in [learner.firsts[jump]]
    }
    missed = 0.5 * sum(jump.price for jump in earned if earned[jump] < _NEARLY * jump.price)
    structure = replace(
        structure, posterior=posterior, unseen=missed * learner.noise / learner.weights.sum()
    )
    left_out = [_left_out(structure, block, family) for block in blocks[:_TESTED_BLOCKS]]
    return structure, np.concatenate(left_out)


def _telling_rows(outcomes: Floats, family: Family) -> Indices:
    """The first rows, with more than its share of a rare class; that moves only the constant."""
    if family.link != "sigmoid":
        return np.arange(len(outcomes))[:_LEARNING_ROWS]
    rare, common = sorted((np.flatnonzero(outcomes == label) for label in (0, 1)), key=len)
    return np.append(rare[: _LEARNING_ROWS // 2], common)[:_LEARNING_ROWS]


def _left_out(structure: Structure, block: Sample, family: Family) -> Floats:
    columns, posterior = structure.design.columns(block.rows), structure.posterior
    margins, doubts = columns @ posterior.mean, posterior.variances(columns)
    weights, responses = family.linearised(block.outcomes, margins, doubts)
    leverages = (doubts * weights / posterior.noise).clip(max=0.9)
    return family.stepped(margins, margins - (responses - margins) * leverages / (1 - leverages))
