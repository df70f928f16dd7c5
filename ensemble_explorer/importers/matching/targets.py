"""Finding the column of real outcomes, and naming a model's outputs after it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from ...data.names import match_names
from ...model.ensemble import Model
from ...model.features import Value
from ...model.labels import label_key
from ...model.outcomes import outcome_column
from ...model.outputs import OUTCOME_SCALES, Output
from ...support.errors import DataError, suggestion
from ...support.numbers import Floats
from ..imported import UNNAMED_OUTPUT, plain_labels
from .scales import outcome_scale, with_outcome_scale

Outputs = tuple[Output, ...]

_SAMPLE = 2_000
_MAX_CANDIDATES = 200
_ENOUGH_ROWS = 10

# What the predictions must explain of a column before it is taken for the target unasked.
_LEAST_R2 = 0.25
_MOST_BIAS = 0.4  # In standard deviations.
_LEAST_SQUARED_CORRELATION = 0.15

_PREDICTION = re.compile("pred|fitted|hat$|forecast|estimate|model", re.IGNORECASE)


def with_target(model: Model, target: str | None) -> Model:
    """The model with its target, named or found, and with outputs that are named after it."""
    if model.data is None:
        return model if target is None else _named_outputs(model, target, None)
    others = list(model.data.columns.difference(model.names, sort=False))
    if target is not None:
        if target in model.names:
            raise DataError(f"{target!r} is an input of the model; name the column of outcomes.")
        if not (found := match_names([target], others)):
            hint = suggestion(target, others) if others else "add it, or name no target."
            raise DataError(f"The table has no column of outcomes {target!r}; {hint}")
        target = found[target]
    elif model.target is not None or not others:
        return model
    rows, cells = model.sample_cells(_SAMPLE)
    sample = model.data[others[:_MAX_CANDIDATES] if target is None else [target]].iloc[rows]
    predictions = model.apply_link(model.margins(cells))
    outputs = tuple(replace(output, scale=None) for output in model.output_info)
    if outcome_column(replace(model, target="any"), 0) is None:
        located = _with_own_columns(model.output_info, predictions, model.data[others].iloc[rows])
        return replace(model, output_info=located, target=target)
    if target is None:
        shares = {name: explained_share(outputs, predictions, sample[name]) for name in sample}
        if not any(shares.values()):
            shares = {name: _share_rescaled(outputs, predictions, sample[name]) for name in sample}
        # A model's file is often named after what it predicts.
        target = max(shares, key=lambda name: shares[name] * (1 + 99 * (name == model.name)))
        if shares[target] <= 0:
            return model
    classes = _classes(outputs, predictions, sample[target])
    model = _named_outputs(replace(model, output_info=outputs), target, classes)
    return with_outcome_scale(model, predictions, sample[target])


def _share_rescaled(outputs: Outputs, predictions: Floats, column: pd.Series) -> float:
    scale = outcome_scale(outputs, predictions, column)
    if scale is None:
        return 0.0
    return explained_share(outputs, predictions, OUTCOME_SCALES[scale](column.astype(float)))


def _with_own_columns(outputs: Outputs, predictions: Floats, table: pd.DataFrame) -> Outputs:
    """For several targets: each output takes the column that it explains best, if any."""
    matches = []
    for index, output in enumerate(outputs[:_MAX_CANDIDATES]):
        alone, own = (replace(output, name="1"),), predictions[:, [index]]
        shown = label_key(output.name.rpartition(": ")[2])
        for name in table.columns[:_MAX_CANDIDATES] if output.column is None else ():
            column, level = table[name], None
            if output.probability:
                classes = _classes(alone, own, column) or (None, None)
                level = next((x for x in column.unique() if label_key(x) == shown), classes[1])
                column = column.isin([level]).astype(float).where(column.notna())
            matches.append((explained_share(alone, own, column), index, name, level))
    located = list(outputs)
    for share, index, name, level in sorted(matches, key=lambda match: -match[0]):
        is_free = all((output.column, output.level) != (name, level) for output in located)
        if share > 0 and is_free and located[index].column is None:
            located[index] = replace(located[index], column=name, level=level)
            if located[index].title.startswith(UNNAMED_OUTPUT) and level is None:
                located[index] = replace(located[index], label=name)
    return tuple(located)


def sampled(table: pd.DataFrame) -> pd.DataFrame:
    """Enough rows to judge a column by, from all over a table."""
    return table.iloc[:: -(-len(table) // _SAMPLE)]


def with_class_titles(model: Model) -> Model:
    """A class that is only a number is shown as "class 1" or "grade = 1", not as "1"."""
    start = f"{model.target} = " if model.target else "class "
    outputs = tuple(
        replace(output, label=start + output.name)
        if output.probability and not output.label and isinstance(label_key(output.name), float)
        else output
        for output in model.output_info
    )
    return model if outputs == model.output_info else replace(model, output_info=outputs)


def explained_share(outputs: Outputs, predictions: Floats, column: pd.Series) -> float:
    """How much of a column the predictions explain; zero unless it looks like their target."""
    known = column.notna().to_numpy()
    predictions, column = predictions.reshape(len(column), -1)[known], column[known]
    if len(column) < _ENOUGH_ROWS or column.nunique() < 2:
        return 0.0
    with np.errstate(all="ignore"):
        if classes := _classes(outputs, predictions, column):
            truth = np.column_stack([column == label for label in classes[-len(outputs) :]])
            pairs = zip(truth.T.astype(float), predictions.T, strict=True)
            correlations = np.nan_to_num([np.corrcoef(*pair)[0, 1] for pair in pairs])
            share = float(np.mean(correlations.clip(0) ** 2))
            return share if share >= _LEAST_SQUARED_CORRELATION else 0.0
        if _is_classifier(outputs) or not pd.api.types.is_numeric_dtype(column.dtype):
            return 0.0
        outcomes = column.to_numpy(np.float64)
        misses = (outcomes[:, None] - predictions) / outcomes.std()
        errors, bias = (misses**2).mean(axis=0), np.abs(misses.mean(axis=0)).min()
    is_one_quantity = len(errors) == 1 or outputs[0].name.startswith("quantile")
    if not is_one_quantity or not (errors.min() <= 1 - _LEAST_R2 and bias <= _MOST_BIAS):
        return 0.0
    is_stored_prediction = errors.min() < 1e-4 and _PREDICTION.search(str(column.name))
    return 0.0 if is_stored_prediction else float(1 - errors.min())


def _is_classifier(outputs: Outputs) -> bool:
    return all(output.probability for output in outputs)


def _classes(outputs: Outputs, predictions: Floats, column: pd.Series) -> tuple[Value, ...] | None:
    """A column's labels in the order of the model's classes, if they can be its classes."""
    count = max(len(outputs), 2)
    if not _is_classifier(outputs) or column.nunique() != count:
        return None
    codes, found = pd.factorize(column, sort=True)
    labels = plain_labels(found)
    by_key = {label_key(label): label for label in labels}
    own = [label_key(output.name) for output in outputs]
    is_coded = own == list(range(count))[-len(own) :]
    if all(key in by_key for key in own) and (not is_coded or by_key.keys() == {*range(count)}):
        return (*(label for key, label in by_key.items() if key not in own), *map(by_key.get, own))
    if not is_coded:
        return None
    # The labels were turned into codes for training, and not always in sorted order.
    chances = np.c_[1 - predictions, predictions] if len(own) == 1 else predictions
    likeliest = np.array([chances[codes == code].mean(axis=0) for code in range(count)]).argmax(0)
    return tuple(labels[code] for code in likeliest) if len(set(likeliest)) == count else None


def _named_outputs(model: Model, target: str, classes: tuple[Value, ...] | None) -> Model:
    outputs = model.output_info
    unlabelled = "", f"class {outputs[0].name}"
    if len(outputs) > 1 and classes:
        pairs = zip(outputs, classes, strict=True)
        outputs = tuple(
            output
            if label_key(label) == label_key(output.name)
            else replace(output, name=str(label), label="")
            for output, label in pairs
        )
    elif len(outputs) == 1 and outputs[0].name == UNNAMED_OUTPUT:
        outputs = (replace(outputs[0], name=target),)
    elif len(outputs) == 1 and outputs[0].probability and outputs[0].label in unlabelled:
        name = outputs[0].name
        if classes and label_key(classes[1]) != label_key(name):
            name = str(classes[1])
        is_flag = label_key(name) == 1 and (not classes or label_key(classes[0]) == 0)
        outputs = (
            replace(outputs[0], name=name, label=target if is_flag else f"{target} = {name}"),
        )
    if classes:
        levels = zip(outputs, classes[-len(outputs) :], strict=True)
        outputs = tuple(replace(output, level=level) for output, level in levels)
    return replace(model, output_info=outputs, target=target if model.data is not None else None)
