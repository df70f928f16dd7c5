"""`load`: from whatever a user has to a model in their own terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.descriptions import describe
from ..data.recipes import remembered_classes, remembered_options, restore
from ..data.tables import StartedFile, read_table
from ..model.ensemble import Model
from ..model.features import Feature
from ..model.labels import with_text_names
from ..model.sparse import dense_table, is_sparse
from ..support.errors import DataError
from ..support.progress import waiting
from .checking import check_sparse_rows, check_thresholds
from .imported import Imported
from .matching.codes import with_checked_codes
from .matching.originals import expected_originals, has_labels
from .matching.scales import with_checked_scales
from .matching.tables import with_spaces, with_table, without_table
from .matching.targets import with_class_titles, with_target
from .sources import MODEL_SUFFIXES as MODEL_SUFFIXES
from .sources import PICKLE_SUFFIXES as PICKLE_SUFFIXES
from .sources import read_file, read_object


def load(
    source: Any,
    data: Any = None,
    *,
    target: str | None = None,
    description: str | PathLike[str] | Mapping[str, Any] | None = None,
    allow_pickle: bool = False,
    table_options: Mapping[str, Any] | None = None,
) -> Model:
    """Open a tree ensemble, exactly or not at all.

    Parameters
    ----------
    source : fitted model, pipeline or path
        From XGBoost, LightGBM, scikit-learn or CatBoost, or MLflow's folder for one; see
        docs/models.md.
    data : DataFrame, array, sparse matrix or path, optional
        Real rows. Columns are matched by name, in any order, and extra ones are ignored.
    target : str, optional
        The column of real outcomes. By default, the extra column that the model predicts well.
    description : path or mapping, optional
        Display names, units, ranges and labels for coded values.
    allow_pickle : bool
        Open pickle and joblib files, which run code when they are loaded.
    table_options : mapping, optional
        Arguments for `read_table`, where ``data`` is a path.

    Returns
    -------
    Model

    Raises
    ------
    ExplorerError
        If the model is damaged or cannot be reproduced exactly, or the data does not fit it.

    Warns
    -----
    UserWarning
        If the data may not be what the model was trained on. The model's ``notes`` say so too.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> rows = pd.DataFrame({"heat": [10, 20, 30], "yield": [1.0, 4.0, 2.0]})
    >>> tree = DecisionTreeRegressor().fit(rows[["heat"]], rows["yield"])
    >>> model = ee.load(tree, rows, target="yield")
    >>> model.outputs, model.predict({"heat": 21}).tolist()
    (('yield',), [4.0])
    """
    target = None if target is None else str(target)
    with waiting("Opening the model") as advance:
        if isinstance(data, str | PathLike):
            data = StartedFile(data, table_options or {})
        rows = _Rows(data, table_options or {}, target)
        if isinstance(source, str | PathLike):
            imported = read_file(Path(source).expanduser(), rows.peek, allow_pickle=allow_pickle)
        else:
            imported = read_object(source, rows.peek)
        advance(0.2)
        check_thresholds(imported)
        if (recipe := imported.recipe) is not None:
            restored = restore(imported.model, recipe)
            imported = replace(imported, model=restored, named=True, borrowed=(), predict=None)
            options = {**remembered_options(recipe), **rows.options}
            rows = replace(rows, options=options, classes=remembered_classes(recipe))
        if data is None:
            model = source if isinstance(source, Model) else without_table(imported)
            model = with_target(model, target)
        else:
            model = _with_rows(imported, rows, target)
    return with_class_titles(model if description is None else describe(model, description))


def _with_rows(imported: Imported, rows: _Rows, target: str | None) -> Model:
    table = rows.table_for(imported.model)
    if imported.underscored:
        table = table.rename(columns=table.attrs.get("respelt", {}))
        imported = with_spaces(imported, table.columns)
    has_gaps = is_sparse(rows.data) and not _stores_zeros(rows.data)
    model = with_table(imported, table, target, is_sparse=has_gaps)
    if is_sparse(rows.data):
        check_sparse_rows(imported, model, rows.data)
    model = replace(
        model,
        target=model.target if model.target in table else None,  # New cases have no outcomes yet.
        notes=tuple(dict.fromkeys([*model.notes, *table.attrs.get("notes", ())])),
    )
    model = with_target(with_checked_scales(model), target)
    for name in imported.borrowed:
        model = with_checked_codes(model, name)
    return model


def _stores_zeros(matrix: Any) -> bool:
    return bool((matrix.tocoo().data == 0).any())


@dataclass(frozen=True)
class _Rows:
    """The user's data, read no more often than needed."""

    data: Any
    options: Mapping[str, Any]
    target: str | None
    classes: Sequence[Feature] = ()

    @cached_property
    def as_read(self) -> pd.DataFrame:
        data = self.data
        if isinstance(data, str | PathLike):
            # Questions and warnings wait for the reading that knows the model.
            return read_table(data, **{**self.options, "strict": False})
        if is_sparse(data):
            return dense_table(data, 0.0).rename(columns=str)
        try:
            if not isinstance(data, pd.DataFrame):
                data = data.to_pandas() if hasattr(data, "to_pandas") else data  # Polars and Arrow.
                data = pd.DataFrame(data).infer_objects()
        except ValueError, TypeError:
            raise DataError(
                f"The data is a {type(data).__name__}; give a table or a path."
            ) from None
        return with_text_names(data)

    def peek(self) -> pd.DataFrame | None:
        return (
            None if self.data is None else self.as_read.drop(columns=[self.target], errors="ignore")
        )

    def table_for(self, model: Model) -> pd.DataFrame:
        if is_sparse(self.data) and (model.absent is None or _stores_zeros(self.data)):
            return dense_table(self.data, model.absent).rename(columns=str)
        if isinstance(self.data, str | PathLike):
            # A file's "None" or "007" is a label if the model says so.
            originals = [f for f in expected_originals(model) if f.name != self.target]
            table = self._read([*model.features, *originals])
            # `sold_year` only looks like a dummy of `sold`, which is then no column of labels.
            real = [f for f in originals if f.name not in table or has_labels(table[f.name], f)]
            return table if len(real) == len(originals) else self._read([*model.features, *real])
        return self.as_read

    def _read(self, features: Sequence[Feature]) -> pd.DataFrame:
        return read_table(self.data, features=[*features, *self.classes], **self.options)
