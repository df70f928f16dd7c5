"""Finding a model's features among a table's columns, and its labels among their values."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..data.names import match_names
from ..model.features import Feature, Value
from ..model.labels import label_key, paired
from ..support.errors import DataError, listing
from .imported import Peek


def named_columns(names: Sequence[str], table: pd.DataFrame | None) -> dict[str, pd.Series]:
    """The columns that a table has for these names."""
    if table is None:
        return {}
    return {name: table[column] for name, column in match_names(names, table.columns).items()}


def guessed_encoding(table: pd.DataFrame) -> str | None:
    """The code page in which a file that is not Unicode was read, unless the user named it."""
    return table.attrs.get("guessed_encoding")


def peeked_column(peek: Peek, name: str) -> pd.Series | None:
    """One column of the user's table, if there is such a column."""
    return named_columns([name], peek()).get(name)


def as_levels(feature: Feature, column: pd.Series) -> pd.Series:
    """A column whose labels are spelt as the feature's levels, where they differ only in type."""
    codes, found = pd.factorize(column)
    exact = set(feature.levels)
    by_key: dict[str | float, list[Value]] = defaultdict(list)
    for level in feature.levels:
        by_key[label_key(level)].append(level)
    labels = []
    for label in found:
        alike = by_key.get(label_key(label), ())
        labels.append(alike[0] if len(alike) == 1 and label not in exact else label)
    if len(labels) > 1 and feature.accepts_unseen and exact.isdisjoint(labels):
        raise DataError(
            f"The model knows {feature.name!r} as {listing(feature.levels, 4)}, but the data has "
            f"{listing(found, 4)}; give the column as it was in training."
        )
    unknown = [x for x in labels if x not in exact and x not in feature.missing_labels]
    if unknown and feature.accepts_unseen and feature.codes_above is None:
        # The library would score these as labels that it never saw, and say nothing.
        texts = (label for label in unknown if isinstance(label, str))
        for label, level in paired(texts, exact.difference(labels)).items():
            raise DataError(
                f"The data has {label!r} for {feature.name!r}, where the model knows {level!r}; "
                "spell the labels as in training."
            )
    if labels == list(found):
        return column
    return pd.Series(np.array([*labels, np.nan], object)[codes], column.index).infer_objects()
