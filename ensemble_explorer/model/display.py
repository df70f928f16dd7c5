"""How a model shows itself in a notebook."""

from html import escape
from typing import TYPE_CHECKING

from ..errors import listing
from .features import Feature
from .numbers import format_number

if TYPE_CHECKING:
    from .ensemble import Model

_MOST_FEATURES = 30
# Jupyter sets text between dollar signs as mathematics, except within these classes.
NO_MATHS = "tex2jax_ignore mathjax_ignore"


def model_html(model: "Model") -> str:
    """What the model predicts, from which inputs, and its notes."""
    rows = "no data" if model.data is None else f"{len(model.data):,} real rows"
    outputs = [f"{o.quantity} ({o.unit})" if o.unit else o.quantity for o in model.output_info]
    facts = [
        f"{model.n_trees:,} trees, {len(model.features):,} inputs, {rows}.",
        f"Predicts {listing(outputs)}.",
    ]
    lines = [_row("th", ["Input", "Shown as", "Values", "Segments"])]
    for feature in model.features[:_MOST_FEATURES]:
        cells = [feature.name, feature.title, _values(feature), f"{feature.n_values:,}"]
        lines.append(_row("td", cells))
    more = len(model.features) - _MOST_FEATURES
    notes = [f"{more:,} more inputs are in .features."] * (more > 0) + list(model.notes)
    small_print = "".join(f"<p><small>{escape(note)}</small></p>" for note in notes)
    return (
        f'<div class="{NO_MATHS}"><p><b>{escape(model.name)}</b>: {escape(" ".join(facts))}</p>'
        f'<table style="margin-left:0">{"".join(lines)}</table>'
        f"{small_print}</div>"
    )


def _values(feature: Feature) -> str:
    if feature.levels:
        return listing(feature.levels)
    return f"{format_number(feature.low)} to {format_number(feature.high)} {feature.unit}".rstrip()


def _row(tag: str, cells: list[str]) -> str:
    inner = "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells)
    return f"<tr>{inner}</tr>"
