"""The description file: display names, units, ranges, labels, steps, tolerances and prices."""

import math
import re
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
from ..support.errors import DataError, listing, suggestion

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
_FEATURE_KEYS = _OUTPUT_KEYS | {"range": list, "values": Mapping}
_FEATURE_KEYS |= dict.fromkeys(("step", "tolerance", "price"), object)
_PRICE_KEYS = ("up", "down", "fixed")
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
        step=_step(feature, entry["step"]) if "step" in entry else feature.step,
        price=_price(feature, entry["price"]) if "price" in entry else feature.price,
        tolerance=(
            _tolerance(feature, entry["tolerance"]) if "tolerance" in entry else feature.tolerance
        ),
    )


def _is_amount(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf


def _require_number(feature: Feature, key: str) -> None:
    if feature.levels:
        raise DataError(f"{feature.name!r} is a category, so it has no {key}; remove that key.")


def _step(feature: Feature, step: Any) -> float:
    _require_number(feature, "step")
    if not (_is_amount(step) and step > 0):
        raise DataError(f"The step of {feature.name!r} is {step!r}; make it a number above 0.")
    return float(step)


def _tolerance(feature: Feature, tolerance: Any) -> float | str:
    _require_number(feature, "tolerance")
    if _is_amount(tolerance):
        return float(tolerance)
    if percent := re.fullmatch(r"\s*±?\s*([0-9]*\.?[0-9]+)\s*%\s*", str(tolerance)):
        return f"{percent[1]}%"
    raise DataError(
        f"The tolerance of {feature.name!r} is {tolerance!r}; make it a number from 0 up, "
        'or a percentage in quotes, such as "2%".'
    )


def _price(feature: Feature, price: Any) -> float | dict[Value, float]:
    if isinstance(price, Mapping):
        return {_priced(feature, key): _amount(feature, cost) for key, cost in price.items()}
    return _amount(feature, price)


def _amount(feature: Feature, price: Any) -> float:
    if not _is_amount(price):
        raise DataError(f"A price of {feature.name!r} is {price!r}; make it a number from 0 up.")
    return float(price)


def _priced(feature: Feature, key: Any) -> Value:
    """What a key of a table of prices stands for. TOML's keys are text, even for coded levels."""
    choices: dict[str, Value] = (
        {"fixed": "fixed"} if feature.levels else {k: k for k in _PRICE_KEYS}
    )
    choices |= {str(level): level for level in feature.levels}
    if str(key) not in choices:
        raise DataError(
            f"The price of {feature.name!r} has an unknown key {key!r}; {suggestion(key, choices)}"
        )
    return choices[str(key)]


def _limits(feature: Feature, ends: list[Any]) -> tuple[float, float]:
    _require_number(feature, "range")
    match ends:
        case [int() | float() as low, int() | float() as high] if (
            -math.inf < low <= high < math.inf
        ):
            return float(low), float(high)
    raise DataError(f"The range of {feature.name!r} is {ends!r}; write it as [lowest, highest].")
