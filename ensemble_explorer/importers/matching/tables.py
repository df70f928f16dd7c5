"""Joining an imported model with the user's table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.names import match_names
from ...model.ensemble import Model
from ...model.features import Feature
from ...model.grid import coarser_segments, regrid
from ...model.labels import with_text_names
from ...support.errors import DataError, listing
from ...support.numbers import Floats
from ..checking import check_real_rows
from ..columns import as_levels
from ..imported import Imported
from .dummies import DummyGroup, groups_from_flags, merge_groups
from .originals import groups_from_originals
from .targets import explained_share, sampled
from .traffic import has_two_values
from .zeros import with_zeros_as_trained

_MAX_CANDIDATES = 12
_ENOUGH_ROWS = 30
_MAX_ADOPTED_CODES = 10_000


@dataclass(frozen=True)
class Adapter:
    """Gives a table the columns that the features need. It is a model's ``adapt``.

    ``in_order`` names the library's own columns, for an array. With ``by_position`` the library
    has no names, so any table of that width is taken in order too.
    """

    names: tuple[str, ...]
    in_order: tuple[str, ...]
    groups: tuple[DummyGroup, ...] = ()
    by_position: bool = False

    def __call__(self, table: pd.DataFrame) -> pd.DataFrame:
        table = with_text_names(table)
        if table.columns.has_duplicates:
            return table
        is_array = list(table.columns) == [*map(str, range(table.shape[1]))]
        is_foreign = not {*self.in_order} <= {*table.columns}
        if table.shape[1] == len(self.in_order) and is_foreign and (is_array or self.by_position):
            table = table.set_axis(self.in_order, axis=1)
        dummies = [column for group in self.groups for column in group.columns]
        table = _renamed(table, [*self.names, *dummies])
        for group in self.groups:
            if group.name not in table and all(column in table for column in group.columns):
                labels = group.labels(table).rename(group.name)
                table = pd.concat([table.drop(columns=list(group.columns)), labels], axis=1)
        return table


def without_table(imported: Imported) -> Model:
    """The model on its own, ready to predict for tables as its library would take them."""
    model = imported.model
    # A yes or no is split half-way or, by XGBoost's histograms, at the yes.
    middles = (1.0,) if imported.absent_is_missing else (0.5, 1.0)

    def is_flag(index: int, cuts: Floats) -> bool:
        if len(cuts) == 1 and any(-1e-6 < cuts[0] - m < 1e-6 * (m < 1) for m in middles):
            return True
        # Extra trees split it anywhere, and a scaler moves the split.
        return len(cuts) > 0 and cuts[0] > 0 and cuts[-1] < 1 and has_two_values(model.trees, index)

    features = tuple(
        replace(f, whole=True) if is_flag(i, f.cuts) else f for i, f in enumerate(model.features)
    )
    adapter = Adapter(model.names, model.names, by_position=not imported.named)
    return replace(model, features=features, adapt=adapter)


def with_spaces(imported: Imported, columns: Iterable[str]) -> Imported:
    """Give back the spaces that the library turned into underscores."""
    found = match_names(imported.model.names, columns)
    spaced = {name: column for name, column in found.items() if column.replace(" ", "_") == name}
    names = [spaced.get(name, name) for name in imported.model.names]

    def inputs(rows: pd.DataFrame) -> Any:
        return imported.as_trained(rows.set_axis(imported.model.names, axis=1))

    return replace(imported, model=_named(imported.model, names), inputs=imported.inputs and inputs)


def with_table(
    imported: Imported, table: pd.DataFrame, target: str | None, *, is_sparse: bool = False
) -> Model:
    """The model with real rows, named and grouped as the table shows.

    ``is_sparse`` says that the table's zeros were the gaps of a sparse matrix.
    """
    model = imported.model
    if table.empty:
        raise DataError("The table has no rows; give one with data, or none.")
    if table.columns.has_duplicates:
        twice = listing(table.columns[table.columns.duplicated()].unique())
        raise DataError(f"The table has several columns named {twice}; keep one of each.")
    known = model.adapt if isinstance(model.adapt, Adapter) else Adapter(model.names, model.names)
    # Before names are matched loosely, which would take `job` for the dummy `job_?`.
    groups = list(groups_from_originals(model, table)) if imported.named else []
    grouped = {name for group in groups for name in group.columns}
    others = tuple(name for name in known.names if name not in grouped)
    table = Adapter((*others, *(g.name for g in groups)), known.in_order, known.groups)(table)
    if not imported.named and len(match_names(model.names, table.columns)) < len(model.names):
        model = _named(model, _columns_in_order(model, table, target))
        known = Adapter(model.names, model.names)
    for feature in model.features:
        if feature.name in table and feature.name not in grouped:
            _check_column(feature, table[feature.name])
    relabelled = {
        feature.name: as_levels(feature, table[feature.name])
        for feature in model.features
        if feature.levels and feature.name in table
    }
    if relabelled:
        table = pd.DataFrame({**dict(table.items()), **relabelled}, copy=False)
    if imported.predict is not None or imported.absent_is_missing:
        rows = _library_rows(model, groups, sampled(table))
        check_real_rows(imported, rows)
        if imported.absent_is_missing:
            model = with_zeros_as_trained(model, rows, is_sparse=is_sparse)
    if groups := groups + groups_from_flags(model, table, groups):
        model = merge_groups(model, groups)
    adapter = Adapter(model.names, known.in_order, (*known.groups, *groups))
    table = adapter(table)
    return replace(_with_all_codes(model, table), adapt=adapter).with_data(table)


def _library_rows(model: Model, groups: list[DummyGroup], table: pd.DataFrame) -> pd.DataFrame:
    """The columns that the source library takes, in its order."""
    flags = {name: on for group in groups for name, on in group.flags(table[group.name]).items()}
    if flags:
        others = table.drop(columns=[*flags], errors="ignore")
        table = pd.concat([others, pd.DataFrame(flags, table.index)], axis=1)
    return replace(model, adapt=None).table(table)[list(model.names)]


def _check_column(feature: Feature, column: pd.Series) -> None:
    """Say what to do about a table, where the feature's own errors speak of one value."""
    if not feature.accepts_missing and (gaps := int(column.isna().sum())):
        raise DataError(
            f"This model cannot score a missing {feature.name!r}, and the data has {gaps:,} such "
            "rows; drop or fill them, as in training."
        )
    if feature.levels or column.dtype.kind in "biuf":
        return
    try:
        feature.numbers(column)
    except DataError as error:
        raise DataError(
            f"The data does not fit the model: {str(error).removesuffix('.')}; give the column "
            "as it was in training, after any encoding."
        ) from None


def _renamed(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    found = match_names(names, table.columns.tolist())
    respelt = {column: name for name, column in found.items() if column != name}
    return table.rename(columns=respelt) if respelt else table


def _named(model: Model, names: Sequence[str]) -> Model:
    pairs = zip(model.features, names, strict=True)
    return replace(model, features=tuple(replace(feature, name=name) for feature, name in pairs))


def _columns_in_order(model: Model, table: pd.DataFrame, target: str | None) -> list[str]:
    """The table's columns for a model that knows its features only by position."""
    count = len(model.features)
    columns = [name for name in table.columns if name != target]
    if len(columns) == count + 1 and len(table) >= _ENOUGH_ROWS:
        columns = _without_target(model, table[columns]) or columns
    if len(columns) != count:
        raise DataError(
            f"The model has {count} features without names, and the table has {len(columns)} "
            "columns; give just the model's columns, in its order, and name any target."
        )
    strays = [
        name
        for feature, name in zip(model.features, columns, strict=True)
        if len(table) >= _ENOUGH_ROWS and _misses_every_cut(feature, table[name])
    ]
    if len(strays) > max(1, sum(len(feature.cuts) > 0 for feature in model.features) // 4):
        raise DataError(
            f"The model's features have no names, and its splits lie outside {listing(strays, 3)}; "
            "give the columns in the order and units that it was trained on."
        )
    return columns


def _misses_every_cut(feature: Feature, column: pd.Series) -> bool:
    if not len(feature.cuts) or not pd.api.types.is_numeric_dtype(column.dtype):
        return False
    numbers = pd.Series(feature.numbers(column))
    low, high = numbers.min(), numbers.max()
    # A sparse matrix's splits may lie outside the values, to tell them all from its gaps.
    return bool(low < high and low != 0 and (high < feature.cuts[0] or low > feature.cuts[-1]))


def _without_target(model: Model, table: pd.DataFrame) -> list[str] | None:
    """All columns but one, if the model clearly predicts that one from the others."""
    sample = sampled(table)
    names = list(table.columns)
    shares = {}
    for name in names if len(names) <= _MAX_CANDIDATES else (names[0], names[-1]):
        rows = sample.drop(columns=name).set_axis(model.names, axis=1)
        try:
            shares[name] = explained_share(model.output_info, model.predict(rows), sample[name])
        except DataError:
            continue
    best = max(shares, key=shares.__getitem__, default=None)
    return None if best is None or shares[best] <= 0 else [n for n in names if n != best]


def _with_all_codes(model: Model, table: pd.DataFrame) -> Model:
    """Bare codes that no split names are still categories, if the data has them."""
    features = list(model.features)
    for index, feature in enumerate(features):
        if feature.codes_above is not None and feature.name in table:
            seen = pd.to_numeric(table[feature.name], errors="coerce").astype(float).unique()
            codes = {*feature.levels, *map(int, seen[np.isfinite(seen) & (seen >= 0)])}
            if len(feature.levels) < len(codes) <= _MAX_ADOPTED_CODES:
                features[index] = replace(feature, levels=tuple(sorted(codes)))
    if all(new is old for new, old in zip(features, model.features, strict=True)):
        return model
    sources = list(enumerate(map(coarser_segments, features, model.features, strict=True)))
    return replace(model, features=tuple(features), trees=regrid(model.trees, features, sources))
