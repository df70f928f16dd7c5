"""What becomes of the current prediction when the inputs are off by their tolerances."""

from typing import Any

import param
from param.parameters import NoNone

from ..advice.spread import spread
from ..wording.searches import spread_sentences
from .explorer import ExplorerState

_SECONDS = 5.0


class SpreadState(param.Parameterized):
    """Follows the point while there are tolerances, except during a drag."""

    explorer = param.ClassSelector(class_=ExplorerState, constant=True, allow_None=NoNone)
    target = param.Tuple((None, None), doc="The predictions that pass, from and to.")
    sentences = param.List(item_type=str, doc="Empty without tolerances.")
    is_current = param.Boolean(True, doc="Whether the sentences are about the present point.")

    def __init__(self, explorer: ExplorerState) -> None:
        super().__init__(explorer=explorer)
        self._described = any(feature.tolerance for feature in explorer.model.features)
        self._asked: tuple[Any, ...] | None = None
        self._follow()

    @param.depends(
        *("explorer.point", "explorer.dragging", "explorer.question", "explorer.output"),
        *("explorer.constraints", "target"),
        watch=True,
    )
    def _follow(self) -> None:
        explorer, model, key = self.explorer, self.explorer.model, str(self.name)
        point, name, tolerances = explorer.point, explorer.output, explorer.question.tolerances
        ends = self.target
        if ends == (None, None):
            ends = explorer.constraints.outputs.get(name, ends)
        if (asked := (point, name, tolerances, ends)) == self._asked:
            return
        self._asked = None
        explorer.jobs.drop(key)
        if not (self._described if tolerances is None else tolerances):
            self.param.update(sentences=[], is_current=True)
            return
        self.is_current = False
        if explorer.dragging:
            return
        self._asked, output = asked, model.output_info[explorer.output_index]

        def work(_: object) -> list[str]:
            target = {"at_least": ends[0], "at_most": ends[1]}
            seen = spread(model, point, tolerances, output=name, time_limit=_SECONDS, **target)
            return spread_sentences(output, seen, ends)[1:]

        explorer.jobs.run(
            key, work, lambda said: self.param.update(sentences=said, is_current=True)
        )
