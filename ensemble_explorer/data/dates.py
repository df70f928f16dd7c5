"""The parts of a date that a model can learn from."""

import calendar
from collections.abc import Iterable

import pandas as pd

# Each part's codes, with their labels where they have any.
PARTS: dict[str, dict[int, str]] = {
    "year": {},
    "month": dict(enumerate(calendar.month_name[1:], 1)),
    "weekday": dict(enumerate(calendar.day_name, 1)),
    "hour": {},
}


def is_dates(column: object) -> bool:
    """Whether a column holds dates."""
    return isinstance(column, pd.Series) and column.dtype.kind == "M"


def date_part(dates: pd.Series, part: str) -> pd.Series:
    """One of `PARTS` for each date, named as a feature. Monday is weekday 1."""
    codes = dates.dt.weekday + 1 if part == "weekday" else getattr(dates.dt, part)
    return codes.rename(f"{dates.name}_{part}")


def with_date_parts(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Add the wanted columns that are parts of a date column, as ``sold_month`` is of ``sold``."""
    parts = []
    for name in names:
        column, _, part = name.rpartition("_")
        if name not in table and part in PARTS and is_dates(table.get(column)):
            parts.append(date_part(table[column], part))
    return pd.concat([table, *parts], axis=1) if parts else table
