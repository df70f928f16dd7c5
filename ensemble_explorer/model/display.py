"""How a model's parts show themselves in a notebook."""

from collections.abc import Sequence

from ..support.errors import listing
from ..support.markup import h, notebook_html, text_table
from ..support.numbers import format_number
from .features import Feature
from .outputs import Output

_MOST_FEATURES = 30


def summary_html(
    name: str,
    size: str,
    features: Sequence[Feature],
    outputs: Sequence[Output],
    notes: Sequence[str],
) -> str:
    """What a model predicts, from which inputs, and its notes."""
    predicted = listing(f"{o.quantity} ({o.unit})" if o.unit else o.quantity for o in outputs)
    rows = ([f.name, f.title, _values(f), f"{f.n_values:,}"] for f in features[:_MOST_FEATURES])
    more = len(features) - _MOST_FEATURES
    return notebook_html(
        h("p", h("b", name), f": {size}. Predicts {predicted}."),
        text_table(["Input", "Shown as", "Values", "Segments"], rows),
        more > 0 and h("p", h("small", f"{more:,} more inputs are in .features.")),
        (h("p", h("small", note)) for note in notes),
    )


def _values(feature: Feature) -> str:
    if feature.levels:
        return listing(feature.levels)
    return f"{format_number(feature.low)} to {format_number(feature.high)} {feature.unit}".rstrip()
