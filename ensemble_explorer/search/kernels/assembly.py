"""Laying out a node with only what still matters in its domain, so deep nodes are small."""

from ...model.trees import Trees
from ...support.compiling import inner_kernel
from .factors import build_factor
from .lanes import LANES, count_bits, filled, highest, highest_bit, load, raised, store
from .layout import LOWEST, NONE, RETIRED, Goal, Space

# A factor with folded lanes is built again when only this many of its lanes live.
_UNFOLD_AT = LANES * 3 // 8


@inner_kernel
def _copy_edges(space: Space, depth: int, index: int) -> None:
    """Push a list of edges without what has died, and add their messages to the lanes."""
    level, runs, following = space.levels[depth], space.runs, space.following
    top = level.runs
    while index != NONE:
        old = space.edges[index]
        index, first, previous = old.next, top, 0
        live = space.outcomes[depth, old.factor].live
        messages, message = filled(LOWEST), LOWEST
        for place in range(old.first, old.stop):
            run = runs[place]
            start, mask = following[run.start], run.mask & live
            if start < run.stop:
                messages = raised(messages, mask, run.message)
                # Neighbours that now allow the same lanes become one run.
                fresh = mask != previous
                runs[top].start = start
                top += fresh
                message = run.message if fresh else max(message, run.message)
                kept = runs[top - 1]
                kept.mask, kept.stop, kept.message, previous = mask, run.stop, message, mask
        if top - first == 1:
            top = first
            continue
        store(space.shifted, old.factor, load(space.shifted, old.factor) + messages)
        space.degrees[old.factor] += 1
        space.edges[level.edges] = old
        edge = space.edges[level.edges]
        edge.first, edge.stop = first, top
        level.edges += 1
    level.runs = top


@inner_kernel
def _sum_terms(goal: Goal, space: Space, depth: int, row: int, feature: int, offset: int) -> bool:
    """Put a block's own and priced terms in ``space.table``; False if it has none."""
    span, terms, found = space.spans[depth, feature], space.table, False
    for budget in range(-1, len(goal.budgets)):
        source, price = row, 1.0
        if budget >= 0:
            source = goal.criteria[goal.budgets[budget]].first
            price = space.prices[depth, row, budget]
        first = goal.terms_at[source, feature]
        if price and first != NONE:
            for segment in range(span.first - offset, span.stop - offset):
                earlier = terms[segment] if found else 0.0
                terms[segment] = earlier + price * goal.terms[first + segment]
            found = True
    return found


@inner_kernel
def _make_slots(goal: Goal, space: Space, depth: int, index: int, offset: int) -> None:
    """Cut a block's segments into slots, and tell its runs where theirs are."""
    row, feature = divmod(index, len(space.cell))
    block, span = space.blocks[index], space.spans[depth, feature]
    has_terms = _sum_terms(goal, space, depth, row, feature, offset)
    if block.first == block.stop and not has_terms:
        return
    slots, marks, runs = space.slots[block.slot :], space.marks, space.runs[:0]
    if block.first < block.stop:
        runs = space.runs[space.edges[block.first].first : space.edges[block.stop - 1].stop]
    first = max(span.first, 0)
    for segment in range(first, span.stop):
        marks[segment] = 0
    marks[first] = 1
    for run in runs:
        marks[run.start] = 1
    count, previous = 0, 0.0
    for segment in range(first, span.stop):
        if space.removed[segment] > depth:
            term = space.table[segment - offset] if has_terms else 0.0
            slots[count].term, slots[count].start = term, segment
            count += marks[segment] | (term != previous)
            slots[count - 1].stop, previous = segment + 1, term
        marks[segment] = count
    for run in runs:
        slot, stop = marks[run.start] - 1, marks[min(run.stop, span.stop) - 1]
        power = highest_bit(stop - slot - 1 | 1)
        run.slot, run.left = slot, power * count + slot
        run.right = power * count + stop - (1 << power)
    block.slot_stop = block.slot + count


@inner_kernel
def _sort_edges(goal: Goal, space: Space, depth: int) -> bool:
    """List the inherited and new edges by block. False if their copies would not fit."""
    level, outcomes = space.levels[depth], space.outcomes[depth]
    for block in space.blocks:
        block.head = NONE
    n_edges, n_runs = level.edges, level.runs
    for index in range(level.edges - 1, space.levels[depth - 1].first_edge - 1, -1):
        edge = space.edges[index]
        live = outcomes[edge.factor].live
        if live & (live - 1) and outcomes[edge.factor].lanes == edge.lanes:
            block = space.blocks[goal.factors[edge.factor].row * len(space.cell) + edge.feature]
            edge.next, block.head = block.head, index
            n_edges, n_runs = n_edges + 1, n_runs + int(edge.stop - edge.first)
    return n_edges <= len(space.edges) and n_runs < len(space.runs)


@inner_kernel
def assemble(trees: Trees, goal: Goal, space: Space, depth: int) -> bool:
    """Lay out a narrowed node's edges, runs and slots. False if memory is short."""
    parent, level, outcomes = space.levels[depth - 1], space.levels[depth], space.outcomes[depth]
    level.edges, level.runs, level.lanes = parent.edges, parent.runs, parent.lanes
    for factor in range(len(outcomes)):
        live, lanes = outcomes[factor].live, outcomes[factor].lanes
        if lanes != RETIRED:
            coarse = lanes == NONE or (
                live & space.folded[lanes] and count_bits(live) <= _UNFOLD_AT
            )
            if coarse and not build_factor(trees, goal, space, depth, factor):
                return False
            store(space.shifted, factor, load(space.lane_values, outcomes[factor].lanes))
            space.degrees[factor] = 0
    if not _sort_edges(goal, space, depth):
        return False
    for row in range(len(space.values)):
        space.rows[depth, row] = space.rows[depth - 1, row]
        space.bounds[depth, row] = space.bounds[depth - 1, row]
        for budget in range(len(goal.budgets)):
            space.prices[depth, row, budget] = space.prices[depth - 1, row, budget]
    level.first_edge, n_slots = level.edges, 0
    for index, block in enumerate(space.blocks):
        block.first, block.slot, block.slot_stop, block.peak = level.edges, n_slots, n_slots, 0.0
        if block.head != NONE:
            _copy_edges(space, depth, block.head)
        block.stop = level.edges
        _make_slots(goal, space, depth, index, trees.offsets[index % len(space.cell)])
        n_slots = block.slot_stop
    for factor in range(len(outcomes)):
        if outcomes[factor].lanes != RETIRED and not space.degrees[factor]:
            value = highest(load(space.shifted, factor), outcomes[factor].live)
            row_state = space.rows[depth, goal.factors[factor].row]
            row_state.constant, row_state.size = (
                row_state.constant + value,
                row_state.size + abs(value),
            )
            outcomes[factor].lanes = RETIRED
    return True
