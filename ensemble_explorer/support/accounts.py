"""A result told in sentences and tables of text, for terminals, notebooks, pages and reports."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .markup import h, notebook_html, text_table


class Table(NamedTuple):
    """Text in rows, under a title and a header."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Account(NamedTuple):
    """What there is to say about a result."""

    sentences: Sequence[str]
    tables: Sequence[Table] = ()


class Accounted:
    """A result that shows itself by its account."""

    def account(self) -> Account:
        """The result in sentences and tables."""
        raise NotImplementedError

    def summary(self) -> str:
        """The result, and how sure it is, in plain sentences."""
        return " ".join(self.account().sentences)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary()}>"

    def _repr_html_(self) -> str:
        sentences, tables = self.account()
        shown = [(h("h4", title), text_table(header, rows)) for title, header, rows in tables]
        return notebook_html(h("p", " ".join(sentences)), shown)


def plain(value: Any) -> Any:
    """Values for JSON, in which missing values and open ends are None, and a table is its rows."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, Mapping):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    value = value.item() if isinstance(value, np.generic) else value
    if pd.isna(value) is True or value in (math.inf, -math.inf):
        return None
    return value if isinstance(value, str | int | float) else str(value)
