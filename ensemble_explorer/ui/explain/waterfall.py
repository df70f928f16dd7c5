"""Why the prediction differs from the average, or from another point, input by input."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import param

from ...analysis.density import representative_cells
from ...analysis.shapley import prediction_shares
from ...model.ensemble import Model
from ...model.features import Point, Segments
from ...model.outputs import Output
from ...plots.waterfall import Fall, falls
from ...state.explorer import ExplorerState
from ...support.markup import Node, beside, h
from ...support.numbers import Floats
from ..toolkit.computed import ComputedView
from ..toolkit.elements import select
from ..toolkit.surface import Actions


class _Comparison(NamedTuple):
    point: Point
    reference: Point | None  # None is the data's average.
    name: str
    output: Output
    start: float
    shares: Floats


class WaterfallView(ComputedView):
    """Each input's share of the way from a reference to the current prediction.

    Examples
    --------
    >>> state = ee.ExplorerState(ee.demo())
    >>> view = ee.WaterfallView(state, against="start")
    >>> state.point = {"cement": 500}
    """

    against = param.Selector[str](objects=["average", "start", "kept"], doc="The reference.")
    kept = param.String(doc='The scenario that "kept" means; by default the last that was kept.')

    css = beside(__file__, "explain.css")

    def __init__(self, state: ExplorerState, **params: Any) -> None:
        if params.get("against") == "kept" and not state.scenarios:
            state.keep()
        super().__init__(state, **params)
        state.remember("waterfall", self, "against", "kept")

    def actions(self) -> Actions:
        return {"against": self._choose, "keep": self._keep}

    def _choose(self, key: str) -> None:
        against, _, name = key.partition(" ")
        self.param.update(against=against, kept=name)

    def _keep(self) -> None:
        self.state.keep()
        self.param.update(against="kept", kept=self.state.scenarios[-1].name)

    def _reference(self) -> tuple[str, str, Point | None]:
        """Its key in the list, its name and its point. One that is not there gives way."""
        state, model = self.state, self.state.model
        kept = [one for one in state.scenarios if self.kept in ("", one.name)]
        if self.against == "kept" and kept:
            return f"kept {kept[-1].name}", kept[-1].name, dict(kept[-1].point)
        if self.against != "start" and model.data is not None:
            return "average", f"Average of {len(model.data):,} real rows", None
        if state.row is None:
            return "start", "Where you started", model.typical_point()
        return "start", f"Where you started: row {state.row + 1:,}", model.row(state.row)

    @param.depends("state.point", "state.output", "state.row", "state.scenarios", "against", "kept")
    def question(self) -> Hashable:
        _, name, point = self._reference()
        reference = tuple(point.items()) if point else None
        return tuple(self.state.point.items()), reference, name, self.state.output_index

    def compute(self, question: Any) -> _Comparison:
        model = self.state.model
        point, reference, name, column = question
        point, reference = dict(point), reference and dict(reference)
        if reference:
            cells = model.cell(reference)[None]
            start, shares = prediction_shares(model, model.cell(point), cells, column)
        else:
            start, cells = model.derived(("average", column), lambda: _average(model, column))
            sampled, shares = prediction_shares(model, model.cell(point), cells, column)
            # What little a sample's average is off by is spread over the shares.
            shares = shares + (sampled - start) * np.abs(shares) / (np.abs(shares).sum() or 1)
        return _Comparison(point, reference, name, model.output_info[column], start, shares)

    def present(self, found: _Comparison) -> Any:
        state, steps = self.state, falls(found.output, found.start, found.shares)
        stops = [found.start, *(step.end for step in steps)]
        low, width = min(stops), max(stops) - min(stops)
        at = [(stop - low) / width if width else 0.5 for stop in stops]
        lines = [
            _end(found.name, found.output.format(stops[0]), at[0]),
            [self._step(found, step, *at[i : i + 2]) for i, step in enumerate(steps)],
            _end("Your setting", found.output.format(stops[-1]), at[-1]),
        ]
        choices = [
            *[("average", "the average of the real rows")] * (state.model.data is not None),
            ("start", "where you started"),
            *((f"kept {one.name}", f"“{one.name}”") for one in state.scenarios),
        ]
        note = "No input makes a difference. Move some, and their shares appear here."
        if steps:
            note = (
                "Each bar is one input's fair share of the difference"
                f"{', in percentage points' * found.output.probability}, and together they make "
                "up all of it. Where inputs act together, they split the effect evenly."
            )
        return [
            h(
                ".toolbar",
                h("h2.clip", found.output.quantity),
                h("span.muted", "compared with"),
                select("Compared with", choices, self._reference()[0], on_change="against"),
                h(".grow"),
                h("button", "Keep this setting to compare with", on_click="keep"),
            ),
            h(
                ".sheet.body.padded",
                h("table.waterfall", h("tbody", lines)),
                h("p.muted.note", note),
            ),
        ]

    def _step(self, found: _Comparison, step: Fall, start: float, end: float) -> Node:
        name, detail = f"{len(step.features):,} other inputs", ""
        if len(step.features) == 1:
            feature = self.state.model.features[step.features[0]]
            name, detail = feature.title, feature.with_unit(found.point[feature.name])
            if found.reference:
                detail = f"{feature.format(found.reference[feature.name])} → {detail}"
        way = "higher" if step.end > step.start else "lower"
        lane = h(".lane", h(f".fall.{way}"), style=f"--from:{start:.4f};--to:{end:.4f}")
        return h(
            "tr",
            h("th", name, " ", h("span.muted", detail), scope="row", title=f"{name} {detail}"),
            h("td", lane),
            h(f"td.number.{way}", step.text),
        )


def _end(name: str, text: str, at: float) -> Node:
    lane = h(".lane", h(".dot", style=f"--to:{at:.4f}"))
    return h("tr.end", h("th", name, scope="row"), h("td", lane), h("td.number", text))


def _average(model: Model, column: int) -> tuple[float, Segments]:
    """The average prediction of all rows, and as many as the page has time to compare with.

    Those are evenly spread by their predictions, so that their average is all but the same.
    """
    cells, count = model.data_cells, len(representative_cells(model))
    predictions = model.apply_link(model.margins(cells))[:, column]
    ranks = ((np.arange(count) + 0.5) * len(cells) / count).astype(np.intp)
    return float(predictions.mean()), cells[predictions.argsort(kind="stable")[ranks]]
