"""Giving each column of text its type: numbers, dates, truth values or labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..support.errors import DataError, listing
from ..support.numbers import Floats
from .cells import TRUE_POINT, by_column
from .codes import values_of, without
from .dates import Dates, counted_dates, may_be_days
from .durations import seconds
from .labels import Gaps, as_labels, nulled
from .layout import Column
from .missing import MARKERS, WEAK_MARKERS
from .numbers import MARKS, Numbers, are_measurements, decimal_mark, spread
from .reading import Reading
from .totals import Rows, find_totals

_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|suma|soma|gesamt|итого)\W*", re.IGNORECASE
)


@dataclass
class _Kinds:
    """The columns that are mostly figures, with stray words still allowed."""

    numbers: list[Numbers] = field(default_factory=list)
    dates: list[Dates] = field(default_factory=list)
    durations: list[tuple[Column, Floats, str | None]] = field(default_factory=list)
    unread: list[tuple[Column, str]] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)
    mark: str = "."


def typed_table(columns: Sequence[Column], separator: str, reading: Reading) -> pd.DataFrame:
    """Type the columns, without any rows of totals."""
    kinds = _kinds(columns, separator, reading)
    if not reading.keep_totals and len(totals := _totals(columns, kinds)):
        reading.notes.append(
            "Rows that sum up others were left out: "
            f"{listing(columns[0].rows[totals].tolist())}. If they are data, use --keep-totals."
        )
        kept = np.delete(np.arange(len(columns[0].rows)), totals)
        columns = [Column(c.name, c.text.take(kept), c.rows[kept]) for c in columns]
        kinds = _kinds(columns, separator, reading)
    if reading.as_written:
        cells = {c.name: pc.replace_substring(c.text, TRUE_POINT, ".") for c in columns}
        return pa.table({n: nulled(text, pa.array([""])) for n, text in cells.items()}).to_pandas()
    typed = _numbers(kinds, reading) | _durations(kinds, reading)
    for dates in kinds.dates:
        typed[dates.column.name] = dates.values(kinds.dates, reading)
    for column, example in kinds.unread:
        (reading.notes if reading.features else reading.doubts).append(
            f"{column.quote(example)} looks like an amount, but its column was read as labels. "
            "Write bare numbers in one unit, or confirm the labels with --labels."
        )
    texts = [column for column in columns if column.name not in typed]
    gaps = Gaps([column for column in columns if column.name in typed], texts)
    typed |= {column.name: as_labels(column, gaps, reading) for column in texts}
    return pd.DataFrame({column.name: typed[column.name] for column in columns}, copy=False)


def _kinds(columns: Sequence[Column], separator: str, reading: Reading) -> _Kinds:
    kinds, markers = _Kinds(), [*MARKERS, *reading.missing]
    all_markers = pa.array([*markers, *WEAK_MARKERS])
    columns = [c for c in columns if not (c.name in reading.labels or reading.known_labels(c.name))]
    for numbers in _as_numbers(columns, all_markers):
        column, text = numbers.column, numbers.text
        if text.null_count == len(text) > nulled(column.text, pa.array(markers)).null_count:
            continue
        if numbers.is_plain:
            kinds.numbers.append(numbers)
            continue
        sample = spread(text.drop_null())
        figured = sample.filter(pc.match_substring_regex(sample, r"\p{Nd}"))
        # The sample may be off by chance, but hardly where few of its values have figures.
        if 2 * len(figured) < len(sample) and 2 * len(figured.unique()) <= len(sample.unique()):
            continue
        if Dates(column, sample).is_mostly_dates and (dates := Dates(column, text)).is_dates:
            kinds.dates.append(dates)
        elif numbers.is_clean:
            kinds.numbers.append(numbers)
        elif np.isfinite(seconds(sample)).mean() > 0.5 and (timed := _timed(column, text)):
            kinds.durations.append(timed)
        elif numbers.is_mostly_numbers:
            kinds.numbers.append(numbers)
        elif are_measurements(sample):
            kinds.unread.append((column, figured[0].as_py()))
    quantities = [numbers for numbers in kinds.numbers if numbers.is_clean or not numbers.is_coded]
    clean = [numbers for numbers in quantities if numbers.is_clean]
    if len(clean) < len(quantities) and any(n.proof_of(mark) for n in clean for mark in MARKS):
        quantities = clean  # What else a column of strays holds may be lists, such as "4,6".
    kinds.mark = reading.decimal or decimal_mark(quantities, separator)
    codes = values_of(reading.missing, kinds.mark)
    for numbers in kinds.numbers:
        if (values := numbers.values(kinds.mark)) is not None:
            kinds.values[numbers.column.name] = without(values, codes)
    return kinds


def _as_numbers(columns: Sequence[Column], markers: pa.Array) -> list[Numbers]:
    """Try every column as bare numbers."""

    def tried(column: Column) -> Numbers:
        numbers = Numbers(column, nulled(column.text, markers))
        numbers.is_plain  # noqa: B018
        return numbers

    return by_column(tried, columns, len(columns[0].text) if columns else 0)


def _timed(column: Column, text: pa.Array) -> tuple[Column, Floats, str | None] | None:
    """A column's seconds, and its first stray. None if that is no stray, as in ratios of 1:5."""
    encoded = text.dictionary_encode()
    values = seconds(encoded.dictionary)
    strays = encoded.dictionary.filter(np.isnan(values))
    if len(strays) and pc.all(pc.match_substring_regex(strays, r"^\d+([:.]\d+)+$")).as_py():
        return None
    cells = np.append(values, np.nan)[encoded.indices.fill_null(-1).to_numpy()]
    return column, cells, column.quote(strays[0].as_py()) if len(strays) else None


def _totals(columns: Sequence[Column], kinds: _Kinds) -> Rows:
    words = [column for column in columns if column.name not in kinds.values]
    mixed = [numbers.column for numbers in kinds.numbers if not numbers.is_clean]

    def stand_out(rows: Rows) -> bool:
        """Whether only these rows have their labels, where others' recur or are figures."""
        for column in (*words, *mixed):
            own = column.text.take(rows)
            if pc.is_in(column.text, own).true_count == len(rows):
                usual = spread(column.text)
                recur = 2 * len(usual.unique()) <= len(usual) + 1
                has_figures = 2 * pc.match_substring_regex(usual, r"\d").true_count > len(usual)
                for label in own.unique().to_pylist()[:3]:
                    is_word = has_figures and not re.search(r"\d", label)
                    if recur or is_word or not label or _TOTAL.fullmatch(label):
                        return True
        return False

    amounts = [*kinds.values.values(), *(values for _, values, _ in kinds.durations)]
    totals = find_totals(amounts, stand_out)
    # A last row that calls itself the total is one even if it is out of date, or blank, but a
    # firm of that name has ordinary values.
    last = len(columns[0].rows) - 1
    label = next(filter(None, (column.text[last].as_py() for column in columns)), "")
    if last and len(columns) > 1 and _TOTAL.fullmatch(label) and stand_out(np.array([last])):
        given = [np.abs(np.nan_to_num(v)) for v in amounts if np.isfinite(v[last])]
        if not given or any(v[-1] >= 0.5 * v[:-1].sum() and v[-1] >= v[:-1].max() for v in given):
            return np.union1d(totals, [last])
    return totals


def _numbers(kinds: _Kinds, reading: Reading) -> dict[str, Any]:
    typed = {}
    for numbers in kinds.numbers:
        name = numbers.column.name
        if name not in kinds.values:
            reading.doubts.append(
                f"{name!r} was read as labels, since its numbers do not have the decimal mark "
                f"{kinds.mark!r}."
            )
        elif numbers.is_clean or not _is_text(name, numbers.stray, numbers.is_coded, reading):
            values = kinds.values[name]
            reading.check_codes(name, values)
            typed[name] = values if name in reading.by_name else counted_dates(name, values)
            if typed[name] is values and may_be_days(values):
                remedy = ' may be a spreadsheet\'s day numbers. If so, end the name in "date".'
                reading.note_column("The values of ", name, remedy)
            if numbers.unit:
                reading.note_column(f"The unit {numbers.unit!r} in ", name, " was dropped.")
    if kinds.mark == "," and not reading.decimal:
        reading.notes.append("The decimal mark is the comma.")
    return typed


def _durations(kinds: _Kinds, reading: Reading) -> dict[str, Any]:
    typed = {}
    for column, values, stray in kinds.durations:
        if stray is None or not _is_text(column.name, stray, False, reading):
            typed[column.name] = values
            row = int(np.nanargmax(values))
            reading.notes.append(
                f"{column.name!r} was read as seconds: {column.text[row].as_py()} is "
                f"{values[row]:,.10g}."
            )
    return typed


def _is_text(name: str, stray: str, is_coded: bool, reading: Reading) -> bool:
    """Whether numbers with a stray word among them are labels. If that is unsure, ask."""
    # A model says what its own columns are, and the others cannot harm it.
    if reading.strict and (name in reading.by_name or not (is_coded or reading.features)):
        raise DataError(
            f"{stray} stands among numbers; correct it, read it as missing with --missing, "
            "or keep the column as text with --labels."
        )
    (reading.notes if reading.features else reading.doubts).append(
        f"{name!r} is mostly numbers, but was read as labels because of {stray}. "
        "If that means missing, use --missing."
    )
    return True
