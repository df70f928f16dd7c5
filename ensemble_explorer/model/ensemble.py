"""The model: trees on a segment grid, with the data that it came with."""

import hashlib
import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from ..support.errors import DataError, ModelError, listing, suggestion
from ..support.numbers import Floats
from ..support.progress import blocks
from ._kernels import add_group_margins, add_margins, by_column, count_cuts_reached
from .date_parts import with_date_parts
from .display import summary_html
from .features import Feature, Point, Segments, Value
from .grid import MAX_DEPTH
from .labels import with_text_names
from .outputs import JOINT_LINKS, Output
from .sparse import dense_table, is_sparse
from .trees import Trees

T = TypeVar("T")

# Few rows are quicker one by one. A block stays in the cache while every tree visits it.
_FEWEST_IN_GROUPS, _BLOCK_ROWS = 128, 4_096

_FEWEST_COMPILED = 5_000  # Smaller tables are not worth the first compilation.
_TYPICAL_SAMPLE = 5_000
_MOST_COPIED = 2_000_000  # Cells.


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A tree ensemble in the user's terms. It is immutable, so threads and visitors share it.

    Attributes
    ----------
    features : tuple of Feature
        In the model's order.
    output_info : tuple of Output
    trees : Trees
    base : ndarray of shape (outputs,)
        The margin before any tree is added.
    name : str
        For display.
    data : DataFrame or None
        Real rows: a column for each feature, then any others that the table had.
    target : str or None
        The column of ``data`` with the real outcomes, where that is known.
    notes : tuple of str
        Plain sentences for the reader: the data's credit, how good the model is, what was
        left out.
    adapt : callable, optional
        Derives the features' columns from a table that has them in another form, such as
        one column per category.
    absent : float or None
        What a sparse matrix's gaps are to the source library: 0, or NaN for missing.

    Examples
    --------
    >>> model = ee.demo()
    >>> model.outputs, model.feature("age").limits
    (('strength',), (1.0, 365.0))
    >>> model.predict(model.data.head(3)).shape
    (3,)
    """

    features: tuple[Feature, ...]
    output_info: tuple[Output, ...]
    trees: Trees
    base: Floats
    name: str = "Model"
    data: pd.DataFrame | None = None
    target: str | None = None
    notes: tuple[str, ...] = ()
    adapt: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    absent: float | None = 0.0

    def __post_init__(self) -> None:
        if len(self._positions) < len(self.features):
            names = pd.Index(self.names)
            twice = listing(names[names.duplicated()].unique())
            raise ModelError(f"The model has several features named {twice}; rename them.")
        if self.base.shape != (len(self.output_info),) or not np.isfinite(self.base).all():
            raise ModelError("The model is damaged: its base score is unusable; save it again.")
        self.base.flags.writeable = False
        self.trees.frozen()

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        # Going through the constructor drops the caches and freezes the arrays again.
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def __repr__(self) -> str:
        return (
            f"<Model {self.name!r}: {self.n_trees} trees, {len(self.features)} features, "
            f"predicts {listing(self.outputs)}>"
        )

    def _repr_html_(self) -> str:
        rows = "no data" if self.data is None else f"{len(self.data):,} real rows"
        size = f"{self.n_trees:,} trees, {len(self.features):,} inputs, {rows}"
        return summary_html(self.name, size, self.features, self.output_info, self.notes)

    @property
    def n_trees(self) -> int:
        return len(self.trees.output)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The features' names."""
        return tuple(feature.name for feature in self.features)

    @property
    def outputs(self) -> tuple[str, ...]:
        """One name for regression and binary models, one per class or target otherwise."""
        return tuple(output.name for output in self.output_info)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    def feature_index(self, name: Hashable) -> int:
        """The position of a named feature."""
        if str(name) not in self._positions:
            raise DataError(f"The model has no feature {name!r}; {suggestion(name, self.names)}")
        return self._positions[str(name)]

    def feature(self, name: Hashable) -> Feature:
        """The feature of that name."""
        return self.features[self.feature_index(name)]

    def output_index(self, output: Hashable | None) -> int:
        """The position of an output, given by name, class label or position."""
        names = self.outputs
        if output is None:
            if len(names) == 1:
                return 0
            raise DataError(f"The model has several outputs; name one of {listing(names)}.")
        if str(output) in names:
            return names.index(str(output))
        if isinstance(output, int | np.integer) and 0 <= output < len(names):
            return int(output)
        raise DataError(f"The model has no output {output!r}; {suggestion(output, names)}")

    def coupled_outputs(self, index: int) -> list[int]:
        """The outputs whose margins decide one output's prediction, itself included."""
        output = self.output_info[index]
        if output.link not in JOINT_LINKS:
            return [index]
        return [i for i, other in enumerate(self.output_info) if other.group == output.group]

    def apply_link(self, margins: Floats) -> Floats:
        """Turn margins of shape (..., outputs) into predictions."""
        predictions = np.empty_like(margins)
        with np.errstate(over="ignore"):
            for index, output in enumerate(self.output_info):
                coupled = self.coupled_outputs(index)
                if coupled[0] == index:
                    together = slice(index, coupled[-1] + 1)
                    predictions[..., together] = output.apply_link(margins[..., together])
        return predictions

    def parse_point(self, point: Mapping[Any, Value] | pd.Series) -> Point:
        """Check a point and return it in the model's order, with plain values.

        A row of the data may be given whole: its other columns are ignored.
        """
        if isinstance(point, pd.DataFrame) and len(point) == 1:
            point = point.astype(object).iloc[0]
        if not isinstance(point, Mapping | pd.Series):
            raise DataError(f"A point is a dict of feature to value, not {type(point).__name__}.")
        given = {str(name): value for name, value in point.items()}
        if self.adapt and not given.keys() >= self._positions.keys():
            adapted = self.adapt(pd.DataFrame([given]))
            if all(name in adapted for name in self.names):
                given = {name: adapted[name].iloc[0] for name in self.names}
        if not isinstance(point, pd.Series):
            for name in given.keys() - self._positions.keys():
                if self.data is None or name not in self.data:
                    self.feature_index(name)
        if absent := [name for name in self.names if name not in given]:
            raise DataError(f"The point has no value for {listing(absent)}; give every feature.")
        return {feature.name: feature.parse(given[feature.name]) for feature in self.features}

    def cell(self, point: Mapping[Any, Value] | pd.Series) -> Segments:
        """The segment of each feature at a point, shape (features,)."""
        return self.locate(self.parse_point(point))

    def locate(self, point: Point) -> Segments:
        """As `cell`, for a point that `parse_point` has already checked."""
        return np.array([f.segment(point[f.name]) for f in self.features], np.int32)

    def cells(self, rows: Any) -> Segments:
        """The cell of each row of a table, shape (rows, features)."""
        if isinstance(rows, Mapping | pd.Series) and not is_sparse(rows):
            return self.cell(rows)[None]  # A table of one row would take ten times as long.
        frame = self.table(rows)
        columns = np.empty((len(self.features), len(frame)), np.int32)
        for index, feature in enumerate(self.features):
            column = frame[feature.name]
            if len(frame) < _FEWEST_COMPILED or not len(feature.cuts):
                columns[index] = feature.segments(column)
                continue
            numbers = np.array(feature.numbers(column))
            count_cuts_reached(feature.cuts, numbers, columns[index])
            if (gaps := np.isnan(numbers)).any():
                columns[index, gaps] = feature.segment(np.nan)
        return np.ascontiguousarray(columns.T)

    def table(self, rows: Any) -> pd.DataFrame:
        """Rows in any form that `predict` takes, as a table with a column for each feature."""
        if is_sparse(rows):
            rows = dense_table(rows, self.absent)
        if isinstance(rows, Mapping | pd.Series):
            rows = [self.parse_point(rows)]
        frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows)
        if isinstance(frame.columns, pd.RangeIndex) and frame.shape[1] == len(self.names):
            return frame.set_axis(self.names, axis=1)
        if self.adapt and not all(name in frame for name in self.names):
            frame = self.adapt(frame)
        frame = with_date_parts(with_text_names(frame), self.names)
        if absent := [name for name in self.names if name not in frame]:
            raise DataError(
                f"The table lacks the model's features {listing(absent)}; "
                f"its columns are {listing(frame.columns)}."
            )
        if twice := self._positions.keys() & set(frame.columns[frame.columns.duplicated()]):
            raise DataError(f"The table has several columns named {listing(twice)}; keep one.")
        return frame

    def margins(self, cells: Segments) -> Floats:
        """The raw sums, shape (rows, outputs), for cells of shape (rows, features)."""
        margins = np.tile(self.base, (len(cells), 1))
        if len(cells) < _FEWEST_IN_GROUPS:
            add_margins(self.trees, np.require(cells, np.int32, ["C", "W"]), margins)
            return margins
        stack = np.empty((MAX_DEPTH + 1, 2), np.int32)
        for rows in blocks(len(cells), _BLOCK_ROWS, "Predicting"):
            add_group_margins(self.trees, *by_column(cells[rows]), stack, margins[rows])
        return margins

    def predict(self, rows: Any) -> Floats:
        """Predict as the source library does; probabilities for classifiers.

        Parameters
        ----------
        rows : DataFrame, 2-D array, sparse matrix, point or list of points
            Columns are matched by name; an array's are taken in the model's order.

        Returns
        -------
        ndarray of shape (rows,) or (rows, outputs)
        """
        predictions = self.apply_link(self.margins(self.cells(rows)))
        return predictions[:, 0] if len(self.output_info) == 1 else predictions

    def with_data(self, rows: pd.DataFrame) -> Self:
        """This model with real rows, which also set each feature's range."""
        frame = self.table(rows)
        if frame.empty:
            raise DataError("The table has no rows; give one with data, or none.")
        others = [name for name in frame.columns.unique() if name not in self._positions]
        frame = frame[[*self.names, *others]].reset_index(drop=True)
        # pandas copies on writing anyway. A copy now joins the columns, so rows are read faster.
        frame = frame.copy(deep=frame.size <= _MOST_COPIED)
        features = tuple(feature.fitted_to(frame[feature.name]) for feature in self.features)
        for feature in features:  # Rows that do not fit are refused now rather than later.
            if feature.levels or not feature.accepts_missing:
                feature.segments(frame[feature.name].drop_duplicates())
        return replace(self, features=features, data=frame)

    def sample_cells(self, most: int) -> tuple[slice, Segments]:
        """At most so many evenly spread rows of the data, and their cells. Do not modify them."""
        data = self.require_data("This")
        rows = slice(None, None, -(-len(data) // most))
        if rows.step == 1 or "data_cells" in self.__dict__:
            return rows, self.data_cells[rows]
        return rows, self.cells(data.iloc[rows])

    @cached_property
    def data_cells(self) -> Segments:
        """The cell of each data row, shape (rows, features). Do not modify it."""
        return self.cells(self.require_data("This"))

    def require_data(self, purpose: str) -> pd.DataFrame:
        """The data, or an error that says what needs it."""
        if self.data is None:
            raise DataError(f"{purpose} needs real rows; load the model with its data.")
        return self.data

    def may_be_missing(self, index: int) -> bool:
        """Whether a feature may be missing, unless the data shows that it never is."""
        feature = self.features[index]
        return feature.accepts_missing and self.derived(
            ("lacks values", index),
            lambda: self.data is None or bool(self.data[feature.name].isna().any()),
        )

    def row(self, index: int) -> Point:
        """The point in one row of the data, counted from 0."""
        data = self.require_data("Picking a row")
        if not 0 <= index < len(data):
            raise DataError(f"There is no row {index}; choose from 0 to {len(data) - 1}.")
        return self.parse_point(data.iloc[index : index + 1])

    @cached_property
    def typical_row(self) -> int:
        """The data row closest to every column's median or commonest label."""
        data = self.require_data("Picking a row")
        picked, cells = self.sample_cells(_TYPICAL_SAMPLE)
        rows = np.arange(len(data))[picked]
        distance = np.zeros(len(rows))
        for feature, segments in zip(self.features, cells.T, strict=True):
            shares = np.bincount(segments, minlength=feature.n_segments) / len(rows)
            oddness = (
                0.5 - shares / 2 if feature.levels else abs(shares.cumsum() - shares / 2 - 0.5)
            )
            oddness[-1] = 1 - shares[-1]
            distance += oddness[segments] ** 2
        return int(rows[distance.argmin()])

    def typical_point(self) -> Point:
        """Where exploring starts: a typical real row or, without data, the middle segments."""
        return dict(self._typical_point)

    @cached_property
    def _typical_point(self) -> Point:
        if self.data is not None:
            return self.row(self.typical_row)
        return {
            f.name: f.parse(f.values[0 if f.levels else f.n_values // 2]) for f in self.features
        }

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides a prediction; data and display names are left out."""
        digest = hashlib.sha256()
        links = [(output.link, output.group) for output in self.output_info]
        digest.update(repr((links, [(f.name, f.levels) for f in self.features])).encode())
        for array in (self.base, *self.trees, *(feature.cuts for feature in self.features)):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something from this model once, for all threads, and keep it with the model."""
        entry = self.__dict__.setdefault("_derived", {}).setdefault(key, [threading.RLock()])
        with entry[0]:
            if len(entry) == 1:
                entry.append(compute())
        return entry[1]
