"""Several models over shared features, as one model with several outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..support.errors import ModelError, listing
from .ensemble import Model
from .features import Feature
from .grid import coarser_segments, regrid
from .outcomes import outcome_column, outcome_level
from .outputs import Output
from .trees import IN_SET, LEAF, Trees


def combine(models: Mapping[str, Model] | Sequence[Model]) -> Model:
    """Join models into one whose outputs are all of theirs, on the union of their grids.

    Parameters
    ----------
    models : mapping of name to Model, or sequence of Model
        Features are matched by name. A mapping's keys name the outputs; in a sequence they
        keep their names unless those clash.

    Returns
    -------
    Model
        It keeps the first table that has a column for every feature.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> rows = pd.DataFrame({"heat": [1, 2, 3], "size": [5, 7, 9], "cost": [1, 4, 9]})
    >>> both = ee.combine({
    ...     name: ee.load(DecisionTreeRegressor().fit(rows[["heat"]], rows[name]))
    ...     for name in ("size", "cost")
    ... })
    >>> both.outputs, both.predict({"heat": 2}).tolist()
    (('size', 'cost'), [[7.0, 4.0]])
    """
    members = list(models.values() if isinstance(models, Mapping) else models)
    if not members:
        raise ModelError("There are no models to combine; give at least one.")
    by_name: dict[str, Feature] = {}
    for model in members:
        for feature in model.features:
            by_name[feature.name] = _shared(by_name.get(feature.name, feature), feature)
    features, position = tuple(by_name.values()), {name: i for i, name in enumerate(by_name)}
    parts = [
        regrid(
            model.trees,
            features,
            [(position[f.name], coarser_segments(by_name[f.name], f)) for f in model.features],
        )
        for model in members
    ]
    donor = next(
        (m for m in members if m.data is not None and all(name in m.data for name in by_name)), None
    )
    combined = Model(
        features,
        _outputs(members, _prefixes(models)),
        stacked_trees(parts, [len(model.outputs) for model in members]),
        np.concatenate([model.base for model in members]),
        name=" and ".join(dict.fromkeys(model.name for model in members)),
        absent=members[0].absent if len({str(m.absent) for m in members}) == 1 else None,
        notes=tuple(dict.fromkeys(note for model in members for note in model.notes)),
    )
    if donor is None:
        return combined
    # A range that a model already has may be a declared one, which data must not replace.
    fitted = tuple(f if f.limits else f.fitted_to(donor.require_data("")[f.name]) for f in features)
    data, outputs = _with_outcomes(donor.require_data(""), members, combined.output_info)
    return replace(combined, features=fitted, output_info=outputs, data=data, target=donor.target)


def _with_outcomes(
    table: pd.DataFrame, members: list[Model], outputs: Sequence[Output]
) -> tuple[pd.DataFrame, tuple[Output, ...]]:
    """The table with each member's outcomes, and outputs that say where theirs are."""
    sources = [(model, index) for model in members for index in range(len(model.outputs))]
    located = []
    for output, (model, index) in zip(outputs, sources, strict=True):
        name, level = outcome_column(model, index), None
        if name is not None and model.data is not None and name in model.data:
            own, names = model.data[name], list(model.names)
            if output.probability:
                level = outcome_level(model, index, own)
            if model.data[names].equals(table[names]):
                while name in table and not table[name].equals(own):
                    name = f"{name} ({output.name.partition(': ')[0]})"
                table = table.assign(**{name: own})
        is_known = name in table and (level is not None or not output.probability)
        located.append(replace(output, column=name if is_known else None, level=level))
    return table, tuple(located)


def _shared(first: Feature, second: Feature) -> Feature:
    if first is second:
        return first
    if bool(first.levels) != bool(second.levels):
        raise ModelError(
            f"{first.name!r} is a category in one model and a number in another; "
            "train them on the same columns."
        )
    # A label stays only if both models can score it.
    levels = [level for level in first.levels if second.accepts_unseen or level in second.levels]
    if first.accepts_unseen:
        levels += [level for level in second.levels if level not in first.levels]
    if first.levels and not levels:
        raise ModelError(
            f"The models share no category of {first.name!r}: one has {listing(first.levels)}, "
            f"another {listing(second.levels)}; train them on the same labels."
        )
    return replace(
        first if first.limits or not second.limits else second,
        cuts=np.union1d(first.cuts, second.cuts),
        levels=tuple(levels),
        accepts_missing=first.accepts_missing and second.accepts_missing,
        accepts_unseen=first.accepts_unseen and second.accepts_unseen,
    )


def _prefixes(models: Mapping[str, Model] | Sequence[Model]) -> list[str] | None:
    if isinstance(models, Mapping):
        return [str(name) for name in models]
    outputs = [name for model in models for name in model.outputs]
    if len(set(outputs)) == len(outputs):
        return None
    names = [model.name for model in models]
    if len(set(names)) == len(names):
        return names
    return [f"{name} {number}" for number, name in enumerate(names, 1)]


def _outputs(members: list[Model], prefixes: list[str] | None) -> tuple[Output, ...]:
    outputs: list[Output] = []
    for index, model in enumerate(members):
        first_group = 1 + max((output.group for output in outputs), default=-1)
        for output in model.output_info:
            if prefixes:
                several = len(model.outputs) > 1
                name = f"{prefixes[index]}: {output.name}" if several else prefixes[index]
                output = replace(output, name=name, label="")
            outputs.append(replace(output, group=first_group + output.group))
    return tuple(outputs)


def stacked_trees(parts: list[Trees], output_counts: list[int]) -> Trees:
    widest = max(part.value.shape[1] for part in parts)
    shifted, n_nodes, n_bytes, n_outputs = [], 0, 0, 0
    for part, count in zip(parts, output_counts, strict=True):
        shifted.append(
            part._replace(
                roots=part.roots[:-1] + n_nodes,
                output=part.output + n_outputs,
                split=np.where(part.kind == IN_SET, part.split + n_bytes, part.split),
                right=np.where(part.feature == LEAF, LEAF, part.right + n_nodes),
                value=np.pad(part.value, [(0, 0), (0, widest - part.value.shape[1])]),
            )
        )
        n_nodes += len(part.feature)
        n_bytes += len(part.sets)
        n_outputs += count
    joined = Trees(*map(np.concatenate, zip(*shifted, strict=True)))
    roots = np.append(joined.roots, np.int32(n_nodes))
    return joined._replace(roots=roots, offsets=parts[0].offsets)
