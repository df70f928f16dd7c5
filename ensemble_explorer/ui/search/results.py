"""What a search has found, while it runs and when it is done. The words come from wording/."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from ...advice.trade_offs import Front
from ...model.query import Query
from ...plots.trade_offs import front_figure
from ...report.advice import badge, figures
from ...search.progress import Progress
from ...search.results import SearchResult
from ...state.search import SearchState
from ...support.icons import icon
from ...support.markup import Node, h
from ...wording import trade_offs
from ...wording.phrases import counted
from ...wording.results import Row, Told, told, told_on_front
from ...wording.searches import Verdict, progress_sentence, question
from ..toolkit.elements import icon_button

FRONT_WIDTH, FRONT_HEIGHT = 240, 130

_BASES = {"data": "Recommended", "model": "The model's best"}
_VARIETIES = {"fewer": "Fewer changes", "alternatives": "Alternatives"}


def card(title: str, *content: Any, stage: Any = None) -> Node:
    """The card under the search's buttons. It scrolls into view at each new ``stage``, if given."""
    close = icon_button("close", "Dismiss the result", on_click=("dismiss",))
    return h(
        "section.sheet.panel.result",
        h(".row", h("h2.grow", title), close, key="title"),
        content,
        aria_label="Result",
        data_reveal=stage and f"{title} {stage}",
        key="result",
    )


def result_card(search: SearchState, asked: Query) -> Node:
    """All that is known of the answer to a query."""
    model, found = search.explorer.model, search.explorer.result
    title = told(found).question if found and not asked.against else question(model, asked)
    if outdated := search.outdated:
        return card(title, _outdated(search, outdated))
    content: list[Any] = [model.data is not None and _bases(asked)]
    if search.running:
        content += _running(search, asked)
    if search.front is not None:
        content += _front(search, search.front)
    elif found is not None:
        content += _answer(search, found)
    return card(title, content, stage=(search.running, asked.basis, found is None))


def _outdated(search: SearchState, reason: str) -> list[Any]:
    """Neither figures nor a verdict: they would be read as true of the page as it is now."""
    status = badge(Verdict("Out of date", "warn"))
    return [
        h(".row.wrap", status, h("span.muted.small", reason), role="status", key="status"),
        h(".row", h("button", "Search again", on_click=("again",)), key="again"),
        search.running and _waiting(search, "Still searching…"),
    ]


def _bases(asked: Query) -> Node:
    buttons = (
        h("button.grow", label, aria_pressed=basis == asked.basis, on_click=("basis", basis))
        for basis, label in _BASES.items()
    )
    return h(".choices", buttons, role="group", aria_label="What to go by", key="bases")


def _waiting(search: SearchState, words: str, *more: Any) -> Node:
    label = "Stopping…" if search.stopping else "Cancel"
    cancel = h("button", label, disabled=search.stopping, on_click=("cancel",), key="cancel")
    return h(".row", h("span.badge", h("i.spinner"), words), h(".grow"), more, cancel, key="wait")


def _running(search: SearchState, asked: Query) -> list[Any]:
    now = search.trace[-1] if search.trace else None
    words = progress_sentence(search.explorer.model, asked, now)
    if search.compiling and not (now and math.isfinite(now.bound)):
        words = "The first search on this machine is being compiled, which takes some seconds."
    status = f"Searching… {now.seconds:.0f} s" if now else "Searching…"
    can_apply = not asked.against and search.best_point is not None
    return [
        _waiting(search, status, can_apply and _apply_button(search)),
        h("p.muted.small", words),
        _convergence(search.trace),
    ]


def _apply_button(search: SearchState) -> Node:
    applied = search.best_point == search.explorer.point
    label = [icon("check"), "Applied"] if applied else "Apply"
    return h("button.primary.apply", label, disabled=applied, on_click=("apply",), key="apply")


def _convergence(trace: Sequence[Progress]) -> Node | None:
    """The best value and the bound closing in on each other."""
    known = [step for step in trace if math.isfinite(step.objective + step.bound)]
    if len(known) < 2 or known[-1].seconds <= known[0].seconds:
        return None
    values = [value for step in known for value in (step.objective, step.bound)]
    low, span = min(values), max(values) - min(values) or 1
    start, duration = known[0].seconds, known[-1].seconds - known[0].seconds

    def line(name: str) -> list[str]:
        xs = ((step.seconds - start) / duration * 300 for step in known)
        ys = (58 - (getattr(step, name) - low) / span * 56 for step in known)
        return [f"{x:.0f},{y:.1f}" for x, y in zip(xs, ys, strict=True)]

    best, bound = line("objective"), line("bound")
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


def _answer(search: SearchState, found: SearchResult) -> list[Any]:
    words, is_first = told(found), found is search.answer
    was_stopped = found.status in ("time_limit", "cancelled")
    release = h("button", "Release it and try again", on_click=("release",))
    # The switch above says "Recommended" already.
    shows_verdict = not (
        found.query.basis == "data" and words.verdict.tone == "good" and words.rows
    )
    return [
        _headline(search, words),
        shows_verdict and h(".row", badge(words.verdict), role="status", key="status"),
        _remarks(search, words),
        is_first and search.helpful_release and h(".row", release, key="release"),
        is_first and was_stopped and not found.query.has_target and _convergence(search.trace),
        _variants(search),
        _changes(words.rows, lockable=set(found.model.names) - found.limits.locked.keys()),
    ]


def _headline(search: SearchState, words: Told) -> Node | None:
    if not words.figures:
        return None
    button = bool(words.rows) and _apply_button(search)
    return h(".row.headline", h(".grow", figures(words), role="status"), button, key="headline")


def _remarks(search: SearchState, words: Told) -> list[Any]:
    checking = "Checking this against the real outcomes…"
    expectation = checking if search.expectation is None else search.expectation
    return [
        bool(expectation) and h("p.expectation", expectation, key="expectation"),
        bool(words.sentences) and h("p.muted.small", " ".join(words.sentences), key="sentences"),
        bool(words.cautions) and h("p.advice", " ".join(words.cautions), key="cautions"),
    ]


def _changes(rows: Sequence[Row], *, lockable: Collection[str] = ()) -> Node | None:
    lines = [
        h(
            "li",
            h("span.name", row.title),
            h(
                "span.move",
                h("span.muted", f"{row.before.removesuffix(row.unit).rstrip()} → "),
                h("b", row.after),
            ),
            bool(row.aside) and h("span.leeway", row.aside),
            row.name in lockable
            and icon_button(
                "unlock",
                f"Search again without changing {row.title}",
                on_click=("keep_unchanged", row.name),
            ),
        )
        for row in rows
    ]
    heading = h("h3", counted(len(lines), "change"))
    return h(".changes", heading, h("ul", lines), key="changes") if lines else None


def _variants(search: SearchState) -> Node | None:
    answer = search.answer
    if answer is None or not answer.changes or answer.status == "infeasible":
        return None
    buttons = [
        h(
            "button.grow",
            label,
            aria_pressed=search.variety == variety,
            on_click=("vary", None if search.variety == variety else variety),
        )
        for variety, label in _VARIETIES.items()
        if variety != "fewer" or len(answer.changes) > 1
    ]
    listing: list[Any] = []
    if search.variety and search.variants is None:
        listing = [_waiting(search, "Searching…")]
    elif search.variants is not None:
        listing = [_variant(search, *entry) for entry in enumerate(search.options)]
        if not search.variants.is_complete:
            listing.append(h("p.muted.small", "The search was stopped, so there may be others."))
        elif not search.variants.results:
            listing.append(h("p.muted.small", "No other was found within your limits."))
    return h(".stack.variants", h(".row", buttons), listing, key="variants")


def _variant(search: SearchState, place: int, found: SearchResult) -> Node:
    words = told(found)
    names = ", ".join(row.title for row in words.rows)
    is_other = search.variety == "alternatives"
    return h(
        "button.variant",
        h("span", f"Option {place + 1}" if is_other else counted(len(words.rows), "change")),
        h("span.grow.clip.muted", names),
        found.status == "infeasible" and h("span.badge.warn", "misses"),
        h("b", words.figures[0].value),
        title=names,
        aria_pressed=found is search.explorer.result,
        on_click=("variant", place),
    )


def _front(search: SearchState, front: Front) -> list[Any]:
    found, parts = search.explorer.result, list[Any]()
    place = front.results.index(found) if found in front.results else None
    if front:
        area = h("rect.picks", width=FRONT_WIDTH, height=FRONT_HEIGHT, on_pick="pick")
        hint = "Click a point" if place is None else f"Point {place + 1} of {len(front)}"
        steps = [
            icon_button("back", label, on_click=("next", way), data_repeats=True, data_way=way)
            for label, way in (("Previous point", -1), ("Next point", 1))
        ]
        parts += [
            h(".drawing", front_figure(front, FRONT_WIDTH, FRONT_HEIGHT, place, area), key="front"),
            h(".row.steps", steps[0], h("span.grow.muted", hint), steps[1], key="steps"),
        ]
    if found is not None and place is not None:
        words = told_on_front(front, found)
        parts += [_headline(search, words), _remarks(search, words)]
        parts.append(_changes(words.rows))
    if not search.running:
        status = badge(trade_offs.verdict(front))
        summary = h("p.muted.small", " ".join(trade_offs.sentences(front)), key="summary")
        parts += [h(".row", status, role="status", key="status"), summary]
    return parts
