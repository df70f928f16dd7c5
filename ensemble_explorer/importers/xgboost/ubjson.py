"""The part of Universal Binary JSON that XGBoost writes, with typed arrays left in place."""

import re
from struct import Struct
from typing import Any

import numpy as np

_CODES = {b"i": "b", b"U": "B", b"I": "h", b"l": "i", b"L": "q", b"d": "f", b"D": "d"}
_NUMBERS = {marker: Struct(f">{code}") for marker, code in _CODES.items()}
_WHOLE = {marker: layout for marker, layout in _NUMBERS.items() if marker not in b"dD"}
_TYPED_ARRAYS = {b"$" + marker + b"#": np.dtype(f">{code}") for marker, code in _CODES.items()}
_NAMED_ARRAY = re.compile(rb"L\0{7}(.)(\w+)\[(\$[iUIlLdD]#)L\0{4}(.{4})", re.DOTALL)
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def parse_ubjson(content: bytes) -> Any:
    """The document in ``content``. Damage raises ValueError, struct.error or RecursionError."""
    return _value(content, 0)[0]


def _count(content: bytes, at: int) -> tuple[int, int]:
    layout = _WHOLE.get(content[at : at + 1])
    if layout is None:
        raise ValueError("A length is absent.")
    (count,), at = layout.unpack_from(content, at + 1), at + 1 + layout.size
    if not 0 <= count <= len(content) - at:
        raise ValueError("A length exceeds the document.")
    return count, at


def _text(content: bytes, at: int) -> tuple[str, int]:
    size, at = _count(content, at)
    return content[at : at + size].decode(), at + size


def _value(content: bytes, at: int) -> tuple[Any, int]:
    """The value that starts ``at`` a position, and the position after it."""
    marker, at = content[at : at + 1], at + 1
    if marker == b"[":
        return _array(content, at)
    if marker == b"S":
        return _text(content, at)
    if marker == b"{":
        return _object(content, at)
    if layout := _NUMBERS.get(marker):
        return layout.unpack_from(content, at)[0], at + layout.size
    if marker not in _CONSTANTS:
        raise ValueError(f"Unknown marker {marker!r}." if marker else "The document ends early.")
    return _CONSTANTS[marker], at


def _object(content: bytes, at: int) -> tuple[dict[str, Any], int]:
    entries: dict[str, Any] = {}
    while content[at : at + 1] != b"}":
        # Nearly every entry is a typed array, which one match reads four times as fast.
        if (usual := _NAMED_ARRAY.match(content, at)) and usual[1][0] == len(usual[2]):
            _, key, kind, count = usual.groups()
            array = np.frombuffer(content, _TYPED_ARRAYS[kind], int.from_bytes(count), usual.end())
            entries[key.decode()], at = array, usual.end() + array.nbytes
        else:
            name, at = _text(content, at)
            entries[name], at = _value(content, at)
    return entries, at + 1


def _array(content: bytes, at: int) -> tuple[Any, int]:
    start, items = content[at : at + 3], []
    if (dtype := _TYPED_ARRAYS.get(start)) is not None:
        count, at = _count(content, at + 3)
        array = np.frombuffer(content, dtype, count, at)
        return array, at + array.nbytes
    if start.startswith(b"#"):
        count, at = _count(content, at + 1)
        for _ in range(count):
            item, at = _value(content, at)
            items.append(item)
        return items, at
    while content[at : at + 1] != b"]":
        item, at = _value(content, at)
        items.append(item)
    return items, at + 1
