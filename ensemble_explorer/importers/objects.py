"""Files that hold whole Python objects: pickles, and their safe relative skops."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ..support.errors import ModelError, listing
from .imported import damaged, first_line

# Beyond what skops trusts by itself. Never whole libraries: they also hold functions that run
# commands, and a FunctionTransformer would call them.
_SKOPS_TRUSTED = {
    "builtins.bytearray",
    "catboost.core.CatBoostClassifier",
    "catboost.core.CatBoostRegressor",
    "collections.OrderedDict",
    "collections.defaultdict",
    "functools.partial",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.sklearn.LGBMRanker",
    "lightgbm.sklearn.LGBMRegressor",
    "numpy.dtype",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.model_selection._search_successive_halving.HalvingGridSearchCV",
    "sklearn.model_selection._search_successive_halving.HalvingRandomSearchCV",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
    "sklearn.utils.validation.check_array",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.sklearn.XGBRanker",
    "xgboost.sklearn.XGBRegressor",
    "xgboost.sklearn.XGBRFClassifier",
    "xgboost.sklearn.XGBRFRegressor",
}
# What a search or a selector remembers: its splitter and its scores.
_SKOPS_TRUSTED_MODULES = {
    "sklearn.feature_selection._mutual_info",
    "sklearn.feature_selection._univariate_selection",
    "sklearn.metrics._classification",
    "sklearn.metrics._ranking",
    "sklearn.metrics._regression",
    "sklearn.metrics._scorer",
    "sklearn.model_selection._split",
}


def _from_any_release(load: Callable[[], Any]) -> Any:
    """What ``load`` returns, also for a file from an earlier scikit-learn."""
    from sklearn.exceptions import InconsistentVersionWarning

    with warnings.catch_warnings(record=True, action="always") as heard:
        try:
            source = load()
        except TypeError, ImportError, AttributeError:
            from .sklearn.old_files import loaded_as_old

            source = loaded_as_old(load)
    if not any(warning.category is InconsistentVersionWarning for warning in heard):
        return source
    from .sklearn.old_files import with_new_attributes

    return with_new_attributes(source)


def load_pickle(path: Path) -> Any:
    """The object in a pickle or joblib file, whose code this runs."""
    from joblib import load  # It reads plain pickles too.

    try:
        return _from_any_release(partial(load, path))
    except Exception as error:  # A pickle runs code, which may raise anything.
        raise ModelError(
            f"Cannot unpickle {path.name!r} ({first_line(error)}); install the libraries that "
            "saved it, at the same versions."
        ) from error


def load_skops(path: Path, most_bytes: int) -> Any:
    """The object in a skops file, if all its types are known to be harmless."""
    if not find_spec("skops"):
        raise ModelError("Reading a .skops file needs skops; install it with: pip install skops")
    from skops import io

    try:
        with ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > most_bytes:
            raise ModelError(
                f"{path.name!r} unpacks to over {most_bytes / 2**30:g} GB; train a smaller model."
            )
        needed = io.get_untrusted_types(file=path)
        if strangers := [name for name in needed if not _is_harmless(name)]:
            raise ModelError(
                f"{path.name!r} holds {listing(strangers, 3)}, which could run code; if you trust "
                "it, open it with skops yourself and pass the object to load."
            )
        return _from_any_release(partial(io.load, path, trusted=needed))
    except ModelError:
        raise
    except Exception as error:  # Every library in the file has errors of its own.
        raise damaged(f"skops cannot read it ({first_line(error)})") from error


def _is_harmless(name: str) -> bool:
    module, _, member = name.rpartition(".")
    if module == "_loss":  # Where scikit-learn's compiled losses were until 1.8.
        return member.startswith("Cy")
    if module not in _SKOPS_TRUSTED_MODULES:
        return name in _SKOPS_TRUSTED
    # Defined there, and not merely imported from somewhere else.
    return getattr(getattr(import_module(module), member, None), "__module__", None) == module
