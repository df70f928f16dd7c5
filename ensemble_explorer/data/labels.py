"""Columns of text: what is a label, and what stands for a missing one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..model.labels import letters
from .codes import values_of
from .layout import Column, tidy
from .missing import MARKERS
from .reading import Reading


def nulled(text: pa.Array, markers: pa.Array) -> pa.Array:
    """The cells, with null for each marker."""
    absent = pc.is_in(text, markers)
    return pc.if_else(absent, pa.scalar(None, pa.string()), text) if absent.true_count else text


@dataclass
class Gaps:
    """How a file writes that a value is missing, going by its columns of figures and of text."""

    figures: Sequence[Column]
    texts: Sequence[Column]

    @cached_property
    def among_figures(self) -> set[str]:
        markers = pa.array(MARKERS)
        found = (column.text.filter(pc.is_in(column.text, markers)) for column in self.figures)
        return {marker for cells in found for marker in cells.unique().to_pylist()}

    def texts_with(self, word: str) -> int:
        return sum(pc.index(column.text, word).as_py() >= 0 for column in self.texts)


def as_labels(column: Column, gaps: Gaps, reading: Reading) -> pd.Series:
    """Text or truth values."""
    encoded = column.text.dictionary_encode()
    distinct = encoded.dictionary
    markers = [*([""] if column.name in reading.labels else MARKERS), *reading.missing]
    if codes := values_of(reading.missing):
        figures = distinct.filter(pc.match_substring_regex(distinct, r"^[-−]?[\d.,]+$"))
        markers += [text for text in figures.to_pylist() if {*values_of([text])} & {*codes}]
    if known := reading.known_labels(column.name):
        # pandas reads "None" as missing, so a model that lacks that label was trained so.
        cleaned = [tidy(label) for label in distinct.to_pylist()]
        # Unless the model has it in another spelling, as in the dummy column `region_na`.
        respelt = {letters(label) for label in {*known}.difference(cleaned)} - {""}
        spellings: dict[str, str | None] = dict.fromkeys(
            word for word in [*markers, "None"] if letters(word) not in respelt
        )
        spellings |= dict.fromkeys(reading.missing)
        spellings |= {tidy(label).strip(): label for label in known} | {"": None}
        distinct = pa.array([spellings.get(label, label) for label in cleaned], pa.string())
        return distinct.take(encoded.indices).to_pandas()
    labels = nulled(distinct, pa.array(markers))
    lower = pc.ascii_lower(labels)
    if column.name not in reading.labels:
        if pc.is_in(lower.drop_null(), pa.array(["true", "false"])).false_count == 0:
            return pc.equal(lower, "true").take(encoded.indices).to_pandas()
        words = distinct.filter(labels.is_null()).to_pylist()
        for word in words:
            is_doubtful = word.isalpha() and word not in reading.missing
            if is_doubtful and _is_label(word, column, labels.drop_null(), words, gaps, reading):
                labels = pc.if_else(pc.equal(distinct, word), distinct, labels)
    if pc.string_is_ascii(labels).false_count:
        labels = pa.array([label and tidy(label) for label in labels.to_pylist()], pa.string())
    return labels.take(encoded.indices).to_pandas()


def _is_label(
    word: str, column: Column, others: pa.Array, markers: list[str], gaps: Gaps, reading: Reading
) -> bool:
    """Whether a word for "missing" is here a label like the others, as NA is beside Europe.

    Where the file leaves that open, a note says how it was settled.
    """
    if column.name in reading.by_name:
        return False  # The model has no text for this column.

    def share(pattern: str) -> float:
        return pc.match_substring_regex(others, pattern).true_count / max(len(others), 1)

    counts = pc.value_counts(column.text)
    sizes = counts.field("counts")
    own = sizes[pc.index(counts.field("values"), word).as_py()].as_py()
    rarest = pc.min(sizes.filter(pc.is_in(counts.field("values"), others))).as_py() or 0
    is_gap_elsewhere = word in gaps.among_figures
    if word != "NA":
        is_label = False
    elif share(r"^[A-Z][A-Z&/ -]{1,5}$") == 1:
        is_label = not is_gap_elsewhere or own >= 0.5 * len(column.text) / (len(others) + 1)
    elif is_gap_elsewhere or gaps.texts_with(word) > 1 or {*markers} - {"", word}:
        is_label = False
    else:
        # Among names it is one, if gaps are written otherwise or it is about as common as they.
        has_other_gaps = "" in markers or bool(gaps.among_figures)
        is_label = share(r"^[\p{Lu}\p{Lo}]") >= 0.5 and (has_other_gaps or 4 * own >= rarest)
    if is_label:
        remedy = f" was read as a label. If it is none, use --missing={word}."
        reading.note_column(f"{word!r} in ", column.name, remedy)
    elif not is_gap_elsewhere:
        remedy = " was read as missing. If it is a label, use --labels."
        reading.note_column(f"{word!r} in ", column.name, remedy)
    return is_label
