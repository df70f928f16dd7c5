"""The labels of XGBoost's categories, which its files hold well, badly or not at all."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...model.features import Feature, Value
from ...support.errors import DataError, ModelError
from ..imported import damaged, plain_labels

_DENSE_CODES = 1_000


def categories_of(
    name: str,
    stored: dict[str, Any] | None,
    version: tuple[int, ...],
    listed: NDArray[np.int64],
    peek: Callable[[], pd.Series | None],
) -> tuple[Feature, list[int]]:
    """A categorical feature and each level's code.

    ``stored`` is the feature's entry in ``cats.enc``, ``listed`` the codes that splits name.
    """
    needed = int(listed.max(initial=0)) + 1
    if stored is not None and len(_contents(stored)):
        if "offsets" in stored:
            labels = _stored_text(name, stored, version, peek)
        else:
            labels = tuple(map(int, stored["values"]))
        if len(labels) < needed:
            raise damaged(f"a split on {name!r} names a category that does not exist")
        return Feature(name, levels=labels), list(range(len(labels)))
    if (column := peek()) is not None:
        labels = _in_training_order(column)
        # A model fitted on an array takes the column's numbers as they are.
        are_codes = column.dtype.kind in "iuf" and set(listed.tolist()) <= set(labels)
        fewest = max(needed, 2 if len(listed) and not column.hasnans else 1)  # A split has sides.
        if len(labels) >= fewest and not (are_codes and version >= (3, 1)):
            return Feature(name, levels=labels, accepts_unseen=True), list(range(len(labels)))
        if not are_codes:
            raise DataError(
                f"The model holds no labels for {name!r} and has at least {fewest} categories, "
                f"but the data shows {len(labels)}; give the table that it was trained on."
            )
    codes = list(range(needed)) if needed <= _DENSE_CODES else np.unique(listed).tolist()
    return Feature(name, levels=tuple(codes), accepts_unseen=True, codes_above=-1e-45), codes


def _contents(stored: dict[str, Any]) -> Any:
    return stored["utf8_bytes" if "utf8_bytes" in stored else "values"]  # Renamed in 3.5.


def _in_training_order(column: pd.Series) -> tuple[Value, ...]:
    """The order in which pandas numbers a column's labels."""
    return plain_labels(column.astype("category").cat.categories)


def _stored_text(
    name: str,
    stored: dict[str, Any],
    version: tuple[int, ...],
    peek: Callable[[], pd.Series | None],
) -> tuple[Value, ...]:
    text = np.asarray(_contents(stored), np.int64).astype(np.uint8).tobytes()
    offsets = [int(offset) for offset in stored["offsets"]]
    if offsets != sorted(offsets) or offsets[0] or offsets[-1] != len(text):
        raise damaged(f"the labels of {name!r} are out of range")
    labels = tuple(text[start:stop].decode(errors="replace") for start, stop in pairwise(offsets))
    if text.isascii():
        return labels
    # 3.1 to 3.3 count characters where they should count bytes, and so cut the text short.
    column = peek()
    seen = () if column is None else tuple(map(str, _in_training_order(column)))
    if list(map(len, seen)) == np.diff(offsets).tolist() and "".join(seen).encode().startswith(
        text
    ):
        return seen
    is_whole = version >= (3, 4) or (bool(seen) and set(seen) == set(labels))
    if is_whole and "".join(labels).encode() == text:
        return labels
    raise ModelError(
        f"XGBoost 3.1 to 3.3 cut short the non-ASCII labels of {name!r}; give the training data, "
        "with every category, or train with XGBoost 3.4."
    )
