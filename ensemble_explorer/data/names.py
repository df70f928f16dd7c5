"""Finding names among a table's columns, however they were respelt on the way."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

# From strict to loose. Libraries refuse spaces or punctuation in names, so people replace them.
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    lambda name: name,
    lambda name: name.replace(" ", "_"),
    lambda name: name.strip().casefold(),
    lambda name: re.sub(r"[\W_]", "", name).casefold() or name,
)


def match_names(names: Iterable[str], columns: Iterable[str]) -> dict[str, str]:
    """The column of each name that has exactly one, allowing for spaces, case and punctuation."""
    wanted, free = list(names), dict.fromkeys(columns)
    found: dict[str, str] = {}
    for spell in _SPELLINGS:
        rivals: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, texts in enumerate((wanted, free)):
            for text in texts:
                rivals[spell(text)][side].append(text)
        for same_names, same_columns in rivals.values():
            if len(same_names) == len(same_columns) == 1:
                found[same_names[0]] = same_columns[0]
                del free[same_columns[0]]
        wanted = [name for name in wanted if name not in found]
    return found
