"""The demos: for each, an XGBoost file, its table and its description."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ...importers.loading import load
from ...model.ensemble import Model
from ...support.errors import DataError, suggestion

DEMOS = {
    "concrete": "Which mixture gives the strongest concrete?",
    "penguins": "Which species is this penguin?",
}


class DemoFiles(NamedTuple):
    model: Path
    table: Path
    description: Path


def demo_files(name: str) -> DemoFiles:
    """Where a demo's files are."""
    if name not in DEMOS:
        raise DataError(f"There is no demo {name!r}; {suggestion(name, DEMOS)}")
    stem = Path(__file__).with_name(name)
    return DemoFiles(*map(stem.with_suffix, (".json", ".csv", ".toml")))


def demo(name: str = "concrete") -> Model:
    """A small model that ships with the package, with its data.

    Parameters
    ----------
    name : {"concrete", "penguins"}
        Concrete strength (regression), or penguin species (three classes, with categories
        and missing values).

    Examples
    --------
    >>> ee.demo("penguins").target
    'species'
    """
    files = demo_files(name)
    return load(files.model, pd.read_csv(files.table), description=files.description)
