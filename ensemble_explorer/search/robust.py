"""The setting whose worst case within the tolerances is best.

Whatever offset a setting is given, its worst case is no better. So demanding the objective and
the bounds of a few shifted copies of the model gives a true bound. Each answer's exact worst
case is then looked up and joins the copies, until an answer has no worse one (cutting planes).
"""

import os
import time
from dataclasses import replace

from ..analysis.realism.restrictions import Restrictions
from ..model.ensemble import Model
from ..model.features import Segments
from ..model.query import Query
from ..model.shifting import Shift, Shifter
from .compile.formulation import Formulation
from .optimum import find_optimum
from .options import Run
from .results import SearchResult
from .worst_case import ToleranceBox

_FAR = 2**30


def find_robust(model: Model, query: Query, run: Run, laws: Restrictions) -> SearchResult:
    """The best point whose bounds on outputs hold, and whose objective counts, at their worst."""
    run.refuse_checkpoint("A search with tolerances")
    tolerances = query.parsed_tolerances(model)
    shifter, shifts, quiet = Shifter(model, tolerances), list[Shift](), run.changed(progress=None)
    best: SearchResult | None = None
    sign = -1 if query.minimises_change else query.sign
    hints = []
    while True:
        t = time.process_time()
        copies = [len(model.base) * number for number in range(bool(shifts), len(shifts) + 1)]
        formulation = Formulation(shifter.with_copies(shifts), query, laws, copies)
        found = find_optimum(formulation, quiet, hints)
        if found.point is None:
            break
        box = ToleranceBox(model, tolerances, found.point)
        passes, objective, cells = _judged(box, query, found)
        if passes and (best is None or sign * (objective - best.objective) > 0):
            best = replace(found, objective=objective)
        hints = [found.point] + ([best.point] if best else [])
        new = [s for cell in cells if (s := _shift_to(shifter, box, cell)) not in shifts]
        if os.environ.get("DBG"):
            print(
                len(shifts),
                found.bound,
                objective,
                passes,
                best and best.objective,
                round(time.process_time() - t, 3),
            )
        if (
            not new
            or found.status != "optimal"
            or (best and sign * (found.bound - best.objective) <= 1e-10 * abs(found.bound))
        ):
            break
        shifts += new
    return replace(best or found, model=model, status=found.status, bound=found.bound)


def _judged(
    box: ToleranceBox, query: Query, found: SearchResult
) -> tuple[bool, float, list[Segments]]:
    model, cells, objective = box.model, [], found.objective
    for name, ends in query.without_target().limits.outputs.items():
        for sign, end in zip((1, -1), ends, strict=True):
            if end is not None:
                worst = box.extreme(model.output_index(name), -sign)
                cells += [worst.cell] if sign * (worst.value - end) < 0 else []
    passes = not cells
    if not (query.objective or query.has_target):
        objective, cell = box.extreme(model.output_index(query.output), -query.sign)
        cells.append(cell)
    return passes, objective, cells


def _shift_to(shifter: Shifter, box: ToleranceBox, cell: Segments) -> Shift:
    return tuple(
        int(cell[i])
        if box.low[i] == box.high[i]
        else -1
        if cell[i] == box.low[i]
        else _FAR
        if cell[i] == box.high[i]
        else int(cell[i])
        for i in shifter.indices
    )
