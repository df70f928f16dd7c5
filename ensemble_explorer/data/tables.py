"""Reading a table as people save it."""

from os import PathLike

import pandas as pd


def read_table(path: str | PathLike[str]) -> pd.DataFrame:
    """Read a CSV file."""
    return pd.read_csv(path)
