"""What really happened in each row, on the scale of a model's predictions."""

import re

import numpy as np
import pandas as pd

from ..support.numbers import Floats
from .ensemble import Model
from .features import Value
from .labels import label_key
from .outputs import OUTCOME_SCALES, SPREADS

# How importers name the classes of a model that answers several questions.
_OF_SEVERAL = re.compile(r"label \d+|target \d+: .*")


def outcomes_of(model: Model, output: int, rows: pd.DataFrame | None = None) -> Floats | None:
    """The real outcome of one output, shape (rows,), or None if the rows have none.

    It is 0 or 1 for a class, and NaN where it is missing. ``rows`` are the model's by default.
    """
    rows = model.data if rows is None else rows
    name = outcome_column(model, output)
    if name is None or not isinstance(rows, pd.DataFrame) or name not in rows.columns.map(str):
        return None
    column = rows.iloc[:, list(rows.columns.map(str)).index(name)]
    codes, labels = pd.factorize(column)
    if model.output_info[output].probability:
        level = outcome_level(model, output, column)
        if level is None:
            return None
        numbers = np.array([label_key(label) == label_key(level) for label in labels], np.float64)
    else:
        numbers = pd.to_numeric(pd.Series(labels), errors="coerce").to_numpy(np.float64)
        if scale := model.output_info[output].scale:
            with np.errstate(all="ignore"):
                numbers = OUTCOME_SCALES[scale](numbers)
    outcomes = np.append(np.where(np.isfinite(numbers), numbers, np.nan), np.nan)[codes]
    return None if np.isnan(outcomes).all() else outcomes


def outcome_column(model: Model, output: int) -> str | None:
    """The name of the column that holds an output's real outcomes, where that is known."""
    outputs = model.output_info
    if any(other.column for other in outputs) or outputs[0].group != outputs[-1].group:
        return outputs[output].column
    is_one_question = (
        len(outputs) == 1
        or all(other.probability and not _OF_SEVERAL.fullmatch(other.name) for other in outputs)
        or outputs[0].name.startswith("quantile")
        or outputs[-1].name in SPREADS
    )
    return model.target if is_one_question and outputs[output].name not in SPREADS else None


def outcome_level(model: Model, output: int, column: pd.Series) -> Value | None:
    """The label by which a column of outcomes names an output's class, if it has one."""
    info = model.output_info[output]
    if info.level is not None:
        return info.level
    if model.data is not None and column.name in model.data:
        column = model.data[column.name]  # Other rows may lack some of the classes.
    keys = {label_key(label) for label in column.dropna().unique()}
    siblings = [i for i, other in enumerate(model.output_info) if other.group == info.group]
    if len(siblings) > 1:
        if keys & {label_key(model.outputs[i]) for i in siblings}:
            return info.name
        return None
    shown = info.label.partition(" = ")[2]
    for level in (shown, info.name):
        if level and label_key(level) in keys:
            return level
    if keys <= {0.0, 1.0}:
        return 1
    return (shown or None) if len(keys) == 1 else None
