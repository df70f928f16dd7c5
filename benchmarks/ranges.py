"""Do the ranges hold on real tables, for rows unlike those that were learned from?

Three parts of each table are hidden in turn: a random tenth, the tenth with the best outcomes,
and whole groups of like rows. A range is for the average outcome, which a real table does not
show. So each range is widened by the scatter of single outcomes, which is learned from the
random tenth as the least widening that makes 80% of them fit. That part therefore holds by
construction, and the others show whether the ranges grow enough away from the data.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

import ensemble_explorer as ee

from . import suite
from .tables import header, row

NAMES = ["concrete", "sacramento", "college", "wage"]
MOST_ROWS = 5_000


def hidden_parts(table: pd.DataFrame, target: str) -> dict[str, np.ndarray]:
    numbers = table.drop(columns=target).select_dtypes("number").rank(pct=True).fillna(0.5)
    groups = KMeans(30, random_state=0).fit_predict(numbers)
    return {
        "random": np.random.default_rng(0).random(len(table)) < 0.1,
        "best": (table[target].rank(method="first", pct=True) > 0.9).to_numpy(),
        "groups": groups % 6 == 0,
    }


def measure(name: str, table: pd.DataFrame, target: str) -> None:
    table = table.dropna(subset=target).iloc[:: -(-len(table) // MOST_ROWS)].reset_index(drop=True)
    found, cells = {}, []
    for part, hidden in hidden_parts(table, target).items():
        model, rows = ee.train(table[~hidden], target), table[hidden]
        for feature in model.features:
            rows = (
                rows[rows[feature.name].isin([*feature.levels, np.nan])]
                if feature.levels and feature.name in rows
                else rows
            )
        found[part] = ee.estimate(model, rows).assign(real=rows[target], model=model.predict(rows))

    def needed(part: pd.DataFrame) -> pd.Series:
        """The scatter at which each row would just fit."""
        reach = (part.high - part.value).where(part.real > part.value, part.value - part.low)
        return np.sqrt(((part.real - part.value) ** 2 - reach**2).clip(0))

    scatter, unit = needed(found["random"]).quantile(0.8), table[target].std()
    for part in found.values():
        errors = [
            np.sqrt(np.mean((part[key] - part.real) ** 2)) / unit for key in ("value", "model")
        ]
        holds, width = np.mean(needed(part) <= scatter), np.mean(part.high - part.low) / unit
        cells.append(f"{holds:.0%}, {width:.2f} wide; error {errors[0]:.2f} / {errors[1]:.2f}")
    row(name, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", nargs=2, action="append", metavar=("FILE", "TARGET"))
    args = parser.parse_args()
    header("Held; error of `estimate` / of the model", "Random tenth", "Best tenth", "Like rows")
    for path, target in args.table or ():
        measure(path.rpartition("/")[2], ee.read_table(path), target)
    for name in () if args.table else NAMES:
        inputs, outcomes = suite.table(name)
        measure(name, inputs.assign(outcome=outcomes), "outcome")


if __name__ == "__main__":
    main()
