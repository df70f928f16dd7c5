"""Opening a demo."""

import pandas as pd

from ..data.demos import demo_files
from ..model.ensemble import Model
from .loading import load


def demo(name: str = "concrete") -> Model:
    """A small model that ships with the package, with its data.

    Parameters
    ----------
    name : {"concrete", "penguins"}
        Concrete strength (regression), or penguin species (three classes, with categories
        and missing values).
    """
    files = demo_files(name)
    return load(files.model, pd.read_csv(files.table), description=files.description)
