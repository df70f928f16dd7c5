"""A trade-off, as sentences and table rows."""

from ..advice.trade_offs import Front
from ..support.markup import h, notebook_html, text_table
from .recommendations import expectation
from .searches import Verdict, capitalised, exact_text, subject, value_text


def verdict(front: Front) -> Verdict:
    """A few words on how sure and how whole a front is."""
    if not front:
        return Verdict("No trade-off found", "warn")
    if front.status != "optimal":
        return Verdict("Stopped early", "plain")
    return Verdict("By the data" if front.query.basis == "data" else "Proved for the model", "good")


def sentences(front: Front) -> list[str]:
    """What the front spans, and how complete it is."""
    if not front and front.status == "optimal":
        return ["The data supports no trade-off between these goals."]
    if not front:
        return ["The search was stopped before it found a point of the trade-off."]
    names = [subject(front.model, formula) for formula in front.goals]
    first, last = (_values(front, front.values[place]) for place in (0, -1))
    if len(front) == 1:
        both = f"{names[0]} at {first[0]} and {names[1]} at {first[1]}"
        if front.complete:
            return [f"There is nothing to trade: one setting is best in both goals, with {both}."]
        stopped = " before the search was stopped" * (front.status != "optimal")
        return [f"Only one setting was found{stopped}, with {both}."]
    said = [
        f"As {names[0]} goes from {first[0]} to {last[0]}, "
        f"{names[1]} goes from {first[1]} to {last[1]}."
    ]
    if front.query.basis == "data":
        said.append("Going by the data, each of these levels is likely to be really reached.")
        return said + ["The search was stopped, so there may be more."] * (
            front.status != "optimal"
        )
    said.append(
        f"On the model, it is proved that none of these {len(front)} can be beaten in both goals."
    )
    if front.complete:
        return [*said, "There are no others."]
    if front.status == "optimal":
        return [*said, "There are more, so these are an even spread."]
    return [*said, "The search was stopped, so there may be more in between."]


def _values(front: Front, values: tuple[float, float]) -> list[str]:
    return [value_text(front.model, *pair) for pair in zip(front.goals, values, strict=True)]


def front_table(front: Front, most: int | None = None) -> list[list[str]]:
    """A header and a row for each point, or for an even choice; unchanging inputs are left out."""
    model, points = front.model, [found.point or {} for found in front]
    count = min(len(front), most or len(front))
    places = [round(step * (len(front) - 1) / max(count - 1, 1)) for step in range(count)]
    features = [
        feature
        for feature in model.features
        if any(change.feature == feature.name for found in front for change in found.changes)
    ]
    header = [capitalised(subject(model, formula)) for formula in front.goals]
    header += [f"{f.title} ({f.unit})" if f.unit else f.title for f in features]
    rows = [
        [
            *_values(front, front.values[i]),
            *(exact_text(f, points[i][f.name], unit=False) for f in features),
        ]
        for i in places
    ]
    if front.query.basis == "data":
        header.insert(2, "Real outcome")
        for row, found in zip(rows, (front[place] for place in places), strict=True):
            row.insert(2, expectation(found.output_info, found.expected) if found.expected else "")
    return [header, *rows]


def front_html(front: Front) -> str:
    """A front for a notebook."""
    header, *rows = front_table(front, 12)
    return notebook_html(h("p", front.summary()), text_table(header, rows))
