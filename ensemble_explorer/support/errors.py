"""Errors that a user can cause. Each message is one line that names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice


class ExplorerError(Exception):
    """The base of every error that a user can cause."""


class ModelError(ExplorerError):
    """A model is damaged, too large, or cannot be reproduced exactly."""


class DataError(ExplorerError):
    """A table, point or saved file cannot be read, or does not fit the model."""


class ConstraintError(ExplorerError):
    """Locks, limits or search options are malformed or contradict each other."""


class ClusterError(ExplorerError):
    """A Dask cluster cannot run the search."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message."""
    shown = [repr(item) for item in islice(items, most + 1)]
    return ", ".join(shown[:most]) + (", …" if len(shown) > most else "")


def suggestion(wanted: object, choices: Iterable[object]) -> str:
    """End a message about an unknown name with the likely one, or with the choices."""
    by_text = {str(choice).casefold(): choice for choice in choices}
    close = get_close_matches(str(wanted).casefold(), by_text, n=1)
    if close:
        return f"did you mean {by_text[close[0]]!r}?"
    return f"choose from {listing(by_text.values())}."
