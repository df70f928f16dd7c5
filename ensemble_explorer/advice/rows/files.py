"""Reading rows to advise: a bad cell spoils only its row, and other columns stay as written."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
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
    table = _read(model, path, options)
    # Most libraries would score "Married" as a label that they never saw, without a word.
    for feature in model.features:
        column = table.get(feature.name)
        if feature.levels and isinstance(column, pd.Series) and column.dtype == "str":
            table[feature.name] = _respelt(column, feature.levels)
    return table


def _respelt(column: pd.Series, levels: Sequence[Any]) -> pd.Series:
    """Give a label the model's spelling, if it differs from just one in case or a full stop."""
    known = [level for level in levels if isinstance(level, str)]
    counts = Counter(map(_bare, known))
    spellings = {_bare(level): level for level in known if counts[_bare(level)] == 1}
    found = {label: spellings.get(_bare(label), label) for label in column.dropna().unique()}
    return column.map(found).astype("str")


def _bare(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().strip(" .,;")


def _read(model: Model, path: str | os.PathLike[str], options: dict[str, Any]) -> pd.DataFrame:
    features = [*model.features, *expected_originals(model)]
    options |= {"features": features, "strict": False}
    if Path(path).suffix.lower() in PARQUET_SUFFIXES:
        return read_table(path, **options)
    labels = options.pop("labels", ())
    written = read_table(path, labels=True, **options)
    inputs = {feature.name for feature in features}
    # A feature such as sold_month comes from the dates in another column.
    inputs |= {name.rpartition("_")[0] for name in model.names if name not in written}
    as_text = [name for name in written if name not in inputs and not _is_plain(written[name])]
    options["labels"] = [*labels, *as_text]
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
    missing = [*options.pop("missing", ()), *(word for words in strays.values() for word in words)]
    numbers = read_table(path, missing=missing, **options)
    for name, words in strays.items() if len(numbers) == len(table) else ():
        table[name] = numbers[name].astype(object).mask(table[name].isin(words), table[name])
    return table


def _is_plain(column: pd.Series) -> bool:
    texts = column.dropna().drop_duplicates().astype("str")
    return any(texts.str.fullmatch(kind).all() for kind in (_PLAIN_NUMBER, _ISO_DATE))


def _strays(column: pd.Series) -> list[str]:
    texts = column.dropna().drop_duplicates()
    return texts[~texts.str.fullmatch(_FIGURE)].tolist()
