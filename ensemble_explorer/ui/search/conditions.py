"""The locks and limits in force, and those that belong to no one chart."""

from functools import partial
from typing import Any

import pandas as pd

from ...state.explorer import ExplorerState
from ...support.errors import ConstraintError
from ...support.icons import icon
from ...support.markup import Node, h
from ...wording.limits import bounds_text, free_text, settings
from ...wording.phrases import counted, limit_phrases, mostly_locked
from ...wording.typed import read_formula, read_number, read_prediction, typed, typed_prediction
from ..toolkit.elements import checkbox, icon_button
from ..toolkit.surface import Actions
from . import amounts, limits


def chips(state: ExplorerState) -> Node:
    """Every lock and limit, each with a button that lifts it."""
    model, constraints, items = state.model, state.constraints, []
    if summed_up := mostly_locked(len(state.locked), len(model.features)):
        free = ", ".join(f.title for f in model.features if f.name not in state.locked)
        words = f"All but {free}" if free else "All inputs; unlock those that may change"
        items.append(_chip("lock", "", words, ("lock_all", False)))
    for index, feature in enumerate(model.features):
        if feature.name in state.locked and not summed_up:
            value = feature.with_unit(constraints.locked[feature.name])
            items.append(_chip("lock", feature.title, value, ("unlock", index)))
        phrases = limit_phrases(constraints, feature)
        if feature.name in state.costs:
            phrases.append(f"effort ×{typed(state.costs[feature.name])}")
        if phrases:
            items.append(_chip("limit", feature.title, ", ".join(phrases), ("clear", index)))
    if constraints.free is not None:
        items.append(_chip("lock", "", free_text(model, constraints), ("free_all",)))
    for kind, phrases in settings(model, amounts.in_force(state)).items():
        words = ", ".join(phrases) if len(phrases) < 2 else counted(len(phrases), "input")
        items.append(_chip("limit", kind, words, ("clear_amounts", kind), "; ".join(phrases)))
    if constraints.lifted:
        lifted = f"{counted(len(constraints.lifted), 'law')} lifted"
        items.append(_chip("unlock", "", lifted, ("obey_all",)))
    items += [_chip("limit", "", text, ("unrelate", text)) for text in constraints.relations]
    if constraints.max_changes is not None:
        most = f"At most {counted(constraints.max_changes, 'change')}"
        items.append(_chip("limit", "", most, ("max_changes", "")))
    for name, ends in constraints.outputs.items():
        index = model.output_index(name)
        output = model.output_info[index]
        items.append(_chip("limit", output.quantity, bounds_text(output, ends), ("unbound", index)))
    if not items:
        return h("p.muted.small", "Lock or limit any input on its chart.")
    return h("ul.chips", items, aria_label="Locks and limits")


def lock_switch(state: ExplorerState) -> Node:
    """For the many jobs in which only a few inputs are in anyone's hands."""
    undoing = mostly_locked(len(state.locked), len(state.model.features))
    undoing = undoing or len(state.locked) == len(state.model.features)
    label = "Unlock all" if undoing else "Lock all"
    return h("button.link.small", label, on_click=("lock_all", not undoing))


def _chip(picture: str, subject: str, words: str, action: tuple[Any, ...], hint: str = "") -> Node:
    text = f"{subject}: {words}" if subject else words
    remove = icon_button("close", f"Remove {text}", on_click=("lift", text, *action))
    return h(
        "li",
        icon(picture),
        subject and h("span.clip", subject),
        h("b.clip", words),
        remove,
        title=hint or text,
    )


def general(state: ExplorerState) -> list[Any]:
    """The fields for a number of changes, relations and bounds on other outputs."""
    model, constraints = state.model, state.constraints
    numeric = [feature.title for feature in model.features if not feature.levels]
    return [
        h(
            "label.row",
            "Change at most",
            h(
                "input.short",
                value=typed(constraints.max_changes),
                placeholder="all",
                inputmode="numeric",
                on_change=("max_changes",),
            ),
            "inputs",
        ),
        len(numeric) > 1
        and [
            h("h3", "A budget or a rule between inputs"),
            h(
                "form.row",
                h(
                    "input.grow",
                    name="text",
                    placeholder=f"{numeric[1]} <= 0.5 * {numeric[0]}",
                    aria_label="Relation between inputs",
                    autocomplete="off",
                    spellcheck="false",
                    # A new field, and so an empty one, once a relation is accepted.
                    key=len(constraints.relations),
                ),
                h("button", "Add"),
                on_submit=("relate",),
            ),
            h("p.muted.small.names", "Inputs: ", ", ".join(numeric), tabindex=0),
        ],
        len(model.outputs) > 1
        and [
            h("h3", "Keep other predictions within"),
            (_bounds(state, i) for i in range(len(model.outputs)) if i != state.output_index),
        ],
    ]


def laws(state: ExplorerState, found: pd.DataFrame | None) -> list[Any]:
    """The laws in the data, as `laws_of` gives them, each with a tick that lifts it."""
    if found is None:
        return [h("p.muted.small", "Looking for them in the real rows…", role="status")]
    hint = "The real rows always obey these, and so does advice. Untick one to lift it."
    ticks = (
        h("li", checkbox(text, name not in state.constraints.lifted, on_change=("obey", name)))
        for name, text in zip(found["name"], found["sentence"], strict=True)
    )
    return [
        h("p.muted.small", hint if len(found) else "No law was found in the real rows."),
        h("ul.stack.small", ticks, aria_label="Laws in the data"),
    ]


def _bounds(state: ExplorerState, index: int) -> Node:
    output = state.model.output_info[index]
    ends = state.constraints.outputs.get(output.name, (None, None))
    low, high = (
        h(
            "input.short",
            value=typed_prediction(output, ends[end]),
            placeholder="any",
            aria_label=f"{output.quantity} {word}",
            on_change=("bound", index, end),
        )
        for end, word in enumerate(("at least", "at most"))
    )
    unit = "%" if output.probability else output.unit
    return h(".row", h("span.grow.clip", output.title), low, "to", high, unit)


def actions(state: ExplorerState) -> Actions:
    """What the chips and the fields of the limits do."""

    def relate(fields: dict[str, str]) -> None:
        if (
            text := read_formula(state.model, fields["text"])
        ) and text not in state.constraints.relations:
            state.constrain(relations=[*state.constraints.relations, text])

    def unrelate(text: str) -> None:
        state.constrain(relations=[other for other in state.constraints.relations if other != text])

    def set_max_changes(text: str) -> None:
        count = read_number(text)
        if count is not None and not (count.is_integer() and count >= 0):
            raise ConstraintError(f"The number of changes is a whole number, not {text.strip()}.")
        state.constrain(max_changes=None if count is None else int(count))

    def set_bounds(index: int, ends: list[float | None]) -> None:
        outputs = {**state.constraints.outputs, state.model.outputs[index]: tuple(ends)}
        state.constrain(outputs={name: v for name, v in outputs.items() if v != (None, None)})

    def bound(index: int, end: int, text: str) -> None:
        output = state.model.output_info[index]
        ends = state.constraints.outputs.get(output.name, (None, None))
        set_bounds(index, limits.with_end(ends, end, read_prediction(output, text)))

    def obey(name: str, obeyed: bool) -> None:
        state.constrain(lifted=limits.toggled(state.constraints.lifted, str(name), not obeyed))

    def lift(words: str, action: str, *arguments: Any) -> None:
        before = state.constraints, state.costs, state.question
        edits[action](*arguments)
        if before != (state.constraints, state.costs, state.question):
            state.tell(f"Removed “{words}”.", offer_undo=True)
        else:
            state.tell(f"“{words}” is part of the model; More limits can replace it.")

    edits: Actions = {
        "unlock": lambda index: state.lock(state.model.names[index], False),
        "lock_all": lambda wanted: state.change(locked=state.model.names if wanted else ()),
        "clear": partial(limits.clear, state),
        "relate": relate,
        "unrelate": unrelate,
        "max_changes": set_max_changes,
        "bound": bound,
        "unbound": lambda index: set_bounds(index, [None, None]),
        "realistic": lambda wanted: state.constrain(realistic=bool(wanted)),
        "free_all": lambda: state.constrain(free=None),
        "obey": obey,
        "obey_all": lambda: state.constrain(lifted=()),
        **amounts.actions(state),
    }
    return {**edits, "lift": lift}
