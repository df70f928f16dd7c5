"""Messages that sweeps cannot find, by accelerated descent on a smoothed bound.

Sweeps change one block at a time, and stall well above the best bound that messages can give: the
optimum of a linear programme. There each factor shares a weight of 1 among its lanes and each
block among its slots, and for every *cover* (some lanes of a factor, and the slots of one feature
to which they are confined) the lanes' weight, its demand, is at most the slots', its supply.

With a multiplier ``m >= 0`` per cover, taken from its lanes and given to its slots, the weights
are a softmax at some temperature, and the smoothed bound has the gradient supply - demand.
Nesterov's method follows that in float32, in units of the temperature. No proof rests on it: any
finite messages are valid, and the sweeps that follow work out the bound.
"""

import math
from typing import Any

import numpy as np

from ...support.compiling import lean_kernel
from .lanes import count_bits, filled, highest, load, raised, store
from .layout import LOWEST, NONE, Workspace
from .weights import load_weights, lowered, power_of_two, scaled, softmax, store_weights, total

# In temperatures: whatever is further below the best has no weight anyway.
_FAR = 1e4
# All tuned; none is delicate.
_STEPS, _BLOCK_TEMPERATURE = 16, 0.35
_RATE, _DAMPING, _MOMENTUM = np.float32(1.6), np.float32(0.5), np.float32(0.92)


@lean_kernel
def _list_covers(workspace: Workspace, edge: Any, live: int) -> int:
    """List an edge's covers in ``splits``, largest first: their lanes, and one in all its runs."""
    found, count, left = workspace.splits, 0, live
    while left:
        lane, alike, outside = left & -left, -1, 0
        for run in workspace.runs[edge.first : edge.stop]:
            has_lane = -np.int64(run.mask & lane != 0)
            alike, outside = alike & (run.mask | ~has_lane), outside | (run.mask & ~has_lane)
        left &= ~(alike & ~outside)
        if outside:
            place, mask = count, live & ~outside
            while place and count_bits(found[place - 1, 0]) < count_bits(mask):
                found[place, 0], found[place, 1] = found[place - 1, 0], found[place - 1, 1]
                place -= 1
            found[place, 0], found[place, 1] = mask, lane
            count += 1
    return count


@lean_kernel
def _push_cover(
    workspace: Workspace, edge: Any, block: Any, lane: int, index: int, spare: int
) -> int:
    """Note the stretches of runs with ``lane``: the first at ``index``, others below ``spare``."""
    runs, covers, within, at = workspace.runs, workspace.covers, False, NONE
    empty = covers[index]
    empty.owner, empty.slot, empty.slot_stop, empty.run, empty.run_stop = index, 0, 0, 0, 0
    for place in range(edge.first, edge.stop):
        if runs[place].mask & lane:
            if not within:
                spare -= at != NONE
                at = index if at == NONE else spare
                covers[at].owner, covers[at].run = index, place
                covers[at].slot = block.slot + runs[place].slot
            covers[at].run_stop, covers[at].slot_stop = place + 1, block.slot_stop
        elif within:
            covers[at].slot_stop = block.slot + runs[place].slot
        within = runs[place].mask & lane != 0
    return spare


@lean_kernel
def _take_multiplier(workspace: Workspace, edge: Any, lane: int) -> float:
    """As much as all runs that hold ``lane`` have left in ``loss``, which is then reduced by it."""
    runs, least = workspace.runs[edge.first : edge.stop], -LOWEST
    for run in runs:
        least = min(least, run.loss if run.mask & lane else -LOWEST)
    for run in runs:
        run.loss -= least if run.mask & lane else 0.0
    return least


@lean_kernel
def _set_up(workspace: Workspace, depth: int, form: int, temperature: float) -> tuple[int, int]:
    """Turn a form's messages into covers, by factor. Returns the two ends of the unused covers."""
    blocks = workspace.blocks[form * len(workspace.cell) : (form + 1) * len(workspace.cell)]
    heads, covers, count, spare = workspace.heads, workspace.covers, 0, len(workspace.covers)
    for factor in range(len(heads)):
        heads[factor] = NONE
    for index in range(blocks[0].first, blocks[len(blocks) - 1].stop):
        edge = workspace.edges[index]
        edge.next, heads[edge.factor] = heads[edge.factor], index
    for factor in range(len(heads)):
        index, outcomes = int(heads[factor]), workspace.outcomes[depth, factor]
        if index != NONE:
            values = load(workspace.lane_values, outcomes.lanes)
            lanes = values - filled(highest(values, outcomes.live))
            store_weights(workspace.logits, factor, scaled(lanes, outcomes.live, 1 / temperature))
        while index != NONE:
            edge, top = workspace.edges[index], LOWEST
            index, runs = edge.next, workspace.runs[edge.first : edge.stop]
            for run in runs:
                top = max(top, run.message)
            for run in runs:
                run.loss = top - run.message
            n_found = _list_covers(workspace, edge, outcomes.live)
            if count + n_found * len(runs) > spare:
                return 0, 0
            for found in range(n_found):
                lane = workspace.splits[found, 1]
                spare = _push_cover(workspace, edge, blocks[edge.feature], lane, count, spare)
                multiplier = min(_take_multiplier(workspace, edge, lane) / temperature, _FAR)
                covers[count].mask = workspace.splits[found, 0]
                workspace.duals[0, count] = workspace.duals[1, count] = multiplier
                count += 1
        heads[factor] = count
    for block in blocks:
        top = LOWEST
        for place in range(block.slot, block.slot_stop):
            top = max(top, workspace.slots[place].term)
        for place in range(block.slot, block.slot_stop):
            term = (workspace.slots[place].term - top) / temperature
            workspace.shares[0, place] = max(term, -_FAR)
    return count, spare


@lean_kernel
def _weigh_slots(workspace: Workspace, form: int, count: int, spare: int) -> None:
    """Leave in ``shares[2]`` the running sum of each block's softmax over its slots."""
    blocks = workspace.blocks[form * len(workspace.cell) : (form + 1) * len(workspace.cell)]
    terms, weights, below = workspace.shares[0], workspace.shares[1], workspace.shares[2]
    first, stop = np.uint32(blocks[0].slot), np.uint32(blocks[len(blocks) - 1].slot_stop)
    for place in range(first, stop):
        weights[place] = below[place] = 0
    ahead, covers = workspace.duals[0], workspace.covers
    for part in covers[:count], covers[spare:]:
        for cover in part:
            multiplier = ahead[cover.owner]
            weights[cover.slot] += multiplier
            below[cover.slot_stop] += multiplier
    running = np.float32(0)
    for block in blocks:
        top = np.float32(-1e30)
        for place in range(np.uint32(block.slot), np.uint32(block.slot_stop)):
            running += weights[place] - below[place]
            logit = weights[place] = running + terms[place]
            top = max(top, logit)
        # Many edges move a block at once, so it must respond less to each.
        cooling = np.float32(1 / (_BLOCK_TEMPERATURE * math.sqrt(block.stop - block.first + 1.0)))
        for place in range(np.uint32(block.slot), np.uint32(block.slot_stop)):
            weights[place] = (weights[place] - top) * cooling
    for place in range(first, stop):
        weights[place] = power_of_two(weights[place])
    running = np.float32(0)
    for block in blocks:
        mass = np.float32(0)
        for place in range(np.uint32(block.slot), np.uint32(block.slot_stop)):
            mass += weights[place]
        scale = np.float32(1) / mass
        for place in range(np.uint32(block.slot), np.uint32(block.slot_stop)):
            below[place] = running
            running += weights[place] * scale
    below[stop] = running


@lean_kernel
def _step(workspace: Workspace, count: int, spare: int) -> None:
    """Weigh the lanes, and move each multiplier by its cover's demand less its supply."""
    duals, covers, below = workspace.duals, workspace.covers, workspace.shares[2]
    ahead, current, demand, supply = duals[0], duals[1], duals[2], duals[3]
    first = np.uint32(0)
    for factor in range(len(workspace.heads)):
        stop = np.uint32(workspace.heads[factor])
        if first < stop:
            lanes = load_weights(workspace.logits, factor)
            for index in range(first, stop):
                lanes = lowered(lanes, covers[index].mask, ahead[index])
            store_weights(workspace.weights, factor, lanes)
        first = stop
    first = np.uint32(0)
    for factor in range(len(workspace.heads)):
        stop = np.uint32(workspace.heads[factor])
        if first < stop:
            store_weights(
                workspace.weights, factor, softmax(load_weights(workspace.weights, factor))
            )
        first = stop
    first = np.uint32(0)
    for factor in range(len(workspace.heads)):
        stop = np.uint32(workspace.heads[factor])
        lanes = load_weights(workspace.weights, factor)
        for index in range(first, stop):
            cover = covers[index]
            demand[index] = total(lanes, cover.mask)
            supply[index] = below[cover.slot_stop] - below[cover.slot]
        first = stop
    for cover in covers[spare:]:
        supply[cover.owner] += below[cover.slot_stop] - below[cover.slot]
    zero, two = np.float32(0), np.float32(2)
    for index in range(np.uint32(count)):
        # A weight p responds to its multiplier by p (1 - p), so the rare and the sure step further.
        both = demand[index] + supply[index]
        step = _RATE * (demand[index] - supply[index]) / (both * (two - both) + _DAMPING)
        new = max(ahead[index] + step, zero)
        ahead[index], current[index] = max(new + _MOMENTUM * (new - current[index]), zero), new


@lean_kernel
def smooth(workspace: Workspace, depth: int, form: int, temperature: float) -> None:
    """Replace a form's messages: a run's is minus the multipliers of the covers that hold it."""
    count, spare = _set_up(workspace, depth, form, temperature)
    if not count:
        return
    for _ in range(_STEPS):
        _weigh_slots(workspace, form, count, spare)
        _step(workspace, count, spare)
    first, runs = form * len(workspace.cell), workspace.runs
    last = first + len(workspace.cell) - 1
    edges = workspace.edges[workspace.blocks[first].first : workspace.blocks[last].stop]
    for edge in edges:
        store(workspace.shifted, edge.factor, load(workspace.lane_values, edge.lanes))
    for run in runs[edges[0].first : edges[len(edges) - 1].stop]:
        run.message = 0.0
    for part in workspace.covers[:count], workspace.covers[spare:]:
        for cover in part:
            for place in range(cover.run, cover.run_stop):
                runs[place].message -= temperature * workspace.duals[1, cover.owner]
    for edge in edges:
        messages = filled(LOWEST)
        for place in range(edge.first, edge.stop):
            messages = raised(messages, runs[place].mask, runs[place].message)
        store(workspace.shifted, edge.factor, load(workspace.shifted, edge.factor) + messages)
    workspace.status[0].work += count
