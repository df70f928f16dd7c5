"""Reading rows to advise: a bad cell spoils only its row, and other columns stay as written."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from ...data.tables import read_table
from ...importers.matching.originals import expected_originals
from ...model.ensemble import Model

PARQUET_SUFFIXES = (".parquet", ".pq")
_FIGURE = r"[^\w\s]?\s*[-+−]?[\d.,'\s]*\d[.,]?([eE][-+]?\d+)?\s*[^\w\s]?"
# What a spreadsheet would show unchanged: a number without a sign, a leading zero or 16 digits.
_PLAIN_NUMBER = r"-?(0|[1-9]\d{0,14}|[1-9]\d{0,2}([.,]\d{3})+)([.,]\d+([eE][-+]?\d+)?)?"
_ISO_DATE = r"\d{4}-\d\d-\d\d([ T][\d:.]+)?"


def read_rows(model: Model, path: str | os.PathLike[str], **options: Any) -> pd.DataFrame:
    """A table for `advise_rows` or `best_policy`; the options are `read_table`'s."""
    features = [*model.features, *expected_originals(model)]
    options |= {"features": features, "strict": False}
    if Path(path).suffix.lower() in PARQUET_SUFFIXES:
        return read_table(path, **options)
    written = read_table(path, **options | {"labels": True})
    inputs = {feature.name for feature in features}
    # A feature such as sold_month comes from the dates in another column.
    inputs |= {name.rpartition("_")[0] for name in model.names if name not in written}
    as_text = [name for name in written if name not in inputs and not _is_plain(written[name])]
    options["labels"] = [*options.get("labels", ()), *as_text]
    table = read_table(path, **options)
    if len(table) == len(written):
        table[as_text] = written[as_text]
    strays = {
        feature.name: words
        for feature in model.features
        if not feature.levels and feature.name in table and table[feature.name].dtype == "str"
        if (words := _strays(table[feature.name]))
    }
    if not strays:
        return table
    # Without its stray words, a column's numbers are read in the file's own notation.
    missing = [*options.get("missing", ()), *(word for words in strays.values() for word in words)]
    numbers = read_table(path, **options | {"missing": missing})
    for name, words in strays.items() if len(numbers) == len(table) else ():
        table[name] = numbers[name].astype(object).mask(table[name].isin(words), table[name])
    return table


def _is_plain(column: pd.Series) -> bool:
    texts = column.dropna().drop_duplicates().astype("str")
    return any(texts.str.fullmatch(kind).all() for kind in (_PLAIN_NUMBER, _ISO_DATE))


def _strays(column: pd.Series) -> list[str]:
    texts = column.dropna().drop_duplicates()
    return texts[~texts.str.fullmatch(_FIGURE)].tolist()
