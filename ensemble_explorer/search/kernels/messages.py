"""Lowering a form's bound by moving value between its factors and its blocks.

A message is added to a factor and taken from a block, so no cell's sum changes; but the sum of
all their separate maxima, which bounds the form, falls as they come to agree. An update leaves
each of the block's factors with a maximum of 0, so the bound is the sum of the blocks' peaks.
"""

from ...support.compiling import lean_kernel
from ...support.numbers import Floats
from .lanes import at_least, filled, highest, highest_bit, load, raised, store
from .layout import LOWEST, Workspace
from .narrowing import remove

# Of the size of all numbers summed: some fifty times the rounding error of one addition.
_ROUNDING = 1e-14
# Sweeps go on while each closes this share of the gap; after that, splitting is cheaper.
_WORTHWHILE = 0.25
_MOST_SWEEPS = 20


@lean_kernel
def _tabulate(table: Floats, count: int) -> None:
    """Extend ``count`` numbers so that entry ``k * count + i`` is the least of 2**k from ``i``."""
    for power in range(highest_bit(count - 1 | 1)):
        length = count + 1 - (2 << power)
        first, second = table[power * count :], table[power * count + (1 << power) :]
        least = table[(power + 1) * count :]
        for slot in range(length):
            least[slot] = min(first[slot], second[slot])


@lean_kernel
def _gather(workspace: Workspace, index: int) -> float:
    """Take a block's messages back, and total what its factors can reach in each slot.

    ``run.reach = max(shifted[run.mask])``, ``slot.total = slot.term + sum(reach of its runs)`` and
    ``peak = max(total)``. Returns the size of the numbers summed.
    """
    block, runs, steps = workspace.blocks[index], workspace.runs, workspace.table
    slots, size = workspace.slots[block.slot : block.slot_stop], 0.0
    for position in range(len(slots)):
        steps[position] = 0.0
    for edge in workspace.edges[block.first : block.stop]:
        messages = filled(LOWEST)
        for place in range(edge.first, edge.stop):
            messages = raised(messages, runs[place].mask, runs[place].message)
        lanes = load(workspace.shifted, edge.factor) - messages
        store(workspace.shifted, edge.factor, lanes)
        previous = 0.0
        for place in range(edge.first, edge.stop):
            run = runs[place]
            reach = run.reach = highest(lanes, run.mask)
            steps[run.slot] += reach - previous
            previous, size = reach, size + abs(reach) + abs(run.message)
    running, peak = 0.0, LOWEST
    for position, slot in enumerate(slots):
        running += steps[position]
        slot.total = running + slot.term
        peak = max(peak, slot.total)
    block.peak = peak
    return size + abs(peak)


@lean_kernel
def _spread(workspace: Workspace, depth: int, index: int, slack: float) -> None:
    """Pass on to a block's factors what each slot loses against the peak.

    Each run asks for the least loss among its slots, and gets the share that none of those slots
    is overdrawn by. That converges far faster than equal shares. Lanes that would lose more than
    ``slack`` die. So ``message = -reach - share * loss``, and ``term - sum(messages) <= peak``
    holds in every slot.
    """
    block, runs, table = workspace.blocks[index], workspace.runs, workspace.table
    slots, edges = (
        workspace.slots[block.slot : block.slot_stop],
        workspace.edges[block.first : block.stop],
    )
    count, asked = len(slots), table[len(table) - len(slots) :]
    for position, slot in enumerate(slots):
        table[position], asked[position] = block.peak - slot.total, 0.0
    _tabulate(table, count)
    for edge in edges:
        # A factor with no other edge could do nothing with its share.
        previous, wanted = 0.0, workspace.degrees[edge.factor] > 1
        for place in range(edge.first, edge.stop):
            run = runs[place]
            loss = run.loss = min(table[run.left], table[run.right])
            asked[run.slot] += loss * wanted - previous
            previous = loss * wanted
    running = 0.0
    for position in range(count):
        running += asked[position]
        table[position] = table[position] / running if running > table[position] else 1.0
    _tabulate(table, count)
    for edge in edges:
        lanes, messages, alive = load(workspace.shifted, edge.factor), filled(LOWEST), 0
        wanted = workspace.degrees[edge.factor] > 1
        for place in range(edge.first, edge.stop):
            run = runs[place]
            message = -run.reach - run.loss * wanted * min(table[run.left], table[run.right])
            run.message, messages = message, raised(messages, run.mask, message)
            if slack < -LOWEST:
                alive |= run.mask & at_least(lanes, run.reach + run.loss - slack)
        store(workspace.shifted, edge.factor, lanes + messages)
        if slack < -LOWEST:
            workspace.outcomes[depth, edge.factor].live &= alive


@lean_kernel
def relax(workspace: Workspace, depth: int, form: int, offset: float, gap: float) -> float:
    """Sweep over a form's blocks for as long as that pays, and return the form's bound.

    That is ``constant + offset + sum(peaks)``, with an allowance for rounding. ``gap`` is how far
    the form's constraint is from failing. The last sweep drops segments and lanes, but no cell
    with which the form reaches its floor is dropped, or is above the bound.
    """
    state, n_features = workspace.forms[depth, form], len(workspace.cell)
    first, bound, error = form * n_features, state.constant + offset, state.size * _ROUNDING
    settled = workspace.blocks[first].first == workspace.blocks[first + n_features - 1].stop
    last = False
    for number in range(_MOST_SWEEPS + 1):
        before, size = bound, state.size + abs(offset)
        for index in range(first, first + n_features):
            block = workspace.blocks[index]
            if block.slot == block.slot_stop:
                continue
            bound -= block.peak
            size += _gather(workspace, index)
            bound, error = bound + block.peak, max(error, size * _ROUNDING)
            workspace.status[0].work += block.stop - block.first + 1
            # The first sweep's sum is a bound only when it is complete.
            slack = bound + error - state.floor
            if number and slack < 0:
                return bound + error
            if block.first < block.stop:
                _spread(workspace, depth, index, slack if last else -LOWEST)
            if last:
                for slot in workspace.slots[block.slot : block.slot_stop]:
                    if block.peak - slot.total > slack:
                        remove(workspace, depth, slot.start, slot.stop)
        slack = bound + error - state.floor
        if last or slack < 0:
            break
        slow = number > 0 and before - bound < _WORTHWHILE * min(slack, gap)
        last = settled or slow or number == _MOST_SWEEPS - 1
    return bound + error
