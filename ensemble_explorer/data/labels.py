"""Columns of text: what is a label, and what stands for a missing one."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .layout import Column, tidy
from .missing import MARKERS
from .reading import Reading


def nulled(text: pa.Array, markers: pa.Array) -> pa.Array:
    """The cells, with null for each marker."""
    absent = pc.is_in(text, markers)
    return pc.if_else(absent, pa.scalar(None, pa.string()), text) if absent.true_count else text


def as_labels(column: Column, figures: Sequence[Column], reading: Reading) -> pd.Series:
    """Text or truth values. ``figures`` are the columns that show how the file writes a gap."""
    encoded = column.text.dictionary_encode()
    distinct = encoded.dictionary
    markers = [*([""] if column.name in reading.labels else MARKERS), *reading.missing]
    if known := reading.known_labels(column.name):
        # pandas reads "None" as missing, so a model that lacks that label was trained so.
        spellings: dict[str, str | None] = dict.fromkeys([*markers, "None"])
        spellings |= {tidy(label).strip(): label for label in known} | {"": None}
        cleaned = [tidy(label) for label in distinct.to_pylist()]
        distinct = pa.array([spellings.get(label, label) for label in cleaned], pa.string())
        return distinct.take(encoded.indices).to_pandas()
    labels = nulled(distinct, pa.array(markers))
    lower = pc.ascii_lower(labels)
    if column.name not in reading.labels:
        if pc.is_in(lower.drop_null(), pa.array(["true", "false"])).false_count == 0:
            return pc.equal(lower, "true").take(encoded.indices).to_pandas()
        for word in distinct.filter(labels.is_null()).to_pylist():
            is_doubtful = word.isalpha() and word not in reading.missing
            if is_doubtful and _is_label(word, column, labels.drop_null(), figures, reading):
                labels = pc.if_else(pc.equal(distinct, word), distinct, labels)
    if pc.string_is_ascii(labels).false_count:
        labels = pa.array([label and tidy(label) for label in labels.to_pylist()], pa.string())
    return labels.take(encoded.indices).to_pandas()


def _is_label(
    word: str, column: Column, others: pa.Array, figures: Sequence[Column], reading: Reading
) -> bool:
    """Whether a word for "missing" is here a code like the others, as NA is beside EU and APAC."""
    if column.name in reading.by_name:
        return False  # The model has no text for this column.
    is_code = (
        len(word) == 2
        and pc.all(pc.match_substring_regex(others, r"^[A-Z][A-Z&/ -]{1,5}$")).as_py()
    )
    is_gap_elsewhere = any(pc.index(other.text, word).as_py() >= 0 for other in figures)
    share = pc.equal(column.text, word).true_count / len(column.text)
    is_label = bool(is_code) and (not is_gap_elsewhere or share >= 0.5 / (len(others) + 1))
    if is_label:
        remedy = f" was read as a label. If it is none, use --missing={word}."
        reading.note_column(f"{word!r} in ", column.name, remedy)
    elif not is_gap_elsewhere:
        remedy = " was read as missing. If it is a label, use --labels."
        reading.note_column(f"{word!r} in ", column.name, remedy)
    return is_label
