"""The answer to any query, as a saved scenario or the page holds it."""

from typing import Unpack

from ..model.ensemble import Model
from ..model.query import Query
from ..search.options import RunOptions
from ..search.results import SearchResult
from ..search.solving import solve
from .recommending import recommended
from .trade_offs import Front, front_of


def answer(model: Model, query: Query, **options: Unpack[RunOptions]) -> SearchResult | Front:
    """A front for two goals; else a recommendation or the model's proved answer, by its basis.

    Examples
    --------
    >>> found = ee.answer(ee.demo(), ee.Query(at_least=50, basis="data"))
    >>> found.expected.value > 50
    True
    """
    if query.against:
        return front_of(model, query, **options)
    return (recommended if query.basis == "data" else solve)(model, query, **options)
