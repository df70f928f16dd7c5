"""Telling the user of a table that fits its model only in an unexpected way."""

import warnings
from dataclasses import replace
from pathlib import Path

from ...model.ensemble import Model

_PACKAGE = str(Path(__file__).parents[2])


class TableWarning(UserWarning):
    """A table may not be what its model was trained on."""


def with_doubt(model: Model, note: str) -> Model:
    """The model with one more note. It is a warning too, since programs do not read notes."""
    warnings.warn(note, TableWarning, skip_file_prefixes=(_PACKAGE,))
    return model if note in model.notes else replace(model, notes=(*model.notes, note))
