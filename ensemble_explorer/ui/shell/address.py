"""Keeping a visitor's work in the address bar, so that a reload or a link loses nothing."""

from typing import Any

import panel as pn

from ...model.scenario_files import link_text, parse_link, scenarios_in
from ...model.scenarios import fitted
from ...state.explorer import ExplorerState
from ...support.errors import DataError, ExplorerError
from ...support.markup import beside

_WATCHED = [
    *("point", "constraints", "output", "compared", "hidden", "costs", "row", "question"),
    *("view", "preferences", "dragging"),
]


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
        self._state, self._is_restored = state, False
        state.param.watch(self._write_kept, "scenarios")
        state.param.watch(self._write_current, _WATCHED)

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
        self._state.scenarios = tuple(fit for fit, _ in fits)
        return [misfit for _, misfits in fits for misfit in misfits]

    def _restore_current(self, document: dict[str, Any]) -> list[str]:
        state, model = self._state, self._state.model
        try:
            (saved,) = scenarios_in(document)
            others: dict[str, Any] = {
                "hidden": [name for name in document["hidden"] if name in model.names],
                "compared": [name for name in document["compared"] if name in model.outputs],
                "costs": {n: cost for n, cost in document["costs"].items() if n in model.names},
            }
            preferences = dict(document.get("preferences", {}))
            if model.data is not None and document.get("row") in range(len(model.data)):
                others["row"] = document["row"]
        except KeyError, TypeError, ValueError, AttributeError:
            raise DataError("The link's scenario is damaged; ask for it again.") from None
        scenario, misfits = fitted(saved, model)
        state.go_to(scenario, **others)
        state.preferences = preferences
        if document.get("view") in state.param.view.objects:
            state.view = document["view"]
        return misfits

    def _write_current(self, *_: Any) -> None:
        state = self._state
        if self._is_restored and not state.dragging:
            text = link_text(
                [state.as_scenario("Now")],
                hidden=sorted(state.hidden),
                compared=sorted(state.compared),
                costs=state.costs,
                row=state.row,
                view=state.view,
                preferences=state.preferences,
            )
            self._send_msg({"current": text})

    def _write_kept(self, *_: Any) -> None:
        if self._is_restored:
            kept = self._state.scenarios
            self._send_msg({"kept": link_text(kept) if kept else ""})
