"""One self-contained HTML file to send to a client."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from ..importers.loading import load
from ..model.ensemble import Model
from ..model.scenario_files import load_scenarios
from ..model.scenarios import Scenario
from ..support.files import write_atomically
from ..support.progress import waiting
from .document import report_text


@waiting("Writing the report")
def write_report(
    model: Model,
    path: str | PathLike[str],
    scenarios: Scenario | Iterable[Scenario] | str | PathLike[str] = (),
    *,
    results: Any = (),
    advise: bool = True,
    rules: int = 20,
    title: str | None = None,
    time_limit: float | None = 10,
    client: Any = None,
) -> Path:
    """Write a report that opens offline and prints well.

    Parameters
    ----------
    model : Model
    path : path
    scenarios : Scenario, iterable of Scenario, or the path of a scenario file
        By default, the results' starting points or else a typical row.
    results : SearchResult, Front or a list of them
        Answers from `recommend` or any search, each shown with the scenario it started from.
    advise : bool
        Answer the question of each scenario that has no result: with a recommendation wherever
        there is data, and the model's own best beside it.
    rules : int
        How many rules to list; 0 for none.
    title : str, optional
        By default, the model's name.
    time_limit : float or None
        Seconds for each search. The report says when one ran out.
    client : distributed.Client, optional
        Where searches run.

    Returns
    -------
    Path

    Examples
    --------
    >>> model = ee.demo()
    >>> today = ee.Scenario("Today", model.row(7), query=ee.Query(at_least=50))
    >>> ee.write_report(model, "report.html", today, rules=0, title="A stronger mix").name
    'report.html'
    """
    model = load(model)
    if isinstance(scenarios, str | PathLike):
        scenarios = load_scenarios(scenarios, model)
    text = report_text(
        model,
        scenarios,
        results=results if isinstance(results, list | tuple) else [results],
        advise=advise,
        rules=rules,
        title=title,
        time_limit=time_limit,
        client=client,
    )
    write_atomically(path, text.encode(errors="replace"))
    return Path(path)
