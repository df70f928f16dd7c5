"""The most that one input alone can move a prediction."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Literal, Unpack

from ...model.constraints import Constraints
from ...model.ensemble import Model
from ...model.features import Point
from ...model.query import Query, Start
from ...search.options import Run, RunOptions, running
from ...support.accounts import Account, Accounted, plain
from ...support.errors import ConstraintError
from .gaps import USUAL_SECONDS, Enough, Gap, close_enough, widest_gap
from .pairs import Side, at_most, conflicts_explained, effect_pair, unlike
from .real_rows import RowEffects, row_effects
from .widest import Scale, Status

type Direction = Literal["rise", "fall"]

# Two settings that show no effect are only an illustration, and not worth a wait.
_SECONDS_TO_ILLUSTRATE = 0.25
_MOST_LABELS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Accounted):
    """The answer of `largest_effect`.

    Attributes
    ----------
    gap : float
        How far the prediction, or the margin if ``scale`` says so, moves from ``before`` to
        ``after`` in the ``direction`` asked. It is never negative.
    bound : float
        What no two settings within the limits exceed; the gap itself after a proof.
    status : {"optimal", "time_limit", "cancelled", "bounded"}
        It is ``"bounded"`` if it stopped because the gap and the bound said enough.
    before, after : dict or None
        Real inputs within the limits that differ only in ``feature``; a number is larger in
        ``after``. With a gap of 0 they are equal if no other two have the same prediction.
        None if the search was stopped before it had any, or if none lie ``across`` the threshold.
    """

    model: Model
    feature: str
    direction: Direction
    output: str
    limits: Constraints
    max_step: float | None
    across: float | None
    gap: float
    bound: float
    status: Status
    scale: Scale
    before: Point | None
    after: Point | None
    seconds: float
    is_tied: bool  # Whether the limits leave the feature no move of its own.
    _real_rows: Callable[[], RowEffects | None] = field(repr=False)

    @cached_property
    def predictions(self) -> tuple[float, float]:
        """The predictions before and after; NaN if there are no settings."""
        if self.before is None:
            return math.nan, math.nan
        both = self.model.predict([self.before, self.after]).reshape(2, -1)
        first, second = both[:, self.model.output_index(self.output)].tolist()
        return first, second

    @property
    def real_rows(self) -> RowEffects | None:
        """What moving the feature does to the real rows within the limits; None without data."""
        return self._real_rows()

    @property
    def affected_rows(self) -> int | None:
        """How many real rows some allowed move of the feature takes in this direction."""
        if (real := self.real_rows) is None:
            return None
        return real.rises if self.direction == "rise" else real.falls

    def account(self) -> Account:
        from ...wording.proofs import effect_account

        return effect_account(self)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        keys = "feature direction output gap bound status scale before after predictions"
        entries = {key: getattr(self, key) for key in [*keys.split(), "affected_rows", "seconds"]}
        return plain(entries | {"rows": self.real_rows and self.real_rows.rows})


def largest_effect(
    model: Model,
    feature: Hashable,
    limits: Constraints | None = None,
    direction: Direction = "rise",
    *,
    output: Hashable | None = None,
    max_step: float | None = None,
    across: float | None = None,
    scale: Scale | None = None,
    within: float = 0.0,
    start: Start | None = None,
    **options: Unpack[RunOptions],
) -> Effect:
    """Find the most that one input alone can raise or lower the prediction, and prove it.

    Parameters
    ----------
    model : Model
    feature : str
        A number goes up; a category changes to any other.
    limits : Constraints, optional
        Both settings obey them. ``realistic=True`` keeps both like the data.
    direction : {"rise", "fall"}
        Of the prediction. A proved gap of 0 means that it never rises, or never falls.
    output : name, class label or position
        Needed if the model has several.
    max_step : float, optional
        The most that a number may go up by.
    across : float, optional
        Count only moves that take the prediction across this threshold, and so change a
        decision. A proved gap of 0 then means that none does.
    scale : {"margin", "prediction"}, optional
        What the gap measures if the model has a link. By default the margin, which takes one
        search where the prediction takes several. Several classes have no margin.
    within : float
        Where it takes several, stop once the bound is within this share of the gap.
    start : point, optional
        By default a typical row. Values stay as near to it as they can.
    **options
        See `RunOptions`. Here the time limit is 60 s unless one is given.

    Returns
    -------
    Effect

    Examples
    --------
    Does more cement ever weaken the concrete?

    >>> effect = ee.largest_effect(ee.demo(), "cement", direction="fall")
    >>> effect.status, effect.gap > 0, effect.after["cement"] > effect.before["cement"]
    ('optimal', True, True)
    """
    query = Query(limits=limits, start=start, output=output).checked(model)  # type: ignore[arg-type]
    name = model.feature(feature).name
    _check_question(model, name, query, direction, max_step, across)

    @cache
    def real_rows() -> RowEffects | None:
        return row_effects(model, [name], query, max_step, across).get(name)

    with running(**RunOptions(time_limit=USUAL_SECONDS) | options) as run:
        settings: dict[str, Any] = {"max_step": max_step, "across": across, "scale": scale}
        settings["enough"] = close_enough(within)
        return find_effect(model, name, query, direction, run, real_rows, **settings)


def _check_question(
    model: Model, name: str, query: Query, direction: str, max_step: Any, across: Any
) -> None:
    if direction not in ("rise", "fall"):
        raise ConstraintError(f"direction must be 'rise' or 'fall', not {direction!r}.")
    require_movable(name, query.limits)
    if max_step is not None and model.feature(name).levels:
        raise ConstraintError(f"{name!r} is a category, so it has no steps; leave out max_step.")
    if max_step is not None and not (hasattr(max_step, "__float__") and 0 < max_step < 1e99):
        raise ConstraintError(f"max_step must be a number above 0, not {max_step!r}.")
    if across is not None:
        replace(query, at_least=across).checked(model)


def require_movable(name: str, limits: Constraints) -> None:
    """Refuse a question whose answer would be "never" only because nothing may move."""
    if not limits.may_move(name) or limits.max_changes == 0:
        raise ConstraintError(f"The limits hold {name!r} still, so it has no effect; let it move.")


def find_effect(
    model: Model,
    name: str,
    query: Query,
    direction: Direction,
    run: Run,
    real_rows: Callable[[], RowEffects | None],
    *,
    max_step: float | None = None,
    across: float | None = None,
    scale: Scale | None = None,
    enough: Enough | None = None,
) -> Effect:
    """`largest_effect`, for a checked query that holds the limits, the start and the output."""
    output, sign = model.output_index(query.output), 1 if direction == "rise" else -1
    pair = effect_pair(model, name, output, sign, query.limits, query.start, max_step)
    with conflicts_explained(model, query):
        gap = widest_gap([pair], scale, run, enough, across)
    before, after, is_tied = None, None, False
    if gap.point is not None:
        *_, twin = point = gap.point
        if not gap.size:
            point, is_tied = _without_effect(gap, point, name, twin, max_step, run)
        before = {key: value for key, value in point.items() if key != twin}
        after = before | {name: point[twin]}
    return Effect(
        model=model,
        feature=name,
        direction=direction,
        output=model.outputs[output],
        limits=query.limits,
        max_step=max_step,
        across=across,
        gap=gap.size,
        bound=gap.bound,
        status=gap.status,
        scale=gap.scale,
        before=before,
        after=after,
        seconds=run.seconds,
        is_tied=is_tied,
        _real_rows=real_rows,
    )


def _without_effect(
    gap: Gap, point: Point, name: str, twin: str, max_step: float | None, run: Run
) -> tuple[Point, bool]:
    """Two values with the same prediction, different if possible, and whether none can differ."""
    pair, feature = gap.pair, gap.pair.low.model.feature(name)
    same = point | {twin: point[name]}
    if feature.levels:
        apart = [unlike(name, twin, label) for label in feature.levels[:_MOST_LABELS]]
    else:
        least = min(1 if feature.whole else 10.0 ** -(feature.decimals + 1), max_step or math.inf)
        apart = [at_most(name, twin, -least)]
    moving = replace(pair, limits=replace(pair.limits, relations=(*pair.limits.relations, *apart)))
    seconds = min(run.rest().get("time_limit") or math.inf, _SECONDS_TO_ILLUSTRATE)
    options = RunOptions(time_limit=0 if run.is_spent else seconds, threads=1)
    try:
        answer = moving.ask(Side(pair.leads[0], 0), (), Run(options))
    except ConstraintError:  # The relations alone leave no values.
        answer = None
    if answer is None:
        return same, True
    found = answer.point
    is_level = found and math.isclose(pair.low.at(found)[1], pair.high.at(found)[1], rel_tol=1e-12)
    return found if found and is_level else same, False
