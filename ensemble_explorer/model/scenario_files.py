"""Scenarios as versioned JSON: in files, and compressed in a page's address."""

import base64
import json
import math
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..support.errors import DataError, listing, suggestion
from ..support.files import write_atomically
from .constraints import Constraints
from .ensemble import Model
from .features import is_missing
from .query import Query
from .scenarios import MAX_SCENARIOS, Scenario, checked_scenarios

FORMAT = "ensemble-explorer scenarios"
VERSION = 2
MAX_BYTES = 5_000_000

Document = dict[str, Any]


def save_scenarios(
    path: str | PathLike[str], model: Model, scenarios: Scenario | Iterable[Scenario]
) -> None:
    """Write scenarios to a JSON file, whole or not at all.

    Examples
    --------
    >>> model = ee.demo()
    >>> ee.save_scenarios("mixes.json", model, [ee.Scenario("Today", model.row(7))])
    """
    write_atomically(path, file_text(model, scenarios).encode())


def load_scenarios(path: str | PathLike[str], model: Model) -> list[Scenario]:
    """Read a file of scenarios. If one does not fit the model, the error says what does not.

    Examples
    --------
    >>> model = ee.demo()
    >>> ee.save_scenarios("mixes.json", model, [ee.Scenario("Today", model.row(7))])
    >>> [scenario.name for scenario in ee.load_scenarios("mixes.json", model)]
    ['Today']
    """
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise DataError(f"Cannot open {str(path)!r}: {error.strerror}; check the path.") from None
    return checked_scenarios(model, scenarios_in(parse_file(content, repr(Path(path).name))))


def file_text(model: Model, scenarios: Scenario | Iterable[Scenario]) -> str:
    """What `save_scenarios` writes."""
    document = {
        "format": FORMAT,
        "version": VERSION,
        "model": {"name": model.name, "fingerprint": model.fingerprint},
        "scenarios": [*map(_entry, checked_scenarios(model, scenarios))],
    }
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    text = text.encode(errors="backslashreplace").decode()  # Lone surrogates, as JSON escapes.
    _check_size(text.encode(), "These scenarios' file")
    return text


def parse_file(content: bytes, source: str) -> Document:
    """The document in a file. ``source`` names that file in messages."""
    _check_size(content, source)
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{source} is not valid JSON ({str(error)[:80]}); save it again.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{source} is not a scenario file; give one saved by Ensemble Explorer.")
    return _of_known_version(document, source)


def link_text(scenarios: Iterable[Scenario], **extras: Any) -> str:
    """Scenarios, and anything else that JSON can hold, as text that is safe in an address."""
    document = {"version": VERSION, "scenarios": [*map(_entry, scenarios)], **_plain(extras)}
    packed = zlib.compress(json.dumps(document, separators=(",", ":")).encode())
    return base64.urlsafe_b64encode(packed).decode().rstrip("=")


def parse_link(text: str) -> Document:
    """The document that `link_text` packed."""
    unpacker = zlib.decompressobj()
    try:
        content = unpacker.decompress(base64.urlsafe_b64decode(f"{text}=="), MAX_BYTES + 1)
        _check_size(content, "The link")
        document = json.loads(content) if unpacker.eof else None
    except ValueError, RecursionError, zlib.error:
        document = None
    if not isinstance(document, dict):
        raise DataError("The link's scenario is cut short or damaged; ask for the whole address.")
    return _of_known_version(document, "The link")


def scenarios_in(document: Document) -> list[Scenario]:
    """A document's scenarios, not yet checked against a model."""
    entries = document.get("scenarios")
    if not isinstance(entries, list) or len(entries) > MAX_SCENARIOS:
        raise DataError(f"'scenarios' must be a list of at most {MAX_SCENARIOS}; save it again.")
    return [*map(_scenario, entries)]


def is_for(document: Document, model: Model) -> bool:
    """Whether a file was saved with this very model."""
    made_for = document.get("model")
    return isinstance(made_for, dict) and made_for.get("fingerprint") == model.fingerprint


def _check_size(content: bytes, source: str) -> None:
    if len(content) > MAX_BYTES:
        raise DataError(f"{source} is over {MAX_BYTES // 10**6} MB; split the scenarios up.")


def _of_known_version(document: Document, source: str) -> Document:
    # An entry of version 1 is one of version 2 whose query has only limits, an output and a goal.
    if document.get("version") not in (1, VERSION):
        raise DataError(
            f"{source} has format version {repr(document.get('version'))[:20]}, but this release "
            f"reads up to version {VERSION}; upgrade Ensemble Explorer."
        )
    return document


def _entry(scenario: Scenario) -> Document:
    asked = {"output": scenario.output, "goal": scenario.goal} | _chosen(scenario.query)
    entry = {"name": scenario.name, "point": scenario.point, **asked}
    return _plain(entry | {"limits": _chosen(scenario.limits)})


def _chosen(given: Query | Constraints) -> Document:
    usual = type(given)()
    return {key: value for key, value in vars(given).items() if value != getattr(usual, key)}


def _plain(value: Any) -> Any:
    """Strict JSON: missing is null, and whatever else it lacks is text, which features parse."""
    if isinstance(value, Mapping):
        return {str(key): _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    if is_missing(value):
        return None
    value = value.item() if isinstance(value, np.generic) else value
    is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_number else str(value)


def _scenario(entry: Any) -> Scenario:
    _check_keys(entry, ["name", "point", *_names(Query)], "A scenario")
    if absent := {"name", "point"} - entry.keys():
        raise DataError(f"A scenario has no {listing(sorted(absent))}; add it.")
    asked = {key: value for key, value in entry.items() if key not in ("name", "point")}
    limits, what = asked.get("limits") or {}, f"the scenario {str(entry['name'])[:60]!r}"
    _check_keys(limits, _names(Constraints), f"'limits' in {what}")
    for key in ("realistic", "lawful"):
        if not isinstance(limits.get(key, False), bool):
            raise DataError(f"{key!r} must be true or false, without quotes.")
    if not isinstance(asked.get("unlike", []), list):
        raise DataError(f"'unlike' in {what} must be a list of points.")
    output = None if asked.get("output") is None else str(asked["output"])
    asked.update(limits=Constraints(**limits), output=output)
    return Scenario(entry["name"], entry["point"], query=Query(**asked))


def _names(kind: Any) -> list[str]:
    return [field.name for field in fields(kind)]


def _check_keys(entry: Any, known: list[str], what: str) -> None:
    """A misspelt limit must not be dropped without a word."""
    if not isinstance(entry, dict):
        raise DataError(f"{what} must be an object with keys from {listing(known)}.")
    for key in entry.keys() - known:
        raise DataError(f"{what} has an unknown key {key[:60]!r}; {suggestion(key[:60], known)}")
