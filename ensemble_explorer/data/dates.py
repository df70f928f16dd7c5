"""Dates as people write them."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..support.errors import DataError
from .layout import Column
from .reading import Reading

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_YEAR = r"(?:\d\d){1,2}"
_SPELLINGS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    rf"\d\d?[-/]\d\d?[-/]{_YEAR}",
    r"\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d",  # Not 1.2.10, which is a version.
    rf"{_DAY}[-./ ]*{_MONTH}[-,/ ]*{_YEAR}",
    rf"{_MONTH}[- ](?:(?:{_DAY}[-, ]+)?\d{{4}}|{_DAY}, \d\d)",
)
_ZONE = r" ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)"
_TIME = rf",?[ T]+\d\d?(?::\d\d(?::\d\d(?:\.\d+)?)?|\.\d\d\.\d\d)(?: ?[ap]m)?(?:{_ZONE})?"
_DATE = (
    rf"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:{'|'.join(_SPELLINGS)})(?:{_TIME})?$"
)
_IN_FIGURES = r"^(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)[-/.] ?"
_NO_DATE = r"^(?:[01]\d|2[0-3])\.(?:00|3[2-9]|[45]\d)\.[0-5]\d$|^00\.\d\d\.\d\d$"

_DATE_NAME = re.compile(r"(^|[\W_])(date|datum|fecha)$|^date[\W_]", re.IGNORECASE)
_BIRTH = re.compile("birth|born|dob|geb|naiss|nasc|nacim", re.IGNORECASE)
_YEARS_AHEAD, _SURE_YEARS_AHEAD = 40, 15
_SPREADSHEET_DAYS = 25_569, 73_051  # 1970 to 2100.


def counted_dates(name: str, numbers: Any) -> Any:
    """Dates for a column that is called one and holds 20240131 or a spreadsheet's day counts.

    Other numbers come back as they are.
    """
    if numbers is None or not _DATE_NAME.search(name) or np.isnan(numbers).all():
        return numbers
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    if _SPREADSHEET_DAYS[0] <= low and high < _SPREADSHEET_DAYS[1]:
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").round("s").as_unit("us")
    if low >= 1800_00_00 and high < 2200_00_00:
        dates = pd.to_datetime(np.char.mod("%.0f", numbers), format="%Y%m%d", errors="coerce")
        return dates if (dates.isna() == np.isnan(numbers)).all() else numbers
    return numbers


def may_be_days(numbers: NDArray[np.number]) -> bool:
    """Whether numbers rise through a spreadsheet's counts for the days of 2000 to 2040."""
    if len(numbers) < 10 or not 36_526 <= numbers[0] < numbers[-1] <= 51_136:
        return False
    return bool((np.diff(numbers) >= 0).all())


def _in_their_century(
    dates: pd.DatetimeIndex, short: NDArray[np.bool_], name: str
) -> pd.DatetimeIndex:
    """Two-digit years are past ones, unless they run on from the present, as due dates do."""
    now = datetime.date.today().year
    years = now - (now - dates.year.to_numpy()) % 100
    found = np.unique(years[short])
    gaps = np.diff(found, prepend=found[-1] - 100)
    # Years before the widest gap would be nearer to the others in the next century.
    ahead = found[: gaps.argmax()] if found[-1] > now - 100 + _YEARS_AHEAD else found
    if len(ahead) and ahead[0] <= now - 100 + 2:
        if ahead[-1] <= now - 100 + _YEARS_AHEAD and not _BIRTH.search(name):
            years = np.where(years <= ahead[-1], years + 100, years)
        elif gaps.argmax() and gaps[0] <= 3 and found[gaps.argmax()] > now - 25:
            years = np.where(
                years >= found[gaps.argmax()], years - 100, years
            )  # '25 among '28 to '90.
    moved = pd.Series(dates)
    for shift in -100, 100:
        moved[short & (years - dates.year == shift)] += pd.DateOffset(years=shift)
    return pd.DatetimeIndex(moved.to_numpy())


class Dates:
    """One column's cells, read as dates. Null cells are missing."""

    def __init__(self, column: Column, text: pa.Array) -> None:
        self.column = column
        self._encoded = text.dictionary_encode()
        self._distinct = self._encoded.dictionary
        self._fits = pc.match_substring_regex(self._distinct, _DATE)

    @property
    def is_mostly_dates(self) -> bool:
        # 18.00.00 has a date's form, but no month 0 exists, and no day 45.
        clocks = pc.match_substring_regex(self._distinct, _NO_DATE).true_count
        return self._fits.true_count > max(self._fits.false_count, 4 * clocks)

    @property
    def is_dates(self) -> bool:
        """Whether the column is one of dates, be it with a stray word."""
        fits = self._fits.take(self._encoded.indices)
        most = max(1, len(fits) / 100) if self._fits.true_count >= 5 else 0
        return self._fits.true_count > 0 and fits.false_count <= most

    def _figures(self) -> tuple[pa.Array, pa.Array, pa.Array]:
        """The dates that start with day and month in figures, and those two figures."""
        dates = self._distinct.filter(pc.match_substring_regex(self._distinct, _IN_FIGURES))
        first, second = pc.extract_regex(dates, _IN_FIGURES).flatten()
        return dates, first.cast(pa.int8()), second.cast(pa.int8())

    def orders(self) -> set[bool]:
        """For ``day_first``, the answers that some date demands."""
        _, first, second = self._figures()
        demands = {True: pc.greater(first, 12), False: pc.greater(second, 12)}
        return {day_first for day_first, flags in demands.items() if flags.true_count}

    def values(self, others: Sequence[Dates], reading: Reading) -> pd.DatetimeIndex:
        """The dates, by the clock on the wall: a time zone is dropped, not converted."""
        text = pc.replace_substring_regex(
            self._distinct, r"([ T]\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3"
        )
        text = pc.replace_substring_regex(text, rf"(:\d\d(?:\.\d+)?){_ZONE}$", r"\1")
        day_first = self._order(others) if reading.day_first is None else reading.day_first
        month_day = r"\2/\1" if day_first else r"\1/\2"
        # With the year first, pandas takes its quick ISO path.
        text = pc.replace_substring_regex(text, _IN_FIGURES + r"(\d{4})", rf"\3/{month_day}")
        text = pc.replace_substring_regex(text, _IN_FIGURES, f"{month_day}/")
        dates = pd.to_datetime(
            pc.if_else(self._fits, text, None).to_numpy(zero_copy_only=False),
            format="mixed",
            errors="coerce",
        )
        if dates.hasnans:
            stray = self._distinct[int(dates.isna().argmax())].as_py()
            raise DataError(
                f"{self.column.quote(stray)} stands among dates but is none; correct it, "
                "or read it as missing with --missing."
            )
        short = pc.invert(pc.match_substring_regex(text, r"(^|[^.\d])\d{4}|^\S*\.\d{4}"))
        if short.true_count:
            moved = _in_their_century(dates, short.to_numpy(zero_copy_only=False), self.column.name)
            # A model that learned from people born in 2058 is right only on such dates.
            years = reading.by_name.get(f"{self.column.name}_year")
            latest = years.cuts.max(initial=0) if years else 0
            dates = dates if moved.year.max() + 1 < latest <= dates.year.max() else moved
            first, last = dates.year.min(), dates.year.max()
            note = f"The two-digit years in {self.column.name!r} were read as {first} to {last}."
            if last > datetime.date.today().year + _SURE_YEARS_AHEAD and not years:
                reading.doubts.append(f"{note} If they are past, write them with four digits.")
            else:
                reading.notes.append(note)
        codes = self._encoded.indices.fill_null(-1).to_numpy()
        return dates.take(codes, allow_fill=True, fill_value=pd.NaT)

    def _order(self, others: Sequence[Dates]) -> bool:
        dates, first, second = self._figures()
        open_dates = dates.filter(pc.not_equal(first, second))
        if not len(open_dates):
            return False
        example = open_dates[0].as_py()
        orders = self.orders() or {order for other in others for order in other.orders()}
        if len(orders) == 1:
            return orders.pop()
        if not orders and "." in example[:3]:
            return True  # No country writes month.day.year.
        raise DataError(
            f"{self.column.quote(example)} could have the day or the month first; "
            "choose with --day-first or --month-first."
        )
