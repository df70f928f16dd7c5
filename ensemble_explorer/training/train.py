"""Getting a model from a table alone."""

import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.tables import read_table
from ..importers.loading import load
from ..model.ensemble import Model
from ..support.errors import ModelError
from ..support.files import write_atomically
from ..support.progress import waiting


def train(
    table: pd.DataFrame | str | os.PathLike[str],
    target: str,
    *,
    exclude: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    task: str | None = None,
    save: str | os.PathLike[str] | None = None,
    name: str | None = None,
    table_options: Mapping[str, Any] | None = None,
    cancel: threading.Event | None = None,
) -> Model:
    """Fit an XGBoost model to a table. Its ``notes`` say how good it is and what was left out.

    Parameters
    ----------
    table : DataFrame or path
    target : str
        The column to predict.
    exclude : str or iterable of str
        Columns not to learn from.
    keep : str or iterable of str
        Columns to learn from although they look like identifiers, or restate the target.
    task : {"regression", "classification"}, optional
        By default, as the target's values suggest.
    save : path, optional
        A .json or .ubj file for the model: an ordinary XGBoost file, which `load` opens with
        the same table.
    name : str, optional
        For display; by default the table's file name.
    table_options : mapping, optional
        For `read_table`.
    cancel : threading.Event, optional
        Setting it ends training with an error.
    """
    file_format = "json" if save is None else Path(save).suffix.lower().removeprefix(".")
    if file_format not in ("json", "ubj"):
        raise ModelError(f"Cannot save the model as {save}; end the name in .json or .ubj.")
    with waiting("Preparing the table"):
        from .boosting import fit_booster

        if not isinstance(table, pd.DataFrame):
            path, table = table, read_table(table, **(table_options or {}))
            name = name or Path(path).stem
        table = table.rename(columns=str)
        booster = fit_booster(
            table, target, exclude=_names(exclude), keep=_names(keep), task=task, cancel=cancel
        )
    model = load(booster, table)
    if save is not None:
        write_atomically(save, bytes(booster.save_raw(file_format)))
    return replace(model, name=name or str(model.target))


def _names(names: str | Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names
