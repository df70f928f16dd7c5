"""Depth-first branch and bound."""

from ...model.trees import Trees
from ...support.compiling import lean_kernel
from .assembly import assemble
from .branching import add_falls, add_losses, choose, clear_falls
from .constraints import assess, evaluate, form_floor, form_slack, needed_value, value_of
from .layout import FINISHED, FULL, LOWEST, NONE, PAUSED, PROPOSED, Program, Workspace
from .messages import relax
from .multipliers import multiplier_offset, update_multipliers
from .narrowing import narrow
from .smoothing import smooth

# Near a partition's root, a node whose multipliers are far off is bounded again instead of split.
_MULTIPLIER_DEPTH = 8
# As shares of the root's slack: the temperature of all factors together, and the slack below which
# so few nodes follow that smoothing costs more than it saves.
_TEMPERATURE, _LEAST_SLACK = 0.04, 0.1


@lean_kernel
def _temperature(program: Program, workspace: Workspace, depth: int, form: int) -> float:
    """The temperature at which to smooth a form's messages, or 0 if that would not pay."""
    floor, first = workspace.forms[depth, form].floor, form * len(workspace.cell)
    slack, root_slack = workspace.bounds[depth, form] - floor, workspace.bounds[1, form] - floor
    if depth == 1 or not 1e-50 < _LEAST_SLACK * root_slack < slack < 1e50:
        return 0.0
    n_factors = 0
    for factor in program.factors:
        n_factors += factor.form == form
    n_edges = workspace.blocks[first + len(workspace.cell) - 1].stop - workspace.blocks[first].first
    is_wide = n_edges > workspace.status[0].smoothing_degree * n_factors
    return _TEMPERATURE * root_slack / n_factors if is_wide else 0.0


@lean_kernel
def _bound_forms(program: Program, workspace: Workspace, depth: int) -> bool:
    """Bound every form of a node. False as soon as a constraint cannot be met."""
    bounds = workspace.bounds[depth]
    for constraint in program.constraints:
        needed = needed_value(program, constraint, workspace.status[0].cutoff)
        for form in range(constraint.first, constraint.stop):
            floor = workspace.forms[depth, form].floor = form_floor(
                constraint, needed, bounds, form
            )
            gap = form_slack(constraint, needed, bounds, form)
            temperature = _temperature(program, workspace, depth, form)
            if temperature:
                smooth(workspace, depth, form, temperature)
            bound = relax(
                workspace, depth, form, multiplier_offset(program, workspace, depth, form), gap
            )
            bounds[form] = min(bounds[form], bound)
            if bounds[form] < floor or value_of(constraint, bounds) < needed:
                return False
        for form in range(constraint.first, constraint.stop):
            slack = min(
                form_slack(constraint, needed, bounds, form),
                bounds[form] - workspace.forms[depth, form].floor,
            )
            slack = min(slack, program.sizes[form]) if needed < LOWEST / 2 else slack
            workspace.forms[depth, form].slack = max(slack, 1e-12 * program.sizes[form])
    return True


@lean_kernel
def _plan(trees: Trees, program: Program, workspace: Workspace, depth: int) -> None:
    """Set the multipliers for a node's children, its split and its proposal."""
    n_forms, n_features, hurried = len(workspace.values), len(workspace.cell), False
    for form in range(n_forms if len(program.budgets) else 0):
        if (
            workspace.blocks[form * n_features].first
            < workspace.blocks[(form + 1) * n_features - 1].stop
        ):
            clear_falls(program, workspace, depth)
            add_losses(workspace, form, 1.0)
            hurried |= update_multipliers(
                trees, program, workspace, depth, form, workspace.forms[depth, form].slack
            )
        else:
            for budget in range(len(program.budgets)):
                workspace.multipliers[depth, form, budget] = 0.0
    clear_falls(program, workspace, depth)
    for form in range(n_forms):
        slack = workspace.forms[depth, form].slack
        add_falls(workspace, depth, form, slack)
        add_losses(workspace, form, slack)
    choose(trees, program, workspace, depth)
    frame, unsplit = workspace.frames[depth], workspace.frames[depth - 1].feature == NONE
    if hurried and frame.untried and unsplit and depth < _MULTIPLIER_DEPTH:
        frame.feature, frame.untried = NONE, 1


@lean_kernel
def descend(trees: Trees, program: Program, workspace: Workspace, work: int) -> int:
    """Search on for about ``work`` updates of an edge, and return why it stopped.

    After ``PROPOSED``, ``workspace.cell`` beats ``status.cutoff``; the caller accepts it by raising
    that. After ``FULL`` the search cannot go deeper, and the open frames remain to be searched.
    Every feasible cell that beats the cutoff lies in an untried child of a frame whose bound it
    does not exceed.
    """
    status, frames = workspace.status[0], workspace.frames
    pause = status.work + work
    while status.work < pause:
        while not frames[status.depth].untried or frames[status.depth].bound <= status.cutoff:
            if not status.depth:
                return FINISHED
            status.depth -= 1
        depth = status.depth + 1
        if depth == len(frames):
            return FULL
        status.nodes += 1
        status.work += len(workspace.degrees) + len(workspace.removed) // 16
        if not narrow(program, workspace, depth):
            continue
        if not assemble(trees, program, workspace, depth):
            frames[depth - 1].untried += 1
            return FULL
        if not _bound_forms(program, workspace, depth):
            continue
        frames[depth].bound = min(
            frames[depth - 1].bound, assess(program, workspace.bounds[depth])[1]
        )
        _plan(trees, program, workspace, depth)
        status.depth = depth
        shortfall, score = evaluate(
            trees, program, workspace.cell, workspace.margins, workspace.values
        )
        if not shortfall and score > status.cutoff:
            return PROPOSED
    return PAUSED
