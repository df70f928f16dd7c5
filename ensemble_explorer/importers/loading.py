"""`load`: from whatever a user has to a model in their own terms."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.dates import with_date_parts
from ..data.descriptions import describe
from ..data.recipes import restore
from ..data.tables import read_table
from ..errors import ModelError
from ..model.ensemble import Model
from . import xgboost
from .imported import Imported, distrusting
from .ubjson import parse_ubjson

MODEL_SUFFIXES = (".json", ".ubj", ".txt", ".cbm", ".skops", ".model", ".bst", ".xgb", ".lgb")
PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")


def load(
    source: Any,
    data: Any = None,
    *,
    target: str | None = None,
    description: Any = None,
    allow_pickle: bool = False,
) -> Model:
    """Open a tree ensemble."""
    data = read_table(data) if isinstance(data, str | os.PathLike) else data
    table = None if data is None else pd.DataFrame(data).rename(columns=str)
    if isinstance(source, Model):
        imported = Imported(source)
    elif isinstance(source, str | os.PathLike):
        try:
            content = Path(source).read_bytes()
        except OSError as error:
            raise ModelError(f"Cannot read {os.fspath(source)!r}: {error.strerror}.") from None
        with distrusting("XGBoost"):
            document = parse_ubjson(content) if content[:2] == b"{L" else json.loads(content)
        imported = xgboost.read_document(document, table)
        imported = replace(imported, model=replace(imported.model, name=Path(source).stem))
    else:
        imported = xgboost.read_live(source, table)
    model = restore(imported.model, imported.recipe) if imported.recipe else imported.model
    if data is not None:
        model = model.with_data(with_date_parts(pd.DataFrame(data), model.names))
    model = replace(model, target=target) if target else model
    return model if description is None else describe(model, description)
