"""Each kernel's stated formula or invariant, against NumPy over every cell of a small grid."""

import numpy as np
import pytest
from scipy.special import logsumexp

from ensemble_explorer.model.trees import LEAF
from ensemble_explorer.search.compile.builder import ProgramBuilder
from ensemble_explorer.search.compile.problem import Problem
from ensemble_explorer.search.kernels import constraints, layout
from ensemble_explorer.search.kernels.ascent import climb
from ensemble_explorer.search.kernels.assembly import assemble
from ensemble_explorer.search.kernels.branching import add_losses, choose
from ensemble_explorer.search.kernels.descent import descend
from ensemble_explorer.search.kernels.extremes import fill_extremes
from ensemble_explorer.search.kernels.lanes import LANES
from ensemble_explorer.search.kernels.messages import relax
from ensemble_explorer.search.kernels.multipliers import multiplier_offset, update_multipliers
from ensemble_explorer.search.kernels.narrowing import narrow
from ensemble_explorer.search.kernels.smoothing import smooth
from ensemble_explorer.search.runtime import memory
from tests.random_models import random_model

pytestmark = pytest.mark.parametrize("seed", range(3))


class Root:
    """The assembled root of: maximise the margin, within a budget on the sum of the segments."""

    def __init__(self, seed, budget=100, trees=40):
        model = random_model(seed, numeric=4, trees=trees, depth=4)
        self.trees, self.offsets = model.trees, model.trees.offsets
        sizes, builder = np.diff(self.offsets), ProgramBuilder(model)
        builder.add_form({}, weight=1.0, margins=np.ones(1))
        builder.add_form(
            {f: -np.arange(size, dtype=float) for f, size in enumerate(sizes)}, -budget
        )
        problem = Problem(self.trees, builder.build(np.ones(sizes.sum(), bool), [], None, 0))
        self.program, self.space = (
            problem.program,
            memory.new_workspace(self.trees, problem.program),
        )
        self.cells = np.indices(sizes, np.int32).reshape(len(sizes), -1).T.copy()
        self.segments, self.scores = self.cells + self.offsets[:-1], model.margins(self.cells)[:, 0]
        self.enter = lambda: memory.enter(
            self.trees, self.program, self.space, problem.root().domain, np.inf
        )
        self.enter()
        assert narrow(self.program, self.space, 1)
        assert assemble(self.trees, self.program, self.space, 1)

    def relax(self, floor=layout.LOWEST, depth=1):
        self.space.forms["floor"][depth, 0], self.space.blocks["peak"] = floor, 0
        return relax(self.space, depth, 0, 0.0, 1e-9)

    def edges(self):
        frame = self.space.frames[1]
        for edge in self.space.edges[frame["first_edge"] : frame["edges"]]:
            yield edge, self.space.runs[edge["first"] : edge["stop"]]

    def lanes_reached(self):
        """The mask of lanes, for each cell and factor."""
        masks = np.tile(self.space.outcomes["live"][1], (len(self.cells), 1))
        for edge, runs in self.edges():
            at = runs["start"].searchsorted(self.segments[:, edge["feature"]], "right") - 1
            masks[:, edge["factor"]] &= runs["mask"][at]
        return masks

    def dual_bound(self):
        """The sum of every factor's and every feature's own maximum, under the messages."""
        outcomes, taken = self.space.outcomes[1], np.zeros(self.offsets[-1])
        lanes = np.where(bits(outcomes["live"]), self.space.lane_values[outcomes["lanes"]], -np.inf)
        for edge, runs in self.edges():
            lanes[edge["factor"]] += np.where(bits(runs["mask"]).T, runs["message"], -np.inf).max(1)
            for run in runs:
                taken[run["start"] : run["stop"]] -= run["message"]
        peaks = np.maximum.reduceat(taken, self.offsets[:-1]).sum()
        factors = lanes[outcomes["lanes"] >= 0].max(axis=1).sum()
        return self.space.forms["constant"][1, 0] + factors + peaks


def bits(masks):
    return masks[..., None] >> np.arange(LANES) & 1 == 1


def test_extremes_are_the_lowest_and_highest_leaves(seed):
    trees = random_model(seed, depth=5).trees
    extremes = np.empty((len(trees.feature), 1, 2), np.int32)
    fill_extremes(trees, extremes)
    for root, stop in zip(trees.roots, trees.roots[1:], strict=False):
        leaves = trees.value[root:stop, 0][trees.feature[root:stop] == LEAF]
        assert trees.value[extremes[root, 0], 0].tolist() == [leaves.min(), leaves.max()]


def test_a_constraints_value_and_the_floor_that_just_meets_it(seed):
    values = np.random.default_rng(seed).normal(size=4)
    formulas = {
        layout.PLAIN: values[0],
        layout.SOFT_MAX: logsumexp(values),
        layout.SOFT_MIN: -logsumexp(-values),
        layout.RANKED: values.max(),
    }
    for kind, value in formulas.items():
        constraint = np.array([(kind, 0, 4, 1, 0.0, 0.0)], layout.CONSTRAINT)[0]
        form = values.argmax() if kind == layout.RANKED else 0
        assert constraints.value_of(constraint, values) == pytest.approx(value)
        assert constraints.form_floor(constraint, value, values, form) == pytest.approx(
            values[form]
        )


def test_an_ascent_ends_where_no_single_move_helps(seed):
    root = Root(seed, budget=8)
    cell, around = np.zeros(5, np.int32), memory.new_neighbourhood(root.program)
    around.anchor[:] = cell
    shortfall, score = climb(root.trees, root.program, around, cell, 100)
    moves = (root.cells != cell).sum(axis=1)
    assert shortfall == 0
    assert score == pytest.approx(root.scores[moves == 0].item())
    assert score == pytest.approx(root.scores[(moves <= 1) & (root.cells.sum(axis=1) <= 8)].max())


def test_every_cell_reaches_one_lane_of_each_factor_and_they_sum_to_its_score(seed):
    root = Root(seed)
    lanes = root.space.outcomes["lanes"][1]
    masks = root.lanes_reached()[:, lanes >= 0]
    assert (np.bitwise_count(masks) == 1).all()
    values = root.space.lane_values[lanes[lanes >= 0], np.log2(masks).astype(int)]
    assert root.space.forms["constant"][1, 0] + values.sum(axis=1) == pytest.approx(root.scores)


def test_narrowing_keeps_exactly_the_lanes_that_the_branch_reaches(seed):
    root, start = Root(seed), 2
    frame = root.space.frames[1]
    frame["feature"], frame["start"], frame["stop"] = 0, start, start + 2
    frame["inside_first"], frame["untried"] = 1, 2
    inside = np.isin(root.segments[:, 0], [start, start + 1])
    for cells in inside, ~inside:
        assert narrow(root.program, root.space, 2)
        reached = np.bitwise_or.reduce(root.lanes_reached()[cells])
        assert (root.space.outcomes["live"][2] == reached).all()
        assert np.flatnonzero(root.space.removed > 2).tolist() == [*np.unique(root.segments[cells])]


def test_sweeps_give_the_dual_bound_and_prune_no_cell_that_reaches_the_floor(seed):
    root = Root(seed)
    loose, bound = root.dual_bound(), root.relax()
    assert root.scores.max() <= bound == pytest.approx(root.dual_bound())
    assert bound < loose
    root = Root(seed, trees=6)
    root.relax(floor := root.scores.max() - 0.1)
    kept = (root.space.removed > 1)[root.segments].all(axis=1) & root.lanes_reached().all(axis=1)
    assert kept[root.scores >= floor].all() and not kept.all()


def test_smoothing_gets_below_the_bound_at_which_sweeps_stall(seed):
    root = Root(seed)
    stalled = root.relax()
    for _ in range(10):
        smooth(root.space, 1, 0, 0.03 * (stalled - root.scores.max()) / 40)
    bound = root.relax()
    assert root.scores.max() <= bound == pytest.approx(root.dual_bound())
    assert bound < stalled


def test_the_split_has_the_largest_product_of_falls_and_the_proposal_loses_least(seed):
    root = Root(seed)
    root.relax()
    falls, cuts = root.space.falls, root.offsets[1:-1]
    falls["loss"], falls["cuttable"] = 0, 1
    falls["up"], falls["down"] = np.random.default_rng(seed).random((2, len(falls)))
    falls["up"][root.offsets[:-1]] = falls["down"][root.offsets[:-1]] = 0
    add_losses(root.space, 0, 1.0)
    choose(root.trees, root.program, root.space, 1)
    parts = np.split(falls, cuts)
    products = [part["up"][::-1].cumsum()[::-1] * part["down"].cumsum() for part in parts]
    assert root.space.frames["start"][1] == np.concatenate(products).argmax()
    assert all(part["loss"][at] == 0 for part, at in zip(parts, root.space.cell, strict=True))


def test_a_broken_budget_gets_a_multiplier_that_keeps_the_bound_true(seed):
    root = Root(seed, budget=2)
    space, program = root.space, root.program
    root.relax()
    space.falls["loss"] = 0
    add_losses(space, 0, 1.0)
    assert update_multipliers(root.trees, program, space, 1, 0, 10.0)
    multiplier = space.multipliers[1, 0, 0]
    assert multiplier > 0
    space.frames["feature"][1], space.frames["untried"][1] = layout.NONE, 1
    assert narrow(program, space, 2) and assemble(root.trees, program, space, 2)
    offset = multiplier_offset(program, space, 2, 0)
    assert offset == pytest.approx(2 * multiplier)
    relaxed = root.scores + multiplier * (2 - root.cells.sum(axis=1))
    assert root.relax(depth=2) + offset >= relaxed.max()


def test_the_descent_proposes_ever_better_feasible_cells_up_to_the_best(seed):
    root = Root(seed, budget=8)
    root.enter()
    status, feasible = root.space.status, root.cells.sum(axis=1) <= 8
    status["cutoff"] = layout.LOWEST
    while descend(root.trees, root.program, root.space, 10**9) == layout.PROPOSED:
        score = root.scores[feasible & (root.cells == root.space.cell).all(axis=1)].item()
        assert score > status["cutoff"][0] - 1e-12
        status["cutoff"] = score + 1e-12
    assert status["cutoff"][0] == pytest.approx(root.scores[feasible].max())
