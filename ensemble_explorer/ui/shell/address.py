"""Keeping a visitor's work in the address bar, so that a reload or a link loses nothing."""

import time
from typing import Any

import panel as pn

from ...model.scenario_files import link_text, parse_link, scenarios_in
from ...model.scenarios import Goal, Scenario, checked_scenarios, fitted
from ...state.explorer import ExplorerState
from ...support.errors import DataError, ExplorerError
from ...support.markup import beside

_PAUSE = 0.25
_WATCHED = ["point", "constraints", "output", "compared", "hidden", "costs", "view", "scenarios"]


def current_scenario(state: ExplorerState, name: str, goal: Goal = "max") -> Scenario:
    """Where the visitor is now."""
    output = state.output if len(state.model.outputs) > 1 else None
    return Scenario(name, state.point, state.constraints, output, goal)


def go_to(state: ExplorerState, scenario: Scenario, **others: Any) -> None:
    """Take on a scenario's point, locks and limits, as one step of undo."""
    output = scenario.output or state.output
    state.change(point=scenario.point, constraints=scenario.limits, output=output, **others)


def misfit_message(source: str, misfits: list[str]) -> str:
    """Say what was left out of scenarios that were made for another model."""
    distinct = list(dict.fromkeys(misfits))
    more = f" And {len(distinct) - 4} more." if len(distinct) > 4 else ""
    return f"Only part of {source} fits this model. {' '.join(distinct[:4])}{more}"


class AddressBar(pn.custom.JSComponent):
    """Invisible. It restores the state from the address, then keeps the address up to date."""

    _esm = beside(__file__, "address.js")

    def __init__(self, state: ExplorerState) -> None:
        super().__init__(width=0, height=0, margin=0)
        self._state = state
        self._document = pn.state.curdoc
        self._due: float | None = None
        self._is_restored = False
        state.param.watch(self._changed, _WATCHED)

    def _handle_msg(self, data: Any) -> None:
        if self._is_restored:
            return
        misfits: list[str] = []
        with pn.io.hold():
            for restore, key in (self._restore_kept, "kept"), (self._restore_current, "current"):
                try:
                    misfits += restore(parse_link(data[key])) if data[key] else []
                except ExplorerError as error:
                    self._state.tell(str(error))
            if misfits:
                self._state.tell(misfit_message("the link", misfits))
        # Only now, so that an address which did not fit stays as it was until the next change.
        self._is_restored = True

    def _restore_kept(self, document: dict[str, Any]) -> list[str]:
        model = self._state.model
        fits = [fitted(scenario, model) for scenario in scenarios_in(document)]
        self._state.scenarios = tuple(checked_scenarios(model, [fit for fit, _ in fits]))
        return [misfit for _, misfits in fits for misfit in misfits]

    def _restore_current(self, document: dict[str, Any]) -> list[str]:
        state, model = self._state, self._state.model
        try:
            (saved,) = scenarios_in(document)
            others = {
                "hidden": [name for name in document["hidden"] if name in model.names],
                "compared": [name for name in document["compared"] if name in model.outputs],
                "costs": {n: cost for n, cost in document["costs"].items() if n in model.names},
            }
        except KeyError, TypeError, ValueError, AttributeError:
            raise DataError("The link's scenario is damaged; ask for it again.") from None
        scenario, misfits = fitted(saved, model)
        go_to(state, scenario, **others)
        if document.get("view") in state.param.view.objects:
            state.view = document["view"]
        return misfits

    def _changed(self, *_: Any) -> None:
        # Waiting for a pause keeps this out of every step of a drag.
        was_waiting, self._due = self._due is not None, time.monotonic() + _PAUSE
        if not self._is_restored:
            self._due = None
        elif not was_waiting:
            self._write_when_due()

    def _write_when_due(self) -> None:
        assert self._due is not None and self._document is not None
        if (left := self._due - time.monotonic()) > 0:
            self._document.add_timeout_callback(self._write_when_due, int(1000 * left) + 1)
            return
        self._due, state = None, self._state
        current = link_text(
            [current_scenario(state, "Now")],
            hidden=sorted(state.hidden),
            compared=sorted(state.compared),
            costs=state.costs,
            view=state.view,
        )
        kept = link_text(state.scenarios) if state.scenarios else ""
        self._send_msg({"current": current, "kept": kept})
