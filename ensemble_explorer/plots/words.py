"""Names on axes."""

import re

from ..model.features import Feature
from ..model.outputs import Output


def literal(text: str) -> str:
    """Text that Bokeh will not set as mathematics: its delimiters get a zero-width space."""
    return re.sub(r"\$(?=\$)|\\(?=[(\[])", "\\g<0>\u200b", text)


def titled(thing: Feature | Output) -> str:
    """A feature's or output's name, with its unit."""
    name = thing.quantity if isinstance(thing, Output) else thing.title
    return f"{name} ({thing.unit})" if thing.unit else name
