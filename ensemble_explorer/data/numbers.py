"""Numbers as people write them, under the one decimal mark of their file."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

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
_YEAR = re.compile(r"(1[89]|20)\d\d")
_SIGN = r"[-+−–(]*"
_AFFIXED = re.compile(
    rf"{_SIGN}(?P<before>[^\d\s.,()<>=≤≥~+−–-]{{1,4}}\.?\s*)?{_SIGN}"
    rf"(?P<figures>\d(?:[\d.,{TRUE_POINT}{_SPACES}]*\d)?)"
    r"(?P<after>\s*[^\d\s.,:/()+−–-](?:[^\d\s()+−–-]|\d(?!\d)|100){0,7})?[)-]?"
)
# A number with a limit's sign, a currency or a unit, whichever that is.
_NUMBER_LIKE = (
    rf"^(?:[<>≤≥~]=? *)?{_SIGN}(?:\pL{{0,3}}\p{{Sc}} *|[A-Z]{{3}} )?"
    rf"-?[.,]?\d[\d.,{TRUE_POINT}{_SPACES}]*"
    r"(?: ?[\p{Sc}%]| [\pL°]\S{0,7}|\p{Ll}{1,3})?\)?$"
)
# Figures before a word or a sign of minutes, or with decimals after a few letters.
_MEASURED = (
    r"""^[-−]?(?:[1-9]\d*|0)(?:[.,]\d+)? ?[\pL'"\x{2032}°]|^\pL{1,3}\W{0,2}\d+[.,]\d\d+\D*$"""
)


def are_measurements(sample: pa.Array) -> bool:
    """Whether cells that are no numbers still differ only in their figures, as "3 Std. 5 Min."."""
    distinct = sample.unique()
    led = distinct.filter(pc.match_substring_regex(distinct, _MEASURED))
    sizes = pc.replace_substring_regex(led, r"^\D*([\d.,]+).*", r"\1").unique().to_pylist()
    if len(sizes) < min(10, 0.7 * len(sample)) or all(map(_YEAR.fullmatch, sizes)):
        return False
    forms = Counter(pc.replace_substring_regex(led, r"\d[\d.,]*|s\b", "").to_pylist())
    return len(led) >= 3 and sum(n for _, n in forms.most_common(3)) >= 0.9 * len(distinct)


def _unit(sample: list[str]) -> str:
    """The currency or unit that most of a column's amounts carry, if any."""
    matches = [match for cell in sample if (match := _AFFIXED.fullmatch(cell))]
    for side in sorted(("before", "after"), key=lambda side: -sum(bool(m[side]) for m in matches)):
        affixes = Counter(match[side] for match in matches if match[side])
        for affix, count in affixes.most_common(1):
            figures = [match["figures"] for match in matches if match[side] == affix]
            if any(unicodedata.category(sign) == "Sc" or sign in "%‰°" for sign in affix):
                return affix.strip()
            if count < 0.9 * len(matches) and all(map(_YEAR.fullmatch, figures)):
                return ""  # Periods, such as "1998 Q2".
            # Beside other units, the commonest may be in the minority.
            if 2 * count > len(sample) or (count > 2 and affix != affix.strip()):
                is_unit = _is_currency if side == "before" else _is_unit
                return affix.strip() if is_unit(affix, figures) else ""
    return ""


def _is_currency(prefix: str, figures: list[str]) -> bool:
    """Whether letters before numbers are like "EUR 120" or "kr 9,50", not "Q1" or "LOT 007"."""
    letters = prefix.strip().removesuffix(".")
    if not letters.isalpha() or len(letters) > (3 if letters.isupper() else 2):
        return False
    if not all(map(str.isdecimal, figures)):
        return prefix != letters or len(letters) == 3
    numbers = {*map(int, figures)}
    is_count = min(numbers) <= 1 and max(numbers) <= 2 * len(numbers)
    is_padded = any(len(text) > 1 and text[0] == "0" for text in figures)
    return prefix != letters and len(letters) > 1 and not (is_count or is_padded)


def _is_unit(suffix: str, figures: list[str]) -> bool:
    """Whether letters after numbers are like "12 kg", not "4WD"."""
    return suffix[0].isspace() or suffix[0].islower() or len(set(figures)) >= 5


def _symbol(unit: str) -> str:
    # "1 day" and "2 days" have one unit, but "5 ms" and "5 m" do not.
    is_word = len(unit.removesuffix("s")) > 2 and unit.islower()
    return f"(?:{re.escape(unit.removesuffix('s'))}s?)" if is_word else f"(?:{re.escape(unit)})"


def _pattern(mark: str, unit: str = "") -> str:
    group = f"[{_OTHER[mark]}{_SPACES}]"
    # The second form is the Indian one: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    point, symbol = f"[{mark}{TRUE_POINT}]", _symbol(unit or "%")
    whole = rf"(?:\d+|{grouped if mark == '.' else grouped.partition('|')[0]})"
    size = rf"(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))"
    amount = rf"(?:{symbol}[{_SPACES}]*)?{size}(?:[{_SPACES}]*{symbol})?"
    return rf"^(?:[-+−–]?{amount}|{symbol} *-{size}|{amount}-|(?:{symbol} *)?\({amount}\))$"


def _plain_figures(cell: str) -> str:
    cell = unicodedata.normalize("NFKC", cell).replace("\N{ARABIC DECIMAL SEPARATOR}", TRUE_POINT)
    cell = re.sub(r"\d", lambda figure: str(int(figure[0])), cell)
    return re.sub(r"(?<=\d)([.,])[-–]+(?=\D*$)", r"\g<1>00", cell)


class Numbers:
    """One column's cells, read as numbers under either decimal mark. Null cells are missing."""

    def __init__(self, column: Column, text: pa.Array) -> None:
        self.column, self.text = column, text
        self._written: pa.Array | None = None
        self._fits: dict[str, NDArray[np.bool_]] = {}

    @cached_property
    def _plain(self) -> tuple[str, NDArray[np.number]] | None:
        """The quick way, for cells with only digits and one mark: that mark, and the values."""
        for mark in MARKS:
            # A failing cast is slow on a long column, so the top goes first.
            if _cast(self.text[:_TOP], mark) is not None:
                values = _cast(self.text, mark)
                if values is not None and (mark == "." or self.holding(".") is None):
                    return mark, _array(values)
        return None

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        encoded = self.text.dictionary_encode()
        # Only cells with other figures or with ",-" for no cents are folded, so that m³ stays.
        is_foreign = pc.match_substring_regex(encoded.dictionary, r"[^\P{Nd}0-9]|\d[.,][-–]")
        if not is_foreign.true_count:
            return encoded
        self._written = encoded.dictionary
        plain = pa.array(map(_plain_figures, self._written.filter(is_foreign).to_pylist()))
        folded = pc.replace_with_mask(self._written, is_foreign, plain)
        return pa.DictionaryArray.from_arrays(encoded.indices, folded)

    def _fit(self, mark: str) -> NDArray[np.bool_]:
        """Which distinct values are numbers under a mark."""
        if mark not in self._fits:
            matches = pc.match_substring_regex(self._encoded.dictionary, _pattern(mark, self.unit))
            self._fits[mark] = matches.to_numpy(zero_copy_only=False)
        return self._fits[mark]

    def _first(self, chosen: NDArray[np.bool_]) -> str | None:
        distinct = self._written or self._encoded.dictionary
        return distinct[int(chosen.argmax())].as_py() if chosen.any() else None

    @cached_property
    def unit(self) -> str:
        """What was written beside the numbers, such as "€" or "kg"."""
        if self._plain is not None:
            return ""
        distinct = self._encoded.dictionary
        signed = distinct.filter(pc.match_substring_regex(distinct, r"[\p{Sc}%]"))
        return _unit(spread(distinct).to_pylist()) or _unit(signed[:_TOP].to_pylist())

    @cached_property
    def _counts(self) -> NDArray[np.intp]:
        return np.bincount(self._encoded.indices.drop_null().to_numpy())

    @cached_property
    def _strays(self) -> NDArray[np.bool_]:
        """Which distinct values are numbers under neither mark."""
        return ~(self._fit(".") | self._fit(","))

    @property
    def is_plain(self) -> bool:
        """Whether every cell is a bare number, which is quick to find out."""
        return self._plain is not None

    @property
    def is_clean(self) -> bool:
        """Whether every cell is a number."""
        return self.is_plain or not self._strays.any()

    @property
    def stray(self) -> str:
        """The first cell that is no number, with its place."""
        return self.column.quote(str(self._first(self._strays)))

    @cached_property
    def is_mostly_numbers(self) -> bool:
        if self.is_clean:
            return True
        alike = _array(pc.match_substring_regex(self._encoded.dictionary, _NUMBER_LIKE))
        share = self._counts[alike | ~self._strays].sum() / self._counts.sum()
        # One word may fill most rows, as "not measured" does.
        is_measured = bool((~self._strays).sum() >= 10 * self._strays.sum())
        return is_measured or (share >= 0.5 and not self._strays.all())

    @cached_property
    def is_coded(self) -> bool:
        """Whether, for all its numbers, the column names things: tickets, or "2", "3" and "4+"."""
        distinct = self._encoded.dictionary
        strays, numbers = distinct.filter(self._strays), distinct.filter(~self._strays)
        if not pc.all(pc.match_substring_regex(numbers, r"^\d+(?: ?\pL+)?$")).as_py():
            return False
        figured = strays.filter(pc.match_substring_regex(strays, r"^[^<>≤≥~]*\d"))
        if pc.count_distinct(pc.replace_substring_regex(figured, r"[\d.,]+", "0")).as_py() > 10:
            return True
        shortest, longest = pc.min_max(pc.utf8_length(numbers)).as_py().values()
        is_serial = shortest == longest >= 5 and pc.all(pc.utf8_is_decimal(numbers)).as_py()
        if is_serial and not pc.any(pc.match_substring_regex(strays, _NUMBER_LIKE)).as_py():
            return len(figured) == len(strays)
        is_common = self._counts[self._strays].sum() >= self._counts.sum() / 20
        is_open_class = pc.all(pc.match_substring_regex(strays, r"\d")).as_py()
        is_unit = pc.all(pc.match_substring_regex(strays, _NUMBER_LIKE)).as_py()
        most = 10 if is_open_class and self._counts.sum() >= 50 else 4
        return bool(is_common and not is_unit and len(numbers) <= most)

    def proof_of(self, mark: str) -> str | None:
        """A value that is a number under this decimal mark only."""
        if self._plain is None:
            return self._first(self._fit(mark) & ~self._fit(_OTHER[mark]))
        for text in (self.text[:_TOP], self.text) if self._plain[0] == mark else ():
            marked = text.filter(pc.match_substring(text, mark))
            fits_other = pc.match_substring_regex(marked, _pattern(_OTHER[mark]))
            if fits_other.false_count:
                return marked.filter(pc.invert(fits_other))[0].as_py()
        return None

    def holding(self, mark: str) -> str | None:
        """A value with this mark in it."""
        marked = self.text.filter(pc.match_substring(self.text, mark))
        return marked[0].as_py() if len(marked) else None

    def values(self, mark: str) -> NDArray[np.number] | None:
        """The numbers, as integers where they are written so, and NaN for a stray word.

        None if they are numbers only under the other mark, as version numbers may be.
        """
        if self._plain and (self._plain[0] == mark or self.holding(self._plain[0]) is None):
            return self._plain[1]
        distinct, fits = self._encoded.dictionary, self._fit(mark)
        if (~fits & self._fit(_OTHER[mark])).any():
            return None
        bare = pc.replace_substring_regex(distinct, _symbol(self.unit or "%"), "")
        negative = pc.match_substring_regex(bare, r"^[^\d]*[-−–(]|-$")
        bare = pc.replace_substring_regex(bare, rf"[{_OTHER[mark]}{_SPACES}()]|-$", "")
        signed = pc.binary_join_element_wise(
            pc.if_else(negative, "-", ""), pc.utf8_ltrim(bare, "-+−–"), ""
        )
        values = _cast(pc.if_else(fits, pc.replace_substring(signed, TRUE_POINT, mark), None), mark)
        if values is not None and self.unit == "%":
            values = _on_one_scale(values, pc.match_substring(distinct, "%"))
        return None if values is None else _array(values.take(self._encoded.indices))

    def lone_thousand(self, mark: str) -> str | None:
        """A value like 1.011 among ones like 974, where the mark would be odd as a decimal one."""
        sample = spread(self.text.drop_null())
        if self._plain is None or not pc.any(pc.utf8_is_decimal(sample)).as_py():
            return None
        values = self._plain[1]
        if values.dtype.kind != "f" or np.nanmax(np.abs(values)) >= 1_000:
            return None
        marked = _array(pc.match_substring(self.text, mark).fill_null(False))
        whole = np.abs(values[~marked & ~np.isnan(values)])
        is_odd = marked.any() and np.median(whole) > 20 * np.median(np.abs(values[marked]))
        return self.holding(mark) if is_odd else None


def spread(cells: pa.Array) -> pa.Array:
    """A sample from all over a column."""
    return cells.take(np.arange(0, len(cells), len(cells) // _TOP + 1))


def _on_one_scale(values: pa.Array, is_percent: pa.Array) -> pa.Array:
    """A spreadsheet keeps 4% as 0.04, so "5%" typed among such fractions is one too."""
    sizes = pc.abs(values.cast(pa.float64()))
    bare = sizes.filter(pc.and_(pc.invert(is_percent), pc.greater(sizes, 0)))
    if not len(bare) or np.quantile(_array(bare), 0.9, method="higher") > 1:
        return values
    if np.nanmedian(_array(sizes.filter(is_percent))) < 10 * np.median(_array(bare)):
        return values
    return pc.if_else(is_percent, pc.divide(values, 100.0), values)


def _cast(text: pa.Array, mark: str) -> pa.Array | None:
    """Arrow's reading of bare numbers, as integers where all are written so."""
    text = text if mark == "." else pc.replace_substring(text, mark, ".")
    for kind in pa.int64(), pa.float64():
        with suppress(pa.ArrowInvalid):
            text[:_TOP].cast(kind)
            return text.cast(kind)
    return None


def _array(values: pa.Array) -> NDArray[Any]:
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
    doubted = {",": "", ";": ".,"}.get(separator, ",")
    for mark in MARKS:
        for numbers in columns:
            if value := numbers.holding(mark) if mark in doubted else numbers.lone_thousand(mark):
                raise DataError(
                    f"the {MARKS[mark]} in {numbers.column.quote(value)} could mark decimals or "
                    "thousands; say which mark is the decimal one with --decimal."
                )
    return "."
