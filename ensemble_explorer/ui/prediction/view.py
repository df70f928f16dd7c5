"""The prediction at the current point, and how far to trust it."""

import random
from typing import Any

import numpy as np
import param

from ...model.features import Point
from ...model.outputs import Output
from ...state.features import MOST_LANES
from ...support.errors import DataError
from ...support.icons import icon
from ...support.markup import Node, beside, h
from ...support.numbers import Floats
from ...wording.phrases import difference, is_change
from ...wording.typed import read_number
from ..toolkit.elements import fold_button, icon_button, select
from ..toolkit.surface import Actions, Surface
from ..toolkit.view import View

_LISTED_OUTPUTS = 5


def _heading(output: Output) -> Any:
    if output.title.casefold() == "prediction":
        return "Prediction"
    return output.quantity if output.probability else [h("span.muted", "Predicted "), output.title]


class PredictionView(View):
    """The prediction, the choice of output, and the real row to start from.

    Examples
    --------
    >>> import panel as pn
    >>> state = ee.ExplorerState(ee.demo())
    >>> layout = pn.Column(ee.PredictionView(state), width=350)
    """

    unfolded = param.Boolean(False, doc="Whether a compact view shows more than the number.")

    css = beside(__file__, "prediction.css")
    _origin: tuple[int | None, Point, Floats] | None = None

    def build(self) -> Surface:
        return self.surface(self.render, sizing_mode="stretch_width")

    def actions(self) -> Actions:
        state = self.state
        return {
            "output": lambda index: state.change(output=state.model.outputs[int(index)]),
            "compare": self._toggle_compared,
            "row": self._type_row,
            "again": state.pick_row,
            "random": lambda: state.pick_row(random.randrange(self._n_rows)),
            "similar": lambda: state.param.update(view="similar"),
            "fold": lambda: self.param.update(unfolded=not self.unfolded),
        }

    @property
    def _n_rows(self) -> int:
        return len(self.state.model.require_data("Picking a row"))

    def _start(self) -> tuple[Point, float]:
        """The row last picked, or the typical point, with its prediction."""
        model, row = self.state.model, self.state.row
        if self._origin is None or self._origin[0] != row:
            point = model.typical_point() if row is None else model.row(row)
            self._origin = row, point, np.atleast_1d(model.predict(point)[0])
        return self._origin[1], float(self._origin[2][self.state.output_index])

    @param.depends(
        *("state.point", "state.output", "state.compared", "state.row", "state.realism"),
        *("compact", "unfolded"),
    )
    def render(self) -> Node:
        state, model = self.state, self.state.model
        output, before = model.output_info[state.output_index], self._start()[1]
        text = output.format(state.prediction)
        number = text if output.probability else text.removesuffix(output.unit).strip()
        return h(
            "section.sheet.panel.prediction" + ".compact" * self.compact,
            h("h2.clip", _heading(output), title=output.quantity),
            h(
                ".row.figure",
                h(
                    "output",
                    h("b", number),
                    not output.probability and output.unit and f" {output.unit}",
                    aria_label="Prediction",
                ),
                is_change(before, state.prediction)
                and h(
                    "span.since",
                    difference(output, before, state.prediction),
                    h("span.muted.small", "from the start"),
                ),
            ),
            self.compact and fold_button("More about the prediction", self.unfolded, ("fold",)),
            (self.unfolded or not self.compact)
            and [
                len(model.outputs) > 1 and self._outputs(),
                self._trust(),
                model.data is not None and self._row_picker(),
            ],
            aria_label="Current prediction",
        )

    def _outputs(self) -> list[Node]:
        state, outputs = self.state, self.state.model.output_info
        listed, chooser = list(range(len(outputs))), []
        if len(outputs) > _LISTED_OUTPUTS:
            likeliest = np.argsort(-state.predictions, kind="stable").tolist()
            pinned = [i for i in listed if outputs[i].name in state.compared]
            wanted = [
                state.output_index,
                *pinned,
                *(likeliest if outputs[0].probability else listed),
            ]
            listed = sorted(list(dict.fromkeys(wanted))[: _LISTED_OUTPUTS - 1])
            options = [(index, output.title) for index, output in enumerate(outputs)]
            chooser = [select("Output", options, state.output_index, on_change=("output",))]
        return [h("ul.outputs", map(self._output_row, listed)), *chooser]

    def _output_row(self, index: int) -> Node:
        state, output = self.state, self.state.model.output_info[index]
        chosen, prediction = index == state.output_index, float(state.predictions[index])
        charted = chosen or output.name in state.compared
        full = len(state.compared | {state.output}) >= MOST_LANES
        return h(
            "li.row",
            h(
                "button.grow",
                h("span.grow.clip", output.title),
                output.probability and h("span.meter", h("i", style=f"width:{prediction:.0%}")),
                h("b", output.format(prediction)),
                aria_pressed=chosen,
                on_click=("output", index),
            ),
            icon_button(
                "show" if charted else "hide",
                f"Chart {output.title} too",
                aria_pressed=charted,
                disabled=chosen or (full and not charted),
                on_click=("compare", index),
            ),
            key=index,
        )

    def _trust(self) -> Node | None:
        state, model = self.state, self.state.model
        outside = next((f for f in model.features if f.is_outside(state.point[f.name])), None)
        if model.data is None and outside is None:
            return None
        if outside:
            badge = h("span.badge.warn", icon("warning"), "Outside the data")
            value = outside.with_unit(state.point[outside.name])
            words = f"{outside.title} ({value}) is beyond what the model has seen."
        elif state.realism is None:
            badge, words = h("span.badge", "Comparing with the data…"), ""
        elif objections := state.realism.objections(state.point):
            badge, words = h("span.badge.warn", icon("warning"), "Unusual"), objections[0]
        else:
            badge = h("span.badge.good", icon("check"), "Typical")
            words = "This setting looks like the real rows."
        return h(
            ".trust",
            h(
                ".row",
                badge,
                h(".grow"),
                model.data is not None
                and h("button.link.small", "See similar rows", on_click=("similar",)),
            ),
            h("p.muted.small", words, title=words),
            key="trust",
        )

    def _row_picker(self) -> Node:
        row = self.state.row
        return h(
            ".row.start",
            h(
                "label.row.grow",
                "Start from row",
                h(
                    "input.short",
                    value="" if row is None else str(row + 1),
                    inputmode="numeric",
                    on_change=("row",),
                ),
                h("span.clip", f"of {self._n_rows:,}"),
            ),
            row is not None
            and icon_button(
                "reset",
                f"Back to row {row + 1:,}",
                on_click=("again", row),
                disabled=self.state.point == self._start()[0],
            ),
            icon_button(
                "dice",
                "Start from a random row",
                on_click=("random",),
                data_repeats=True,
                key="dice",
            ),
            key="row",
        )

    def _type_row(self, text: str) -> None:
        number = read_number(text) or 0.0
        if not (number.is_integer() and 1 <= number <= self._n_rows):
            raise DataError(f"There is no row {text!r}; choose from 1 to {self._n_rows:,}.")
        self.state.pick_row(int(number) - 1)

    def _toggle_compared(self, index: int) -> None:
        self.state.compared ^= {self.state.model.outputs[index]}
