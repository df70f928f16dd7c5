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
    from .importers.loading import load as load
    from .importers.training import train as train
    from .model.combining import combine as combine
    from .model.constraints import Constraints as Constraints
    from .model.ensemble import Model as Model
    from .model.scenario_files import load_scenarios as load_scenarios
    from .model.scenario_files import save_scenarios as save_scenarios
    from .model.scenarios import Scenario as Scenario
    from .model.scenarios import compare_scenarios as compare_scenarios
    from .plots.dependence import plot_dependence as plot_dependence
    from .plots.dependence import plot_heat_map as plot_heat_map
    from .plots.rules import plot_rule_fidelity as plot_rule_fidelity
    from .plots.waterfall import plot_waterfall as plot_waterfall
    from .report import write_report as write_report
    from .rules.extraction import extract_rules as extract_rules
    from .rules.extraction import rule_fidelity as rule_fidelity
    from .rules.ruleset import RuleSet as RuleSet
    from .search.alternatives import alternatives as alternatives
    from .search.alternatives import best_by_changes as best_by_changes
    from .search.optimum import optimize as optimize
    from .search.results import SearchResult as SearchResult
    from .search.targets import counterfactual as counterfactual
    from .state.explorer import ExplorerState as ExplorerState
    from .ui.features import FeatureView as FeatureView
    from .ui.heatmap import HeatMapView as HeatMapView
    from .ui.prediction import PredictionView as PredictionView
    from .ui.rules import RuleView as RuleView
    from .ui.scenarios import ScenarioView as ScenarioView
    from .ui.search import SearchPanel as SearchPanel
    from .ui.shell import Explorer as Explorer
    from .ui.shell import explore as explore
    from .ui.similar import SimilarRowsView as SimilarRowsView
    from .ui.waterfall import WaterfallView as WaterfallView

__version__ = "0.1.0"

# Names are imported on first use, so that a command pays only for what it runs.
_HOMES = {
    "SearchResult": "search.results",
    "alternatives": "search.alternatives",
    "best_by_changes": "search.alternatives",
    "counterfactual": "search.targets",
    "optimize": "search.optimum",
    "ExplorerState": "state.explorer",
    "explore": "ui.shell",
    "Explorer": "ui.shell",
    "FeatureView": "ui.features",
    "SearchPanel": "ui.search",
    "HeatMapView": "ui.heatmap",
    "WaterfallView": "ui.waterfall",
    "SimilarRowsView": "ui.similar",
    "PredictionView": "ui.prediction",
    "local_dependence": "analysis.local",
    "plot_dependence": "plots.dependence",
    "plot_heat_map": "plots.dependence",
    "plot_waterfall": "plots.waterfall",
    "pair_dependence": "analysis.pairs",
    "partial_dependence": "analysis.partial",
    "contributions": "analysis.shapley",
    "similar_rows": "analysis.similar",
    "realism_of": "analysis.realism",
    "extract_rules": "rules.extraction",
    "rule_fidelity": "rules.extraction",
    "plot_rule_fidelity": "plots.rules",
    "RuleView": "ui.rules",
    "RuleSet": "rules.ruleset",
    "demo": "importers.demos",
    "train": "importers.training",
    "read_table": "data.tables",
    "Constraints": "model.constraints",
    "Model": "model.ensemble",
    "combine": "model.combining",
    "load": "importers.loading",
    "write_report": "report",
    "ScenarioView": "ui.scenarios",
    "Scenario": "model.scenarios",
    "compare_scenarios": "model.scenarios",
    "load_scenarios": "model.scenario_files",
    "save_scenarios": "model.scenario_files",
}

__all__ = ["ExplorerError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
