"""Getting rules from a model, and comparing rule sets of different sizes."""

import math
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from ..model.ensemble import Model
from ..model.trees import Trees, segment_offsets
from ..support.errors import ExplorerError
from ..support.progress import waiting
from .fitting import MAX_FITTED, fit_rules
from .paths import count_paths, path_rules
from .ruleset import RuleSet

_LONGEST_ON_CURVE = 1_500
_CURVE_SIZES = (10, 25, 50, 100)
_CURVE_THRESHOLDS = (0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.05, 0.02)
# Merging seldom leaves fewer than one rule for this many paths, so a fit need not try it first.
_MOST_MERGED = 200


def extract_rules(
    model: Model,
    *,
    max_rules: int | None = None,
    entropy: float = 0.0,
    impact: float = 0.0,
    progress: Callable[[float], None] | None = None,
    cancel: threading.Event | None = None,
) -> RuleSet:
    """Read a model as a base value plus rules. With no options they equal it everywhere.

    Parameters
    ----------
    model : Model
    max_rules : int, optional
        Fit the list of at most so many rules that follows the model best.
    entropy : float
        Stop at any node whose leaves have a smaller spread than this, and use their mean.
    impact : float
        Drop leaves that lie less than this from their tree's mean. Both thresholds are shares
        of the widest tree's spread: the cover-weighted standard deviation of its leaves.
    progress : callable, optional
        Given the share of the work that is done.
    cancel : threading.Event, optional
        Once it is set, an `ExplorerError` ends the work.

    Returns
    -------
    RuleSet

    Examples
    --------
    >>> model = ee.demo()
    >>> len(ee.extract_rules(model, max_rules=3))
    3
    >>> ee.extract_rules(model).exact
    True
    """
    _check(model, max_rules, entropy, impact)
    with waiting("Finding the rules") as advance:

        def report(done: float) -> None:
            if cancel is not None and cancel.is_set():
                raise ExplorerError("Finding the rules was cancelled.")
            advance(done)
            if progress:
                progress(done)

        return _extract(model, max_rules, entropy, impact, report)


def _extract(
    model: Model,
    max_rules: int | None,
    entropy: float,
    impact: float,
    report: Callable[[float], None],
) -> RuleSet:
    def from_paths() -> RuleSet:
        found = path_rules(model, entropy, impact, lambda done: report(0 if max_rules else done))
        settings = {"entropy": entropy, "impact": impact}
        return RuleSet(model, model, *found, exact=not (entropy or impact), settings=settings)

    if entropy or impact:
        return from_paths()
    if max_rules is None or count_paths(model) <= max(_MOST_MERGED * max_rules, model.n_trees):
        every = model.derived("all rules", from_paths)
        if max_rules is None or len(every) <= max_rules:
            return every
    if max_rules > MAX_FITTED:
        raise ExplorerError(
            f"A fitted list has at most {MAX_FITTED:,} rules; for more, prune by impact instead."
        )
    return model.derived(("best rules", max_rules), lambda: _fitted(model, int(max_rules), report))


def _check(model: Any, max_rules: Any, entropy: Any, impact: Any) -> None:
    if not isinstance(model, Model):
        raise ExplorerError(f"Rules need a Model, not {type(model).__name__}; use ee.load first.")
    for name, threshold in ("entropy", entropy), ("impact", impact):
        if not (isinstance(threshold, Real) and 0 <= float(threshold) < math.inf):
            raise ExplorerError(f"{name} must be a number from 0 up, not {threshold!r}.")
    if max_rules is None:
        return
    if not isinstance(max_rules, Integral) or int(max_rules) < 1:
        raise ExplorerError(f"max_rules must be a whole number from 1 up, not {max_rules!r}.")
    if entropy or impact:
        raise ExplorerError("max_rules fits rules of its own; give it or the thresholds, not both.")


def _fitted(model: Model, count: int, report: Callable[[float], None]) -> RuleSet:
    features, boxes, values, base = fit_rules(model, count, report)
    no_trees = Trees._make(array[:0].copy() for array in model.trees)._replace(
        roots=np.zeros(1, np.int32), offsets=segment_offsets(features)
    )
    grid = replace(model, features=features, trees=no_trees)
    return RuleSet(model, grid, boxes, values, base, settings={"max_rules": count})


def curve_rule_sets(model: Model, cancel: threading.Event | None = None) -> Iterator[RuleSet]:
    """The paper's rules from heavy pruning to light, then short lists of several sizes."""
    for threshold in _CURVE_THRESHOLDS:
        rules = extract_rules(model, entropy=threshold, impact=threshold, cancel=cancel)
        yield rules
        if len(rules) > _LONGEST_ON_CURVE:
            break
    for size in _CURVE_SIZES:
        rules = extract_rules(model, max_rules=size, cancel=cancel)
        yield rules
        if rules.exact:
            break


def rule_fidelity(
    source: Model | RuleSet | Iterable[RuleSet], rows: Any = None, *, output: Hashable | None = None
) -> pd.DataFrame:
    """How far rule sets deviate from their model, against how many rules they save.

    Parameters
    ----------
    source : Model, RuleSet or several of them
        For a model: its best 10, 25, 50 and 100 rules, and the paper's pruning at several
        thresholds.
    rows : DataFrame, optional
        Rows to measure on, in place of the data rows that every fit sets aside.
    output : str, optional
        One output; by default the figures are averaged over all.

    Returns
    -------
    DataFrame
        A row per rule set: ``method`` ("fitted" or "paper"), ``entropy``, ``impact``, ``rules``,
        ``conditions`` (per rule), ``reduction``, and on the data and on uniformly random points
        the normalised mean deviation (``deviation_data``, ``deviation_uniform``) and the RMSE
        over the model's standard deviation (``rmse_data``, ``rmse_uniform``). See `Deviation`.

    Examples
    --------
    >>> model = ee.demo()
    >>> pruned = ee.extract_rules(model, entropy=0.2, impact=0.2)
    >>> table = ee.rule_fidelity([ee.extract_rules(model), pruned])
    >>> (table.deviation_data > 0).tolist()
    [False, True]
    """
    if isinstance(source, Model):
        source = curve_rule_sets(source)
    return pd.DataFrame(
        _fidelity_row(rules, rows, output)
        for rules in ([source] if isinstance(source, RuleSet) else source)
    )


def _fidelity_row(rules: RuleSet, rows: Any, output: Hashable | None) -> dict[str, Any]:
    if not isinstance(rules, RuleSet):
        raise ExplorerError(f"Fidelity needs a Model or rule sets, not {type(rules).__name__}.")
    fidelity = rules.fidelity if rows is None else rules.fidelity_on(rows)
    outputs = slice(None) if output is None else [rules.model.output_index(output)]
    places = {"data": fidelity.data, "uniform": fidelity.uniform}
    return {
        "method": "fitted" if "max_rules" in rules.settings else "paper",
        "entropy": rules.settings.get("entropy", math.nan),
        "impact": rules.settings.get("impact", math.nan),
        "rules": len(rules),
        "conditions": rules.boxes.lengths.sum() / max(len(rules), 1),
        "reduction": fidelity.reduction,
        **{
            f"{measure}_{place}": getattr(found, name)[outputs].mean() if found else math.nan
            for measure, name in (("deviation", "normalised"), ("rmse", "rmse"))
            for place, found in places.items()
        },
    }
