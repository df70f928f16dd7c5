"""Finding the columns that give an outcome away."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from ..support.numbers import Floats
from .inputs import same_groups

_SAMPLE = 2_000
_MOST_COLUMNS = 300
_FEWEST_VALUES = 20

# What a formula may leave of the outcome's deviation: the rounding of its columns, but no noise.
_ROUNDING = 0.02


def find_leaks(
    columns: Mapping[str, pd.Series], outcomes: pd.Series, others: Mapping[str, pd.Series]
) -> dict[str, str]:
    """The columns that merely restate the outcome, each with the reason.

    ``others`` are further targets. They are no inputs, but may complete a formula.
    """
    rows = outcomes.index[:: -(-len(outcomes) // _SAMPLE)]
    known, target = outcomes[rows], outcomes.name
    sample = {name: column[rows] for name, column in columns.items()}
    leaks = {name: f"it restates {target}" for name in sample if _restates(sample[name], known)}
    if known.dtype == "category":
        return leaks
    sample |= {name: column.reindex(rows) for name, column in others.items()}
    numbers = pd.DataFrame({n: c for n, c in sample.items() if c.dtype != "category"}, index=rows)
    products = (partial(_factors_of_product, sign=sign) for sign in (0, -1, 1))
    for find in partial(_terms_of_sum), *products:
        # A leak may be in the table twice, in other units.
        while terms := find(numbers.drop(columns=list(leaks)), known):
            reason = f"{target} is calculated from {' and '.join(terms)}"
            if not (telling := [name for name in terms if terms[name] and name in columns]):
                break
            leaks |= dict.fromkeys(telling, reason)
    return leaks


def _restates(column: pd.Series, outcomes: pd.Series) -> bool:
    if "category" in (column.dtype, outcomes.dtype):
        return same_groups(column, outcomes) and outcomes.nunique() < len(outcomes) / 2
    ranks = outcomes.rank()
    if column.rank().equals(ranks) or column.rank(ascending=False).equals(ranks):
        return True
    # Rounding makes ties, but never turns the order round.
    if column.hasnans or min(column.nunique(), outcomes.nunique()) < _FEWEST_VALUES:
        return False
    return any(
        (np.diff(own[np.lexsort((own, ranks))]) >= 0).all()
        for own in (column.to_numpy(), -column.to_numpy())
    )


def _terms_of_sum(numbers: pd.DataFrame, outcomes: pd.Series) -> dict[str, bool]:
    """The columns that, added or subtracted, give the outcome."""
    return dict.fromkeys(_whole_weights(numbers, outcomes, 1), True)


def _factors_of_product(numbers: pd.DataFrame, outcomes: pd.Series, sign: int) -> dict[str, bool]:
    """The columns that, multiplied or divided, give the outcome, and whether each tells of it.

    Of production and area, only production says anything about the yield, so area may stay.
    With a ``sign``, a factor may also be 1 ± a share or percentage, as a tax or a discount is.
    """
    columns = dict(numbers.items())
    origins = {name: name for name in columns}
    for name, largest in numbers.abs().max().items() if sign else ():
        if largest <= 100:
            origins[f"\0{name}"] = name
            columns[f"\0{name}"] = 1 + sign * numbers[name] / (1 if largest <= 1 else 100)
    if sign and len(columns) == numbers.shape[1]:
        return {}
    logs = np.log(pd.DataFrame(columns, numbers.index).abs().replace(0, np.nan))
    wanted = np.log(outcomes.abs().replace(0, np.nan))
    if not (factors := _whole_weights(logs, wanted, 3)):
        return {}
    likeness = logs[factors].corrwith(wanted).abs()
    return {origins[f]: like >= min(likeness.max(), 0.15) for f, like in likeness.items()}


def _whole_weights(numbers: pd.DataFrame, outcomes: pd.Series, largest: int) -> list[str]:
    """The columns whose sum, with small whole weights and a constant, is the outcome."""
    names, usable = list[str](), outcomes.notna().to_numpy()
    filled = numbers.notna()
    for name in filled.sum().sort_values(ascending=False, kind="stable").index[:_MOST_COLUMNS]:
        both = usable & filled[name].to_numpy()
        if both.sum() >= max(15, 2 * len(names) + 2):
            names, usable = [*names, name], both
    if not names:
        return []
    numbers = numbers.loc[usable, [name for name in numbers if name in names]]
    values, wanted = (numbers - numbers.mean()).to_numpy(), outcomes[usable].to_numpy()
    # A column that earlier ones already determine would share their weight with them.
    new = np.abs(np.diag(np.linalg.qr(values, mode="r")))
    own = new > _ROUNDING / 4 * np.linalg.norm(values, axis=0)
    values, wanted = values[:, own], wanted - wanted.mean()
    weights = np.linalg.lstsq(values, wanted)[0]
    # The last digit of a small value, or a mistyped row, must not hide the formula.
    misses = np.abs(wanted - values @ weights)
    usual = misses <= np.quantile(misses, 0.9)
    with_constant = np.column_stack([values, np.ones(len(values))])
    weights = np.linalg.lstsq(with_constant[usual], wanted[usual])[0][:-1]
    matters = np.abs(weights) * values.std(axis=0) > _ROUNDING / 4 * wanted.std()
    weights = np.where(matters, weights.round().clip(-largest, largest), 0)
    is_exact = _spread(wanted - values @ weights) < _ROUNDING * _spread(wanted)
    return list(numbers.columns[own][weights != 0]) if is_exact else []


def _spread(values: Floats) -> float:
    return float(np.quantile(np.abs(values - np.median(values)), 0.9))
