"""Numbers as people write them, under the one decimal mark of their file."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..support.errors import DataError
from .cells import TRUE_POINT
from .layout import Column

MARKS = {".": "point", ",": "comma"}

_OTHER = {".": ",", ",": "."}
_TOP = 100
_SPACES = " '’\xa0\u202f\u2009"
_SYMBOL = r"(?:[A-Z]{0,2}\$|[€£¥₹%])"


def _pattern(mark: str) -> str:
    group = f"[{_OTHER[mark]}{_SPACES}]"
    # The second form is the Indian one: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    point = f"[{mark}{TRUE_POINT}]"
    whole = rf"(?:\d+|{grouped if mark == '.' else grouped.partition('|')[0]})"
    size = rf"(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))"
    amount = rf"(?:{_SYMBOL}[{_SPACES}]*)?{size}(?:[{_SPACES}]*{_SYMBOL})?"
    return rf"^(?:[-+−–]?{amount}|{_SYMBOL} *-{size}|{amount}-|(?:{_SYMBOL} *)?\({amount}\))$"


class Numbers:
    """One column's cells, read as numbers under either decimal mark. Null cells are missing."""

    def __init__(self, column: Column, text: pa.Array) -> None:
        self.column, self._text = column, text
        self._fits: dict[str, NDArray[np.bool_]] = {}

    @cached_property
    def _plain(self) -> tuple[str, NDArray[np.number]] | None:
        """The quick way, for cells with only digits and one mark: that mark, and the values."""
        for mark in MARKS:
            # A failing cast is slow on a long column, so the top goes first.
            if _cast(self._text[:_TOP], mark) is not None:
                values = _cast(self._text, mark)
                if values is not None and (mark == "." or self.holding(".") is None):
                    return mark, _array(values)
        return None

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return self._text.dictionary_encode()

    def _fit(self, mark: str) -> NDArray[np.bool_]:
        """Which distinct values are numbers under a mark."""
        if mark not in self._fits:
            matches = pc.match_substring_regex(self._encoded.dictionary, _pattern(mark))
            self._fits[mark] = matches.to_numpy(zero_copy_only=False)
        return self._fits[mark]

    def _first(self, chosen: NDArray[np.bool_]) -> str | None:
        return self._encoded.dictionary[int(chosen.argmax())].as_py() if chosen.any() else None

    @cached_property
    def is_numeric(self) -> bool:
        """Whether the column is one of numbers, be it with a stray word."""
        if self._plain is not None:
            return True
        fits = self._fit(".") | self._fit(",")
        if fits.all() or fits.sum() < 5:
            return bool(fits.all())
        codes = self._encoded.indices.drop_null().to_numpy()
        return bool((~fits)[codes].sum() <= max(1, len(codes) / 100))

    def proof_of(self, mark: str) -> str | None:
        """A value that is a number under this decimal mark only."""
        if self._plain is None:
            return self._first(self._fit(mark) & ~self._fit(_OTHER[mark]))
        for text in (self._text[:_TOP], self._text) if self._plain[0] == mark else ():
            marked = text.filter(pc.match_substring(text, mark))
            fits_other = pc.match_substring_regex(marked, _pattern(_OTHER[mark]))
            if fits_other.false_count:
                return marked.filter(pc.invert(fits_other))[0].as_py()
        return None

    def holding(self, mark: str) -> str | None:
        """A value with this mark in it."""
        marked = self._text.filter(pc.match_substring(self._text, mark))
        return marked[0].as_py() if len(marked) else None

    def values(self, mark: str) -> NDArray[np.number] | None:
        """The numbers, as integers where they are written so; None if the column is text."""
        if self._plain and (self._plain[0] == mark or self.holding(self._plain[0]) is None):
            return self._plain[1]
        distinct, fits = self._encoded.dictionary, self._fit(mark)
        if not fits.all():
            if (fits | self._fit(_OTHER[mark])).all():
                return None  # Such as version numbers, where the user has named the other mark.
            stray = self._first(~fits & ~self._fit(_OTHER[mark]))
            raise DataError(
                f"{self.column.quote(str(stray))} stands among numbers; correct it, "
                "or read it as missing with --missing."
            )
        if len(pc.unique(pc.extract_regex(distinct, f"(?P<s>{_SYMBOL})").drop_null().field(0))) > 1:
            return None  # Amounts in different currencies are not one quantity.
        negative = pc.match_substring_regex(distinct, r"^[^\d]*[-−–(]|-$")
        ignored = rf"{_SYMBOL}|[{_OTHER[mark]}{_SPACES}()]|^[-+−–]|-$"
        bare = pc.utf8_ltrim(pc.replace_substring_regex(distinct, ignored, ""), "-−–")
        signed = pc.binary_join_element_wise(pc.if_else(negative, "-", ""), bare, "")
        values = _cast(pc.replace_substring(signed, TRUE_POINT, mark), mark)
        return None if values is None else _array(values.take(self._encoded.indices))


def _cast(text: pa.Array, mark: str) -> pa.Array | None:
    """Arrow's reading of bare numbers, as integers where all are written so."""
    text = text if mark == "." else pc.replace_substring(text, mark, ".")
    for kind in pa.int64(), pa.float64():
        with suppress(pa.ArrowInvalid):
            text[:_TOP].cast(kind)
            return text.cast(kind)
    return None


def _array(values: pa.Array) -> NDArray[np.number]:
    return values.to_numpy(zero_copy_only=False, writable=True)


def decimal_mark(columns: Sequence[Numbers], separator: str) -> str:
    """The one decimal mark that all of a file's numbers agree with."""
    proofs = {
        mark: next((c.column.quote(proof) for c in columns if (proof := c.proof_of(mark))), None)
        for mark in MARKS
    }
    if all(proofs.values()):
        raise DataError(
            f"{proofs['.']} has a decimal point, but {proofs[',']} has a decimal comma; "
            "correct one, or choose with --decimal."
        )
    for mark, proof in proofs.items():
        if proof:
            return mark
    # What is left reads either way, as 1.234 does. Each separator has its custom, except that
    # semicolons are used with both marks.
    for mark in {",": "", ";": ".,"}.get(separator, ","):
        for numbers in columns:
            if value := numbers.holding(mark):
                raise DataError(
                    f"the {MARKS[mark]} in {numbers.column.quote(value)} could mark decimals or "
                    "thousands; say which mark is the decimal one with --decimal."
                )
    return "."
