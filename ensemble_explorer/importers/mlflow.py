"""The folders in which MLflow keeps a model, read without MLflow."""

from pathlib import Path

from ..support.errors import ModelError, listing
from .imported import distrusting, first_line

MANIFEST = "MLmodel"

_MAX_MANIFEST_BYTES = 4 * 2**20

# The entry in which each flavor names its file, and the name where an old release gives none.
_FLAVORS = {
    "xgboost": ("data", "model.xgb"),
    "lightgbm": ("data", "model.lgb"),
    "catboost": ("data", "model.cb"),
    "sklearn": ("pickled_model", "model.pkl"),
}


def model_file(folder: Path) -> Path:
    """The library's own file inside a folder that has a manifest."""
    import yaml

    manifest = folder / MANIFEST
    if manifest.stat().st_size > _MAX_MANIFEST_BYTES:
        raise ModelError(f"{str(manifest)!r} is over 4 MB; give the model's file beside it.")
    with distrusting("MLflow"):
        try:
            flavors = yaml.safe_load(manifest.read_bytes())["flavors"]
        except yaml.YAMLError as error:
            raise ModelError(
                f"{str(manifest)!r} is not valid YAML ({first_line(error)}); "
                "give the model's file beside it."
            ) from None
        flavor = next((name for name in _FLAVORS if name in flavors), None)
        if flavor is None:
            raise ModelError(
                f"The MLflow model has only the flavors {listing(flavors.keys())}; "
                f"log it as one of {listing(_FLAVORS)}."
            )
        name = flavors[flavor].get(*_FLAVORS[flavor])
        # Files may be links into a cache, so it is the name that must stay inside.
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise ModelError(
                f"{str(manifest)!r} names a file outside its folder; give that file itself."
            )
    return folder / name
