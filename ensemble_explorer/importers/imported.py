"""What every importer returns, and the steps that they share."""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..model.ensemble import Model
from ..model.features import Feature, Value
from ..model.grid import MAX_FEATURES, RawTrees, build_trees
from ..model.outputs import Link, Output
from ..support.errors import ModelError
from ..support.numbers import Floats

MAX_OUTPUTS = 10_000
MAX_CATEGORY_TESTS = 1_000_000_000  # One feature's categories times its splits.

UNNAMED_OUTPUT = "prediction"

LeftSegments = dict[int, NDArray[np.bool_]]

# The user's table, if there is one. It is read only when a model lacks something that it holds.
Peek = Callable[[], pd.DataFrame | None]


@dataclass(frozen=True)
class Imported:
    """A model as its library sees it, before it meets the data.

    Attributes
    ----------
    model : Model
    named : bool
        Whether the features' names are real, and not made up from their positions.
    underscored : bool
        Whether the library turned spaces in the names into underscores.
    borrowed : tuple of str
        The features whose codes took their labels from the user's table, by their order.
    predict : callable, optional
        The live object's own method, which takes what ``inputs`` makes.
    inputs : callable, optional
        From a table with a column per feature to what the live object takes. By default that
        is `as_trained`.
    floors : mapping of feature to float
        The lowest value that a pipeline's steps can transform, where there is one.
    recipe : str, optional
        What `train` stored in the model.
    """

    model: Model
    named: bool = True
    underscored: bool = False
    borrowed: tuple[str, ...] = ()
    predict: Callable[[Any], ArrayLike] | None = None
    inputs: Callable[[pd.DataFrame], Any] | None = None
    floors: Mapping[str, float] = field(default_factory=dict)
    recipe: str | None = None

    @property
    def absent_is_missing(self) -> bool:
        """Whether the library takes what a sparse matrix leaves out as missing, not as zero."""
        return self.model.absent is not None and np.isnan(self.model.absent)

    def as_trained(self, rows: pd.DataFrame) -> Any:
        """Rows in the form on which the model was fitted: labels as categories, or an array."""
        if self.inputs is not None:
            return self.inputs(rows)
        categories = {
            f.name: as_category(rows[f.name], f.levels)
            for f in self.model.features
            if f.levels and f.codes_above is None
        }
        return rows.assign(**categories).infer_objects() if self.named else rows.to_numpy()


def as_category(column: Any, levels: Sequence[Value]) -> pd.Categorical:
    """A column whose codes count through ``levels``, and then through its other labels."""
    seen = (label for label in pd.unique(column) if not pd.isna(label))
    return pd.Categorical(column, list(dict.fromkeys([*levels, *seen])))


def own_predict(source: Any) -> Callable[[Any], ArrayLike]:
    """An estimator's method for what is shown of it: a classifier's chances, or else values."""
    return getattr(source, "predict_proba", source.predict)


def damaged(fault: str) -> ModelError:
    """The error for a model that its library would not have written."""
    return ModelError(f"The model is damaged: {fault}; save it again from its library.")


@contextmanager
def distrusting(library: str) -> Iterator[None]:
    """Report a file whose fields are absent or of the wrong kind as damaged."""
    try:
        with np.errstate(all="ignore"):
            yield
    except KeyError as error:
        raise damaged(f"it lacks {library}'s entry {str(error)[:60]}") from error
    except (
        ArithmeticError,
        AttributeError,
        IndexError,
        RecursionError,
        TypeError,
        ValueError,
        struct.error,
    ) as error:
        raise damaged(f"it is cut short or is not in {library}'s format") from error


def first_line(error: Exception) -> str:
    """Another library's error, short enough for one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:160]


def unsupported(source: object) -> ModelError:
    """The error for an object that no importer takes."""
    return ModelError(
        f"A {type(source).__name__} is not a supported tree model; give one from XGBoost, "
        "LightGBM, scikit-learn or CatBoost, or a pipeline that ends in one."
    )


def unfitted(source: object) -> ModelError:
    """The error for an estimator that has seen no data."""
    return ModelError(f"The {type(source).__name__} is not fitted; call its fit method first.")


def custom_objective() -> ModelError:
    """The error for a loss that the user wrote."""
    return ModelError(
        "The model has a custom objective, so its link to predictions is unknown; "
        "train it with a built-in one."
    )


def unknown_objective(name: object) -> ModelError:
    """The error for a loss that no importer has heard of."""
    return ModelError(
        f"The objective {str(name)[:40]!r} is unknown, and so is its link to predictions; "
        "train with one of the library's standard objectives."
    )


def checked_count(count: Any, what: str, most: int) -> int:
    """A count from a file, before anything of that size is allocated."""
    if not 0 <= int(count) < 2**63:
        raise damaged(f"its number of {what} is out of range")
    if int(count) > most:
        raise ModelError(f"The model has {int(count):,} {what}; train one with at most {most:,}.")
    return int(count)


def feature_names(names: Sequence[Any] | None, count: Any) -> list[str]:
    """The features' own names or, without any, ``f0``, ``f1`` and so on."""
    count = checked_count(count, "features", MAX_FEATURES)
    if names is None or not len(names):
        return [f"f{index}" for index in range(count)]
    if len(names) != count:
        raise damaged(f"it has {len(names)} names for {count} features")
    return [str(name) for name in names]


def plain_labels(labels: Any) -> tuple[Value, ...]:
    """Labels as Python's own scalars."""
    return tuple(label.item() if isinstance(label, np.generic) else label for label in labels)


def value_outputs(count: int, link: Link = "identity") -> tuple[Output, ...]:
    """The outputs of a model that predicts quantities."""
    if checked_count(count, "outputs", MAX_OUTPUTS) == 1:
        return (Output(UNNAMED_OUTPUT, link),)
    return tuple(Output(f"{UNNAMED_OUTPUT} {index}", link) for index in range(count))


def class_outputs(
    count: int, link: Link, classes: Sequence[Any] | None = None
) -> tuple[Output, ...]:
    """A classifier's outputs. A single one is the chance of the second of two classes."""
    n_classes = max(checked_count(count, "outputs", MAX_OUTPUTS), 2)
    labels = range(n_classes) if classes is None or len(classes) != n_classes else classes
    return tuple(Output(str(label), link, probability=True) for label in list(labels)[-count:])


def label_outputs(count: int) -> tuple[Output, ...]:
    """The outputs of a classifier that answers several yes-or-no questions."""
    labels = range(checked_count(count, "outputs", MAX_OUTPUTS))
    return tuple(Output(f"label {index}", "sigmoid", probability=True) for index in labels)


def assemble(
    raw: RawTrees, features: Sequence[Feature], outputs: Sequence[Output], base: ArrayLike = 0.0
) -> Model:
    """Check raw trees and make a model of them."""
    if not outputs:
        raise damaged("it has no outputs")
    for feature in features:
        if len(set(feature.levels)) < len(feature.levels):
            raise damaged(f"it lists a category of {feature.name!r} twice")
    trees, features = build_trees(raw, features, len(outputs))
    start = np.broadcast_to(np.asarray(base, np.float64), len(outputs)).copy()
    return Model(features, tuple(outputs), trees, start)


def category_matrix(
    n_splits: int, split: NDArray[np.integer], listed: NDArray[np.integer], codes: Sequence[int]
) -> NDArray[np.bool_]:
    """Which segments each split lists, shape (splits, segments), from (split, code) pairs.

    ``codes`` holds the library's code for each level. "Unseen" and "missing" are not listed.
    """
    checked_count(n_splits * len(codes), "category tests on one feature", MAX_CATEGORY_TESTS)
    members = np.zeros((n_splits, len(codes) + 2), np.bool_)
    level = pd.Index(codes).get_indexer(listed)
    members[split[level >= 0], level[level >= 0]] = True
    return members


def coded_matrix(
    features: Sequence[Feature], codes: Mapping[int, Sequence[int]], rows: pd.DataFrame
) -> Floats:
    """Rows as the numbers that a library reads, given the codes of each feature's levels."""
    columns = []
    for index, feature in enumerate(features):
        column = rows[feature.name]
        if feature.levels:
            known = np.array([*codes[index], max(codes[index]) + 1, np.nan])
            column = known[feature.segments(column)]
        columns.append(np.asarray(column, np.float64))
    return np.column_stack(columns)
