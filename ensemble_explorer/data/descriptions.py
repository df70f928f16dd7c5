"""The description file: display names, units, ranges, labels, steps, tolerances and prices."""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from ..model.ensemble import Model
from ..model.features import Feature, Value
from ..model.outputs import Output
from ..model.prices import price_of
from ..model.tolerances import tolerance_of
from ..support.errors import ConstraintError, DataError, listing, suggestion

VERSION = 1

_MODEL_KEYS = {
    "version": int,
    "name": str,
    "target": str,
    "classes": list,
    "notes": list,
    "features": Mapping,
    "outputs": Mapping,
}
_OUTPUT_KEYS = {"label": str, "unit": str}
_FEATURE_KEYS: dict[str, Any] = _OUTPUT_KEYS | {"range": list, "values": Mapping}
_DECISION_KEYS = ("step", "tolerance", "price")
_FEATURE_KEYS |= dict.fromkeys(_DECISION_KEYS, object)
_KINDS = {int: "a whole number", str: "text in quotes", list: "a list", Mapping: "a table"}


def describe(model: Model, description: str | PathLike[str] | Mapping[str, Any]) -> Model:
    """Give a model readable names, units, ranges and labels. No prediction changes.

    Parameters
    ----------
    model : Model
    description : path or mapping
        A TOML file, or its contents; see docs/descriptions.md.
    """
    entries = description if isinstance(description, Mapping) else _read(Path(description))
    if isinstance(entries.get("version"), int) and entries["version"] != VERSION:
        raise DataError(
            f"The description has version {entries['version']!r}, but this release reads "
            f"version {VERSION}; upgrade Ensemble Explorer."
        )
    _check(entries, _MODEL_KEYS, "The description")
    target = entries.get("target", model.target)
    if "target" in entries and model.data is not None and target not in model.data:
        # A table of new cases has no outcomes yet; the description still holds for it.
        target = model.target
    model = replace(
        model,
        name=entries.get("name", model.name),
        target=target,
        output_info=_named_outputs(model, entries.get("target"), entries.get("classes")),
        notes=tuple(dict.fromkeys([*map(str, entries.get("notes", ())), *model.notes])),
    )
    features, outputs = list(model.features), list(model.output_info)
    for name, entry in entries.get("features", {}).items():
        index = model.feature_index(name)
        features[index] = _described_feature(features[index], entry)
    for name, entry in entries.get("outputs", {}).items():
        _check(entry, _OUTPUT_KEYS, f"The description of {name!r}")
        index = 0 if len(outputs) == 1 else model.output_index(name)
        outputs[index] = replace(outputs[index], **entry)
    return replace(model, features=tuple(features), output_info=tuple(outputs))


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise DataError(f"Cannot open {path}: {error.strerror}; check the path.") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path.name} is not valid TOML in UTF-8: {error}; correct it.") from None


def _check(entry: Any, kinds: Mapping[str, Any], where: str) -> None:
    if not isinstance(entry, Mapping):
        raise DataError(f"{where} must be a table with keys from {listing(kinds)}.")
    for key, value in entry.items():
        if key not in kinds:
            raise DataError(f"{where} has an unknown key {key!r}; {suggestion(key, kinds)}")
        if not isinstance(list(value) if isinstance(value, tuple) else value, kinds[key]):
            raise DataError(f"{where} has {key} = {value!r}; make it {_KINDS[kinds[key]]}.")


def _named_outputs(
    model: Model, target: str | None, classes: list[Value] | None
) -> tuple[Output, ...]:
    outputs = model.output_info
    if classes is not None:
        expected = max(2, len(outputs))
        if len(classes) != expected or len(set(map(str, classes))) != expected:
            raise DataError(
                f"The description lists the classes {listing(classes)}; list {expected} "
                "different ones, in the model's order."
            )
    if len(outputs) == 1:
        name = target or outputs[0].name
        label = f"{name} = {classes[1]}" if classes else outputs[0].label
        level = classes[1] if classes else outputs[0].level
        return (replace(outputs[0], name=name, label=label, level=level),)
    if classes is None:
        return outputs
    return tuple(
        replace(output, name=str(name), level=name)
        for output, name in zip(outputs, classes, strict=True)
    )


def _described_feature(feature: Feature, entry: Mapping[str, Any]) -> Feature:
    _check(entry, _FEATURE_KEYS, f"The description of {feature.name!r}")
    labels = {feature.parse(code): str(text) for code, text in entry.get("values", {}).items()}
    return replace(
        feature,
        label=entry.get("label", feature.label),
        unit=entry.get("unit", feature.unit),
        limits=_limits(feature, entry["range"]) if "range" in entry else feature.limits,
        value_labels={**feature.value_labels, **labels},
        **_decisions(feature, entry),
    )


def _require_number(feature: Feature, key: str) -> None:
    if feature.levels:
        raise DataError(f"{feature.name!r} is a category, so it has no {key}; remove that key.")


def _decisions(feature: Feature, entry: Mapping[str, Any]) -> dict[str, Any]:
    """The step, tolerance and price, checked as a query's are, and kept in the file's form."""
    given = {key: entry[key] for key in _DECISION_KEYS if key in entry}
    try:
        if "step" in given:
            _require_number(feature, "step")
            step = given["step"]
            if isinstance(step, bool) or not (
                isinstance(step, Real) and 0 < float(step) < math.inf
            ):
                raise DataError(f"The step of {feature.name!r} is {step!r}; make it above 0.")
        if "tolerance" in given:
            tolerance_of(feature, given["tolerance"])
        if "price" in given:
            price_of(feature, given["price"])
    except ConstraintError as error:
        raise DataError(str(error)) from None
    return {
        key: dict(value) if isinstance(value, Mapping) else value for key, value in given.items()
    }


def _limits(feature: Feature, ends: list[Any]) -> tuple[float, float]:
    _require_number(feature, "range")
    match ends:
        case [int() | float() as low, int() | float() as high] if (
            -math.inf < low <= high < math.inf
        ):
            return float(low), float(high)
    raise DataError(f"The range of {feature.name!r} is {ends!r}; write it as [lowest, highest].")
