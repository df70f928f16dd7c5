"""The point, locks and limits that every view shows."""

from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import param
from param.parameterized import batch_call_watchers

from ..analysis.realism.judge import Realism, realism_of
from ..model.constraints import Constraints
from ..model.ensemble import Model
from ..model.features import Point, Segments, Value, same_value
from ..model.query import Query
from ..model.scenarios import Scenario, pick, unused_name
from ..search.results import SearchResult
from ..support.errors import ConstraintError, ExplorerError
from ..support.numbers import Floats
from . import settings as parse
from .jobs import TIME_LIMIT, Jobs
from .search import SearchState
from .settings import Setting, Valid

UNDO_DEPTH = 200
_UNDONE = ("point", "constraints", "locked", "hidden", "costs", "row", "question")


class Step(NamedTuple):
    """A move of one feature from one value to another, whose rules the visitor wants to see."""

    feature: str
    before: Value
    after: Value


class _Removal(NamedTuple):
    """In the history, a deleted scenario. Undoing anything else must never cost a kept one."""

    place: int
    scenario: Scenario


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
    search : SearchState
        Answers `query`.
    gesture : hashable
        What the last change was part of, such as a drag; None if it stood alone.
    offers_undo : bool
        Whether `message` tells of a removal that `undo` would take back.

    Examples
    --------
    >>> state = ee.ExplorerState(ee.demo())
    >>> state.point = {"cement": 300}
    >>> state.lock("cement")
    >>> state.constraints.locked
    {'cement': 300.0}
    >>> state.undo()
    >>> state.locked
    frozenset()
    """

    point = Setting(
        dict, parse.moves, "The value of each feature. Assigning some keeps the others."
    )
    constraints = Setting(Constraints, parse.constraints, "What searches respect, locks included.")
    locked = Setting(frozenset, parse.features, "The names of the features that cannot move.")
    hidden = Setting(frozenset, parse.features, "The names of the features that views leave out.")
    output = Setting(str, parse.output, "The name of the output that is charted and searched.")
    compared = Setting(frozenset, parse.outputs, "The names of the outputs charted beside it.")
    costs = Setting(
        dict, parse.costs, "How much a move of each feature weighs in reaching a target."
    )
    question = Setting(
        Query, parse.question, "The rest of `query`: goal, formula, target, prices and tolerances."
    )
    row: Setting[int | None] = Setting(int, parse.row, "The data row last picked, counted from 0.")
    scenarios = Setting(tuple, parse.scenarios, "The `Scenario`s that the visitor has kept.")

    view = param.Selector[str](default="features", check_on_set=False, doc="The open view.")
    step = param.ClassSelector(class_=Step, doc="The step that the rule view explains.")
    result = param.ClassSelector(class_=SearchResult, doc="The result on show, or None.")
    realism = param.ClassSelector(class_=Realism, doc="Known once `learn_realism` is done.")
    message = param.String("", doc="One line about what was just refused, removed or went wrong.")
    dragging = param.Boolean(False, doc="Whether a slider is held, so that more moves will follow.")
    can_undo = param.Boolean(False)
    can_redo = param.Boolean(False)
    preferences = param.Dict({}, doc="The views' own settings that a reload keeps; see `remember`.")

    def __init__(self, model: Model, *, client: Any = None, time_limit: float = TIME_LIMIT) -> None:
        super().__init__()
        self.model = model
        self.client = client
        self.jobs = Jobs(self.tell, time_limit)
        self._past: deque[dict[str, Any] | _Removal] = deque(maxlen=UNDO_DEPTH)
        self._future: list[dict[str, Any] | _Removal] = []
        self.gesture: Hashable = None
        self.offers_undo = self._learning = False
        self._scored: tuple[Point, Segments, Floats] | None = None
        self._assign(self._opening() | {"scenarios": ()})
        self._assign(self._opening_outputs())
        self.search = SearchState(self)

    def _opening(self) -> dict[str, Any]:
        has_data = self.model.data is not None
        return {
            "point": self.model.typical_point(),
            "constraints": Constraints(realistic=has_data).checked(self.model),
            "locked": frozenset(),
            "hidden": frozenset(),
            "costs": {},
            "question": Query(basis=self.usual_basis),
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

    @property
    def usual_basis(self) -> Any:
        """What a new question goes by: the data, wherever there is some."""
        return "model" if self.model.data is None else "data"

    @property
    def query(self) -> Query:
        """All that a search is asked: the question, about the output, from the point."""
        question = self.question
        costs = self.costs if question.minimises_change and not question.prices else None
        whole = {"output": self.output, "limits": self.constraints, "start": self.point}
        return replace(question, costs=costs or None, **whole)  # type: ignore[arg-type]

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
        """Each value parsed, with the point, the locks and the constraints made to agree."""
        model, values = self.model, {}
        for key, value in wanted.items():
            if not isinstance(setting := getattr(self.param, key, None), Setting):
                raise TypeError(f"ExplorerState.change() cannot set {key!r}")
            values[key] = setting.parse(model, value)
        if not wanted.keys().isdisjoint(("question", "output")):
            values["question"] = self._fitting_question(values)
        if wanted.keys().isdisjoint(("point", "constraints", "locked", "row")):
            return values

        constraints = values.get("constraints", self.constraints)
        locked = values.get("locked", frozenset(constraints.locked))
        held = {name: value for name, value in constraints.locked.items() if name in locked}
        moves = values.get("point", {})
        for name in held.keys() & moves.keys():
            if not same_value(held[name], moves[name]):
                raise ConstraintError(f"{model.feature(name).title!r} is locked; unlock it first.")
        start = self.point if values.get("row") is None else model.row(values["row"])
        point = start | moves | held
        if locked != constraints.locked.keys():
            locks = {name: value for name, value in point.items() if name in locked}
            constraints = replace(constraints, locked=locks).checked(model)
        return values | {"point": point, "constraints": constraints, "locked": locked}

    def _fitting_question(self, values: dict[str, Any]) -> Query:
        """The question, if it fits the output. A target does not outlive its unit."""
        model, name = self.model, values.get("output", self.output)
        question = values.get("question", self.question)
        old, new = (model.output_info[model.output_index(one)] for one in (self.output, name))
        if (
            "question" not in values
            and old is not new
            and not (old.probability and new.probability)
        ):
            question = replace(question, at_least=None, at_most=None)
        replace(question, output=name, start=self.point).checked(model)
        return question

    def _assign(self, values: dict[str, Any]) -> None:
        valid = {key: Valid(value) for key, value in values.items()}
        self.param.update(valid, can_undo=bool(self._past), can_redo=bool(self._future))

    def _snapshot(self) -> dict[str, Any]:
        # A target comes back with its output, in whose unit it is.
        keys = (*_UNDONE, "output") if self.question.has_target else _UNDONE
        return {key: getattr(self, key) for key in keys}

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

    def undo(self) -> None:
        """Take back the last change of the point, locks or limits, or a scenario's removal."""
        if self._past:
            entry = self._past.pop()
            self._future.append(entry if isinstance(entry, _Removal) else self._snapshot())
            self._restore(entry, back=True)

    def redo(self) -> None:
        """Make the last undone change again."""
        if self._future:
            entry = self._future.pop()
            self._past.append(entry if isinstance(entry, _Removal) else self._snapshot())
            self._restore(entry, back=False)

    def _restore(self, entry: dict[str, Any] | _Removal, *, back: bool) -> None:
        self.gesture, kept = None, self.scenarios
        if not isinstance(entry, _Removal):
            self._assign({k: v for k, v in entry.items() if v is not getattr(self, k)})
        elif back:
            named = replace(entry.scenario, name=self.unused_name(entry.scenario.name))
            self.scenarios = (*kept[: entry.place], named, *kept[entry.place :])
        else:
            self.scenarios = tuple(one for one in kept if one != entry.scenario)

    def value_before(self, feature: str) -> Value:
        """Where a feature was before the last change, if that moved it alone; else where it is."""
        last = self._past[-1] if self._past else None
        if isinstance(last, dict) and last["point"] | {feature: self.point[feature]} == self.point:
            return last["point"][feature]
        return self.point[feature]

    def unused_name(self, name: str) -> str:
        """A scenario's name, with a number if it is taken."""
        return unused_name(name, (scenario.name for scenario in self.scenarios))

    def as_scenario(self, name: str) -> Scenario:
        """Where the visitor is now, and what is asked there."""
        output = self.output if len(self.model.outputs) > 1 else None
        return Scenario(name, self.point, query=replace(self.query, output=output, start=None))

    def keep(self, name: str = "") -> None:
        """Add the current point, question, locks and limits to `scenarios`."""
        name = self.unused_name(name.strip() or f"Scenario {len(self.scenarios) + 1}")
        kept, found = self.as_scenario(name), self.result
        is_applied = found and found.point == self.point and not self.search.outdated
        if found and is_applied and (self.question.has_target or self.question.objective):
            # Asked from here, the answer would be "already met", without its changes and cost.
            kept = replace(kept, query=replace(kept.query, start=found.start))
        self.scenarios = (*self.scenarios, kept)

    def go_to(self, scenario: Scenario, **others: Any) -> None:
        """Take on a scenario's point, question, locks and limits, as one step of undo."""
        query, output = scenario.query, scenario.output or self.output
        asked = {"question": query, "costs": query.costs or self.costs, "output": output}
        self.change(point=scenario.point, constraints=scenario.limits, **asked | others)

    def remove(self, name: str) -> None:
        """Delete a kept scenario, in a way that `undo` takes back."""
        scenario = pick(self.scenarios, name)
        self._past.append(_Removal(self.scenarios.index(scenario), scenario))
        self._future.clear()
        self.scenarios = tuple(one for one in self.scenarios if one is not scenario)
        self.tell(f"Removed “{name}”.", offer_undo=True)

    def remember(self, key: str, owner: param.Parameterized, *names: str) -> None:
        """Tie some of a view's parameters, which hold JSON values, to ``preferences[key]``."""

        def restore(*events: param.parameterized.Event) -> None:
            stored = self.preferences.get(key, {})
            if events and events[0].old.get(key, {}) == stored:
                return
            # A link may be for another model, and declared bounds refuse what does not fit.
            with batch_call_watchers(owner), suppress(ValueError, TypeError):
                for name in names:
                    if name in stored:
                        setattr(owner, name, stored[name])

        def store(*_: object) -> None:
            self.preferences = self.preferences | {key: {n: getattr(owner, n) for n in names}}

        restore()
        self.param.watch(restore, "preferences")
        owner.param.watch(store, list(names))

    def learn_realism(self) -> None:
        """Start finding out what real rows look like, unless that is known or under way."""
        if self.model.data is not None and not self._learning:
            self._learning = True
            self.jobs.run(
                "realism",
                lambda _: realism_of(self.model),
                lambda realism: self.param.update(realism=realism),
            )

    def tell(self, message: str, *, offer_undo: bool = False) -> None:
        """Show one line to the visitor."""
        self.offers_undo = offer_undo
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
