"""Objects that scikit-learn saved before 1.10, which 1.10 itself no longer opens.

It has no way to upgrade them, so this reaches into its private modules. The files in
tests/importers/old_releases hold what those releases predicted, and fail if these move.
"""

import inspect
import sys
import threading
from collections import UserList
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn import base, ensemble, impute, tree  # noqa: F401  None may import the stand-ins.
from sklearn._loss import _loss
from sklearn.compose import _column_transformer
from sklearn.tree import _tree

_TREE = _tree.Tree
_LEAF, _NUMERIC = -1, 0

_one_at_a_time = threading.Lock()


class _SavedTree(_tree.Tree):
    """A tree that was saved without categories: without their counts, or its nodes' kinds."""

    def __new__(cls, n_features: int, n_classes: Any, n_outputs: int, counts: Any = None) -> Any:
        counts = np.full(n_features, -1, np.intp) if counts is None else counts
        return _TREE.__new__(cls, n_features, n_classes, n_outputs, counts)

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved = state["nodes"]
        nodes = np.zeros(len(saved), _tree.NODE_DTYPE)
        nodes["split_kind"] = np.where(saved["left_child"] == -1, _LEAF, _NUMERIC)
        for name in saved.dtype.names:
            nodes[name] = saved[name]
        super().__setstate__(state | {"nodes": nodes})


@contextmanager
def _old_names() -> Iterator[None]:
    # Both pickle and skops look classes up by name, and skops has no hook for that.
    with (
        _one_at_a_time,
        patch.object(_tree, "Tree", _SavedTree),
        patch.object(_column_transformer, "_RemainderColsList", UserList, create=True),
    ):
        sys.modules["_loss"] = _loss  # Cython gave the losses this module until 1.8.
        try:
            yield
        finally:
            del sys.modules["_loss"]


def loaded_as_old(load: Callable[[], Any]) -> Any:
    """What ``load`` returns once it finds the classes that earlier releases had."""
    with _old_names():
        return load()


def with_new_attributes(source: Any) -> Any:
    """The object, in which every estimator has gained what later releases expect of it."""
    waiting, seen = [source], set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, base.BaseEstimator):
            _complete(part)
            waiting += vars(part).values()
        elif isinstance(part, dict):
            waiting += part.values()
        elif isinstance(part, list | tuple):
            waiting += part
        elif isinstance(part, np.ndarray) and part.dtype == object:
            waiting += list(part.flat)
    return source


def _complete(estimator: Any) -> None:
    own = vars(estimator)
    kind: type = type(estimator)
    if not kind.__module__.startswith("sklearn."):
        return
    for name, parameter in _parameters(kind).items():
        if parameter.default is not parameter.empty and not hasattr(estimator, name):
            own[name] = parameter.default
    if isinstance(estimator, tree.BaseDecisionTree) and "tree_" in own:
        own.setdefault("is_categorical_", None)
    if isinstance(estimator, impute.SimpleImputer) and "_fit_dtype" in own:
        own.setdefault("_fill_dtype", own["_fit_dtype"])


@cache
def _parameters(kind: type) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(kind).parameters
