"""HTML described as data. Text is only ever text, so no name can become markup or maths."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

type Node = tuple[str, dict[str, Any], list[Any]]

_VOID_TAGS = frozenset({"br", "col", "hr", "img", "input", "meta"})


def h(selector: str, *children: Any, **attributes: Any) -> Node:
    """An element, such as ``h("button.primary", "Apply", on_click=("apply", 3))``.

    Parameters
    ----------
    selector : str
        The tag and its classes, joined by dots.
    children
        Text, elements, or iterables of them. None and False are skipped.
    attributes
        Underscores become hyphens. None leaves one out, and so does False except for
        ``aria_*``. ``key`` keeps an element, with its focus, when its siblings change.
        ``on_*`` names an action and its first arguments; see `Surface`.
    """
    tag, classes = _split(selector)
    plain = {"class": classes} if classes else {}
    for name, value in attributes.items():
        if isinstance(value, bool) and name.startswith("aria"):
            value = "true" if value else "false"
        if value is not None and value is not False:
            plain[name.replace("_", "-")] = value
    return tag, plain, flatten(children)


@lru_cache(maxsize=1024)
def _split(selector: str) -> tuple[str, str]:
    tag, *classes = selector.split(".")
    return tag or "div", " ".join(classes)


def flatten(children: Iterable[Any]) -> list[Any]:
    """Text and elements in one list."""
    flat = []
    for child in children:
        if isinstance(child, str) or (
            isinstance(child, tuple) and len(child) == 3 and isinstance(child[1], dict)
        ):
            flat.append(child)
        elif isinstance(child, Iterable):
            flat += flatten(child)
        elif child is not None and child is not False and child is not np.False_:
            flat.append(str(child))
    return flat


def to_html(node: Node | str) -> str:
    """An element as text, with all that it holds escaped."""
    if isinstance(node, str):
        return escape(node)
    tag, attributes, children = node
    written = "".join(f' {name}="{escape(str(value))}"' for name, value in attributes.items())
    inner = "" if tag in _VOID_TAGS else f"{''.join(map(to_html, children))}</{tag}>"
    return f"<{tag}{written}>{inner}"


def notebook_html(*children: Any) -> str:
    """What a ``_repr_html_`` returns."""
    # Jupyter sets text between dollar signs as mathematics, except within these classes.
    return to_html(h("div.tex2jax_ignore.mathjax_ignore", *children))


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Node:
    """A table of text that needs no style sheet."""
    left = "text-align:left"
    return h(
        "table",
        h("thead", h("tr", (h("th", cell, style=left) for cell in header))),
        h("tbody", (h("tr", (h("td", cell, style=left) for cell in row)) for row in rows)),
        style="margin-left:0",
    )


def beside(module: str, *names: str) -> str:
    """The text of scripts or style sheets that lie beside a module, given by its ``__file__``."""
    return "".join((Path(module).parent / name).read_text(encoding="utf-8") for name in names)


THEME = beside(__file__, "theme.css")
