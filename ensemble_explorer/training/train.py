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
    target: str | Iterable[str],
    *,
    exclude: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    raises: str | Iterable[str] = (),
    lowers: str | Iterable[str] = (),
    group: str | None = None,
    time: str | None = None,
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
    target : str or iterable of str
        The columns to predict. None of them is an input.
    exclude : str or iterable of str
        Columns not to learn from.
    keep : str or iterable of str
        Columns to learn from although they look like identifiers, or restate the target.
    raises, lowers : str or iterable of str
        Inputs more of which can only raise, or only lower, the outcome. ``"input=target"``
        says so for one of several targets.
    group, time : str, optional
        For the stated error: the column whose equal values are held out together, or the one by
        which later rows are tested on earlier ones. By default both are found from the data.
    task : {"regression", "classification"}, optional
        By default, as each target's values suggest.
    save : path, optional
        A .json or .ubj file for the model: an ordinary XGBoost file, which `load` opens with
        the same table.
    name : str, optional
        For display; by default the table's file name.
    table_options : mapping, optional
        For `read_table`.
    cancel : threading.Event, optional
        Setting it ends training with an error.

    Returns
    -------
    Model
        Each of its ``output_info`` has the error on unseen rows as ``held_out``.

    Examples
    --------
    >>> model = ee.train(ee.demo("penguins").data, "body_mass", raises="flipper_length")
    >>> model.output_info[0].held_out.mae < 300
    True
    """
    file_format = "json" if save is None else Path(save).suffix.lower().removeprefix(".")
    if file_format not in ("json", "ubj"):
        raise ModelError(f"Cannot save the model as {save}; end the name in .json or .ubj.")
    with waiting("Preparing the table"):
        from .fitting import Wishes, fit_booster

        wishes = Wishes(
            targets=_names(target),
            exclude=_names(exclude),
            keep=_names(keep),
            raises=_names(raises),
            lowers=_names(lowers),
            task=task,
            group=group,
            time=time,
            cancel=cancel,
        )
        if not isinstance(table, pd.DataFrame):
            path, table = table, read_table(table, **(table_options or {}))
            name = name or Path(path).stem
        table = table.rename(columns=str)
        booster = fit_booster(table, wishes)
    model = load(booster, table)
    if save is not None:
        write_atomically(save, bytes(booster.save_raw(file_format)))
    targets = dict.fromkeys(
        output.held_out.target for output in model.output_info if output.held_out
    )
    return replace(model, name=name or " and ".join(targets))


def _names(names: Any) -> list[str]:
    return [*map(str, names if pd.api.types.is_list_like(names) else [names])]
