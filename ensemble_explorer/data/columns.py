"""Giving each column of text its type: numbers, dates, truth values or labels."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..model.features import Feature
from ..support.progress import each
from .dates import Dates, counted_dates
from .layout import Column, tidy
from .missing import MARKERS, WEAK_MARKERS
from .numbers import Numbers, decimal_mark

_TOP = 100


def typed_table(
    columns: Sequence[Column],
    *,
    separator: str,
    decimal: str | None,
    day_first: bool | None,
    missing: Sequence[str],
    features: Sequence[Feature],
) -> pd.DataFrame:
    """Type the columns. The options are `read_table`'s."""
    labels = {f.name: f.levels for f in features if {*map(type, f.levels)} == {str}}
    markers = [*MARKERS, *missing]
    all_markers = pa.array([*markers, *WEAK_MARKERS])
    numbers: list[Numbers] = []
    dates: list[Dates] = []
    for column in each(columns, "Reading the columns"):
        if column.name in labels:
            continue
        text = _without(column.text, all_markers)
        if text.null_count == len(text) > _without(column.text, pa.array(markers)).null_count:
            continue
        if not _has_figures(text):
            continue
        if (as_dates := _as_dates(column, text)) is not None:
            dates.append(as_dates)
        elif (as_numbers := Numbers(column, text)).is_numeric:
            numbers.append(as_numbers)
    mark = decimal or decimal_mark(numbers, separator)
    typed: dict[str, Any] = {found.column.name: found.values(mark) for found in numbers}
    for name in typed.keys() - {feature.name for feature in features}:
        typed[name] = counted_dates(name, typed[name])
    typed |= {found.column.name: found.values(day_first, dates) for found in dates}
    for column in columns:
        if typed.get(column.name) is None:
            typed[column.name] = _labels(column, markers, labels.get(column.name, ()))
    return pd.DataFrame({column.name: typed[column.name] for column in columns}, copy=False)


def _without(text: pa.Array, markers: pa.Array) -> pa.Array:
    absent = pc.is_in(text, markers)
    return pc.if_else(absent, pa.scalar(None, pa.string()), text) if absent.true_count else text


def _has_figures(text: pa.Array) -> bool:
    top = text.drop_null()[:_TOP]
    return 2 * pc.match_substring_regex(top, r"\d").true_count >= len(top)


def _as_dates(column: Column, text: pa.Array) -> Dates | None:
    if not Dates(column, text.drop_null()[:_TOP]).is_mostly_dates:
        return None
    dates = Dates(column, text)
    return dates if dates.is_dates else None


def _labels(column: Column, markers: Sequence[str], known: Sequence[str]) -> Any:
    encoded = column.text.dictionary_encode()
    distinct = encoded.dictionary
    if known:
        # pandas reads "None" as missing, so a model that lacks that label was trained so.
        spellings: dict[str, str | None] = dict.fromkeys([*markers, "None"])
        spellings |= {tidy(label).strip(): label for label in known} | {"": None}
        cleaned = [tidy(label) for label in distinct.to_pylist()]
        distinct = pa.array([spellings.get(label, label) for label in cleaned], pa.string())
    else:
        distinct = _without(distinct, pa.array(markers))
        if pc.string_is_ascii(distinct).false_count:
            distinct = pa.array([label and tidy(label) for label in distinct.to_pylist()])
        lower = pc.ascii_lower(distinct)
        if pc.is_in(lower.drop_null(), pa.array(["true", "false"])).false_count == 0:
            distinct = pc.equal(lower, "true")
    return distinct.take(encoded.indices).to_pandas()
