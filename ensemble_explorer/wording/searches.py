"""What a search was asked and what it found, as sentences and table rows."""

import math
from typing import Literal, NamedTuple

from ..advice.spread import Spread
from ..model.constraints import Range
from ..model.ensemble import Model
from ..model.expressions import Category
from ..model.features import Feature, Value, is_missing
from ..model.outputs import Output
from ..model.query import Query, formula_of, split_title
from ..search.leeway import Leeway
from ..search.progress import Progress
from ..search.results import SearchResult
from ..support.markup import h, notebook_html, text_table
from ..support.numbers import format_number
from .limits import bounds_text

_LONGEST_SUBJECT = 40
_EXTREMES = {"max": "highest", "min": "lowest"}


class Verdict(NamedTuple):
    """A few words on how sure a result is, and whether they are good news."""

    text: str
    tone: Literal["good", "warn", "plain"]


class ChangeRow(NamedTuple):
    """One input of an answer, as text. ``price`` is empty without prices."""

    name: str
    title: str
    before: str
    after: str
    leeway: str
    price: str
    is_change: bool


def amount(value: float) -> str:
    """A price or a formula's value, whose unit only the user knows."""
    return f"{value:,.2f}".removesuffix(".00") if 1 <= abs(value) < 1e15 else format_number(value)


def capitalised(text: str) -> str:
    """A title such as "cost" at the start of a line. One such as "pH" stays as it is."""
    first, space, rest = text.partition(" ")
    return f"{first.capitalize()}{space}{rest}" if first.isalpha() and first.islower() else text


def exact_text(feature: Feature, value: Value, *, unit: bool = True) -> str:
    """A value with all the digits that it takes to type it back in."""
    text = feature.format(value)
    if feature.levels or is_missing(value) or value in feature.value_labels:
        return text
    text = text if float(text.replace(",", "")) == value else repr(value)
    return f"{text} {feature.unit if unit else ''}".rstrip()


def leeway_text(feature: Feature, leeway: Leeway) -> str:
    """Such as "150 to 165 in steps of 5"."""
    if feature.levels or len(leeway.levels) > 1:
        if len(leeway.levels) == len(feature.levels) > 1:
            return "any category"
        return ", ".join(map(feature.format, leeway.levels))
    if math.isnan(leeway.low):
        return "missing"
    low, high = (
        exact_text(feature, end, unit=False) if math.isfinite(end) else ""
        for end in (leeway.low, leeway.high)
    )
    if leeway.low == leeway.high:
        return f"only {low}"
    text = f"{low} to {high}" if low and high else f"{low} or more" if low else f"up to {high}"
    text = text if low or high else "any value"
    return f"{text} in steps of {format_number(leeway.step, 10)}" if leeway.step else text


def subject(model: Model, formula: str) -> str:
    """What a formula measures: its own title, that of its one output or input, or itself."""
    if title := split_title(formula, model)[0]:
        return title
    expression = formula_of(formula, model)
    (term, weight), *others = expression.weights.items()
    if others or weight != 1 or expression.constant or not isinstance(term, str):
        return formula if len(formula) <= _LONGEST_SUBJECT else "formula value"
    return model.feature(term).title if term in model.names else quantity(_output(model, term))


def formula_text(model: Model, formula: str) -> str:
    """A formula without its own title, in those of its inputs: "0.11 × Cement − 2 × Water"."""
    expression, text = formula_of(formula, model), ""
    for term, weight in (*expression.weights.items(), (None, expression.constant)):
        if isinstance(term, Category):
            feature = model.feature(term.feature)
            name = f" if {feature.title} is {feature.format(term.label)}"
        elif term is not None:
            title = model.feature(term).title if term in model.names else subject(model, term)
            name = f" × {title}"
        size = f"{format_number(abs(weight), 10)}{'' if term is None else name}"
        text += f" {'−' if weight < 0 else '+'} {size.removeprefix('1 × ')}" if weight else ""
    return text.removeprefix(" +").strip()


def value_text(model: Model, formula: str, value: float) -> str:
    """A formula's value, with a unit if it is one output or input."""
    expression = formula_of(formula, model)
    for name in (*model.names, *model.outputs):
        if expression.weights == {name: 1} and not expression.constant:
            if name in model.names:
                return f"{format_number(value, 6)} {model.feature(name).unit}".rstrip()
            return _output(model, name).format(value)
    return amount(value)


def objective_text(model: Model, query: Query, value: float) -> str:
    """A value of a checked query's objective, or a bound on it."""
    if query.minimises_price:
        return amount(value)
    return value_text(model, query.objective or str(query.output), value)


def _output(model: Model, name: object) -> Output:
    return model.output_info[model.output_index(name)]


def quantity(output: Output) -> str:
    """What an output's number is, within a sentence."""
    return f"chance of {output.title}" if output.probability else output.title


def question(model: Model, query: Query) -> str:
    """A checked query in one sentence without its full stop; limits on inputs are left out."""
    output, own = _output(model, query.output), query.objective or str(query.output)
    bounds = [(output, (query.at_least, query.at_most))] if query.has_target else []
    bounds += [(_output(model, name), ends) for name, ends in query.limits.outputs.items()]
    demands = " and ".join(
        f"{'the ' * one.probability}{quantity(one)} is {bounds_text(one, ends)}"
        for one, ends in bounds
    )
    wanted = f"the {_EXTREMES[query.goal]} {subject(model, own)}"
    if query.against:
        other, goal = query.against
        wanted = f"the trade-off between {wanted} and the {_EXTREMES[goal]} {subject(model, other)}"
    elif query.minimises_change:
        wanted = "the cheapest changes" if query.prices else "the fewest changes"
    text = f"Find {wanted} such that {demands}" if demands else f"Find {wanted}"
    if (most := query.limits.max_changes) is not None:
        text += f", with at most {_changes(most)}"
    return f"{text}, even when inputs are off by their tolerances" if query.tolerances else text


def _changes(count: int) -> str:
    return "1 change" if count == 1 else f"{count} changes"


def meets_target(query: Query, prediction: float) -> bool:
    """Whether a prediction is where a query wants it; any is, without a target."""
    low, high = query.at_least, query.at_most
    return (low is None or prediction >= low) and (high is None or prediction <= high)


def progress_sentence(model: Model, query: Query, now: Progress | None) -> str:
    """How a search stands while it runs."""
    if query.against:
        return "Finding one point after another."
    if query.basis == "data":
        if now is None or now.point is None:
            return "Learning from the real rows. Only the first question has to wait for this."
        return "Looking for the setting that the real rows support best."
    if now is None or now.point is None:
        return "Looking for a setting that reaches the target." if query.has_target else "Starting."
    if not meets_target(query, now.prediction):
        closest = _output(model, query.output).format(now.prediction)
        return f"The target is not reached. The closest so far is {closest}."
    if query.minimises_change:
        return "The target is reached. Checking whether less will do."
    best = f"Best so far: {objective_text(model, query, now.objective)}."
    if not math.isfinite(now.bound):
        return f"{best} How much better is possible is not known yet."
    return f"{best} Nothing can beat {objective_text(model, query, now.bound)}."


def verdict(found: SearchResult) -> Verdict:
    """How sure a result of the exact search is."""
    query = found.query
    if found.status == "infeasible":
        return Verdict("Out of reach", "warn")
    if found.point is None:
        return Verdict("Stopped without an answer", "warn")
    if query.minimises_change and not found.changes:
        return Verdict("Already met", "good")
    if found.is_alternative:
        return Verdict("Alternative", "plain")
    if found.status != "optimal":
        return Verdict("Best found, not proved", "plain")
    if query.minimises_change:
        return Verdict("Proved cheapest" if query.prices else "Proved smallest change", "good")
    return Verdict(f"Proved {_EXTREMES[query.goal]} for the model", "good")


def sentences(found: SearchResult) -> list[str]:
    """What was found, how sure it is, and what to beware of."""
    query = found.query
    if found.status == "infeasible":
        said = _about_miss(found)
    elif found.point is None:
        wanted = "that reaches the target" if query.has_target else "within the limits"
        return [f"The search was stopped before it found a setting {wanted}."]
    else:
        said = _about_target(found) if query.minimises_change else _about_optimum(found)
    return said + cautions(found)


def cautions(found: SearchResult) -> list[str]:
    """What a reader should know before acting on a point."""
    said = [found.cohort.sentence] if found.cohort else []
    if found.query.minimises_price:
        free = [
            change.feature
            for change in found.changes
            if change.feature not in (found.query.prices or {})
        ]
        if titles := ", ".join(found.model.feature(name).title for name in free):
            said.append(f"No price is given for {titles}, so that counts as free.")
    if found.realistic is False:
        said.append("This setting is unlike the real data, so treat it with care.")
    elif found.beyond_outcomes:
        said.append("No real row has an outcome this extreme, so treat it with care.")
    return said


def _prediction(found: SearchResult) -> str:
    """The model's prediction, and what is left of it when inputs are off."""
    show = found.output_info.format
    if not found.query.tolerances or found.query.names_outputs(found.model):
        return show(found.prediction)
    return f"{show(found.prediction)} (at worst {show(found.worst_case)} within the tolerances)"


def _about_optimum(found: SearchResult) -> list[str]:
    model, query, extreme = found.model, found.query, _EXTREMES[found.goal]
    value, bound = (objective_text(model, query, one) for one in (found.objective, found.bound))
    what = subject(model, query.objective) if query.objective else "prediction of the model"
    is_guarantee = query.tolerances and (not query.objective or query.names_outputs(model))
    what += " that holds throughout the tolerances" if is_guarantee else ""
    among = "among the really different settings" if found.is_alternative else "within the limits"
    if (most := query.limits.max_changes) is not None:
        among += f", with at most {_changes(most)}"
    if found.status == "optimal":
        said = [f"{value} is proved to be the {extreme} {what} {among}."]
    else:
        said = [f"{value} is the {extreme} {what} found before the search was stopped."]
        if math.isfinite(found.bound):
            said.append(f"Nothing can be {extreme[:-3]}er than {bound}.")
    if query.objective:
        said.append(f"There the model puts {quantity(found.output_info)} at {_prediction(found)}.")
    elif is_guarantee:
        said.append(f"Set exactly, it gives {found.output_info.format(found.prediction)}.")
    return said + ([f"The changes cost {amount(found.cost)}."] if found.cost else [])


def _wanted(found: SearchResult) -> str:
    return bounds_text(found.output_info, (found.query.at_least, found.query.at_most))


def _about_target(found: SearchResult) -> list[str]:
    count, reached = len(found.changes), _prediction(found)
    if not count:
        return [f"The target of {_wanted(found)} is already met: the model predicts {reached}."]
    changes = "1 change takes" if count == 1 else f"{count} changes take"
    price = "" if found.cost is None else f", at a cost of {amount(found.cost)}"
    said = [f"{changes} the model to {reached}, meeting the target of {_wanted(found)}{price}."]
    if found.status == "optimal":
        least = "nothing cheaper does" if found.query.prices else "no fewer or smaller changes do"
        return said if found.is_alternative else [*said, f"It is proved that {least}."]
    needed = ""
    if found.query.prices and found.bound > 0:
        needed = f"; nothing costs less than {amount(found.bound)}"
    elif (found.fewest_changes or 0) > 1:
        needed = f"; at least {found.fewest_changes} are needed"
    return [*said, f"The search was stopped, so less may be enough{needed}."]


def _about_miss(found: SearchResult) -> list[str]:
    show, blocker = found.output_info.format, found.blocker
    most = found.limits.max_changes
    few = "" if most is None else f", with at most {_changes(most)}"
    said = [f"The target of {_wanted(found)} is proved to be out of reach within the limits{few}."]
    if found.point:
        closest = "possible" if found.bound == found.objective else "found"
        sure = " that holds throughout the tolerances" if found.query.tolerances else ""
        said.append(f"The closest {closest}{sure} is {show(found.objective)}.")
    if blocker and blocker.reaches:
        said.append(
            f"Releasing {blocker.text} would help most, reaching {show(blocker.prediction)}."
        )
    elif blocker:
        said.append(
            f"No single limit is the cause: releasing {blocker.text} would help most, but reach "
            f"only {show(blocker.prediction)}."
        )
    return said


def spread_sentences(output: Output, seen: Spread, target: Range) -> list[str]:
    """What becomes of a prediction when the inputs are off."""
    show, ends = output.format, "from {} to {}" if seen.is_exact else "at most from {} to {}"
    ranges = f"ranges {ends.format(show(seen.low), show(seen.high))}"
    ranges = f"stays at {show(seen.low)}" if seen.low == seen.high else ranges
    said = [
        f"Set exactly, the model predicts {show(seen.prediction)}.",
        f"Within the tolerances, the prediction {ranges}.",
    ]
    if seen.passing is not None:
        # Rounding must not turn a few failures into none.
        share = math.floor(1000 * seen.passing) / 10
        said.append(f"{share:g}% of simulated batches are {bounds_text(output, target)}.")
    return said


def change_rows(found: SearchResult, *, with_unchanged: bool = False) -> list[ChangeRow]:
    """A row for each changed input, or for every input."""
    model, rows = found.model, []
    changed, prices = {change.feature for change in found.changes}, found.query.parsed_prices(model)
    for name, value in (found.point or {}).items():
        if name in changed or with_unchanged:
            feature, before = model.feature(name), found.start[name]
            room = found.leeway[name].text if found.limits.may_move(name) else "(locked)"
            price = prices[name].of_change(feature, before, value) if name in prices else 0.0
            texts = feature.with_unit(before), exact_text(feature, value), room
            priced = amount(price) if prices and name in changed else ""
            rows.append(ChangeRow(name, feature.title, *texts, priced, name in changed))
    return rows


def change_table(found: SearchResult, *, with_unchanged: bool = False) -> list[list[str]]:
    """`change_rows` under a header; empty if there is no row."""
    rows = change_rows(found, with_unchanged=with_unchanged)
    table = [["Input", "From", "To", "Same result with", "Cost"]] if rows else []
    table += [
        [
            row.title,
            row.before if row.is_change else "(unchanged)",
            row.after,
            row.leeway,
            row.price,
        ]
        for row in rows
    ]
    return table if found.query.prices else [row[:-1] for row in table]


def result_html(found: SearchResult) -> str:
    """A result for a notebook."""
    table = change_table(found)
    return notebook_html(h("p", found.summary()), bool(table) and text_table(table[0], table[1:]))
