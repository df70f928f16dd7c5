"""Finding all the laws of a model's table, once."""

from collections.abc import Sequence

import numpy as np

from ...model.ensemble import Model
from ...support.progress import waiting
from .columns import Column, columns_of
from .groups import find_groups
from .identities import find_identities
from .laws import Combinations, FixedValues, Law, Linear, Resolution
from .orderings import find_orderings
from .pairs import find_pairs
from .per_table import per_table, sampled_rows

# The share of unseen rows that all lists of fixed values together may turn away.
_RISK = 0.015
_MOST_NUMBERS, _MOST_CLASSED, _MOST_CLASSES = 1_000, 300, 3_000
# In cells counted, for the tables of all pairs.
_WORK, _FEWEST_ROWS, _MOST_ROWS = 100_000_000, 2_000, 20_000


def find_laws(model: Model) -> tuple[Law, ...]:
    """The laws of the model's data, those that say most first."""
    model.require_data("Finding laws")
    return per_table(model, "laws", lambda: _discover(model))


@waiting("Finding the laws in the data")
def _discover(model: Model) -> tuple[Law, ...]:
    data, columns = model.require_data("Finding laws"), columns_of(model)
    numeric = [i for i, column in enumerate(columns) if column.is_numeric][:_MOST_NUMBERS]
    groups, pairs = _combinations(columns)
    identities = find_identities([columns[index] for index in numeric])
    orderings = [
        Linear("order", pair, (1.0, -1.0))
        for pair in find_orderings([model.features[index] for index in numeric], data)
    ]
    # A list of combinations says all there is to say of its columns, and so does an identity
    # of two columns, or of flags of which one is set.
    identities = _outside(identities, _sets(groups))
    covered = [*_sets(groups), *_twins(identities), *_sets(_one_hot(identities, columns))]
    return (
        *groups,
        *identities,
        *_outside(pairs, covered),
        *_outside(orderings, covered),
        *_fixed_values(columns, {name for law in groups for name in law.features}),
        # Searches keep whole numbers whole in any case.
        *(Resolution((c.name,), c.step) for c in columns if c.step not in (0, 1)),
    )


def _combinations(columns: Sequence[Column]) -> tuple[list[Combinations], list[Combinations]]:
    sizes = {i: len(column.classes.values) for i, column in enumerate(columns) if column.classes}
    simplest = sorted(sizes, key=sizes.__getitem__)[:_MOST_CLASSED]
    count = (np.cumsum([sizes[index] + 1 for index in simplest]) <= _MOST_CLASSES).sum()
    if count < 2:
        return [], []
    classed = [columns[index] for index in sorted(simplest[:count])]
    most = int(np.clip(_WORK // count**2, _FEWEST_ROWS, _MOST_ROWS))
    rows = sampled_rows(len(classed[0].cells), most)
    codes = np.column_stack([column.codes(rows) for column in classed])
    pairs, dependence = find_pairs(classed, codes)
    return find_groups(classed, codes, dependence), pairs


def _sets(laws: Sequence[Law]) -> list[set[str]]:
    return [set(law.features) for law in laws]


def _twins(identities: Sequence[Linear]) -> list[set[str]]:
    """The sets of columns that are one quantity; each twin is tied to the first of its set."""
    families: dict[str, set[str]] = {}
    for law in identities:
        if len(law.features) == 2:
            families.setdefault(law.features[0], set()).update(law.features)
    return list(families.values())


def _one_hot(identities: Sequence[Linear], columns: Sequence[Column]) -> list[Linear]:
    flags = {c.name for c in columns if c.classes and c.classes.values == (0, 1)}
    return [
        law
        for law in identities
        if flags.issuperset(law.features) and {*law.weights, law.total} == {1}
    ]


def _outside[L: Law](laws: Sequence[L], covered: Sequence[set[str]]) -> list[L]:
    return [law for law in laws if not any(each.issuperset(law.features) for each in covered)]


def _fixed_values(columns: Sequence[Column], grouped: set[str]) -> list[FixedValues]:
    """The surest lists. A group has already taken the risk for its columns."""
    columns = [column for column in columns if column.fixed]
    surest = sorted((c for c in columns if c.name not in grouped), key=lambda c: c.risk)
    count = (np.cumsum([column.risk for column in surest]) <= _RISK).sum()
    chosen = grouped | {column.name for column in surest[:count]}
    return [FixedValues((c.name,), c.fixed) for c in columns if c.name in chosen]
