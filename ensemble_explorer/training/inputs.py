"""Choosing which of a table's columns a model should learn from, and in what form."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ..model.date_parts import PARTS, as_dates, date_part

MAX_LEVELS = 300

_IDENTIFIER = re.compile(r"\b(id|uid|uuid|key|index|idx|no|nr|number|rownames|unnamed)\b( \d+)?$")
_SAMPLE = 2_000


@dataclass
class Inputs:
    """What a model is trained on.

    Attributes
    ----------
    columns : dict of name to Series
        Numbers as float64, labels as categories.
    described : dict of name to dict
        Entries for the model's description.
    left_out : dict of name to str
        The reason, in words that follow the name.
    """

    columns: dict[str, pd.Series] = field(default_factory=dict)
    described: dict[str, dict[str, Any]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)


def words(name: str) -> str:
    """A column's name as lower-case words: "CustomerID" is "customer id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def choose_inputs(table: pd.DataFrame, keep: Collection[str]) -> Inputs:
    """Every column that can say something about a new row. Those in ``keep`` are not doubted."""
    inputs = Inputs()
    dated = {name: dates for name in table if (dates := as_dates(table[name])) is not None}
    for name, column in table.drop(columns=list(dated)).items():
        typed = _typed(column)
        if typed is None:
            inputs.left_out[name] = "neither numbers, labels nor dates"
        elif typed.isna().all():
            inputs.left_out[name] = "empty"
        elif name not in keep and (reason := _useless(typed)):
            inputs.left_out[name] = reason
        else:
            inputs.columns[name] = typed
            if pd.api.types.infer_dtype(column) == "boolean":
                inputs.described[name] = {"values": {0: "False", 1: "True"}}
    # Last, because of two equally good splits XGBoost takes the earlier column's, and a user
    # looks for the weekend's effect in their own column for it.
    for dates in dated.values():
        _add_dates(inputs, dates, table.columns, alone=len(dated) == 1)
    _drop_repeated_date_parts(inputs, set(table), keep)
    return inputs


def _drop_repeated_date_parts(inputs: Inputs, given: set[str], keep: Collection[str]) -> None:
    """Trees would use one of two equal columns, and the other would seem not to matter."""
    doubted = [name for name in inputs.columns if name in given and name not in keep]
    for part in [name for name in inputs.columns if name not in given]:
        for name in doubted:
            if name in inputs.columns and same_groups(inputs.columns[name], inputs.columns[part]):
                del inputs.columns[name]
                inputs.left_out[name] = f"the same as {part}"


def same_groups(first: pd.Series, second: pd.Series) -> bool:
    """Whether two columns differ only in what they call their values."""
    return all(
        np.array_equal(first.iloc[:stop].factorize()[0], second.iloc[:stop].factorize()[0])
        for stop in (_SAMPLE, None)
    )


def _add_dates(inputs: Inputs, dates: pd.Series, taken: pd.Index, *, alone: bool) -> None:
    parts = {part: date_part(dates, part) for part in PARTS}
    varying = {part: codes for part, codes in parts.items() if codes.nunique() > 1}
    # Within one year, the year only repeats the month.
    if "year" in varying and dates.max() - dates.min() < pd.Timedelta(days=366):
        del varying["year"]
    for part, codes in varying.items():
        if codes.name not in taken:
            inputs.columns[codes.name] = codes.astype(np.float64)
            label = part.title() if alone else f"{dates.name}: {part}"
            inputs.described[codes.name] = {"label": label, "values": PARTS[part]}
    if not varying:
        inputs.left_out[dates.name] = "always the same"


def _typed(column: pd.Series) -> pd.Series | None:
    kind = pd.api.types.infer_dtype(column)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"):
        numbers = pd.to_numeric(column, errors="coerce").astype(np.float64)
        return numbers.where(numbers.abs() <= np.finfo(np.float32).max)
    if kind not in ("string", "categorical", "mixed-integer", "mixed"):
        return None
    if not column.dropna().head(100).astype(object).map(pd.api.types.is_scalar).all():
        return None
    labels = column.astype("category").cat.remove_unused_categories()
    if labels.cat.categories.inferred_type in ("string", "integer"):
        return labels.cat.as_unordered()
    return column.astype(object).map(str, na_action="ignore").astype("category")


def _useless(column: pd.Series) -> str | None:
    present, distinct = column.dropna(), column.nunique()
    if distinct == 1 and len(present) == len(column):
        return "always the same"
    name = words(str(column.name))
    named_as_one = bool(_IDENTIFIER.search(name))
    mostly_unique = distinct > max(len(present) / 2, 10)
    if column.dtype == "category":
        if not (mostly_unique or distinct > MAX_LEVELS):
            return None
        if present.head(200).astype(str).str.count(" ").mean() >= 2:
            return "free text"
        return "an identifier" if mostly_unique else f"{distinct:,} different labels"
    if (present != present.round()).any() or not mostly_unique:
        return None
    unique = distinct == len(column)
    counts_rows = unique and (present.diff().iloc[1:] == 1).all() and "year" not in name
    numbers_rows = unique and present.min() <= 1 and present.max() - present.min() < distinct
    if counts_rows or numbers_rows:
        return "a row number"
    return "an identifier" if named_as_one and (unique or name.endswith("id")) else None


def label_notes(column: pd.Series) -> list[str]:
    """What a reader should know about a column of labels."""
    labels = pd.Series(column.cat.categories.astype(str))
    keys = labels.str.casefold().str.replace(r"\s+", "", regex=True)
    twins = labels[keys.duplicated(keep=False)].groupby(keys)
    notes = []
    if twins.ngroups:
        sets = [" and ".join(f"“{label}”" for label in same) for _, same in islice(twins, 3)]
        more = f", and {twins.ngroups - 3} more" if twins.ngroups > 3 else ""
        notes.append(
            f"In {column.name}, some labels differ only in case or spaces and were kept apart: "
            f"{'; '.join(sets)}{more}. If they mean the same, correct the table."
        )
    is_text = column.cat.categories.inferred_type == "string" and len(labels) > 10
    if is_text and labels.str.fullmatch(r"\W*\d[\d\W]*").mean() > 0.5:
        notes.append(
            f"{column.name} holds mostly numbers written as text, and was learned as "
            f"{len(labels)} unordered labels. If it is a quantity, make it numbers."
        )
    return notes
