"""A child's domain: its parent's, less the branch not taken and all that follows from that."""

from ...support.compiling import lean_kernel
from .lanes import at_least, filled, load, raised, store
from .layout import NONE, PRESENT, Program, Workspace


@lean_kernel
def remove(workspace: Workspace, depth: int, start: int, stop: int) -> None:
    """Take segments out of the domain of a frame and of the frames below it."""
    removed = workspace.removed[start:stop]
    for index in range(len(removed)):
        removed[index] = min(removed[index], depth)


@lean_kernel
def _measure(workspace: Workspace, depth: int, feature: int) -> bool:
    """Update a feature's span and ``following``; return whether it has lost segments."""
    span, wider = workspace.spans[depth, feature], workspace.spans[depth - 1, feature]
    count, following, stop = 0, len(workspace.removed), 0
    for segment in range(wider.stop - 1, max(wider.first, 0) - 1, -1):
        if workspace.removed[segment] > depth:
            count, following, stop = count + 1, segment, max(stop, segment + 1)
        workspace.following[segment] = following
    shrunk = count != span.count
    span.first, span.stop, span.count = following, stop, count
    return shrunk


@lean_kernel
def _take_branch(workspace: Workspace, depth: int) -> None:
    parent, spans = workspace.frames[depth - 1], workspace.spans[depth]
    for feature in range(len(spans)):
        span = spans[feature] = workspace.spans[depth - 1, feature]
        removed = workspace.removed[span.first : span.stop]
        for index in range(len(removed)):
            removed[index] = PRESENT if removed[index] >= depth else removed[index]
    for factor in range(len(workspace.degrees)):
        workspace.outcomes[depth, factor] = workspace.outcomes[depth - 1, factor]
    parent.untried -= 1
    if parent.feature == NONE:
        return
    if parent.untried == parent.inside_first:
        remove(workspace, depth, spans[parent.feature].first, parent.start)
        remove(workspace, depth, parent.stop, spans[parent.feature].stop)
    else:
        remove(workspace, depth, parent.start, parent.stop)


@lean_kernel
def _limit_changes(program: Program, workspace: Workspace, depth: int) -> None:
    """Drop the lanes that alone would take more features from home than may still leave."""
    parent, outcomes, spare = (
        workspace.frames[depth - 1],
        workspace.outcomes[depth],
        program.max_changes,
    )
    for home in program.home:
        spare -= home != NONE and workspace.removed[home] <= depth
    if spare <= 0:
        for feature, home in enumerate(program.home):
            if home != NONE and workspace.removed[home] > depth:
                remove(workspace, depth, workspace.spans[depth, feature].first, home)
                remove(workspace, depth, home + 1, workspace.spans[depth, feature].stop)
        return
    for factor in range(len(outcomes)):
        store(workspace.shifted, factor, filled(spare))
    for edge in workspace.edges[parent.first_edge : parent.edges]:
        home = program.home[edge.feature]
        if home != NONE and workspace.removed[home] > depth:
            for run in workspace.runs[edge.first : edge.stop]:
                if run.start <= home < run.stop:
                    left = load(workspace.shifted, edge.factor) + raised(filled(-1), run.mask, 0)
                    store(workspace.shifted, edge.factor, left)
                    outcomes[edge.factor].live &= at_least(left, 0)


@lean_kernel
def narrow(program: Program, workspace: Workspace, depth: int) -> bool:
    """Take the parent's next branch, then drop lanes without segments and segments without
    lanes until none is left to drop. False if that leaves nothing.

    Afterwards every live lane has, on each edge, a run with a segment of the domain, and every
    such run has a live lane (arc consistency). No cell that reaches only live lanes is lost.
    """
    _take_branch(workspace, depth)
    if len(program.home):
        _limit_changes(program, workspace, depth)
    parent, outcomes, runs = workspace.frames[depth - 1], workspace.outcomes[depth], workspace.runs
    edges, shrunk = (
        workspace.edges[parent.first_edge : parent.edges],
        workspace.marks[: len(workspace.cell)],
    )
    for feature in range(len(shrunk)):
        shrunk[feature] = True
    unsettled = True
    while unsettled:
        for feature in range(len(shrunk)):
            if shrunk[feature]:
                shrunk[feature] = _measure(workspace, depth, feature)
                if not workspace.spans[depth, feature].count:
                    return False
        for edge in edges:
            if shrunk[edge.feature]:
                supported = 0
                for place in range(edge.first, edge.stop):
                    run = runs[place]
                    supported |= run.mask * (workspace.following[run.start] < run.stop)
                outcomes[edge.factor].live &= supported
        for feature in range(len(shrunk)):
            shrunk[feature] = False
        unsettled = False
        for edge in edges:
            live = outcomes[edge.factor].live
            for place in range(edge.first, edge.stop):
                run = runs[place]
                if not run.mask & live and workspace.following[run.start] < run.stop:
                    remove(workspace, depth, run.start, run.stop)
                    shrunk[edge.feature] = unsettled = True
    return True
