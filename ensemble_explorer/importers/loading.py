"""`load`: from whatever a user has to a model in their own terms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.descriptions import describe
from ..data.recipes import restore
from ..data.tables import read_table
from ..model.ensemble import Model
from ..model.features import Feature
from ..support.errors import DataError
from ..support.progress import waiting
from .checking import check_against_source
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
        From XGBoost, LightGBM, scikit-learn or CatBoost; see docs/models.md.
    data : DataFrame, array or path, optional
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
    """
    options = table_options or {}
    as_read = cache(lambda: _table(data, (), options))
    target = None if target is None else str(target)

    def peek() -> pd.DataFrame | None:
        return None if data is None else as_read().drop(columns=[target], errors="ignore")

    with waiting("Opening the model") as advance:
        if isinstance(source, str | PathLike):
            imported = read_file(Path(source).expanduser(), peek, allow_pickle=allow_pickle)
        else:
            imported = read_object(source, peek)
        advance(0.2)
        check_against_source(imported)
        if imported.recipe is not None:
            imported = replace(imported, model=restore(imported.model, imported.recipe), named=True)
        if data is not None:
            if imported.underscored:
                imported = with_spaces(imported, as_read().columns)
            # A file's "None" or "007" is a label if the model says so.
            features = imported.model.features
            has_text = any(isinstance(level, str) for f in features for level in f.levels[:1])
            table = _table(data, features, options) if has_text else as_read()
            advance(0.7)
            model = with_table(imported, table, target)
            if model.target not in table.columns:  # New cases have no outcomes yet.
                model = replace(model, target=None)
        else:
            model = source if isinstance(source, Model) else without_table(imported)
        advance(0.95)
        model = with_target(model, target)
    return with_class_titles(model if description is None else describe(model, description))


def _table(data: Any, features: Sequence[Feature], options: Mapping[str, Any]) -> pd.DataFrame:
    if isinstance(data, str | PathLike):
        return read_table(data, features=features, **options)
    if hasattr(data, "toarray"):
        raise DataError("A sparse matrix's gaps may be zeros or missing; give a dense table.")
    try:
        if not isinstance(data, pd.DataFrame):
            data = data.to_pandas() if hasattr(data, "to_pandas") else data  # Polars and Arrow.
            data = pd.DataFrame(data).infer_objects()
    except ValueError, TypeError:
        raise DataError(f"The data is a {type(data).__name__}; give a table or a path.") from None
    return data.rename(columns=str)
