"""Small pictures for the page and the report."""

from functools import cache

from .markup import Node, h

# Outlines on a 24 by 24 grid, drawn here so that the page asks no other host for them.
_ICONS = {
    "back": "M19 12H5M11 6l-6 6 6 6",
    "check": "M5 12.5l4.5 4.5L19 7.5",
    "close": "M6 6l12 12M18 6L6 18",
    "dice": "M7 4h10a3 3 0 013 3v10a3 3 0 01-3 3H7a3 3 0 01-3-3V7a3 3 0 013-3z"
    "M8.5 8.5h.1M15.5 15.5h.1M12 12h.1M15.5 8.5h.1M8.5 15.5h.1",
    "down": "M12 5v14M6 13l6 6 6-6",
    "download": "M12 4v11M7 10.5l5 5 5-5M5 20h14",
    "fold": "M9 6l6 6-6 6",
    "hide": "M3 12c2-4 5-6 9-6s7 2 9 6c-2 4-5 6-9 6s-7-2-9-6zM4 4l16 16",
    "info": "M12 3a9 9 0 100 18 9 9 0 000-18zM12 11v5.5M12 7.7v.1",
    "limit": "M4 5v14M20 5v14M8 12h8M10 9.5L7.5 12l2.5 2.5M14 9.5l2.5 2.5-2.5 2.5",
    "lock": "M6.5 11h11a1 1 0 011 1v7a1 1 0 01-1 1h-11a1 1 0 01-1-1v-7a1 1 0 011-1z"
    "M8 11V8a4 4 0 018 0v3",
    "unlock": "M6.5 11h11a1 1 0 011 1v7a1 1 0 01-1 1h-11a1 1 0 01-1-1v-7a1 1 0 011-1z"
    "M8 11V7a4 4 0 017.7-1.5",
    "plus": "M12 5v14M5 12h14",
    "redo": "M15 5l5 5-5 5M20 10H9a5 5 0 000 10h3",
    "reset": "M4.5 12a7.5 7.5 0 102.3-5.4L4 9.3M4 4.5v4.8h4.8",
    "rules": "M9 6h11M9 12h11M9 18h11M4.5 6h.1M4.5 12h.1M4.5 18h.1",
    "search": "M11 4a7 7 0 100 14 7 7 0 000-14zM16 16l4.5 4.5",
    "show": "M3 12c2-4 5-6 9-6s7 2 9 6c-2 4-5 6-9 6s-7-2-9-6zM12 10a2 2 0 100 4 2 2 0 000-4z",
    "sort": "M4 6h16M4 12h11M4 18h6",
    "target": "M12 3.5a8.5 8.5 0 100 17 8.5 8.5 0 000-17zM12 8.5a3.5 3.5 0 100 7 3.5 3.5 0 000-7z",
    "theme": "M20 14.5A8.5 8.5 0 019.5 4 8.5 8.5 0 1020 14.5z",
    "undo": "M9 5l-5 5 5 5M4 10h11a5 5 0 010 10h-3",
    "up": "M12 19V5M6 11l6-6 6 6",
    "upload": "M12 16V5M7 9.5l5-5 5 5M5 20h14",
    "warning": "M12 4L2.8 20h18.4zM12 10v4.5M12 17.3v.1",
}


@cache
def icon(name: str) -> Node:
    """A small decorative picture."""
    return h("svg.icon", h("path", d=_ICONS[name]), viewBox="0 0 24 24", aria_hidden=True)
