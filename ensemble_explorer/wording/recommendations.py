"""A recommendation as sentences and table rows. None of them calls it proved."""

import math
from typing import TYPE_CHECKING, NamedTuple

from ..model.outputs import Output
from ..support.markup import h, notebook_html, text_table
from ..support.numbers import format_number
from . import searches
from .limits import bounds_text
from .searches import Verdict, amount, cautions, objective_text, subject

if TYPE_CHECKING:
    from ..advice.estimating import Expected
    from ..advice.recommendation import Recommendation

_REASONS = {
    "no data": "The model came without data, so this is its own answer, with no range.",
    "no outcomes": "The table has no real outcomes, so this is the model's own answer within the "
    "data's laws, with no range.",
    "constant outcomes": "Every real outcome is the same, so this is the model's own answer within "
    "the data's laws, with no range.",
    "few outcomes": "There are too few real outcomes to check the model, so this is its own answer "
    "within the data's laws, with no range.",
    "no signal": "In this table, no input predicts the outcome better than chance.",
    "model knows more": "The model has learned from far more rows than the table holds, so this "
    "follows the model.",
    "unsupported": "The data supports no setting within the bounds, so this is the model's own "
    "answer.",
    "model disagrees": "The data supports this setting, but the model reaches the target nowhere "
    "within the limits.",
}


class ChangeRow(NamedTuple):
    """One input of a recommendation, as text. ``effect`` and ``price`` may be empty."""

    name: str
    title: str
    before: str
    after: str
    effect: str
    price: str
    is_change: bool


def _rounded(output: Output, expected: Expected, value: float) -> str:
    """A number without its unit, no finer than the range warrants."""
    scale = 100 if output.probability else 1
    width = scale * (expected.high - expected.low)
    places = 0 - math.floor(math.log10(width / 6)) if 0 < width < math.inf else 4
    if output.probability:
        places = min(max(places, 0), 2)
    return format_number(round(scale * value, places), 12) + "%" * output.probability


def _with_unit(output: Output, expected: Expected, value: float) -> str:
    unit = "" if output.probability else output.unit
    return f"{_rounded(output, expected, value)} {unit}".rstrip()


def value_and_range(output: Output, expected: Expected) -> tuple[str, str]:
    """Such as "61 MPa" and "55 to 67"."""
    low, high = (_rounded(output, expected, end) for end in (expected.low, expected.high))
    return _with_unit(output, expected, expected.value), f"{low} to {high}"


def expectation(output: Output, expected: Expected) -> str:
    """Such as "expect 61 MPa, probably 55 to 67"."""
    value, ends = value_and_range(output, expected)
    what = f"a {value} chance of {output.title}" if output.probability else value
    return f"expect {what}, probably {ends}"


def verdict(found: Recommendation) -> Verdict:
    """A few words on what kind of answer this is."""
    if found.status == "infeasible":
        return Verdict("Out of reach", "warn")
    if found.point is None:
        return Verdict("Stopped without an answer", "warn")
    if found.status != "optimal":
        return Verdict("Best found so far", "plain")
    if found.expected is None or found.reason == "unsupported":
        return Verdict("The model's answer", "plain")
    if not found.changes:
        is_met = found.query.minimises_change
        return Verdict("Already met", "good") if is_met else Verdict("No change advised", "plain")
    return (
        Verdict("Alternative", "plain") if found.is_alternative else Verdict("Recommended", "good")
    )


def sentences(found: Recommendation) -> list[str]:
    """What to expect, how sure that is, and what to beware of."""
    if found.point is None:
        if found.status == "infeasible":
            return [f"No setting within the limits reaches the target of {_wanted(found)}."]
        return ["The search was stopped before it found a setting to recommend."]
    said = [*headline(found), *evidence(found)]
    if found.status in ("time_limit", "cancelled"):
        said.append("The search was stopped, so there may be a better setting.")
    return said + cautions(found)


def headline(found: Recommendation) -> list[str]:
    """The advice itself, for a result that has a point."""
    model, query, output, count = found.model, found.query, found.output_info, len(found.changes)
    said = []
    if found.status == "infeasible" and found.reason != "model disagrees":
        who = "data supports" if found.expected else "model finds"
        if (found.chance or 0) >= 0.5:
            who = "data and the model agree on"
        said.append(
            f"The {who} no setting within the limits that reaches the target of "
            f"{_wanted(found)}; this one comes closest."
        )
    elif not count and query.minimises_change:
        said.append(f"The target of {_wanted(found)} is already met.")
    elif not count and found.expected:
        said.append("The data supports no change.")
    lead = f"With {'1 change' if count == 1 else f'{count} changes'}" if count else "As it is"
    if found.expected and found.start_expected:
        now = _with_unit(output, found.expected, found.start_expected.value)
        said.append(
            f"{lead}, {expectation(output, found.expected)}{f' (now {now})' * bool(count)}."
        )
    else:
        said.append(f"{lead}, the model predicts {output.format(found.prediction)}.")
    if query.objective and found.status != "infeasible":
        whose = "By the model, " if query.names_outputs(model) else "There, "
        value = objective_text(model, query, found.objective)
        said.append(f"{whose}{subject(model, query.objective)} is {value}.")
    if found.cost:
        said.append(f"The changes cost {amount(found.cost)}.")
    return said + ([chance_sentence(found)] if found.chance is not None else [])


def _wanted(found: Recommendation) -> str:
    return bounds_text(found.output_info, (found.query.at_least, found.query.at_most))


def chance_text(chance: float) -> str:
    """Such as "about 85%"; a chance is never known well enough to be called certain."""
    if not 0.05 <= chance <= 0.95:
        return "over 95%" if chance > 0.5 else "under 5%"
    return f"about {5 * round(20 * chance)}%"


def chance_sentence(found: Recommendation) -> str:
    """How likely the target and the bounds are to be met; empty if there are none."""
    if found.chance is None:
        return ""
    model, query = found.model, found.query.without_target()
    outputs = {name: model.output_info[model.output_index(name)] for name in query.limits.outputs}
    demands = [
        f"the real {subject(model, name)} is {bounds_text(outputs[name], ends)}"
        if outputs[name].probability
        else f"{subject(model, name)} averages {bounds_text(outputs[name], ends)}"
        for name, ends in query.limits.outputs.items()
    ]
    dosing = ", with inputs off by their tolerances" if query.tolerances else ""
    return f"It is {chance_text(found.chance)} likely that {' and '.join(demands)}{dosing}."


def nearby_sentence(found: Recommendation) -> str:
    """What the most similar real rows achieved; empty without outcomes."""
    outcomes, output = found.nearby, found.output_info
    if outcomes is None or len(outcomes) < 2:
        return ""
    if output.probability:
        count = round(outcomes.sum())
        return f"Of the {len(outcomes)} most similar real rows, {count} were {output.title}."
    # Three digits, or as many as it takes to tell the ends apart.
    size, width = outcomes.abs().max(), outcomes.max() - outcomes.min()
    digits = max(3, 2 + math.floor(math.log10(size / width))) if width else 3
    low, high = format_number(outcomes.min(), digits), format_number(outcomes.max(), digits)
    ends = high if low == high else f"{low} to {high}"
    return f"The {len(outcomes)} most similar real rows reached {f'{ends} {output.unit}'.rstrip()}."


def reason_sentence(reason: str | None) -> str:
    """Why there is no range, or no more to gain; empty if there is nothing to explain."""
    return _REASONS[reason] if reason else ""


def evidence(found: Recommendation) -> list[str]:
    """What the advice rests on."""
    said = [reason_sentence(found.reason), nearby_sentence(found)]
    if found.expected and found.reason != "model knows more":
        said.append(f"The model itself predicts {found.output_info.format(found.prediction)}.")
    if blocker := found.blocker:
        best = found.output_info.format(blocker.prediction)
        short = "" if blocker.reaches else ", which is still short"
        said.append(f"Releasing {blocker.text} would help most, reaching about {best}{short}.")
    return [sentence for sentence in said if sentence]


def _effect(output: Output, gain: float) -> str:
    sign = "−" if gain < 0 else "+" * (gain > 0)
    size, unit = (100 * abs(gain), "points") if output.probability else (abs(gain), output.unit)
    return f"{sign}{format_number(size, 2)} {unit}".rstrip()


def change_rows(found: Recommendation, *, with_unchanged: bool = False) -> list[ChangeRow]:
    """A row for each change, those that do most first; then, if asked, the other inputs."""
    gains = found.contributions
    rows = [
        ChangeRow(
            *row[:4],
            _effect(found.output_info, gains[row.name]) if row.name in gains else "",
            row.price,
            row.is_change,
        )
        for row in searches.change_rows(found, with_unchanged=with_unchanged)
    ]
    return sorted(rows, key=lambda row: (not row.is_change, -abs(gains.get(row.name, 0))))


def change_table(found: Recommendation, *, with_unchanged: bool = False) -> list[list[str]]:
    """`change_rows` under a header, without empty columns; empty if there is no row."""
    rows = [
        [
            row.title,
            row.before if row.is_change else "(unchanged)",
            row.after,
            row.effect,
            row.price,
        ]
        for row in change_rows(found, with_unchanged=with_unchanged)
    ]
    kept = [column for column in range(5) if any(row[column] for row in rows)]
    table = [["Input", "From", "To", "Contributes", "Cost"], *rows] if rows else []
    return [[row[column] for column in kept] for row in table]


def result_html(found: Recommendation) -> str:
    """A recommendation for a notebook."""
    table = change_table(found)
    return notebook_html(h("p", found.summary()), bool(table) and text_table(table[0], table[1:]))
