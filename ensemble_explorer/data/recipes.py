"""What a trained model's file remembers beyond the trees, in an XGBoost attribute.

Training writes it and importers read it, so the format lives below both.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any
from urllib.parse import quote, unquote

from ..model.ensemble import Model
from ..model.features import Feature, Value
from ..model.held_out import HeldOut
from ..model.outputs import LINKS, Link, Output
from ..support.errors import ModelError
from .descriptions import VERSION, describe

ATTRIBUTE = "ensemble_explorer"


@dataclass(frozen=True)
class Target:
    """One column that a model was trained to predict. ``classes`` is empty for numbers."""

    held_out: HeldOut
    link: Link
    classes: list[Value]


def recipe_text(
    columns: dict[str, list[Value]],
    targets: Sequence[Target],
    codes: Mapping[str, list[str]],
    description: dict[str, Any],
) -> str:
    """The attribute's value.

    ``columns`` has each feature's real name and labels, since XGBoost cannot store all of them.
    ``codes`` are the options ``missing`` and ``real`` with which the table was read.
    """
    recipe = {"version": VERSION, **description, "columns": columns, "codes": codes}
    recipe["targets"] = [asdict(target) for target in targets]
    if len(targets) == 1:
        recipe["target"] = targets[0].held_out.target
        recipe |= {"classes": targets[0].classes} if targets[0].classes else {}
    # XGBoost's JSON writer garbles some backslashes, so none is left.
    return quote(json.dumps(recipe), safe=' "{}[]:,')


def remembered_options(text: str | None) -> dict[str, Any]:
    """Defaults for `read_table`, with which the table that a model learned from reads as it did."""
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        recipe = json.loads(unquote(text or ""))
        # Release 0.1 asked no questions and kept no answers.
        if "codes" not in recipe:
            return {"strict": False}
        codes = recipe["codes"]
        return {option: codes[option] for option in ("missing", "real") if codes.get(option)}
    return {}


def remembered_classes(text: str | None) -> list[Feature]:
    """The targets that had classes, so that `read_table` keeps those as labels."""
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        recipe = json.loads(unquote(text or ""))
        classes = {t["held_out"]["target"]: t["classes"] for t in recipe.get("targets", ())}
        classes = classes or {recipe["target"]: recipe["classes"]}
        labelled = {name: own for name, own in classes.items() if {*own} - {"False", "True"}}
        return [Feature(name, levels=tuple(own)) for name, own in labelled.items()]
    return []


def restore(model: Model, text: str) -> Model:
    """Give a model the names, labels, errors and notes that it was trained with."""
    try:
        description = json.loads(unquote(text))
        features = []
        for feature, (name, levels) in zip(
            model.features, description.pop("columns").items(), strict=True
        ):
            if len(set(levels)) != len(feature.levels):
                raise ValueError(name)
            features.append(replace(feature, name=name, levels=tuple(levels)))
        # Release 0.1 wrote neither of these.
        description.pop("codes", None)
        targets = [_target(**entry) for entry in description.pop("targets", ())]
        model = _with_targets(replace(model, features=tuple(features)), targets)
    except ValueError, TypeError, KeyError, AttributeError, RecursionError:
        raise ModelError(
            f"The model's {ATTRIBUTE!r} attribute does not fit its trees; train it again."
        ) from None
    return describe(model, description)


def _target(held_out: dict[str, Any], link: Link, classes: list[Value]) -> Target:
    record = HeldOut(**held_out)
    figures = [value for key, value in held_out.items() if key not in ("target", "scheme")]
    is_whole = record.rows and all(isinstance(value, float | int | None) for value in figures)
    if not (is_whole and link in LINKS and isinstance(record.target, str)):
        raise ValueError(record.target)
    return Target(record, link, list(classes))


def _with_targets(model: Model, targets: list[Target]) -> Model:
    if len(targets) < 2:
        record = targets[0].held_out if targets else None
        return replace(
            model, output_info=tuple(replace(o, held_out=record) for o in model.output_info)
        )
    outputs = [output for group, target in enumerate(targets) for output in _outputs(target, group)]
    if len(outputs) != len(model.output_info):
        raise ValueError(len(outputs))
    return replace(model, output_info=tuple(outputs), target=targets[0].held_out.target)


def _outputs(target: Target, group: int) -> list[Output]:
    """The outputs of one of several targets, named as `combine` names them."""
    name, classes = target.held_out.target, target.classes
    output = Output(name, target.link, bool(classes), group, column=name, held_out=target.held_out)
    if len(classes) == 2:
        return [replace(output, label=f"{name} = {classes[1]}", level=classes[1])]
    return [
        replace(output, name=f"{name}: {level}", label=f"{name} = {level}", level=level)
        for level in classes
    ] or [output]
