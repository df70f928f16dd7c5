"""One setting for many rows: the one that is best on average."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ...model.constraints import NO_LIMITS, Constraints
from ...model.ensemble import Model
from ...model.expressions import Category, Expression
from ...model.features import Point, same_value
from ...model.outputs import Output
from ...model.query import Goal, Query
from ...model.relations import Relation
from ...search.options import Run, RunOptions, running
from ...search.results import Status
from ...support.accounts import Account, Accounted, plain
from ...support.errors import ConstraintError, DataError, suggestion
from ...support.numbers import Floats
from .means import best_mean
from .reading import Starts, read_starts
from .relative import Reach, Relative, reaches_of
from .stores import whole_table

# A prediction that moves by less than this share has only been summed in another order.
_UNCHANGED = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Policy(Accounted):
    """The best setting for all rows alike, or one for each group of them.

    Attributes
    ----------
    point : dict or None
        The free features' values. None if the search was stopped before it had any, and where
        there are ``groups``.
    prediction, before : float
        The rows' mean prediction with the policy, and as they are.
    bound : float
        A mean that no setting beats.
    status : {"optimal", "time_limit", "cancelled"}
    effects : DataFrame
        With the rows' index: ``before``, ``prediction``, ``gain`` (positive where the prediction
        moves towards the goal), and the ``reason`` why a row was unreadable and left out.
    groups : dict of label to Policy
        Empty unless ``by`` was given.

    Examples
    --------
    >>> model = ee.demo()
    >>> policy = ee.best_policy(model, model.data, ee.Constraints(free=["water"]))
    >>> policy.gainers > policy.losers, list(policy.point)
    (True, ['water'])
    """

    point: Point | None
    prediction: float
    bound: float
    status: Status
    before: float
    effects: pd.DataFrame
    model: Model
    query: Query
    seconds: float
    groups: Mapping[Hashable, Policy] = field(default_factory=dict)
    by: Hashable | None = None

    @property
    def output_info(self) -> Output:
        return self.model.output_info[self.model.output_index(self.query.output)]

    @property
    def gainers(self) -> int:
        """How many rows' predictions move towards the goal."""
        return int((self.effects["gain"] > 0).sum())

    @property
    def losers(self) -> int:
        """How many rows' predictions move away from the goal."""
        return int((self.effects["gain"] < 0).sum())

    def account(self) -> Account:
        from ...wording.policies import policy_account

        return policy_account(self)

    def to_frame(self) -> pd.DataFrame:
        """A row per group, or one for all: the free features' values, and what they bring."""
        policies = self.groups or {"all": self}
        index = pd.Index(list(policies), name=self.by, tupleize_cols=False)
        points = pd.DataFrame([policy.point or {} for policy in policies.values()], index)
        figures = pd.DataFrame([policy._figures() for policy in policies.values()], index)
        return pd.concat([points, figures], axis=1)

    def _figures(self) -> dict[str, Any]:
        keys = ["status", "before", "prediction", "bound", "gainers", "losers"]
        return {"rows": int(self.effects["before"].count())} | {k: getattr(self, k) for k in keys}

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, without the rows' own effects."""
        groups = [{"group": label} | policy.to_dict() for label, policy in self.groups.items()]
        asked = {"goal": self.query.goal, "output": self.query.output, "seconds": self.seconds}
        return plain({"point": self.point, **self._figures(), **asked, "groups": groups})


def best_policy(
    model: Model,
    rows: Any,
    limits: Constraints | None = None,
    goal: Goal = "max",
    *,
    output: Hashable | None = None,
    by: Hashable | None = None,
    relative: Relative | None = None,
    **options: Unpack[RunOptions],
) -> Policy:
    """Find the one setting of the free features that is best on average over the rows, with proof.

    Parameters
    ----------
    model : Model
    rows : as for `advise_rows`
        All are held in memory. Unreadable rows are left out, and ``effects`` says why.
    limits : Constraints
        ``free`` names the features to set; the others stay as in each row, or as locked. The
        setting obeys every relation and direction in every row.
    goal : {"max", "min"}
        For the mean prediction, which for a class is its mean probability.
    output : name, class label or position
        Needed if the model has several.
    by : column, optional
        Find a setting for each of this column's values.
    relative : mapping of feature to (lowest, highest) change, optional
        As for `advise_rows`.
    **options
        See `RunOptions`.

    Returns
    -------
    Policy

    Raises
    ------
    ConstraintError
        If no setting obeys the limits in all rows.

    Examples
    --------
    >>> model = ee.demo()
    >>> policy = ee.best_policy(model, model.data, ee.Constraints(free=["water", "cement"]))
    >>> policy.status, policy.prediction > policy.before
    ('optimal', True)
    """
    query = Query(goal=goal, output=output, limits=limits or NO_LIMITS, tolerances={}).checked(
        model
    )
    limits, table = query.limits, whole_table(model, rows)
    if limits.max_changes is not None:
        raise ConstraintError("A policy sets every free feature, so leave max_changes out.")
    if not any(map(limits.may_move, model.names)):
        raise ConstraintError("A policy needs a feature to set; name some in free.")
    reaches, starts = reaches_of(model, limits, relative), read_starts(model, table)
    if (starts.faults != "").all():
        cause = starts.faults[0] if len(starts) else "The table has no rows; give one with data."
        raise DataError(cause)
    with running(**options) as run:
        run.refuse_checkpoint("A policy")
        if by is None:
            return _policy(model, query, reaches, starts, table.index, run)
        groups, order = {}, []
        for label, own in _groups(table, by, starts).items():
            try:
                policy = _policy(model, query, reaches, starts.take(own), table.index[own], run)
            except ConstraintError as error:
                raise ConstraintError(f"Where {by} is {label!r}: {error}") from None
            groups[label] = policy
            order.append(own)
            if policy.status == "cancelled":  # Ctrl-C ends every group's search.
                run = run.changed(time_limit=0)
        return _joined(groups, np.concatenate(order), starts, table.index, by, run)


def _groups(table: pd.DataFrame, by: Hashable, starts: Starts) -> dict[Hashable, Any]:
    """The positions of each group's readable rows."""
    if by not in table.columns:
        raise DataError(f"The table has no column {by!r}; {suggestion(by, table.columns)}")
    readable = np.flatnonzero(starts.faults == "")
    labels = table[by].iloc[readable].reset_index(drop=True)
    grouped = pd.Series(readable).groupby(labels, dropna=False, observed=True)
    return {plain(label): own.to_numpy() for label, own in grouped}


def _joined(
    groups: dict[Hashable, Policy], order: Any, starts: Starts, index: pd.Index, by: Any, run: Run
) -> Policy:
    policies = list(groups.values())
    effects = pd.concat([policy.effects for policy in policies]).set_axis(order)
    effects = effects.reindex(range(len(index))).assign(reason=starts.faults).set_axis(index)
    sizes, statuses = [len(p.effects) for p in policies], {p.status for p in policies}
    return replace(
        policies[0],
        point=None,
        prediction=float(np.average([policy.prediction for policy in policies], weights=sizes)),
        bound=float(np.average([policy.bound for policy in policies], weights=sizes)),
        status=next(one for one in ("cancelled", "time_limit", "optimal") if one in statuses),
        before=float(effects["before"].mean()),
        effects=effects,
        seconds=run.seconds,
        groups=groups,
        by=by,
    )


def _policy(
    model: Model, query: Query, reaches: list[Reach], starts: Starts, index: pd.Index, run: Run
) -> Policy:
    is_readable = starts.faults == ""
    readable, output = starts.take(is_readable), model.output_index(query.output)

    def set_to(point: Point) -> Any:
        cells = readable.cells.copy()
        for name, value in point.items():
            cells[:, model.feature_index(name)] = model.feature(name).segment(value)
        return cells

    def predict(point: Point | None) -> Floats:
        predictions = np.full(len(starts), math.nan)
        if point is not None:
            predictions[is_readable] = model.apply_link(model.margins(set_to(point)))[:, output]
        return predictions

    locked = dict(query.limits.locked)
    shared = replace(query, limits=_shared(model, query.limits, reaches, readable), start=None)
    best = best_mean(model, set_to(locked), shared, run)
    before, after = predict({}), predict(best.point and best.point | locked)
    gain = query.sign * (after - before)
    gain[np.abs(gain) <= _UNCHANGED * np.abs(before)] = 0
    columns = {"before": before, "prediction": after, "gain": gain, "reason": starts.faults}
    mean = float(after[is_readable].mean())
    is_exact = best.status == "optimal" or query.sign * (mean - best.bound) > 0
    return Policy(
        point=best.point,
        prediction=mean,
        bound=mean if is_exact else best.bound,
        status=best.status,
        before=float(before[is_readable].mean()),
        effects=pd.DataFrame(columns, index),
        model=model,
        query=query,
        seconds=run.seconds,
    )


def _shared(model: Model, limits: Constraints, reaches: list[Reach], rows: Starts) -> Constraints:
    """Limits on the free features alone, which a setting obeys if it obeys these in every row."""
    free = [name for name in model.names if limits.may_move(name)]
    ranges = {name: ends for name, ends in limits.ranges.items() if name in free}
    directions = [(name, 0, rows.values[name]) for name in limits.rise_only if name in free]
    directions += [(name, 1, rows.values[name]) for name in limits.fall_only if name in free]
    for reach in reaches:
        name = reach.feature.name
        directions += [(name, side, reach.around(rows.values[name], side)) for side in (0, 1)]
    for name, side, ends in directions:
        low, high = ranges.get(name, (None, None))
        usual_low, usual_high = replace(limits, ranges=ranges).range_of(model.feature(name))
        if side:
            high = np.fmin.reduce(ends, initial=usual_high)
        else:
            low = np.fmax.reduce(ends, initial=usual_low)
        if low is not None and high is not None and low > high:
            raise ConstraintError(
                f"No one value of {name!r} is within the change allowed for every row; allow a "
                "larger change, or ask for a policy per group."
            )
        ranges[name] = low, high
    relations = [
        text
        for relation in limits.linear_relations(model)
        for text in _in_every_row(model, relation, limits, rows)
    ]
    return replace(
        limits,
        locked={},
        free=free,
        ranges=ranges,
        relations=relations,
        rise_only=(),
        fall_only=(),
        levels={name: own for name, own in limits.levels.items() if name in free},
        steps={name: own for name, own in limits.steps.items() if name in free},
        allow_missing=[name for name in limits.allow_missing if name in free],
    )


def _in_every_row(model: Model, relation: Relation, limits: Constraints, rows: Starts) -> list[str]:
    """A relation with its fixed features at their most demanding values."""
    moving, fixed = {}, np.zeros(len(rows))
    for term, weight in relation.weights.items():
        name = term.feature if isinstance(term, Category) else term
        if name not in model.names:
            raise ConstraintError(
                f"A policy's relations are between features, and {name!r} is none."
            )
        if limits.may_move(name):
            moving[term] = weight
            continue
        values: Any = [limits.locked[name]] if name in limits.locked else rows.values[name]
        if isinstance(term, Category):
            values = [same_value(value, term.label) for value in values]
        fixed += weight * np.asarray(values, np.float64)
    if len(moving) == len(relation.weights):
        return [relation.text]
    room, left = relation.limit - fixed[~np.isnan(fixed)], Expression(moving)
    if not len(room):
        return []
    if (relation.equal and room.min() < room.max()) or not (moving or room.min() >= -1e-12):
        raise ConstraintError(
            f"No one setting obeys {relation.text!r} in every row; loosen it, or ask for a policy "
            "per group."
        )
    return [f"{left} {'==' if relation.equal else '<='} {room.min().item()!r}"] * bool(moving)
