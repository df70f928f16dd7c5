"""What a trained model's file remembers beyond the trees, in an XGBoost attribute."""

import json
from dataclasses import replace
from typing import Any
from urllib.parse import quote, unquote

from ..model.ensemble import Model
from ..model.features import Value
from ..support.errors import ModelError
from .descriptions import VERSION, describe

ATTRIBUTE = "ensemble_explorer"


def recipe_text(columns: dict[str, list[Value]], description: dict[str, Any]) -> str:
    """The attribute's value.

    ``columns`` has each feature's real name and labels, since XGBoost cannot store all of them.
    """
    text = json.dumps({"version": VERSION, **description, "columns": columns})
    # XGBoost's JSON writer garbles some backslashes, so none is left.
    return quote(text, safe=' "{}[]:,')


def restore(model: Model, text: str) -> Model:
    """Give a model the names, labels and notes that it was trained with."""
    try:
        description = json.loads(unquote(text))
        features = []
        for feature, (name, levels) in zip(
            model.features, description.pop("columns").items(), strict=True
        ):
            if len(set(levels)) != len(feature.levels):
                raise ValueError(name)
            features.append(replace(feature, name=name, levels=tuple(levels)))
    except ValueError, TypeError, KeyError, AttributeError, RecursionError:
        raise ModelError(
            f"The model's {ATTRIBUTE!r} attribute does not fit its trees; train it again."
        ) from None
    return describe(replace(model, features=tuple(features)), description)
