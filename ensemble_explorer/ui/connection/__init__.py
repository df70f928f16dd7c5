"""Telling a visitor that the server is gone, and bringing the page back when it returns."""

from pathlib import Path
from typing import Any

import panel as pn


class Connection(pn.custom.JSComponent):
    """Invisible until the websocket closes or falls silent.

    The page comes back by loading its address again, which holds its state. Bokeh's own
    reconnection would not do: it needs the old session, which a restart loses, and gives up
    after five tries.
    """

    _esm = Path(__file__).with_name("connection.js").read_text(encoding="utf-8")

    def __init__(self) -> None:
        super().__init__(width=0, height=0, margin=0)
        if (document := pn.state.curdoc) is not None:
            document.config.update(reconnect_session=False, notify_connection_status=False)

    def _handle_msg(self, data: Any) -> None:
        self._send_msg("here")
