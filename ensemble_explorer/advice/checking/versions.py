"""Where two versions of a model disagree most."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np

from ...analysis.evaluation import rival_classes
from ...model.constraints import Constraints
from ...model.ensemble import Model
from ...model.features import Point
from ...model.query import Query, Start
from ...search.options import Run, RunOptions, running
from ...support.accounts import Account, Accounted, plain
from ...support.errors import ConstraintError, DataError, ModelError, listing
from .gaps import USUAL_SECONDS, Enough, widest_gap
from .pairs import conflicts_explained, version_pairs
from .real_rows import RowLimits
from .widest import Scale, Status


class RowDifferences(NamedTuple):
    """How two versions' predictions differ on the real rows within the limits.

    ``mean`` and ``largest`` are absolute, and ``shift`` is the mean of new minus old.
    ``decisions`` counts the rows whose class changes; it is None for numbers.
    """

    rows: int
    mean: float
    largest: float
    shift: float
    decisions: int | None


@dataclass(frozen=True, eq=False, repr=False)
class Difference(Accounted):
    """The answer of `largest_difference`.

    Attributes
    ----------
    gap : float
        How far apart the predictions are at ``point``, either way; or the margins, if ``scale``
        says so.
    bound : float
        What no input within the limits exceeds; the gap itself after a proof.
    status : {"optimal", "time_limit", "cancelled", "bounded"}
        As for `Effect`.
    point : dict or None
        A real input within the limits; None if the search was stopped before it had one.
    """

    old: Model
    new: Model
    outputs: tuple[int, int]
    query: Query
    gap: float
    bound: float
    status: Status
    scale: Scale
    point: Point | None
    seconds: float

    @cached_property
    def predictions(self) -> tuple[float, float]:
        """The old and the new prediction at the point; NaN if there is none."""
        if self.point is None:
            return math.nan, math.nan
        old, new = (model.predict(self.point) for model in (self.old, self.new))
        return old.item(self.outputs[0]), new.item(self.outputs[1])

    @cached_property
    def real_rows(self) -> RowDifferences | None:
        """The same comparison on the real rows within the limits; None if there are none."""
        if self.new.data is None:
            return None
        table = self.new.data[RowLimits(self.new, self.query).rows_within(self.new.data)]
        if table.empty:
            return None
        old, new = (m.predict(table).reshape(len(table), -1) for m in (self.old, self.new))
        first, second = self.outputs
        moves, decisions = new[:, second] - old[:, first], None
        if self.new.output_info[second].probability:
            changed = _decisions(self.old, first, old) != _decisions(self.new, second, new)
            decisions = int(changed.sum())
        mean, largest = float(np.abs(moves).mean()), float(np.abs(moves).max())
        return RowDifferences(len(table), mean, largest, float(moves.mean()), decisions)

    def account(self) -> Account:
        from ...wording.proofs import difference_account

        return difference_account(self)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        keys = "gap", "bound", "status", "scale", "point", "predictions", "seconds"
        entries = {key: getattr(self, key) for key in keys}
        return plain(entries | {"real_rows": self.real_rows and self.real_rows._asdict()})


def _decisions(model: Model, output: int, predictions: Any) -> Any:
    if len(rivals := rival_classes(model, output)) > 1:
        return np.array(model.outputs)[rivals][predictions[:, rivals].argmax(axis=1)]
    return np.where(predictions[:, output] >= 0.5, "yes", "no")


def largest_difference(
    old: Model,
    new: Model,
    limits: Constraints | None = None,
    *,
    output: Hashable | None = None,
    scale: Scale | None = None,
    start: Start | None = None,
    **options: Unpack[RunOptions],
) -> Difference:
    """Find the input at which two versions of a model disagree most, and prove it.

    Parameters
    ----------
    old, new : Model
        They need the same features by name, and may come from different libraries. The real
        rows and the ranges are those of ``new``, or else of ``old``.
    limits : Constraints, optional
        A bound on an output binds both versions.
    output : name, class label or position
        Needed if the models have several.
    scale : {"margin", "prediction"}, optional
        As for `largest_effect`. Models with different links have no common margin.
    start : point, optional
    **options
        See `RunOptions`. Here the time limit is 60 s unless one is given.

    Returns
    -------
    Difference

    Examples
    --------
    >>> change = ee.largest_difference(ee.demo(), ee.demo())
    >>> change.status, change.gap
    ('optimal', 0.0)
    """
    with running(**RunOptions(time_limit=USUAL_SECONDS) | options) as run:
        query = Query(limits=limits, start=start, output=output)  # type: ignore[arg-type]
        return find_difference(old, new, query, run, scale)


def find_difference(
    old: Model,
    new: Model,
    query: Query,
    run: Run,
    scale: Scale | None,
    enough: Enough | None = None,
) -> Difference:
    """`largest_difference`, for a query that holds the limits, the start and the output."""
    require_comparable(old, new)
    if new.data is None and old.data is not None:
        namesakes = zip(new.features, map(old.feature, new.names), strict=True)
        fitted = tuple(replace(f, limits=f.limits or o.limits, whole=o.whole) for f, o in namesakes)
        new = replace(new, features=fitted, data=old.data)
    query = query.checked(new)
    second = new.output_index(query.output)
    outputs = _same_output(old, new, second), second
    pairs = version_pairs(old, new, outputs, query.limits, _scorable(query.start, old, new))
    with conflicts_explained(new, query):
        gap = widest_gap(pairs, scale, run, enough)
    found = gap.size, gap.bound, gap.status, gap.scale, gap.point
    return Difference(old, new, outputs, query, *found, run.seconds)


def require_comparable(old: Model, new: Model) -> None:
    """Refuse anything but two models with the same features."""
    for model in old, new:
        if not isinstance(model, Model):
            raise ConstraintError(f"Expected a model from ee.load, not {type(model).__name__}.")
    own = {
        f"only the {which} one has {listing(names)}"
        for which, model, other in (("old", old, new), ("new", new, old))
        if (names := [name for name in model.names if name not in other.names])
    }
    if own:
        raise ModelError(
            f"The models have different features: {', and '.join(sorted(own, reverse=True))}; "
            "compare versions that were trained on the same columns, each loaded with its data."
        )


def _same_output(old: Model, new: Model, index: int) -> int:
    name = new.outputs[index]
    if len(old.outputs) == len(new.outputs) == 1:
        return 0
    if name not in old.outputs:
        raise ModelError(
            f"The old model does not predict {name!r}, only {listing(old.outputs)}; "
            "compare versions with the same outputs."
        )
    return old.outputs.index(name)


def _scorable(start: Point, old: Model, new: Model) -> Point:
    """A start without the values that only the new version can score."""
    point = dict(start)
    for feature in old.features:
        try:
            feature.parse(start[feature.name])
        except DataError:
            shared = [v for v in feature.values if v in new.feature(feature.name).levels]
            point[feature.name] = feature.parse((shared or feature.values)[0])
    return point
