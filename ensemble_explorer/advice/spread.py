"""What becomes of a prediction when the inputs are off by their tolerances."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from ..model.ensemble import Model
from ..model.features import is_missing
from ..model.query import Query, Start
from ..search.options import Run
from ..search.worst_case import ToleranceBox

_BATCHES = 10_000


@dataclass(frozen=True)
class Spread:
    """The prediction as set, its exact extremes, and the share of simulated batches that pass.

    ``passing`` is None without a target. If time ran out, ``is_exact`` is False, and ``low`` and
    ``high`` are bounds that may not be reached.
    """

    prediction: float
    low: float
    high: float
    passing: float | None
    is_exact: bool


def spread(
    model: Model,
    point: Start,
    tolerances: Mapping[str, float | str] | None = None,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    output: Hashable | None = None,
    time_limit: float | None = None,
) -> Spread:
    """The worst and best case of one setting, and how often it meets a target.

    The share comes from 10,000 batches in which each input is off independently, and evenly
    within its tolerance. The arguments are those of `Query`.

    Examples
    --------
    >>> model = ee.demo()
    >>> seen = ee.spread(model, model.row(7), {"cement": "2%", "water": 3}, at_least=30)
    >>> seen.low <= seen.prediction <= seen.high, seen.passing
    (True, 1.0)
    """
    query = Query(
        start=point, tolerances=tolerances, at_least=at_least, at_most=at_most, output=output
    )
    query = query.checked(model)
    parsed, index = query.parsed_tolerances(model), model.output_index(query.output)
    box = ToleranceBox(model, parsed, query.start, Run({"time_limit": time_limit}))
    low, high = (box.extreme(index, sign).value for sign in (-1, 1))
    passing = None
    if query.has_target:
        cells, random = np.tile(box.cell, (_BATCHES, 1)), np.random.default_rng(0)
        for name, tolerance in parsed.items():
            if not is_missing(value := query.start[name]):
                real = random.uniform(tolerance.end(value, -1), tolerance.end(value, 1), _BATCHES)
                cells[:, model.feature_index(name)] = model.feature(name).cuts.searchsorted(
                    real, "right"
                )
        batches = model.apply_link(model.margins(cells))[:, index]
        passing = float((np.clip(batches, at_least, at_most) == batches).mean())
    return Spread(model.predict(query.start).item(index), low, high, passing, box.is_proved)
