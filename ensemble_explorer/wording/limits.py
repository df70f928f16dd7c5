"""Limits, in words."""

from ..model.constraints import Constraints, Range
from ..model.ensemble import Model
from ..model.outputs import Output

_OF_FEATURE = {
    "locked": "the lock on {}",
    "free": "the lock on {}",
    "ranges": "the range of {}",
    "levels": "the list of values for {}",
    "steps": "the steps of {}",
    "rise_only": "the rule that {} may only rise",
    "fall_only": "the rule that {} may only fall",
}
_OF_ALL = {
    "max_changes": "the limit on the number of changes",
    "realistic": "staying realistic",
    "lawful": "the laws in the data",
}


def limit_name(model: Model, limits: Constraints, key: str, entry: str = "") -> str:
    """One entry of a field of `Constraints`, as the subject of a sentence."""
    if key == "relations":
        return f"the relation {entry}"
    if key == "outputs":
        output = model.output_info[model.output_index(entry)]
        return f"the bound on {output.title} ({bounds_text(output, limits.outputs[entry])})"
    return _OF_ALL.get(key) or _OF_FEATURE[key].format(model.feature(entry).title)


def bounds_text(output: Output, ends: Range) -> str:
    """Such as "at least 45 MPa" or "between 40 MPa and 45 MPa"."""
    low, high = (None if end is None else output.format(end) for end in ends)
    if low and high:
        return f"between {low} and {high}"
    return f"at least {low}" if low else f"at most {high}" if high else "any value"
