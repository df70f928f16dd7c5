"""Whether a model has learned from more rows than its table holds.

Some training row reached every leaf. So if the table is the training data no leaf is empty,
while a share ``s`` of that data misses a leaf of ``c`` rows with the chance ``(1 - s) ** c``.
"""

import numpy as np

from ...importers.matching.traffic import child_shares, rows_each_way, tree_of
from ...model.ensemble import Model
from ...model.trees import LEAF

_RATIOS = np.geomspace(1.05, 20, 30)
_TREES, _ROWS = 100, 20_000


def times_the_table(model: Model, output: int) -> float:
    """Roughly how many times as many rows as its table's an output's trees have seen."""
    trees, count = model.trees, len(model.require_data("This"))
    info = model.output_info[output]
    if info.held_out:
        return info.held_out.trained_rows / count
    feeds = (trees.output <= output) & (output < trees.output + trees.width)
    own = np.flatnonzero(feeds)[:_TREES]
    splits = np.flatnonzero(trees.feature != LEAF)
    splits = splits[np.isin(tree_of(trees, splits), own)]
    if count > _ROWS or not len(splits):
        return 1.0
    shares = child_shares(trees, splits)
    leaves = (trees.feature[np.array([splits + 1, trees.right[splits]])] == LEAF) & (shares > 0)
    empty = np.count_nonzero(rows_each_way(trees, splits, model.data_cells)[leaves] == 0)

    def expected(ratio: float) -> float:
        return float(((1 - 1 / ratio) ** (shares[leaves] * count * ratio)).sum())

    # The cover often counts rows, but it may be their weights: the empty leaves must bear it out.
    # XGBoost weighs a row of a yes-or-no model by at most a quarter.
    cover = float(trees.cover[trees.roots[own[0]]])
    stated = cover / count * (4 if info.link == "sigmoid" and cover % 1 else 1)
    if stated > 1 and info.link != "exp" and empty >= expected(stated) / 4 - 2:
        return stated
    return max([1.0, *(ratio for ratio in _RATIOS if 2 * empty >= expected(ratio) + 6)])
