"""Columns made by `pandas.get_dummies`, as the one category that they stand for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...model.ensemble import Model
from ...model.features import Feature, Value
from ...model.grid import regrid
from ...support.errors import DataError, listing

_SEPARATORS = "_=.:- "
_SEPARATOR = re.compile(f"[{re.escape(_SEPARATORS)}]")
MISSING_SUFFIXES = ("nan", "<NA>", "NaT")
_FLAG_PREFIXES = {"is", "has", "flag", "was", "can"}

# Rows in which independent flags would be expected to meet, before never meeting counts.
_ENOUGH_MEETINGS = 5
_ENOUGH_ROWS = 20

Flags = dict[str, NDArray[np.bool_]]


@dataclass(frozen=True)
class DummyGroup:
    """One category's columns.

    Attributes
    ----------
    name : str
    levels : tuple
    columns : mapping of column to the level that switches it on; NaN for a missing value
    baseline : the level of a row in which no column is on, or NaN
    missing_labels : labels that were read as missing when the columns were made
    """

    name: str
    levels: tuple[Value, ...]
    columns: Mapping[str, Value]
    baseline: Value = np.nan
    missing_labels: tuple[Value, ...] = ()

    def flags(self, labels: pd.Series) -> Flags:
        """The columns, for rows with these labels."""
        gaps = (labels.isna() | labels.isin(self.missing_labels)).to_numpy(bool)
        codes, found = pd.factorize(labels)
        places = {label: code for code, label in enumerate(found)}
        return {
            name: gaps if pd.isna(label) else codes == places.get(label, len(found))
            for name, label in self.columns.items()
        }

    def labels(self, table: pd.DataFrame) -> pd.Series:
        """The category of each row of a table that has these columns."""
        flags = flags_of(table, list(self.columns))
        is_on = np.column_stack([np.zeros(len(table), bool), *flags.values()])
        if len(flags) < len(self.columns) or (is_on.sum(axis=1) > 1).any():
            raise DataError(
                f"The columns {listing(self.columns, 3)} stand for {self.name!r}; "
                "set at most one of them to 1 in each row, and the others to 0."
            )
        choices = np.array([self.baseline, *self.columns.values()], object)
        return pd.Series(choices[is_on.argmax(axis=1)], table.index).infer_objects()


def groups_from_flags(
    model: Model, table: pd.DataFrame, found: Sequence[DummyGroup]
) -> list[DummyGroup]:
    """The dummy columns that their own values give away, apart from those already found."""
    grouped = {name for group in found for name in group.columns}
    names = [feature.name for feature in model.features if could_be_dummy(feature)]
    flags = flags_of(table, [name for name in names if name in table and name not in grouped])
    groups = []
    taken = {*table.columns, *model.names}
    for members in _exclusive_sets(flags, model.names) if len(table) > 1 else ():
        group = _from_flags({name: flags[name] for name in members})
        while group.name in taken:
            group = replace(group, name=f"{group.name} (category)")
        taken.add(group.name)
        groups.append(group)
    return groups


def could_be_dummy(feature: Feature) -> bool:
    """Whether the splits suit a column of zeros and ones. A sparse one is split just above 2."""
    return not feature.levels and bool((np.abs(feature.cuts - 0.5) < 2).all())


def flags_of(table: pd.DataFrame, names: Sequence[str]) -> Flags:
    """Those of these columns that hold only zeros and ones."""
    flags = {}
    for name in names:
        column = table[name]
        if not column.hasnans and all(value in (0, 1) for value in column.head(100).tolist()):
            values = column.to_numpy()
            if ((is_on := values == 1) | (values == 0)).all():
                flags[name] = is_on
    return flags


def splits_of(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read a name as a prefix and a label, the shortest prefix first."""
    for match in _SEPARATOR.finditer(name, 1):
        yield name[: match.start()], name[match.end() :]


def _exclusive_sets(flags: Flags, order: Sequence[str]) -> Iterator[list[str]]:
    free = dict(flags)
    position = {name: index for index, name in enumerate(order)}
    families: dict[str, list[str]] = defaultdict(list)
    for name in flags:
        for prefix, _ in splits_of(name):
            families[prefix].append(name)
    # Twice, because `heating_gas` shows as a dummy only once `heating_quality_good` has gone.
    for prefix in 2 * sorted(families, key=len):
        members = [name for name in families[prefix] if name in free]
        if len(members) < 2:
            continue
        count = sum(free[name].astype(np.int32) for name in members)
        if np.max(count) != 1:
            continue
        totals = np.array([free[name].sum() for name in members], np.float64)
        n_rows = len(free[members[0]])
        meetings = (totals.sum() ** 2 - (totals**2).sum()) / 2 / n_rows
        # get_dummies writes a category's columns side by side and sorted.
        is_typical = (
            position[members[-1]] - position[members[0]] == len(members) - 1
            and n_rows >= _ENOUGH_ROWS
            and members == sorted(members)
            and prefix.casefold() not in _FLAG_PREFIXES
        )
        if np.min(count) == 1 or is_typical or meetings >= _ENOUGH_MEETINGS:
            for name in members:
                del free[name]
            yield members
    yield from _complete_runs(free, position)


def _complete_runs(flags: Flags, position: Mapping[str, int]) -> Iterator[list[str]]:
    """Neighbours of which exactly one is on in every row, whatever their names."""
    names, start = list(flags), 0
    while start < len(names) and len(flags[names[start]]) >= _ENOUGH_ROWS:
        covered, stop = flags[names[start]].copy(), start + 1
        while (
            stop < len(names)
            and position[names[stop]] == position[names[stop - 1]] + 1
            and not covered.all()
            and not (covered & flags[names[stop]]).any()
        ):
            covered |= flags[names[stop]]
            stop += 1
        run = names[start:stop]
        is_complete = len(run) > 1 and covered.all() and all(flags[name].any() for name in run)
        if is_complete:
            yield run
        start = stop if is_complete else start + 1


def _from_flags(flags: Flags) -> DummyGroup:
    first = next(iter(flags))
    shared = [{name[: len(p) + 1] for p, label in splits_of(name) if label} for name in flags]
    prefixes = [start[:-1] for start in set.intersection(*shared)]
    # Labels may share a first word themselves, but rarely one that ends in an underscore.
    prefix = max(prefixes, key=lambda p: (first[len(p)] in "_=", len(p)), default="")
    suffixes = {name: name[len(prefix) + 1 :] if prefix else name for name in flags}
    columns = {name: np.nan if s in MISSING_SUFFIXES else s for name, s in suffixes.items()}
    levels = tuple(label for label in columns.values() if isinstance(label, str))
    name = prefix.rstrip(_SEPARATORS) or " / ".join([*levels[:3], *["…"] * (len(levels) > 3)])
    if np.logical_or.reduce(list(flags.values())).all():
        return DummyGroup(name, levels, columns)
    baseline = "other"
    while baseline in levels:
        baseline = f"({baseline})"
    return DummyGroup(name, (baseline, *levels), columns, baseline)


def merge_groups(model: Model, groups: Sequence[DummyGroup]) -> Model:
    """The model with each group as one feature, in the place of its first column."""
    group_of = {column: group for group in groups for column in group.columns}
    features: dict[str, Feature] = {}
    places: dict[str, int] = {}
    sources = []
    for old in model.features:
        group = group_of.get(old.name)
        if group is None:
            new, lookup = old, np.arange(old.n_segments, dtype=np.int32)
        else:
            new = features.get(group.name) or Feature(
                group.name,
                levels=group.levels,
                accepts_unseen=True,
                missing_labels=group.missing_labels,
            )
            lookup = np.full(new.n_segments, old.segment(0), np.int32)
            lookup[new.segment(group.columns[old.name])] = old.segment(1)
        features[new.name] = new
        sources.append((places.setdefault(new.name, len(places)), lookup))
    merged = tuple(features.values())
    return replace(model, features=merged, trees=regrid(model.trees, merged, sources))
