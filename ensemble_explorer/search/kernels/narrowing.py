"""A child's domain: its parent's, less the branch not taken and all that follows from that."""

from ...support.compiling import inner_kernel
from .lanes import at_least, filled, load, raised, store
from .layout import NONE, PRESENT, Goal, Space


@inner_kernel
def remove(space: Space, depth: int, start: int, stop: int) -> None:
    """Take segments out of the domain of a level and of the levels below it."""
    removed = space.removed[start:stop]
    for index in range(len(removed)):
        removed[index] = min(removed[index], depth)


@inner_kernel
def _measure(space: Space, depth: int, feature: int) -> bool:
    """Update a feature's span and ``following``; return whether it has lost segments."""
    span, wider = space.spans[depth, feature], space.spans[depth - 1, feature]
    count, following, stop = 0, len(space.removed), 0
    for segment in range(wider.stop - 1, max(wider.first, 0) - 1, -1):
        if space.removed[segment] > depth:
            count, following, stop = count + 1, segment, max(stop, segment + 1)
        space.following[segment] = following
    shrunk = count != span.count
    span.first, span.stop, span.count = following, stop, count
    return shrunk


@inner_kernel
def _take_branch(space: Space, depth: int) -> None:
    parent, spans = space.levels[depth - 1], space.spans[depth]
    for feature in range(len(spans)):
        span = spans[feature] = space.spans[depth - 1, feature]
        removed = space.removed[span.first : span.stop]
        for index in range(len(removed)):
            removed[index] = PRESENT if removed[index] >= depth else removed[index]
    for factor in range(len(space.degrees)):
        space.outcomes[depth, factor] = space.outcomes[depth - 1, factor]
    parent.untried -= 1
    if parent.feature == NONE:
        return
    if parent.untried == parent.inside_first:
        remove(space, depth, spans[parent.feature].first, parent.start)
        remove(space, depth, parent.stop, spans[parent.feature].stop)
    else:
        remove(space, depth, parent.start, parent.stop)


@inner_kernel
def _limit_changes(goal: Goal, space: Space, depth: int) -> None:
    """Drop the lanes that alone would take more features from home than may still leave."""
    parent, outcomes, spare = space.levels[depth - 1], space.outcomes[depth], goal.max_changes
    for home in goal.home:
        spare -= home != NONE and space.removed[home] <= depth
    if spare <= 0:
        for feature, home in enumerate(goal.home):
            if home != NONE and space.removed[home] > depth:
                remove(space, depth, space.spans[depth, feature].first, home)
                remove(space, depth, home + 1, space.spans[depth, feature].stop)
        return
    for factor in range(len(outcomes)):
        store(space.shifted, factor, filled(spare))
    for edge in space.edges[parent.first_edge : parent.edges]:
        home = goal.home[edge.feature]
        if home != NONE and space.removed[home] > depth:
            for run in space.runs[edge.first : edge.stop]:
                if run.start <= home < run.stop:
                    left = load(space.shifted, edge.factor) + raised(filled(-1), run.mask, 0)
                    store(space.shifted, edge.factor, left)
                    outcomes[edge.factor].live &= at_least(left, 0)


@inner_kernel
def narrow(goal: Goal, space: Space, depth: int) -> bool:
    """Take the parent's next branch, then drop lanes without segments and segments without
    lanes until none is left to drop. False if that leaves nothing.
    """
    _take_branch(space, depth)
    if len(goal.home):
        _limit_changes(goal, space, depth)
    parent, outcomes, runs = space.levels[depth - 1], space.outcomes[depth], space.runs
    edges, shrunk = space.edges[parent.first_edge : parent.edges], space.marks[: len(space.cell)]
    for feature in range(len(shrunk)):
        shrunk[feature] = True
    unsettled = True
    while unsettled:
        for feature in range(len(shrunk)):
            if shrunk[feature]:
                shrunk[feature] = _measure(space, depth, feature)
                if not space.spans[depth, feature].count:
                    return False
        for edge in edges:
            if shrunk[edge.feature]:
                supported = 0
                for place in range(edge.first, edge.stop):
                    run = runs[place]
                    supported |= run.mask * (space.following[run.start] < run.stop)
                outcomes[edge.factor].live &= supported
        for feature in range(len(shrunk)):
            shrunk[feature] = False
        unsettled = False
        for edge in edges:
            live = outcomes[edge.factor].live
            for place in range(edge.first, edge.stop):
                run = runs[place]
                if not run.mask & live and space.following[run.start] < run.stop:
                    remove(space, depth, run.start, run.stop)
                    shrunk[edge.feature] = unsettled = True
    return True
