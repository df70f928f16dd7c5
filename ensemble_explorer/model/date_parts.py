"""Features that are parts of a date column, as ``sold_month`` is of ``sold``."""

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


def as_dates(column: pd.Series) -> pd.Series | None:
    """A column of dates, or of text such as 2024-01-31, as dates; None for any other."""
    if column.dtype.kind != "O":
        return column if column.dtype.kind == "M" else None
    top = column.dropna().head(100).astype(str)
    if top.empty or not top.str.match(r"\d{4}-\d\d-\d\d").all():
        return None
    try:
        return pd.to_datetime(column.astype(object), format="ISO8601")
    except ValueError:
        return None


def date_part(dates: pd.Series, part: str) -> pd.Series:
    """One of `PARTS` for each date, named as a feature. Monday is weekday 1."""
    codes = dates.dt.day_of_week + 1 if part == "weekday" else getattr(dates.dt, part)
    return codes.rename(f"{dates.name}_{part}")


def with_date_parts(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Add those of the named columns that the table lacks, but has the date for."""
    parts = []
    for name in names:
        source, _, part = name.rpartition("_")
        column = table.get(source) if part in PARTS and name not in table else None
        if isinstance(column, pd.Series) and (dates := as_dates(column)) is not None:
            parts.append(date_part(dates, part))
    return pd.concat([table, *parts], axis=1) if parts else table
