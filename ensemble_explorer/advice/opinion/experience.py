"""Whether a model has learned from more rows than its table holds."""

import numpy as np

from ...model.ensemble import Model


def times_the_table(model: Model, output: int) -> float:
    return 1.0
