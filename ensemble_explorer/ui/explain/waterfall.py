"""Why the prediction differs from the average, or from another point, input by input."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import param

from ...analysis.density import representative_cells
from ...analysis.partial import is_plain_sum
from ...analysis.shapley import Shares, shapley_shares
from ...model.features import Point
from ...plots.waterfall import Fall, falls
from ...state.explorer import ExplorerState
from ...support.markup import Node, beside, h
from ...support.numbers import Floats, format_number
from ..toolkit.computed import ComputedView
from ..toolkit.elements import select
from ..toolkit.surface import Actions

_REFERENCES = {
    "average": "the average of the real rows",
    "start": "where you started",
    "kept": "the setting you kept",
}


class _Comparison(NamedTuple):
    point: Point
    reference: Point | None  # None is the data's average.
    name: str
    shares: Shares


class WaterfallView(ComputedView):
    """Exact Shapley contributions that lead from a reference to the current prediction."""

    css = beside(__file__, "explain.css")
    against: Any = param.Selector(objects=list(_REFERENCES), doc="What the point is compared with.")

    def __init__(self, state: ExplorerState, **params: Any) -> None:
        self._kept = state.point
        params.setdefault("against", "start" if state.model.data is None else "average")
        super().__init__(state, **params)

    def actions(self) -> Actions:
        return {"against": self._choose, "keep": self._keep}

    def _choices(self) -> list[str]:
        return list(_REFERENCES)[self.state.model.data is None :]

    def _choose(self, against: str) -> None:
        if against in self._choices():
            self.against = against

    def _keep(self) -> None:
        self._kept, self.against = self.state.point, "kept"

    @param.depends("state.point", "state.output", "state.row", "against")
    def question(self) -> Hashable:
        state = self.state
        kept = tuple(self._kept.items())
        return tuple(state.point.items()), self.against, state.row, kept

    def compute(self, question: Any) -> _Comparison:
        model = self.state.model
        point, against, row, kept = question
        reference: Point | None
        if against == "average":
            reference, cells = None, representative_cells(model)
            kind = "sampled" if len(cells) < len(model.data_cells) else "real"
            average = "Average" if is_plain_sum(model) else "Average score"
            name = f"{average} of {len(cells):,} {kind} rows"
        else:
            if against == "kept":
                reference, name = dict(kept), "The setting you kept"
            elif row is None:
                reference, name = model.typical_point(), "Where you started"
            else:
                reference, name = model.row(row), f"Where you started: row {row + 1:,}"
            cells = model.cell(reference)[None]
        shares = shapley_shares(model, model.cell(dict(point)), cells)
        return _Comparison(dict(point), reference, name, shares)

    def present(self, found: _Comparison) -> Any:
        column = self.state.output_index
        start, steps = falls(self.state.model, found.shares, column)
        before, change = found.shares.baseline, found.shares.values.sum(axis=0)
        stops = [start, *(step.end for step in steps)]
        low, width = min(stops), max(stops) - min(stops)
        at = [(stop - low) / width if width else 0.5 for stop in stops]
        lines = [
            self._end(found.name, before, start, at[0]),
            [self._step(found, step, *at[i : i + 2]) for i, step in enumerate(steps)],
            self._end("Your setting", before + change, stops[-1], at[-1]),
        ]
        choices = [(key, _REFERENCES[key]) for key in self._choices()]
        same = "No input makes a difference. Move some, and their shares appear here."
        return [
            h(
                ".toolbar",
                h("h2", "What makes the difference"),
                h("span.muted", "compared with"),
                select("Compared with", choices, self.against, on_change="against"),
                h(".grow"),
                h("button", "Keep this setting to compare with", on_click="keep"),
            ),
            h(
                ".sheet.body.padded",
                h("table.waterfall", h("tbody", lines)),
                h("p.muted.note", self._explanation() if steps else same),
            ),
        ]

    def _end(self, name: str, margins: Floats, score: float, at: float) -> Node:
        model, column = self.state.model, self.state.output_index
        output = model.output_info[column]
        text = output.format(model.apply_link(margins)[column])
        if output.link != "identity":
            text = f"score {format_number(score).replace('-', '−')}, or {text}"
        lane = h(".lane", h(".dot", style=f"--to:{at:.4f}"))
        return h("tr.end", h("th", name, scope="row"), h("td", lane), h("td.number", text))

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

    def _explanation(self) -> str:
        output = self.state.model.output_info[self.state.output_index]
        shared = (
            "Each bar is one input's fair share of the difference, and together they make up all "
            "of it. Where inputs act together, they split the effect evenly."
        )
        if output.link == "identity":
            return shared
        if output.link == "sorted":
            turned = "The outputs are the scores of all of them, put in rising order."
        else:
            what = "chance" if output.probability else "prediction"
            turned = f"A higher score means a higher {what}, but not in proportion."
        return f"{shared} The bars add up to a score. {turned}"
