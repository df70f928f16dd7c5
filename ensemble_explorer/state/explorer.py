"""The point, locks and limits that every view shows."""

import math
from collections import deque
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import param

from ..analysis.realism.judge import realism_of
from ..model.constraints import Constraints
from ..model.ensemble import Model
from ..model.features import Point, Segments, Value, same_value
from ..support.errors import ConstraintError, DataError, ExplorerError
from ..support.numbers import Floats
from .jobs import TIME_LIMIT, Jobs

UNDO_DEPTH = 200
_UNDONE = ("point", "constraints", "locked", "hidden", "costs", "row")


class Step(NamedTuple):
    """A move of one feature from one segment to another, whose rules the visitor wants to see."""

    feature: str
    before: int
    after: int


class _Valid(NamedTuple):
    value: Any


class _Checked(param.Parameter):
    """A parameter whose assignments go through `ExplorerState.change`."""

    def __init__(self, doc: str) -> None:
        # A copy per instance would see each assignment a second time, unwrapped.
        super().__init__(doc=doc, per_instance=False)

    def __set__(self, state: Any, value: Any) -> None:
        if isinstance(value, _Valid):
            super().__set__(state, value.value)
        else:
            state.change(**{str(self.name): value})


class ExplorerState(param.Parameterized):
    """Everything that one visitor has set. Read it, assign to it, or watch it.

    An assignment is checked first: a bad one raises an `ExplorerError` and changes nothing.
    Replace values instead of editing them in place, which views cannot see.

    Parameters
    ----------
    model : Model
    client : distributed.Client, optional
        Where searches run; local threads by default.
    time_limit : float
        The seconds after which a search returns its best so far.

    Attributes
    ----------
    jobs : Jobs
    gesture : hashable
        What the last change was part of, such as a drag; None if it stood alone.
    """

    point: Any = _Checked(doc="The value of each feature. Assigning some keeps the others.")
    constraints: Any = _Checked(doc="The `Constraints` that searches respect, locks included.")
    locked: Any = _Checked(doc="The names of the features that cannot move.")
    hidden: Any = _Checked(doc="The names of the features that views leave out.")
    output: Any = _Checked(doc="The name of the output that is charted and searched.")
    compared: Any = _Checked(doc="The names of the outputs that are charted beside it.")
    costs: Any = _Checked(doc="How much a move of each feature weighs in reaching a target.")
    row: Any = _Checked(doc="The data row last picked, counted from 0; None without data.")

    view: Any = param.Selector(default="features", check_on_set=False, doc="The open view.")
    step: Any = param.ClassSelector(class_=Step, doc="The step that the rule view explains.")
    result: Any = param.Parameter(doc="The `SearchResult` on show, or None.")
    scenarios: Any = param.Parameter((), doc="The `Scenario`s that the visitor has kept.")
    realism: Any = param.Parameter(doc="What real rows look like, once `learn_realism` is done.")
    message: Any = param.String("", doc="One line about what was just refused or went wrong.")

    def __init__(self, model: Model, *, client: Any = None, time_limit: float = TIME_LIMIT) -> None:
        super().__init__()
        self.model = model
        self.client = client
        self.jobs = Jobs(self.tell, time_limit)
        self._past: deque[dict[str, Any]] = deque(maxlen=UNDO_DEPTH)
        self._future: list[dict[str, Any]] = []
        self.gesture: Hashable = None
        self._learning = False
        self._scored: tuple[Point, Segments, Floats] | None = None
        self._assign(self._opening())
        self._assign(self._opening_outputs())

    def _opening(self) -> dict[str, Any]:
        has_data = self.model.data is not None
        return {
            "point": self.model.typical_point(),
            "constraints": Constraints(realistic=has_data),
            "locked": frozenset(),
            "hidden": frozenset(),
            "costs": {},
            "row": self.model.typical_row if has_data else None,
        }

    def _opening_outputs(self) -> dict[str, Any]:
        outputs = self.model.output_info
        if all(output.probability and output.group == outputs[0].group for output in outputs):
            return {"output": outputs[self.predictions.argmax()].name, "compared": frozenset()}
        return {"output": outputs[0].name, "compared": frozenset(self.model.outputs[:3])}

    def _score(self) -> tuple[Point, Segments, Floats]:
        scored = self._scored
        if scored is None or scored[0] is not self.point:
            point, model = self.point, self.model
            if scored is None:
                cell = model.cell(point)
            else:
                cell = scored[1].copy()
                for index, feature in enumerate(model.features):
                    if point[feature.name] is not scored[0][feature.name]:
                        cell[index] = feature.segment(point[feature.name])
            scored = self._scored = point, cell, model.apply_link(model.margins(cell[None]))[0]
        return scored

    @property
    def cell(self) -> Segments:
        """The point's segment in each feature."""
        return self._score()[1]

    @property
    def predictions(self) -> Floats:
        """Every output's prediction at the point."""
        return self._score()[2]

    @property
    def output_index(self) -> int:
        return self.model.output_index(self.output)

    @property
    def prediction(self) -> float:
        """The chosen output's prediction at the point."""
        return float(self.predictions[self.output_index])

    def change(self, *, gesture: Hashable = None, **wanted: Any) -> None:
        """Set several parameters at once, as one step of undo.

        Successive changes with the same ``gesture`` (one drag, say) are undone together.
        Constraints that lock a feature at another value move the point there.
        """
        values = self._checked(wanted)
        changed = {k: v for k, v in values.items() if not _same(v, getattr(self, k))}
        if not changed.keys().isdisjoint(_UNDONE):
            if gesture is None or gesture != self.gesture:
                self._past.append(self._snapshot())
            self.gesture = gesture
            self._future.clear()
        self._assign(changed)

    def _checked(self, wanted: dict[str, Any]) -> dict[str, Any]:
        model = self.model
        values: dict[str, Any] = {}
        for key, value in wanted.items():
            if key in ("locked", "hidden"):
                values[key] = frozenset(model.feature(name).name for name in _names(value))
            elif key == "output":
                values[key] = model.outputs[model.output_index(value)]
            elif key == "compared":
                values[key] = frozenset(model.outputs[model.output_index(n)] for n in _names(value))
            elif key == "costs":
                values[key] = _costs(model, value)
            elif key == "row":
                values[key] = value
            elif key not in ("point", "constraints"):
                raise TypeError(f"ExplorerState.change() cannot set {key!r}")
        if wanted.keys().isdisjoint(("point", "constraints", "locked", "row")):
            return values

        constraints = wanted.get("constraints", self.constraints) or Constraints()
        if not isinstance(constraints, Constraints):
            raise ConstraintError(f"Give limits as ee.Constraints(...), not {constraints!r}.")
        if "constraints" in wanted:
            constraints = constraints.checked(model)
        locked = values.get("locked", frozenset(constraints.locked))
        held = {name: value for name, value in constraints.locked.items() if name in locked}
        moves = self._moves(wanted.get("point", {}))
        for name in held.keys() & moves.keys():
            if not same_value(held[name], moves[name]):
                raise ConstraintError(f"{model.feature(name).title!r} is locked; unlock it first.")
        start = self.point if wanted.get("row") is None else model.row(_row(wanted["row"]))
        point = start | moves | held
        if locked != constraints.locked.keys():
            locks = {name: value for name, value in point.items() if name in locked}
            constraints = replace(constraints, locked=locks).checked(model)
        return values | {"point": point, "constraints": constraints, "locked": locked}

    def _moves(self, given: Any) -> Point:
        if not isinstance(given, Mapping) or len(given) >= len(self.model.features):
            return self.model.parse_point(given)
        features = {name: self.model.feature(name) for name in given}
        return {feature.name: feature.parse(given[name]) for name, feature in features.items()}

    def _assign(self, values: dict[str, Any]) -> None:
        self.param.update({key: _Valid(value) for key, value in values.items()})

    def _snapshot(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _UNDONE}

    def move(self, feature: str, value: Value, *, gesture: Hashable = None) -> None:
        """Give one feature a value; None means missing."""
        self.change(point={feature: value}, gesture=gesture)

    def lock(self, feature: str, locked: bool = True) -> None:
        """Lock a feature at its current value, or unlock it."""
        name = self.model.feature(feature).name
        self.locked = self.locked | {name} if locked else self.locked - {name}

    def hide(self, feature: str, hidden: bool = True) -> None:
        """Leave a feature out of the views, or bring it back. Searches may still move it."""
        name = self.model.feature(feature).name
        self.hidden = self.hidden | {name} if hidden else self.hidden - {name}

    def constrain(self, *, gesture: Hashable = None, **fields: Any) -> None:
        """Replace some fields of the constraints, such as ``max_changes=3``."""
        self.change(constraints=replace(self.constraints, **fields), gesture=gesture)

    def pick_row(self, row: int) -> None:
        """Move to a row of the data, counted from 0. Locked features stay where they are."""
        self.row = row
        real = self.model.row(row)
        held = [
            f.title for f in self.model.features if not same_value(real[f.name], self.point[f.name])
        ]
        if held:
            more = f" and {len(held) - 3} more" if len(held) > 3 else ""
            self.tell(f"Locked, so not taken from row {row + 1:,}: {', '.join(held[:3])}{more}.")

    def reset(self) -> None:
        """Go back to the typical point, with nothing locked, limited or hidden."""
        self.change(**self._opening())

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def undo(self) -> None:
        """Take back the last change of the point, locks, limits, costs or hidden features."""
        if self._past:
            self._future.append(self._snapshot())
            self._restore(self._past.pop())

    def redo(self) -> None:
        """Make the last undone change again."""
        if self._future:
            self._past.append(self._snapshot())
            self._restore(self._future.pop())

    def _restore(self, snapshot: dict[str, Any]) -> None:
        self.gesture = None
        self._assign({k: v for k, v in snapshot.items() if v is not getattr(self, k)})

    def learn_realism(self) -> None:
        """Start finding out what real rows look like, unless that is known or under way."""
        if self.model.data is not None and not self._learning:
            self._learning = True
            self.jobs.run(
                "realism",
                lambda _: realism_of(self.model),
                lambda realism: self.param.update(realism=realism),
            )

    def tell(self, message: str) -> None:
        """Show one line to the visitor."""
        self.message = message

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn an `ExplorerError` in the block into `message`, which is cleared first."""
        self.message = ""
        try:
            yield
        except ExplorerError as error:
            self.tell(str(error))


def _same(new: Any, old: Any) -> bool:
    # Missing is always the one NaN object, which dicts compare by identity.
    return new is old or bool(new == old)


def _names(names: Collection[str] | str | None) -> Collection[str]:
    return [names] if isinstance(names, str) else () if names is None else names


def _row(row: Any) -> int:
    if not hasattr(row, "__index__"):
        raise DataError(f"A row is a whole number, not {row!r}.")
    return int(row)


def _costs(model: Model, costs: Mapping[str, Any] | None) -> dict[str, float]:
    checked = {}
    for name, cost in (costs or {}).items():
        try:
            number = float(cost)
        except TypeError, ValueError:
            number = math.nan
        if not 0 < number < math.inf:
            raise ConstraintError(f"The cost of {name!r} must be a number above 0, not {cost!r}.")
        checked[model.feature(name).name] = number
    return checked
