"""Telling when two labels are the same one."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

import pandas as pd

from .features import Value


def with_text_names(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its columns' names as text. Renaming is slow, and seldom needed."""
    return table if table.columns.inferred_type == "string" else table.rename(columns=str)


def label_key(label: Value) -> str | float:
    """What is left of a label after a trip through a CSV file: 1, "1" and 1.0 are the same."""
    text = str(label).strip()
    if text.casefold() in ("true", "false"):
        return float(text.casefold() == "true")
    try:
        number = float(text)
    except ValueError:
        return text
    return number if abs(number) < 2**53 else text


def letters(text: str) -> str:
    """Text without its case, accents, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", text)).casefold()


# From strict to loose. Libraries refuse punctuation in names, so people replace or drop it.
_SPELLINGS: tuple[Callable[[str], str | float], ...] = (
    str,
    lambda text: label_key(text.replace("_", " ")),
    lambda text: label_key(text.replace("_", " ").casefold()),
    lambda text: re.sub(r"\W", "_", text).casefold(),
    letters,
)


def paired(texts: Iterable[str], labels: Iterable[Value]) -> dict[str, Value]:
    """The label that each text spells, where only one does, however either was cleaned."""
    wanted, free = dict.fromkeys(texts), dict.fromkeys(labels)
    found = {}
    for spell in _SPELLINGS:
        rivals: dict[str | float, tuple[list[str], list[Value]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate((wanted, free)):
            for item in items:
                rivals[spell(str(item))][side].append(item)
        for same_texts, same_labels in rivals.values():
            if len(same_texts) == len(same_labels) == 1:
                found[same_texts[0]] = same_labels[0]
                del wanted[same_texts[0]], free[same_labels[0]]
    return found
