"""Laying out a node with only what still matters in its domain, so deep nodes are small."""

from typing import Any

from ...model.trees import Trees
from ...support.compiling import lean_kernel
from .factors import build_factor
from .lanes import LANES, count_bits, filled, highest, highest_bit, load, raised, store
from .layout import LOWEST, NONE, RETIRED, Program, Workspace

# A factor with folded lanes is built again when only this many of its lanes live.
_UNFOLD_AT = LANES * 3 // 8


@lean_kernel
def _copy_edges(workspace: Workspace, depth: int, index: int) -> None:
    """Push a list of edges without what has died, and add their messages to the lanes."""
    frame, runs, following = workspace.frames[depth], workspace.runs, workspace.following
    top = frame.runs
    while index != NONE:
        old = workspace.edges[index]
        index, first, previous = old.next, top, 0
        live = workspace.outcomes[depth, old.factor].live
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
        store(workspace.shifted, old.factor, load(workspace.shifted, old.factor) + messages)
        workspace.degrees[old.factor] += 1
        workspace.edges[frame.edges] = old
        edge = workspace.edges[frame.edges]
        edge.first, edge.stop = first, top
        frame.edges += 1
    frame.runs = top


@lean_kernel
def _sum_terms(
    program: Program, workspace: Workspace, depth: int, form: int, feature: int, offset: int
) -> bool:
    """Put a block's own and priced terms in ``workspace.table``; False if it has none."""
    span, terms, found = workspace.spans[depth, feature], workspace.table, False
    for budget in range(-1, len(program.budgets)):
        source, multiplier = form, 1.0
        if budget >= 0:
            source = program.constraints[program.budgets[budget]].first
            multiplier = workspace.multipliers[depth, form, budget]
        first = program.terms_at[source, feature]
        if multiplier and first != NONE:
            for segment in range(span.first - offset, span.stop - offset):
                earlier = terms[segment] if found else 0.0
                terms[segment] = earlier + multiplier * program.terms[first + segment]
            found = True
    return found


@lean_kernel
def _make_slots(
    program: Program, workspace: Workspace, depth: int, index: int, offset: int
) -> None:
    """Cut a block's segments into slots, and tell its runs where theirs are."""
    form, feature = divmod(index, len(workspace.cell))
    block, span = workspace.blocks[index], workspace.spans[depth, feature]
    has_terms = _sum_terms(program, workspace, depth, form, feature, offset)
    if block.first == block.stop and not has_terms:
        return
    slots, marks, runs = workspace.slots[block.slot :], workspace.marks, workspace.runs[:0]
    if block.first < block.stop:
        runs = workspace.runs[
            workspace.edges[block.first].first : workspace.edges[block.stop - 1].stop
        ]
    first = max(span.first, 0)
    for segment in range(first, span.stop):
        marks[segment] = 0
    marks[first] = 1
    for run in runs:
        marks[run.start] = 1
    count, previous = 0, 0.0
    for segment in range(first, span.stop):
        if workspace.removed[segment] > depth:
            term = workspace.table[segment - offset] if has_terms else 0.0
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


@lean_kernel
def _hand_down(workspace: Workspace, depth: int, old: Any) -> None:
    """Give each run of a rebuilt factor the message that its first segment had on an old edge."""
    runs, place = workspace.runs, int(old.first)
    for new in workspace.edges[workspace.heads[old.factor] : workspace.frames[depth].edges]:
        if new.factor != old.factor:
            break
        if new.feature == old.feature:
            for run in runs[new.first : new.stop]:
                while place + 1 < old.stop and runs[place].stop <= workspace.following[run.start]:
                    place += 1
                run.message = runs[place].message


@lean_kernel
def _sort_edges(program: Program, workspace: Workspace, depth: int) -> bool:
    """List the inherited and new edges by block. False if their copies would not fit."""
    frame, outcomes = workspace.frames[depth], workspace.outcomes[depth]
    for block in workspace.blocks:
        block.head = NONE
    n_edges, n_runs = frame.edges, frame.runs
    for index in range(frame.edges - 1, workspace.frames[depth - 1].first_edge - 1, -1):
        edge = workspace.edges[index]
        live = outcomes[edge.factor].live
        if live & (live - 1) and outcomes[edge.factor].lanes == edge.lanes:
            block = workspace.blocks[
                program.factors[edge.factor].form * len(workspace.cell) + edge.feature
            ]
            edge.next, block.head = block.head, index
            n_edges, n_runs = n_edges + 1, n_runs + int(edge.stop - edge.first)
        elif outcomes[edge.factor].lanes > edge.lanes:
            _hand_down(workspace, depth, edge)
    return n_edges <= len(workspace.edges) and n_runs < len(workspace.runs)


@lean_kernel
def assemble(trees: Trees, program: Program, workspace: Workspace, depth: int) -> bool:
    """Lay out a narrowed node's edges, runs and slots. False if memory is short.

    A factor left without edges retires into its form's constant. Afterwards, in every cell of the
    domain, ``form <= constant + sum(terms) + sum over factors of its lane's value``, with equality
    once no lane is folded, and ``shifted`` is each lane's value plus its runs' highest messages.
    """
    parent, frame, outcomes = (
        workspace.frames[depth - 1],
        workspace.frames[depth],
        workspace.outcomes[depth],
    )
    frame.edges, frame.runs, frame.lanes = parent.edges, parent.runs, parent.lanes
    for factor in range(len(outcomes)):
        live, lanes = outcomes[factor].live, outcomes[factor].lanes
        if lanes != RETIRED:
            coarse = lanes == NONE or (
                live & workspace.folded[lanes] and count_bits(live) <= _UNFOLD_AT
            )
            workspace.heads[factor] = frame.edges
            if coarse and not build_factor(trees, program, workspace, depth, factor):
                return False
            store(workspace.shifted, factor, load(workspace.lane_values, outcomes[factor].lanes))
            workspace.degrees[factor] = 0
    if not _sort_edges(program, workspace, depth):
        return False
    for form in range(len(workspace.values)):
        workspace.forms[depth, form] = workspace.forms[depth - 1, form]
        workspace.bounds[depth, form] = workspace.bounds[depth - 1, form]
        for budget in range(len(program.budgets)):
            workspace.multipliers[depth, form, budget] = workspace.multipliers[
                depth - 1, form, budget
            ]
    frame.first_edge, n_slots = frame.edges, 0
    for index, block in enumerate(workspace.blocks):
        block.first, block.slot, block.slot_stop, block.peak = frame.edges, n_slots, n_slots, 0.0
        if block.head != NONE:
            _copy_edges(workspace, depth, block.head)
        block.stop = frame.edges
        _make_slots(program, workspace, depth, index, trees.offsets[index % len(workspace.cell)])
        n_slots = block.slot_stop
    for factor in range(len(outcomes)):
        if outcomes[factor].lanes != RETIRED and not workspace.degrees[factor]:
            value = highest(load(workspace.shifted, factor), outcomes[factor].live)
            form_state = workspace.forms[depth, program.factors[factor].form]
            form_state.constant, form_state.size = (
                form_state.constant + value,
                form_state.size + abs(value),
            )
            outcomes[factor].lanes = RETIRED
    return True
