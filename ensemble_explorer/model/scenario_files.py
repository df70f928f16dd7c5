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
from .scenarios import MAX_SCENARIOS, Scenario, checked_scenarios

FORMAT = "ensemble-explorer scenarios"
VERSION = 1
MAX_BYTES = 5_000_000

Document = dict[str, Any]


def save_scenarios(
    path: str | PathLike[str], model: Model, scenarios: Scenario | Iterable[Scenario]
) -> None:
    """Write scenarios to a JSON file, whole or not at all."""
    write_atomically(path, file_text(model, scenarios).encode())


def load_scenarios(path: str | PathLike[str], model: Model) -> list[Scenario]:
    """Read a file of scenarios. If one does not fit the model, the error says what does not."""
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
    if document.get("version") != VERSION:
        raise DataError(
            f"{source} has format version {repr(document.get('version'))[:20]}, but this release "
            f"reads version {VERSION}; upgrade Ensemble Explorer."
        )
    return document


def _entry(scenario: Scenario) -> Document:
    limits, usual = scenario.limits, Constraints()
    chosen = {key: value for key, value in vars(limits).items() if value != getattr(usual, key)}
    return _plain(vars(scenario) | {"limits": chosen})


def _plain(value: Any) -> Any:
    """Strict JSON: missing is null, and whatever else it lacks is text, which features parse."""
    if isinstance(value, Mapping):
        return {key: _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    if is_missing(value):
        return None
    value = value.item() if isinstance(value, np.generic) else value
    is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_number else str(value)


def _scenario(entry: Any) -> Scenario:
    _check_keys(entry, Scenario, "A scenario")
    if absent := {"name", "point"} - entry.keys():
        raise DataError(f"A scenario has no {listing(sorted(absent))}; add it.")
    limits = entry.get("limits") or {}
    _check_keys(limits, Constraints, f"'limits' in the scenario {str(entry['name'])[:60]!r}")
    if not isinstance(limits.get("realistic", False), bool):
        raise DataError("'realistic' must be true or false, without quotes.")
    output = None if entry.get("output") is None else str(entry["output"])
    return Scenario(**entry | {"limits": Constraints(**limits), "output": output})


def _check_keys(entry: Any, kind: Any, what: str) -> None:
    """A misspelt limit must not be dropped without a word."""
    known = [field.name for field in fields(kind)]
    if not isinstance(entry, dict):
        raise DataError(f"{what} must be an object with keys from {listing(known)}.")
    for key in entry.keys() - known:
        raise DataError(f"{what} has an unknown key {key[:60]!r}; {suggestion(key[:60], known)}")
