"""A table, what is asked about all its rows, and the answer."""

import io
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import param

from ..advice.rows.advising import advise_rows
from ..advice.rows.files import read_rows
from ..advice.rows.plans import Plan
from ..advice.rows.policies import Policy, best_policy
from ..advice.rows.reading import read_starts
from ..advice.rows.results import RowAdvice
from ..data.spreadsheets import spreadsheet_suffix, write_sheets
from ..data.tables import TABLE_SUFFIXES
from ..model.constraints import Constraints
from ..model.features import Point
from ..support.errors import ConstraintError, DataError, listing
from ..wording.row_sheets import advice_sheets, policy_sheets
from .explorer import ExplorerState
from .jobs import Job

# A file travels as Base64 in one message, and Bokeh's server takes 20 MB.
MAX_BYTES = 14_000_000
# A table is many searches, so it gets this many times the seconds of one.
_TIME_FACTOR = 5
_JOB = "rows"

GOALS = ("at_most", "at_least", "min", "max")


@dataclass(frozen=True, eq=False)
class Table:
    """Rows, and what to call them."""

    name: str
    rows: pd.DataFrame


class Question(NamedTuple):
    """All that an answer depends on. ``asked`` has further arguments of the function."""

    table: Table
    is_policy: bool
    limits: Constraints
    asked: dict[str, Any]


class RowsState(param.Parameterized):
    """One visitor's question about a table. The other limits are the ``explorer``'s."""

    table = param.ClassSelector(class_=Table, doc="At first the model's own data, if it has any.")
    is_policy = param.Boolean(False, doc="Whether all rows get one setting, or each its own.")
    goal = param.Selector[str](default="max", objects=list(GOALS))
    target = param.Number(None, allow_None=True)
    free = param.List([], item_type=str, doc="The features that may change.")
    prices = param.Dict({}, doc="By feature, laid over the explorer's.")
    relative = param.Dict({}, doc="By feature, its lowest and highest change.")
    by = param.String("", doc="The column whose values each get a policy.")
    budget = param.Number(None, bounds=(0, None), allow_None=True)
    worth = param.String("", doc="The column that multiplies each row's gain.")

    task = param.String("", doc="What is under way, in words; empty if nothing is.")
    share = param.Number(None, allow_None=True, doc="How much of it is done, if that is known.")
    answer = param.ClassSelector(class_=(RowAdvice, Policy))
    plan = param.ClassSelector(class_=Plan)

    def __init__(self, explorer: ExplorerState) -> None:
        model = explorer.model
        held = explorer.locked | explorer.hidden
        super().__init__(
            table=None if model.data is None else Table("The model's data", model.data),
            free=[name for name in model.names if name not in held] if held else [],
        )
        self.explorer = explorer
        self.answered: Question | None = None

    @property
    def has_target(self) -> bool:
        return self.goal in GOALS[:2] and not self.is_policy

    @property
    def direction(self) -> str:
        return "min" if self.goal in ("min", "at_most") else "max"

    @property
    def question(self) -> Question | None:
        """What would be asked now. A lock means that each row keeps its own value."""
        if self.table is None:
            return None
        explorer, given = self.explorer, self.explorer.constraints
        free = [name for name in explorer.model.names if name in self.free]
        limits = replace(
            given,
            locked={},
            free=free,
            realistic=False,
            max_changes=None if self.is_policy else given.max_changes,
            ranges={name: ends for name, ends in given.ranges.items() if name in free},
            levels={name: listed for name, listed in given.levels.items() if name in free},
        )
        asked: dict[str, Any] = {"output": explorer.output, "goal": self.direction}
        asked["relative"] = {n: tuple(ends) for n, ends in self.relative.items() if n in free}
        if self.is_policy:
            asked["by"] = self.by if self.by in self.table.rows else None
        else:
            prices = {**(explorer.question.prices or {}), **self.prices}
            asked["prices"] = {n: price for n, price in prices.items() if n in free} or None
        if self.has_target:
            asked[self.goal] = self.target
        return Question(self.table, self.is_policy, limits, asked)

    @property
    def is_stale(self) -> bool:
        """Whether the answer on show is to another question than the present one."""
        return self.answer is not None and self.question != self.answered

    def load(self, name: str, content: bytes) -> None:
        """Read an uploaded table in the background."""
        name, model = Path(name).name[-80:], self.explorer.model
        if Path(name).suffix.lower() not in TABLE_SUFFIXES:
            raise DataError(f"{name!r} is no table; choose one of {listing(TABLE_SUFFIXES)}.")
        if len(content) > MAX_BYTES:
            raise DataError(
                f"{name!r} is over {MAX_BYTES // 10**6} MB; use the advise command for it."
            )

        def read(_: Job) -> Table:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "table").with_suffix(Path(name).suffix)
                path.write_bytes(content)
                rows = read_rows(model, path)
            read_starts(model, rows)  # Refuses a table of something else.
            return Table(name, rows)

        self._start("Reading the table", read, lambda table: self.param.update(table=table))

    def ask(self) -> None:
        """Answer the question in the background."""
        explorer, question = self.explorer, self.question
        if question is None:
            raise DataError("Choose a table first.")
        if not question.limits.free:
            raise ConstraintError("Tick the inputs that may change.")
        if self.has_target and self.target is None:
            raise ConstraintError("Type the value to reach.")

        def work(job: Job) -> RowAdvice | Policy:
            answer: Any = best_policy if question.is_policy else advise_rows
            return answer(
                explorer.model,
                question.table.rows,
                question.limits,
                **question.asked,
                time_limit=_TIME_FACTOR * explorer.jobs.time_limit,
                client=explorer.client,
                cancel=job.cancel,
                progress=None
                if question.is_policy
                else lambda p: job.report(p.done / (p.total or 1)),
            )

        def show(answer: RowAdvice | Policy) -> None:
            self.answered = question
            worth = self.worth if self.worth in question.table.rows else ""
            self.param.update(answer=answer, worth=worth, plan=_plan(answer, self.budget, worth))

        self._start("Searching", work, show)

    def replan(self, budget: float | None, worth: str) -> None:
        """Take another budget, or another column of worth."""
        self.param.update(plan=_plan(self.answer, budget, worth), budget=budget, worth=worth)

    def cancel(self) -> None:
        """Stop, and show the rows that are done."""
        self.explorer.jobs.stop(_JOB)

    def write(self, suffix: str, deliver: Callable[[bytes], object]) -> None:
        """Make the answer's spreadsheet in the background."""
        answer, plan, question = self.answer, self.plan, self.answered
        if answer is None or question is None:
            return

        def work(_: Job) -> bytes:
            file = io.BytesIO()
            if isinstance(answer, Policy):
                sheets = policy_sheets(answer, question.table.rows)
            else:
                sheets = advice_sheets(answer, plan)
            write_sheets(file, spreadsheet_suffix(f"table{suffix}"), sheets)
            return file.getvalue()

        self._start("Writing the spreadsheet", work, deliver)

    def open_row(self, position: int) -> None:
        """Make a row of the answer the explorer's point, with its advice as the result on show."""
        explorer, answer, question = self.explorer, self.answer, self.answered
        if answer is None or question is None or not 0 <= position < len(question.table.rows):
            return
        starts = read_starts(explorer.model, question.table.rows.iloc[[position]])
        if starts.faults[0]:
            raise DataError(starts.faults[0])
        self._go_to(starts.point(explorer.model, 0))
        if isinstance(answer, RowAdvice):
            show = partial(setattr, explorer, "result")
            explorer.jobs.run("row", lambda _: answer.explain(position), show)

    def _go_to(self, point: Point) -> None:
        explorer = self.explorer
        locked = {name: point[name] for name in explorer.locked}
        explorer.change(point=point, constraints=replace(explorer.constraints, locked=locked))
        explorer.view = "features"

    def _start(self, task: str, work: Callable[[Job], Any], done: Callable[[Any], object]) -> None:
        def finish(then: Callable[[Any], object], outcome: Any) -> None:
            with self.explorer.reporting(), param.parameterized.batch_call_watchers(self):
                self.param.update(task="", share=None)
                then(outcome)

        self.param.update(task=task, share=None)
        self.explorer.jobs.run(
            _JOB,
            work,
            partial(finish, done),
            progress=partial(setattr, self, "share"),
            failed=partial(finish, self.explorer.tell),
        )


def _plan(answer: object, budget: float | None, worth: str) -> Plan | None:
    return answer.plan(budget, worth=worth or None) if isinstance(answer, RowAdvice) else None
