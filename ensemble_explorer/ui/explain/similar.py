"""The real rows that are most like the point, side by side with it."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import param

from ...analysis.similar import differences, similar_rows
from ...model.features import Point, Value, is_missing
from ...plots.words import titled
from ...support.markup import Node, beside, h
from ...support.numbers import Floats, format_number
from ..toolkit.computed import ComputedView
from ..toolkit.surface import Actions

_COUNT = 5
_ONE_SCREEN, _MOST_LINES = 20, 100
_CLEARLY = 0.25  # Half a standard deviation.


class _Neighbours(NamedTuple):
    point: Point
    rows: pd.DataFrame
    predictions: Floats  # (the point and then the rows, outputs)
    gaps: Floats  # (features, rows)


class SimilarRowsView(ComputedView):
    """The nearest real rows with their outcomes. A click moves the point to one of them.

    Examples
    --------
    >>> view = ee.SimilarRowsView(ee.ExplorerState(ee.demo()))
    """

    css = beside(__file__, "explain.css")

    def actions(self) -> Actions:
        return {"go": self.state.pick_row}

    @param.depends("state.point", "state.output", "state.hidden")
    def question(self) -> Hashable:
        return None if self.state.model.data is None else tuple(self.state.point.items())

    def compute(self, question: Any) -> _Neighbours:
        model, point = self.state.model, dict(question)
        rows = similar_rows(model, point, _COUNT)
        margins = model.margins(np.vstack([model.cell(point), model.data_cells[rows.index]]))
        gaps = [differences(model, i, value, rows.index) for i, value in enumerate(point.values())]
        return _Neighbours(point, rows, model.apply_link(margins), np.array(gaps))

    def present(self, found: _Neighbours | None) -> Any:
        if found is None:
            return h("p.empty", "Open the model with its data to see real rows like this one.")
        heads = [
            h(
                "th.number",
                h("button.link", f"Row {row + 1:,}", on_click=("go", row), title="Go to this row"),
                scope="col",
            )
            for row in found.rows.index.tolist()
        ]
        head = h("tr", h("td"), h("th.number.own", "Your setting", scope="col"), heads)
        table = h(
            "table.similar",
            h("thead", head),
            h("tbody.outcomes", self._outcomes(found)),
            h("tbody", self._inputs(found)),
            h("tbody.muted", self._other_columns(found.rows)),
        )
        return [
            h(
                ".toolbar",
                h("h2", "Real rows most like yours"),
                h("span.muted.grow", "The most similar comes first."),
                h("span.muted", h("mark", "Marked"), " values differ clearly from yours."),
            ),
            h(".sheet.body", table),
        ]

    def _outcomes(self, found: _Neighbours) -> list[Node]:
        model, column = self.state.model, self.state.output_index
        output = model.output_info[column]
        own, *others = map(output.format, found.predictions[:, column])
        name = output.quantity if len(model.outputs) > 1 or output.probability else "Prediction"
        lines = [_line(name, own, others)]
        if model.target in found.rows:
            real = found.rows[model.target]
            same_scale = (
                real.dtype.kind in "iuf" and len(model.outputs) == 1 and not output.probability
            )
            texts = list(map(output.format if same_scale else _text, real))
            lines.insert(0, _line("Real outcome", "", texts))
        return lines

    def _inputs(self, found: _Neighbours) -> list[Node]:
        features, hidden = self.state.model.features, self.state.hidden
        shown = [index for index, feature in enumerate(features) if feature.name not in hidden]
        left_out = len(shown) - _MOST_LINES
        if len(shown) > _ONE_SCREEN:
            shown = sorted(shown, key=lambda i: -found.gaps[i].sum())[:_MOST_LINES]
        lines = []
        for index in shown:
            feature = features[index]
            texts = map(feature.format, found.rows[feature.name])
            cells = [
                h("mark", text, title=text) if gap > _CLEARLY else text
                for text, gap in zip(texts, found.gaps[index], strict=True)
            ]
            lines.append(_line(titled(feature), feature.format(found.point[feature.name]), cells))
        if left_out > 0:
            note = f"{left_out:,} more inputs, which differ least, are left out."
            lines.append(h("tr", h("td.muted", note, colspan=len(found.rows) + 2)))
        return lines

    def _other_columns(self, rows: pd.DataFrame) -> list[Node]:
        model = self.state.model
        others = rows.drop(columns=[*model.names, model.target], errors="ignore")
        return [
            _line(str(name), "", [_text(value) for value in column])
            for name, column in others.iloc[:, :_MOST_LINES].items()
        ]


def _line(name: str, own: str, cells: list[Any]) -> Node:
    others = (h("td.number", cell, title=cell if isinstance(cell, str) else None) for cell in cells)
    return h("tr", h("th", name, scope="row", title=name), h("td.number.own", own), others)


def _text(value: Value) -> str:
    if is_missing(value):
        return "missing"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return format_number(value, 6) if isinstance(value, float) else str(value)
