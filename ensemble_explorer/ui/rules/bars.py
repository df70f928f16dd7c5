"""The controls and the running total above the rules."""

from typing import Any

from ...rules.paths import count_paths
from ...rules.wording import amount_text, percent
from ...state.explorer import Step
from ...state.rules import Listing, RuleState
from ...support.icons import icon
from ...support.markup import Node, h
from ...wording.phrases import counted, difference, is_change
from ..toolkit.elements import icon_button, select, slot

SIZES = (10, 25, 50, 100, 250, None)
TRUTHS = {"all": None, "true": True, "false": False}
_ORDERS = {
    "importance": "By importance",
    "value": "By value",
    "conditions": "By number of conditions",
    "truth": "True rules first",
    "coverage": "By share of rows",
}
THRESHOLDS = {
    "entropy": "Merge the leaves under any branch whose spread is below this",
    "impact": "Drop rules whose value is below this",
}


def toolbar(options: RuleState, *, advanced: bool, stale: bool) -> Any:
    """The choice of rules, their filters and their order; for a step, the way back."""
    state, model = options.explorer, options.explorer.model
    if state.step:
        title = f"The rules behind a step in {model.feature(state.step.feature).title}"
        return h(
            ".toolbar",
            h("button", icon("back"), "Back to the charts", on_click=("back",), autofocus=True),
            h("h2.grow.step", title),
            h("button.quiet", "Leave this step", on_click=("leave",)),
            key="step",
        )
    pruned = bool(options.entropy or options.impact)
    sizes = (
        h(
            "button",
            "All" if size is None else size,
            aria_pressed=size == options.size and not pruned and _is_asked(options),
            disabled=size is None and not options.offers_all,
            title=None if size or options.offers_all else "This model has too many to list",
            on_click=("size", place),
        )
        for place, size in enumerate(SIZES)
    )
    features = sorted(enumerate(f.title for f in model.features), key=lambda f: f[1].casefold())
    orders = [(k, text) for k, text in _ORDERS.items() if k != "coverage" or model.data is not None]
    by_feature = options.order == "feature" and options.order_feature is not None
    truths = [("all", "True and false"), ("true", "Only true"), ("false", "Only false")]
    return [
        h(
            ".toolbar",
            h("span.muted", "Rules"),
            h(".choices", sizes, role="group", aria_label="Number of rules"),
            h("button.quiet", "Advanced", aria_pressed=advanced, on_click=("advanced",)),
            h(".grow"),
            select(
                "Only rules about an input",
                [("", "About any input"), *((i, f"About {title}") for i, title in features)],
                "" if options.feature is None else model.feature_index(options.feature),
                on_change=("feature",),
            ),
            select(
                "Only true or false rules",
                truths,
                next(key for key, truth in TRUTHS.items() if truth is options.truth),
                on_change=("truth",),
            ),
            select(
                "Order of rules",
                [*orders, *((i, f"By {title}") for i, title in features)],
                model.feature_index(options.order_feature) if by_feature else options.order,
                on_change=("order",),
            ),
            icon_button(
                "up" if options.reverse else "down",
                "Reverse the order",
                aria_pressed=options.reverse,
                on_click=("reverse",),
            ),
            icon_button("sort", "Sort again from here", on_click=("sort",), disabled=not stale),
            key="list",
        ),
        advanced and _thresholds(options),
    ]


def _is_asked(options: RuleState) -> bool:
    return options.rules is not None or options.progress is not None


def _thresholds(options: RuleState) -> Node:
    fields = (
        h(".row", name.capitalize(), slot(place), title=hint)
        for place, (name, hint) in enumerate(THRESHOLDS.items())
    )
    paths = count_paths(options.explorer.model)
    words = (
        f"Prune the model's own {paths:,} paths instead of fitting a list. "
        "0 keeps them all; near 1, few are left."
    )
    return h(".toolbar.thresholds", fields, h("span.muted.small", words), key="thresholds")


def summary(options: RuleState, listing: Listing | None, *, plotting: bool) -> Node:
    """What the rules add up to beside the prediction, and how far they can be trusted."""
    step, progress = options.explorer.step, options.progress
    if listing is None:
        idle = h("span.muted", "Choose how many rules to read.")
        return h(".sheet.summary", h(".footing", idle if progress is None else _progress(progress)))
    output = options.explorer.model.output_info[options.explorer.output_index]
    scale = ""
    if output.link != "identity" and not step:
        what = "Percentage points" if output.probability else "Amounts"
        scale = (
            f"{what} are for this setting: a true rule shows its share of the way from the start, "
            "and a false one what it would add."
        )
    return h(
        ".sheet.summary",
        h(".sum", _step_terms(options, step, listing) if step else _terms(options)),
        bool(scale) and h("p.muted.small", scale),
        h(
            ".footing",
            _trust(options, plotting) if progress is None else _progress(progress),
            h(".grow"),
            not step and h("span.muted.small.count", _count(options, listing)),
        ),
    )


def _term(label: str, value: Any, selector: str = ".term") -> Node:
    # The prediction is announced already; every term on every step would drown it.
    number = h("output", value, aria_label=label, aria_live="off")
    return h(selector, h("span.muted.small", label), number)


def _sign(text: str) -> Node:
    return h("span.sign", text, aria_hidden=True)


def _terms(options: RuleState) -> list[Any]:
    state, tally = options.explorer, options.tally()
    output = state.model.output_info[state.output_index]
    reached = tally.start + tally.added
    others = _term("Other classes' rules", difference(output, reached, tally.prediction))
    return [
        _term("Start", output.format(tally.start)),
        _term(
            counted(tally.true_rules, "true rule"),
            difference(output, tally.start, reached, 3 if output.probability else 4),
        ),
        is_change(reached, tally.prediction) and others,
        _sign("="),
        _term("The rules say", output.format(tally.prediction)),
        _remainder(options, tally.prediction, state.prediction),
        _sign("="),
        _term("The model says", output.format(state.prediction), ".term.main"),
    ]


def _remainder(options: RuleState, by_rules: float, by_model: float) -> Node:
    output = options.explorer.model.output_info[options.explorer.output_index]
    left = not options.shown.exact and is_change(by_rules, by_model)
    return _term("Remainder", difference(output, by_rules, by_model) if left else "none")


def _step_terms(options: RuleState, step: Step, listing: Listing) -> list[Node]:
    model, effect = options.explorer.model, options.step_effect(step)
    output, feature = model.output_info[options.explorer.output_index], model.feature(step.feature)
    before, after = (f"At {feature.with_unit(value)}" for value in (step.before, step.after))
    count, reached = len(listing.rules), effect.before + effect.explained
    switching = "1 rule switches" if count == 1 else f"{count:,} rules switch"
    return [
        _term(before, output.format(effect.before)),
        _term(switching, difference(output, effect.before, reached)),
        _remainder(options, reached, effect.after),
        _sign("="),
        _term(after, output.format(effect.after), ".term.main"),
    ]


def _trust(options: RuleState, plotting: bool) -> list[Any]:
    rules, index = options.shown, options.explorer.output_index
    if rules.exact:
        subject = "step" if options.explorer.step else "prediction"
        words: Any = f"These rules give exactly the model's {subject}."
    else:
        data, uniform = rules.fidelity.data, rules.fidelity.uniform
        main, output = data or uniform, rules.model.output_info[index]
        words = [
            "These rules are typically ",
            h("b", amount_text(output, main.mean[index], 2)),
            f" off the model: {percent(main.normalised[index])} of its range on ",
            data and f"real rows, {percent(uniform.normalised[index])} on ",
            "random settings.",
        ]
    button = h("button.link", "Hide the plot" if plotting else "Compare sizes", on_click=("plot",))
    return [h("span", words), not options.explorer.step and button]


def _progress(progress: float) -> list[Node]:
    return [
        h("span", "Finding the rules…", role="status"),
        h("progress", value=round(progress, 2), aria_label="Finding the rules"),
        h("button.link", "Cancel", on_click=("cancel",)),
    ]


def _count(options: RuleState, listing: Listing) -> str:
    rules, shown = options.shown, len(listing.rules)
    reduction = 1 - len(rules) / max(count_paths(rules.model), 1)
    words = counted(len(rules), "rule")
    if shown == len(rules):
        return f"{words}, {percent(reduction)} fewer than the model's paths"
    locked = f"; locks rule out {listing.ruled_out:,}" if listing.ruled_out else ""
    return f"Showing {shown:,} of {words}{locked}"
