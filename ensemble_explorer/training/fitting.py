"""From a table to a booster that carries its recipe: the inputs, the trials and the notes."""

import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd
import xgboost

from ..data.names import match_names
from ..data.recipes import ATTRIBUTE, Target, recipe_text
from ..model.features import Value
from ..model.outputs import Link
from ..support.errors import DataError, listing, suggestion
from .boosting import Learner, Trial
from .documents import Document, joined, lowest_sum
from .folds import honest_folds
from .inputs import Inputs, choose_inputs, label_notes
from .leaks import find_leaks
from .outcomes import Outcomes
from .scores import score, verdict

MIN_ROWS = 20


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """What the user asked for; see `ensemble_explorer.train`."""

    targets: Sequence[str]
    exclude: Sequence[str]
    keep: Sequence[str]
    raises: Sequence[str]
    lowers: Sequence[str]
    task: str | None
    group: str | None
    time: str | None
    cancel: threading.Event | None


@dataclass
class _Job:
    """One target's training."""

    table: pd.DataFrame
    outcomes: Outcomes
    wishes: Wishes
    directions: dict[str, int] = field(default_factory=dict)
    in_logs: bool = False
    _trials: dict[tuple[object, ...], Trial] = field(default_factory=dict)

    def _learner(self, columns: Mapping[str, pd.Series]) -> Learner:
        return Learner(
            columns, self.outcomes, self.directions, in_logs=self.in_logs, cancel=self.wishes.cancel
        )

    def trial(self, columns: Mapping[str, pd.Series]) -> Trial:
        key = (self.in_logs, *columns)
        if key not in self._trials:
            table = pd.DataFrame({**dict(self.table.items()), **columns}, copy=False)
            group, time = (
                name and _column_name(table, name) for name in (self.wishes.group, self.wishes.time)
            )
            # A date's parts would hide that its rows repeat a design.
            given = [name for name in columns if name in self.table] or list(columns)
            rows = table.loc[self.outcomes.column.index]
            folds = honest_folds(rows, given, self.outcomes.labels, group=group, time=time)
            self._trials[key] = self._learner(columns).trial(folds)
        return self._trials[key]

    def fit(self, columns: Mapping[str, pd.Series]) -> Document:
        return self._learner(columns).fit(self.trial(columns).rounds)

    @property
    def link(self) -> Link:
        if classes := self.outcomes.classes:
            return "softmax" if len(classes) > 2 else "sigmoid"
        return "exp" if self.in_logs else "identity"


def fit_booster(table: pd.DataFrame, wishes: Wishes) -> xgboost.Booster:
    """Fit a booster that carries its recipe."""
    if table.columns.has_duplicates:
        twice = listing(table.columns[table.columns.duplicated()].unique())
        raise DataError(f"The table has several columns named {twice}; keep one.")
    remarks, codes = table.attrs.get("notes", []), table.attrs.get("codes", {})
    table = table.reset_index(drop=True)
    targets = list(dict.fromkeys(_column_name(table, name) for name in wishes.targets))
    if not targets:
        raise DataError("There is nothing to predict; name a column as the target.")
    jobs = {name: _job(table, name, wishes) for name in targets}
    _set_directions(jobs, table, wishes)
    kept = [_column_name(table, name) for name in wishes.keep]
    kept += [name for job in jobs.values() for name in job.directions]
    inputs = _inputs(table, targets, kept, wishes)
    for job in jobs.values():
        _check_directions(job, inputs)
    formulas = _drop_leaks(list(jobs.values()), inputs, kept)
    document = joined(_documents(list(jobs.values()), inputs.columns))
    booster = xgboost.Booster(model_file=bytearray(json.dumps(document).encode()))
    booster.set_attr(
        **{ATTRIBUTE: _recipe(list(jobs.values()), inputs, codes, [*remarks, *formulas])}
    )
    return booster


def _column_name(table: pd.DataFrame, wanted: object) -> str:
    name = match_names([str(wanted)], table.columns).get(str(wanted))
    if name is None:
        raise DataError(f"The table has no column {wanted!r}; {suggestion(wanted, table)}")
    return name


def _job(table: pd.DataFrame, target: str, wishes: Wishes) -> _Job:
    outcomes = Outcomes.of(table[target], wishes.task)
    if len(outcomes.column) < MIN_ROWS:
        raise DataError(
            f"Only {len(outcomes.column)} rows have a value for {target!r}; "
            f"training needs at least {MIN_ROWS}."
        )
    # So near to zero, a plain sum of trees is not worth trying.
    in_logs = outcomes.is_amount and outcomes.column.mean() < 3 * outcomes.column.std()
    return _Job(table, outcomes, wishes, in_logs=bool(in_logs))


def _inputs(table: pd.DataFrame, targets: list[str], kept: list[str], wishes: Wishes) -> Inputs:
    unwanted = {_column_name(table, name): "as asked" for name in wishes.exclude}
    if wishes.group is not None and (group := _column_name(table, wishes.group)) not in kept:
        unwanted.setdefault(group, "it names the groups")
    inputs = choose_inputs(table.drop(columns=[*targets, *unwanted]), kept)
    inputs.left_out |= {name: why for name, why in unwanted.items() if name not in targets}
    if not inputs.columns:
        raise DataError(
            f"No column is left to predict {listing(targets)} from. {_left_out(inputs)} "
            "Add columns, or use one all the same with --keep."
        )
    return inputs


def _set_directions(jobs: Mapping[str, _Job], table: pd.DataFrame, wishes: Wishes) -> None:
    for direction, entries in (1, wishes.raises), (-1, wishes.lowers):
        for entry in entries:
            name, targets = entry, list(jobs)
            if "=" in entry and entry not in table:
                name, _, target = entry.rpartition("=")
                targets = [_column_name(table, target)]
                if targets[0] not in jobs:
                    raise DataError(f"{target!r} is not a target; choose from {listing(jobs)}.")
            name = _column_name(table, name)
            for target in targets:
                if jobs[target].directions.setdefault(name, direction) != direction:
                    raise DataError(f"{name!r} cannot both raise and lower {target!r}; choose one.")


def _check_directions(job: _Job, inputs: Inputs) -> None:
    for name in job.directions:
        if name not in inputs.columns or inputs.columns[name].dtype == "category":
            raise DataError(
                f"{name!r} is not among the numeric inputs, so it cannot only raise or only lower "
                f"{job.outcomes.name!r}; name a column of numbers that is learned from."
            )
        if len(job.outcomes.classes) > 2:
            raise DataError(
                f"{job.outcomes.name!r} has more than two classes, so nothing raises or lowers it; "
                "give no direction for it, or use --task regression."
            )


def _drop_leaks(jobs: list[_Job], inputs: Inputs, kept: list[str]) -> list[str]:
    """Drop the inputs that give a target away, and return a note for each set that stays.

    They stay if the others predict nothing: the outcome is then simply a formula of them.
    """
    notes = []
    for job in jobs:
        others = {o.outcomes.name: o.outcomes.column for o in jobs if o is not job}
        leaks = find_leaks(inputs.columns, job.outcomes.column, others)
        leaks = {name: reason for name, reason in leaks.items() if name not in kept}
        honest = {name: column for name, column in inputs.columns.items() if name not in leaks}
        if leaks and honest and job.trial(honest).stopped.skill > 0.1:
            inputs.columns, inputs.left_out = honest, inputs.left_out | leaks
        elif leaks:
            notes.append(
                f"Kept, since the other columns predict nothing: {_by_reason(leaks)}. "
                "Exclude any that is known only after the outcome."
            )
    return notes


def _documents(jobs: list[_Job], columns: Mapping[str, pd.Series]) -> list[Document]:
    """Fit each target. Amounts are learned in logs, unless no sum of leaves can be negative."""
    amounts = [job for job in jobs if job.outcomes.is_amount]
    plain = {}
    if not any(job.in_logs for job in amounts):
        plain = {job.outcomes.name: job.fit(columns) for job in amounts}
    if not plain or min(map(lowest_sum, plain.values())) <= 0:
        plain = {}
        for job in amounts:  # All alike, so that the file can name one objective.
            job.in_logs = True
    return [plain.get(job.outcomes.name) or job.fit(columns) for job in jobs]


def _recipe(
    jobs: list[_Job], inputs: Inputs, codes: Mapping[str, list[str]], remarks: list[str]
) -> str:
    notes, targets = [], []
    for job in jobs:
        trial, outcomes = job.trial(inputs.columns), job.outcomes
        record = score(outcomes, trial.tested, trial.scheme)
        targets.append(Target(record, job.link, outcomes.classes))
        used = len(outcomes.column)
        notes.append(f"The model learned to predict {outcomes.name} from {used:,} rows.")
        if used < len(job.table):
            notes[-1] += f" Another {len(job.table) - used:,} had no value for it."
        notes += verdict(outcomes, trial.tested, record)
        for direction, verb in (1, "raises"), (-1, "lowers"):
            if names := [name for name, sign in job.directions.items() if sign == direction]:
                what = outcomes.name
                if outcomes.classes:
                    what = f"the chance of {what} = {outcomes.classes[1]}"
                notes.append(f"As declared, more {' or '.join(names)} only {verb} {what}.")
    columns = [*(job.outcomes.column for job in jobs), *inputs.columns.values()]
    notes += [note for c in columns if c.dtype == "category" for note in label_notes(c)]
    notes += [*remarks, _left_out(inputs)] if inputs.left_out else remarks
    levels: dict[str, list[Value]] = {
        name: column.cat.categories.tolist() if column.dtype == "category" else []
        for name, column in inputs.columns.items()
    }
    described = {name: inputs.described[name] for name in levels if name in inputs.described}
    return recipe_text(levels, targets, codes, {"features": described, "notes": notes})


def _by_reason(reasons: Mapping[str, str]) -> str:
    names: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names.setdefault(reason, []).append(name)
    return "; ".join(f"{', '.join(same)} ({reason})" for reason, same in names.items())


def _left_out(inputs: Inputs) -> str:
    return (
        f"Left out: {_by_reason(inputs.left_out)}."
        if inputs.left_out
        else "The table has no other."
    )
