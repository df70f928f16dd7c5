"""The part of Universal Binary JSON that XGBoost writes, with typed arrays left in place."""

from struct import Struct
from typing import Any

import numpy as np

_CODES = {b"i": "b", b"U": "B", b"I": "h", b"l": "i", b"L": "q", b"d": "f", b"D": "d"}
_NUMBERS = {marker: Struct(f">{code}") for marker, code in _CODES.items()}
_DTYPES = {marker: np.dtype(f">{code}") for marker, code in _CODES.items()}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def parse_ubjson(content: bytes) -> Any:
    """The document in ``content``. Damage raises ValueError, struct.error or RecursionError."""
    return _Reader(content).value()


class _Reader:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.position = 0

    def take(self, size: int) -> bytes:
        self.position += size
        if self.position > len(self.content):
            raise ValueError("The document ends early.")
        return self.content[self.position - size : self.position]

    def accept(self, marker: bytes) -> bool:
        found = self.content.startswith(marker, self.position)
        self.position += found
        return found

    def count(self) -> int:
        count = self.number(self.take(1))
        if not isinstance(count, int) or not 0 <= count <= len(self.content) - self.position:
            raise ValueError("A length exceeds the document.")
        return count

    def number(self, marker: bytes) -> Any:
        if marker not in _NUMBERS:
            raise ValueError(f"Unknown marker {marker!r}.")
        layout = _NUMBERS[marker]
        return layout.unpack(self.take(layout.size))[0]

    def text(self) -> str:
        return self.take(self.count()).decode()

    def value(self) -> Any:
        marker = self.take(1)
        if marker == b"[":
            return self.array()
        if marker == b"S":
            return self.text()
        if marker == b"{":
            entries = {}
            while not self.accept(b"}"):
                key = self.text()
                entries[key] = self.value()
            return entries
        return _CONSTANTS[marker] if marker in _CONSTANTS else self.number(marker)

    def array(self) -> Any:
        if self.accept(b"$"):
            dtype = _DTYPES.get(self.take(1))
            if dtype is None or not self.accept(b"#"):
                raise ValueError("A typed array is malformed.")
            count = self.count()
            array = np.frombuffer(self.content, dtype, count, self.position)
            self.position += array.nbytes
            return array
        if self.accept(b"#"):
            return [self.value() for _ in range(self.count())]
        items = []
        while not self.accept(b"]"):
            items.append(self.value())
        return items
