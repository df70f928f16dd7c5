"""Loading the browser's half of Panel and HoloViews into a notebook, so that one line is enough."""

import sys
from typing import NamedTuple

import holoviews as hv
import panel as pn


class _Run(NamedTuple):
    """One run of a cell, from one opening of the notebook in a browser."""

    session: str
    cell: str | None
    message: str


_loaded_by: _Run | None = None


def prepare_notebook() -> None:
    """Put the scripts into the running cell's output, unless the notebook has them already.

    They are embedded, so that no other host is asked. Whoever has called ``pn.extension`` or
    ``hv.extension`` keeps their own settings. Outside a notebook this does nothing.
    """
    global _loaded_by
    run = _running_cell()
    if run is None:
        return
    if _loaded_by is None:
        if hv.extension._loaded:
            return
        if not pn.extension._loaded:
            pn.config.inline = True  # type: ignore[misc]
    # Running a cell again clears its output, and a reloaded tab may have lost that output.
    elif run == _loaded_by or (run.session == _loaded_by.session and run.cell != _loaded_by.cell):
        return
    _loaded_by = run
    hv.extension("bokeh", logo=False, inline=pn.config.inline)


def _running_cell() -> _Run | None:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    request = getattr(shell, "parent_header", None)
    if not request or request["msg_type"] != "execute_request" or pn.state.curdoc is not None:
        return None
    header = request["header"]
    # Front ends that do not name their cells load once per session.
    cell = request["metadata"].get("cellId", header["msg_id"])
    return _Run(header["session"], cell, header["msg_id"])
