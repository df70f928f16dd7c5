"""Telling which importer a file or an object needs."""

import codecs
import json
import warnings
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..errors import ModelError, listing
from ..model.ensemble import Model
from . import catboost, lightgbm, xgboost
from .imported import Imported, Peek, damaged, distrusting, first_line, unsupported
from .ubjson import parse_ubjson

MAX_FILE_BYTES = 2**31

MODEL_SUFFIXES = (".json", ".ubj", ".txt", ".cbm", ".skops", ".model", ".bst", ".xgb", ".lgb")
PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")

# Beyond what skops trusts by itself. Whole names only: these libraries also hold functions
# that run commands, and a FunctionTransformer would call them.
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
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.sklearn.XGBRanker",
    "xgboost.sklearn.XGBRegressor",
    "xgboost.sklearn.XGBRFClassifier",
    "xgboost.sklearn.XGBRFRegressor",
}


def read_object(source: Any, peek: Peek) -> Imported:
    """Import a live model. Its library is known by its classes, so none is imported in vain."""
    if isinstance(source, Model):
        return Imported(source)
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    if "xgboost" in libraries and (hasattr(source, "get_booster") or hasattr(source, "save_raw")):
        return xgboost.read_live(source, peek)
    if "lightgbm" in libraries and type(source).__name__ not in ("CVBooster", "Dataset"):
        return lightgbm.read_live(source, peek)
    if "catboost" in libraries and hasattr(source, "is_fitted"):
        return catboost.read_live(source, peek)
    if "sklearn" in libraries:
        from . import estimators

        return estimators.read_live(source, peek, read_object)
    raise unsupported(source)


def read_file(path: Path, peek: Peek, *, allow_pickle: bool) -> Imported:
    """Import a saved model, going by its contents and not by its name."""
    try:
        if not path.is_file():
            fault = "is not a file" if path.exists() else "does not exist"
            raise ModelError(f"The model {str(path)!r} {fault}; check the path.")
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise ModelError(
                f"{path.name!r} has {size / 2**30:.1f} GB, and the limit for a model is "
                f"{MAX_FILE_BYTES / 2**30:g} GB; train a smaller one."
            )
        imported = _read_contents(path, peek, allow_pickle)
    except OSError as error:
        raise ModelError(f"Cannot open {str(path)!r}: {error.strerror}; check the path.") from None
    return replace(imported, model=replace(imported.model, name=path.stem))


def _read_contents(path: Path, peek: Peek, allow_pickle: bool) -> Imported:
    with path.open("rb") as file:
        start = file.read(256).removeprefix(codecs.BOM_UTF8)
    if start.startswith(b"CBM1"):
        return catboost.read_binary(path, peek)
    if start.startswith(b"PK\x03\x04") and path.suffix.lower() == ".skops":
        with distrusting("skops"):
            return read_object(_load_skops(path), peek)
    if start.startswith(b"{L") or start.decode(
        json.detect_encoding(start), "ignore"
    ).lstrip().startswith("{"):
        return _read_document(path.read_bytes(), peek)
    if start.lstrip().startswith((b"tree\n", b"tree\r\n")):
        with distrusting("LightGBM"):
            return lightgbm.read_text(path.read_text("utf-8-sig"), peek)
    if start.startswith(b"\x80") or {*PICKLE_SUFFIXES} & {*map(str.lower, path.suffixes)}:
        if not allow_pickle:
            raise ModelError(
                f"{path.name!r} is a pickle, which runs code when opened; save the model in its "
                "library's format or with skops or, if you trust it, pass --allow-pickle "
                "(allow_pickle=True)."
            )
        return read_object(_load_pickle(path), peek)
    if start.startswith(b"binf") or any(name in start for name in (b"reg:", b"binary:", b"multi:")):
        raise ModelError(
            f"{path.name!r} is in XGBoost's retired binary format; open it with XGBoost 3.0 or "
            "older, and save it as .json."
        )
    if start.lstrip().startswith((b"booster[", b"[")):
        raise ModelError(f"{path.name!r} is a dump, not a whole model; write it with save_model.")
    raise ModelError(
        f"{path.name!r} is {'not a model file' if start else 'empty'}; give one saved by XGBoost "
        "(.json, .ubj), LightGBM (.txt), CatBoost (.cbm, .json) or skops (.skops)."
    )


def _read_document(content: bytes, peek: Peek) -> Imported:
    with distrusting("XGBoost or CatBoost"):
        document = parse_ubjson(content) if content.startswith(b"{L") else json.loads(content)
    if "learner" in document:
        return xgboost.read_document(document, peek)
    if "features_info" in document:
        return catboost.read_document(document, peek)
    if "tree_info" in document:
        raise ModelError(
            "The file is LightGBM's dump_model, which alters some thresholds; "
            "write it with save_model."
        )
    raise ModelError(
        f"The file is JSON, but no model: it holds {listing(document, 4)[:100] or 'nothing'}; "
        "give one written by save_model."
    )


def _load_pickle(path: Path) -> Any:
    if find_spec("joblib"):  # It reads plain pickles too.
        from joblib import load
    else:
        from pickle import load
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            return load(file)
    except Exception as error:  # A pickle runs code, which may raise anything.
        raise ModelError(
            f"Cannot unpickle {path.name!r} ({first_line(error)}); install the libraries that "
            "saved it, at the same versions."
        ) from error


def _load_skops(path: Path) -> Any:
    if not find_spec("skops"):
        raise ModelError("Reading a .skops file needs skops; install it with: pip install skops")
    from zipfile import ZipFile

    from skops import io

    try:
        with ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_FILE_BYTES:
            raise ModelError(
                f"{path.name!r} unpacks to over {MAX_FILE_BYTES / 2**30:g} GB; "
                "train a smaller model."
            )
        needed = io.get_untrusted_types(file=path)
        if strangers := sorted(set(needed) - _SKOPS_TRUSTED):
            raise ModelError(
                f"{path.name!r} holds {listing(strangers, 3)}, which could run code; if you trust "
                "it, open it with skops yourself and pass the object to load."
            )
        with warnings.catch_warnings(action="ignore"):
            return io.load(path, trusted=needed)
    except ModelError:
        raise
    except Exception as error:  # Every library in the file has errors of its own.
        raise damaged(f"skops cannot read it ({first_line(error)})") from error
