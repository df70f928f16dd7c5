"""What a search has found, while it runs and when it is done."""

import math
from collections.abc import Sequence
from typing import Any

from ...model.features import Point
from ...model.outputs import Output
from ...search.leeway import Leeway
from ...search.progress import Progress
from ...search.results import Blocker, SearchResult
from ...state.changes import changed_features
from ...state.search import SearchState
from ...support.icons import icon
from ...support.markup import Node, h
from ...wording.phrases import counted, difference, has_room
from ..toolkit.elements import icon_button

_VARIETIES = {"fewer": "Fewer changes", "alternatives": "Alternatives"}


def result_card(search: SearchState) -> Node | None:
    """The card under the search buttons."""
    asked, state = search.question, search.explorer
    if asked is None:
        return None
    output = state.model.output_info[state.model.output_index(asked.output)]
    if asked.target is None:
        subject = f"chance of {output.title}" if output.probability else output.title
        title = f"{'Highest' if asked.goal == 'max' else 'Lowest'} {subject}"
    else:
        side = "at least" if asked.goal == "max" else "at most"
        title = f"Reach {side} {output.format(asked.target)}"
    finished = not search.running and state.result is not None
    return h(
        "section.sheet.panel.result",
        h(
            ".row",
            h("h2.grow.clip", title, title=title),
            icon_button("close", "Dismiss the result", on_click=("dismiss",)),
        ),
        _finished(search, output) if finished else _running(search, output),
        aria_label="Result",
        data_reveal=f"{title} {finished}",
        key="result",
    )


def _running(search: SearchState, output: Output) -> list[Any]:
    now = search.trace[-1] if search.trace else None
    found = now is not None and now.point is not None
    words = "Looking for a first answer."
    if now and found and search.question.target is not None:
        words = "Best so far. Checking whether a smaller change will do."
    elif now and found:
        words = f"Best so far. {_room_left(output, now.prediction, now.bound)}"
    if search.compiling and not (now and math.isfinite(now.bound)):
        words = "The first search on this machine is being compiled, which takes some seconds."
    return [
        now and found and _headline(search, output, now.prediction, None),
        h(
            ".row",
            h(
                "span.badge",
                h("i.spinner"),
                f"Searching… {now.seconds:.0f} s" if now else "Searching…",
            ),
            h(".grow"),
            _cancel_button(search),
            key="running",
        ),
        h("p.muted.small", words),
        search.question.target is None and _convergence(search.trace, output),
        now and now.point and _changes(search, now.point, {}, lockable=False),
    ]


def _cancel_button(search: SearchState) -> Node:
    label = "Stopping…" if search.stopping else "Cancel"
    return h("button", label, disabled=search.stopping, on_click=("cancel",))


def _room_left(output: Output, prediction: float, bound: float) -> str:
    if not math.isfinite(bound):
        return "How much better is possible is not known yet."
    gap = abs(bound - prediction)
    size = f"{100 * gap:.2g} points" if output.probability else output.format(gap)
    return f"Nothing can beat {output.format(bound)}: a gap of {size}."


def _convergence(trace: Sequence[Progress], output: Output) -> Node | None:
    """The best value and the bound closing in on each other."""
    known = [step for step in trace if math.isfinite(step.prediction + step.bound)]
    if len(known) < 2 or known[-1].seconds <= known[0].seconds:
        return None
    values = [value for step in known for value in (step.prediction, step.bound)]
    low, span = min(values), max(values) - min(values) or 1
    start, duration = known[0].seconds, known[-1].seconds - known[0].seconds

    def line(name: str) -> list[str]:
        xs = ((step.seconds - start) / duration * 300 for step in known)
        ys = (58 - (getattr(step, name) - low) / span * 56 for step in known)
        return [f"{x:.0f},{y:.1f}" for x, y in zip(xs, ys, strict=True)]

    best, bound = line("prediction"), line("bound")
    return h(
        "figure.convergence",
        h(
            "svg",
            h("polygon", points=" ".join([*best, *reversed(bound)])),
            h("polyline.bound", points=" ".join(bound)),
            h("polyline.best", points=" ".join(best)),
            viewBox="0 0 300 60",
            preserveAspectRatio="none",
            role="img",
            aria_label="The best value found and the limit of what is possible, over time",
        ),
        h("figcaption.row", h("i.best"), "best found", h("i.bound"), "limit of the possible"),
    )


def _finished(search: SearchState, output: Output) -> list[Any]:
    result = search.explorer.result
    badge, words = _verdict(search, result, output)
    if outdated := search.outdated:
        badge = h("span.badge.warn", icon("warning"), "Out of date")
        words = outdated
    return [
        result.point and _headline(search, output, result.prediction, result.start_prediction),
        h(
            ".row.wrap",
            badge,
            outdated and h("button.link.small", "Search again", on_click=("again",)),
            result.realistic is False
            and h("span.badge.warn", icon("warning"), "Unlike the real data"),
            role="status",
        ),
        h("p.muted.small", words),
        result.beyond_outcomes
        and h("p.advice", "No real row has an outcome this extreme, so treat it with care."),
        result.cohort and h("p.muted.small", result.cohort.sentence),
        result.point and _other_outputs(search, result.point),
        result.blocker and not outdated and _blocker(result.blocker, output),
        result.status != "optimal"
        and search.question.target is None
        and result is search.answer
        and _convergence(search.trace, output),
        result.point and search.answer.changes and _variants(search, output),
        result.point and _changes(search, result.point, result.leeway, lockable=not outdated),
    ]


def _other_outputs(search: SearchState, point: Point) -> list[Node]:
    """What the result does to the outputs that are bounded or charted beside the searched one."""
    state, asked = search.explorer, search.question
    wanted = (state.compared | asked.limits.outputs.keys()) - {asked.output}
    if not wanted:
        return []
    before, after = state.model.predict([asked.start, point])
    return [
        h(
            ".row",
            h("span.grow.clip", output.quantity),
            h("b", output.format(after[index])),
            difference(output, before[index], after[index]),
        )
        for index, output in enumerate(state.model.output_info)
        if output.name in wanted
    ]


def _blocker(blocker: Blocker, output: Output) -> Node:
    best = output.format(blocker.prediction)
    return h(
        "p.advice",
        f"Releasing {blocker.text} would help most, reaching {best}. ",
        h("button.link", "Release it and try again", on_click=("release",)),
    )


def _verdict(search: SearchState, result: SearchResult, output: Output) -> tuple[Node, str]:
    reaching = result.target is not None
    if result.is_alternative:
        return h(
            "span.badge", "Alternative"
        ), "The best of the settings that really differ from those above."
    if result.status == "optimal":
        proven = h(
            "span.badge.good",
            icon("check"),
            "Proven smallest change" if reaching else "Proven best",
        )
        if reaching:
            return proven, "No smaller change within your limits reaches the target."
        if result is not search.answer:
            return proven, "Nothing does better with so few changes."
        return proven, "Nothing within your limits does better."
    if result.status == "infeasible":
        words = "No setting within your limits reaches the target. This is the closest found."
        return h("span.badge.warn", icon("warning"), "Out of reach"), words
    badge = h("span.badge", "Cancelled" if result.status == "cancelled" else "Time ran out")
    if result.point is None:
        return badge, "Nothing within your limits was found in that time."
    if reaching:
        return badge, "The best found; a smaller change may exist."
    return badge, f"The best found. {_room_left(output, result.prediction, result.bound)}"


def _headline(search: SearchState, output: Output, prediction: float, start: float | None) -> Node:
    applied = search.best_point == search.explorer.point
    return h(
        ".row.headline",
        h(
            ".grow",
            h("b.found", output.format(prediction)),
            start is not None and difference(output, start, prediction),
        ),
        h(
            "button.primary",
            [icon("check"), "Applied"] if applied else "Apply",
            disabled=applied,
            on_click=("apply",),
        ),
        key="headline",
    )


def _changes(
    search: SearchState, point: Point, leeway: dict[str, Leeway], *, lockable: bool
) -> Node:
    start = search.question.start
    rows = [
        h(
            "li",
            h("span.name", feature.title),
            h(
                "span.move",
                h("span.muted", f"{feature.format(start[feature.name])} → "),
                h("b", feature.with_unit(point[feature.name])),
            ),
            _leeway(leeway.get(feature.name)),
            lockable
            and feature.name not in search.question.limits.locked
            and icon_button(
                "unlock",
                f"Search again without changing {feature.title}",
                on_click=("keep_unchanged", feature.name),
            ),
        )
        for feature in changed_features(search.explorer.model, start, point, search.question.output)
    ]
    heading = h("h3", counted(len(rows), "change") if rows else "No changes")
    return h(".changes", heading, h("ul", rows), key="changes")


def _leeway(leeway: Leeway | None) -> Node | None:
    if leeway is None or not has_room(leeway):
        return None
    return h("span.leeway", f"same result for {leeway.text}")


def _variants(search: SearchState, output: Output) -> Node:
    buttons = [
        h(
            "button.grow",
            label,
            aria_pressed=search.variety == variety,
            on_click=("vary", None if search.variety == variety else variety),
        )
        for variety, label in _VARIETIES.items()
        if variety != "fewer" or len(search.answer.changes) > 1
    ]
    listing: Any = None
    if search.variety and search.variants is None:
        waiting = h("span.badge", h("i.spinner"), "Searching…")
        listing = h(".row", waiting, h(".grow"), _cancel_button(search))
    elif search.variety:
        listing = [_variant(search, output, *entry) for entry in enumerate(search.options)]
        if len(listing) == 1:
            listing.append(h("p.muted.small", "There is no other within your limits."))
    return h(".stack.variants", h(".row", buttons), listing, key="variants")


def _variant(search: SearchState, output: Output, place: int, result: SearchResult) -> Node:
    model = search.explorer.model
    names = ", ".join(model.feature(change.feature).title for change in result.changes)
    label = counted(len(result.changes), "change")
    if search.variety == "alternatives":
        label = f"Option {place + 1}"
    return h(
        "button.variant",
        h("span", label),
        h("span.grow.clip.muted", names),
        h("b", output.format(result.prediction)),
        title=names,
        aria_pressed=result is search.explorer.result,
        on_click=("variant", place),
    )
