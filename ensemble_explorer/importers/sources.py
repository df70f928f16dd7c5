"""Telling which importer a file or an object needs."""

import codecs
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..model.ensemble import Model
from ..support.errors import ModelError, listing
from . import mlflow
from .catboost import reading as catboost
from .imported import Imported, Peek, distrusting, unsupported
from .lightgbm import reading as lightgbm
from .objects import load_pickle, load_skops
from .xgboost import reading as xgboost
from .xgboost.ubjson import parse_ubjson

MAX_FILE_BYTES = 2**31

MODEL_SUFFIXES = (
    ".json",
    ".ubj",
    ".txt",
    ".cbm",
    ".cb",
    ".skops",
    ".model",
    ".bst",
    ".xgb",
    ".lgb",
)
PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")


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
        from .sklearn import wrappers

        return wrappers.read_live(source, peek, read_object)
    raise unsupported(source)


def read_file(path: Path, peek: Peek, *, allow_pickle: bool) -> Imported:
    """Import a saved model, going by its contents and not by its name."""
    name = path.stem
    try:
        folder = path.parent if path.name == mlflow.MANIFEST else path
        if (folder / mlflow.MANIFEST).is_file():
            name, path = folder.resolve().name, mlflow.model_file(folder)
        if not path.is_file():
            fault = (
                "is neither a file nor an MLflow model's folder"
                if path.exists()
                else "does not exist"
            )
            raise ModelError(f"The model {str(path)!r} {fault}; check the path.")
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise ModelError(
                f"{path.name!r} has {size / 2**30:.1f} GB, and the limit for a model is "
                f"{MAX_FILE_BYTES / 2**30:g} GB; train a smaller one."
            )
        imported = _read_contents(path, peek, allow_pickle)
    except OSError as error:
        raise ModelError(f"Cannot open {str(path)!r}: {error.strerror}; check the path.") from None
    return replace(imported, model=replace(imported.model, name=name))


def _read_contents(path: Path, peek: Peek, allow_pickle: bool) -> Imported:
    with path.open("rb") as file:
        start = file.read(256).removeprefix(codecs.BOM_UTF8)
    if start.startswith(b"CBM1"):
        return catboost.read_binary(path, peek)
    if start.startswith(b"PK\x03\x04") and path.suffix.lower() == ".skops":
        with distrusting("skops"):
            return read_object(load_skops(path, MAX_FILE_BYTES), peek)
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
        return read_object(load_pickle(path), peek)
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
