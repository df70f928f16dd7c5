"""Pairing a model's dummy columns with the labels of the column that they were made from."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from ...data.names import match_names
from ...model.ensemble import Model
from ...model.features import Feature, Value
from ...model.labels import label_key, letters, paired
from ...support.errors import DataError
from ..imported import plain_labels
from .dummies import MISSING_SUFFIXES, DummyGroup, could_be_dummy, flags_of, splits_of
from .traffic import child_shares

_SAMPLE = 2_000

# What pandas reads as missing, and so might have stood for it when the dummies were made.
_READ_AS_MISSING = {"", "na", "nan", "nat", "none", "null"}


def expected_originals(model: Model) -> list[Feature]:
    """The columns of text that a table might hold in place of dummies, with their labels."""
    labels: dict[str, list[str]] = defaultdict(list)
    for feature in filter(could_be_dummy, model.features):
        for prefix, suffix in splits_of(feature.name) if len(feature.cuts) <= 1 else ():
            labels[prefix] += [suffix] * (suffix not in MISSING_SUFFIXES)
    own = set(model.names)
    return [
        Feature(name, levels=tuple(texts))
        for name, texts in labels.items()
        if name not in own and any(isinstance(label_key(text), str) for text in texts)
    ]


def has_labels(column: pd.Series, original: Feature) -> bool:
    """Whether a column holds any label of one of the `expected_originals`."""
    return bool(paired(original.levels, column.dropna().unique()[:_SAMPLE]))


def groups_from_originals(model: Model, table: pd.DataFrame) -> Iterator[DummyGroup]:
    """The dummy columns whose original column is in the table."""
    # Names are bridged as usual, except that `job` is not taken for the dummy `job_?`.
    bridged = {
        column: name
        for name, column in match_names(model.names, table.columns).items()
        if all(letters(prefix) != letters(column) for prefix, _ in splits_of(name))
    }
    table, own = table.rename(columns=bridged), set(model.names)
    extra = [name for name in table.columns if name not in own]
    if not extra:
        return
    names = [feature.name for feature in model.features if could_be_dummy(feature)]
    flags = flags_of(table, [name for name in names if name in table])
    names = [name for name in names if name not in table or name in flags]
    spellings = {spelling: name for name in extra for spelling in (letters(name), name)}
    spellings |= {name.replace(" ", "_"): name for name in extra} | {name: name for name in extra}
    suffixes: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        # The longest prefix wins, but its punctuation may be the label's, as in `age__1 year`.
        readings = sorted(
            splits_of(name), key=lambda r: (-len(letters(r[0])), r[0] not in spellings)
        )
        for prefix, suffix in readings:
            if original := spellings.get(prefix) or spellings.get(letters(prefix) or prefix):
                suffixes[original][name] = suffix
                break
    # The dummies of a single column have no prefix: their names are its labels.
    bare = {name for name in names if name not in table}.difference(*suffixes.values())
    for original in (name for name in extra if bare and table[name].dtype.kind == "O"):
        labels = table[original].dropna().astype(str).unique()
        if len(labels) - 1 <= len(found := paired(bare, labels)) and original not in suffixes:
            suffixes[original] = {name: name for name in names if name in found}
            bare -= found.keys()
    for original, members in suffixes.items():
        if group := _group(model, table[original], members, flags):
            yield group


def _group(
    model: Model, column: pd.Series, suffixes: Mapping[str, str], flags: Mapping[str, np.ndarray]
) -> DummyGroup | None:
    """``flags`` holds the dummies that the table has too. They must be the original's."""
    seen = plain_labels(column.astype("category").cat.categories)
    by_text = paired(set(suffixes.values()), seen)
    columns: dict[str, Value] = {}
    for name, suffix in suffixes.items():
        is_gap = suffix in MISSING_SUFFIXES or (
            letters(suffix) in _READ_AS_MISSING and column.hasnans
        )
        label = by_text.get(suffix, np.nan if is_gap else suffix)
        if name in flags and suffix not in by_text and flags[name].any():
            label = plain_labels(column[flags[name]][:1])[0]
        rows = column.isna() if pd.isna(label) else column.isin([label])
        if name not in flags or np.array_equal(flags[name], rows):
            columns[name] = np.nan if pd.isna(label) else label
    known = [label for label in columns.values() if not pd.isna(label)]
    matched = set(known) & set(seen)
    is_text = bool(seen) and isinstance(seen[0], str)
    if not matched and not (is_text and columns and flags.keys().isdisjoint(suffixes)):
        return None
    spare = [label for label in seen if label not in matched]
    gaps: tuple[Value, ...] = ()
    if len(known) < len(columns):
        gaps = tuple(
            x for x in spare if is_text and str(x).replace("/", "").casefold() in _READ_AS_MISSING
        )
        spare = [label for label in spare if label not in gaps]
    unmatched = [
        n for n, x in columns.items() if not pd.isna(x) and x not in matched and n not in flags
    ]
    _check_unmatched(model, column, columns, unmatched, spare, seen)
    levels = tuple(label for label in dict.fromkeys([*seen, *known]) if label not in gaps)
    baseline = spare[0] if len(spare) == 1 else np.nan
    return DummyGroup(str(column.name), levels, columns, baseline, gaps)


def _check_unmatched(
    model: Model,
    column: pd.Series,
    columns: Mapping[str, Value],
    unmatched: Sequence[str],
    spare: Sequence[Value],
    seen: Sequence[Value],
) -> None:
    """A dummy without a label, and a label without a dummy, may be one under two names."""
    for name in unmatched:
        splits = np.flatnonzero(model.trees.feature == model.feature_index(name))
        if not len(splits) and not len(unmatched) == len(spare) == 1:
            continue  # Its rows are scored as those without any dummy are.
        # drop_first leaves the first label without a dummy; renamed, it would have the first one.
        is_dropped = list(spare) == list(seen[:1]) and next(iter(columns)) not in unmatched
        # Training rows that took one of its splits to the right had this label.
        expected = len(column) * child_shares(model.trees, splits)[1].max(initial=0)
        is_filled = column.hasnans and expected >= 5 and not any(map(pd.isna, columns.values()))
        if spare and not is_dropped:
            rival = f"the label {_closest(str(columns[name]), spare)!r}"
        elif is_filled:
            rival = "missing values"
        else:
            continue
        raise DataError(
            f"The model's dummy column {name!r} matches no label of {column.name!r}, and the data "
            f"has {rival} without a dummy column; spell the labels as in training, or give the "
            "dummy columns themselves."
        )


def _closest(text: str, labels: Sequence[Value]) -> Value:
    return max(
        labels[:_SAMPLE], key=lambda label: SequenceMatcher(None, text, str(label)).quick_ratio()
    )
