"""The demos: for each, an XGBoost file, its table and its description."""

from pathlib import Path
from typing import NamedTuple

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
