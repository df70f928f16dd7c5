"""Explore a tree ensemble, read it as rules, and find its provably best setting."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import ExplorerError

if TYPE_CHECKING:
    from .analysis.local import local_dependence as local_dependence
    from .analysis.pairs import pair_dependence as pair_dependence
    from .analysis.partial import partial_dependence as partial_dependence
    from .analysis.realism import realism_of as realism_of
    from .analysis.shapley import contributions as contributions
    from .analysis.similar import similar_rows as similar_rows
    from .data.tables import read_table as read_table
    from .importers.demos import demo as demo
    from .importers.training import train as train
    from .importers.loading import load as load
    from .model.combining import combine as combine
    from .model.constraints import Constraints as Constraints
    from .model.ensemble import Model as Model

__version__ = "0.1.0"

# Names are imported on first use, so that a command pays only for what it runs.
_HOMES = {
    "local_dependence": "analysis.local",
    "pair_dependence": "analysis.pairs",
    "partial_dependence": "analysis.partial",
    "contributions": "analysis.shapley",
    "similar_rows": "analysis.similar",
    "realism_of": "analysis.realism",
    "demo": "importers.demos",
    "train": "importers.training",
    "read_table": "data.tables",
    "Constraints": "model.constraints",
    "Model": "model.ensemble",
    "combine": "model.combining",
    "load": "importers.loading",
}

__all__ = ["ExplorerError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
