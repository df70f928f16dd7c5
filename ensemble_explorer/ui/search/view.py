"""The search panel: a question, its limits, and the answer."""

from dataclasses import replace
from typing import Any

import param
from param.parameters import NoNone

from ...model.query import Query
from ...plots.trade_offs import FRONT_CSS, nearest_point
from ...state.explorer import ExplorerState
from ...state.search import SearchState
from ...state.spread import SpreadState
from ...support.errors import ExplorerError
from ...support.icons import icon
from ...support.markup import Node, beside, h
from ...wording.laws import laws_of
from ...wording.searches import question
from ..toolkit.elements import checkbox
from ..toolkit.surface import Actions
from ..toolkit.view import View
from . import amounts, conditions
from .results import FRONT_HEIGHT, FRONT_WIDTH, card, result_card
from .sentence import FIELDS, Sentence

_SHORT = 420  # Pixels.
_SHEETS = {"Steps": amounts.steps, "Prices": amounts.prices, "Tolerances": amounts.tolerances}


class SearchPanel(View):
    """Starts searches and shows their results, with the model's notes below.

    Its buttons stay in view while the rest scrolls. When compact, the rest folds away.

    Attributes
    ----------
    search : SearchState

    Examples
    --------
    >>> state = ee.ExplorerState(ee.demo())
    >>> ee.SearchPanel(state).search.ask("max")
    >>> state.jobs.wait() and state.result.status
    'optimal'
    """

    search = param.ClassSelector(class_=SearchState, constant=True, allow_None=NoNone)
    sentence = param.ClassSelector(class_=Sentence, constant=True, allow_None=NoNone)
    spread = param.ClassSelector(class_=SpreadState, constant=True, allow_None=NoNone)
    unfolded = param.ClassSelector(class_=frozenset, default=frozenset(), doc="The open parts.")
    sheet = param.Selector[str](objects=["General", *_SHEETS, "Laws"], doc="Of the further limits.")
    narrowed = param.String("", doc="Only inputs whose title holds this text are in a sheet.")
    laws = param.DataFrame(doc="The data's laws, once they were asked for and are known.")
    standing = param.Tuple((None, False), doc="Why the answer is outdated, and if it is applied.")
    is_short = param.Boolean(False, doc="Whether the sentence must scroll, to leave some room.")
    dismissed = param.ClassSelector(class_=Query, doc="A question not to be offered again.")

    css = FRONT_CSS + beside(__file__, "search.css")
    least_height = 440

    def __init__(self, state: ExplorerState, **params: Any) -> None:
        parts = {"search": state.search, "sentence": Sentence(state), "spread": SpreadState(state)}
        super().__init__(state, **parts, **params)
        self._follow_target()

    def actions(self) -> Actions:
        search = self.search
        return {
            "best": self._ask,
            "fill": lambda name, text: self.sentence.fill({name: text}),
            "find": self._find,
            "basis": search.switch,
            "cancel": search.cancel,
            "dismiss": self._dismiss,
            "apply": search.apply,
            "release": search.release_blocker,
            "keep_unchanged": search.keep_unchanged,
            "again": search.ask_again,
            "vary": search.vary,
            "variant": self._show_variant,
            "pick": self._pick,
            "next": self._show_next,
            "fold": lambda part: self.param.update(unfolded=self.unfolded ^ {part}),
            "sheet": self._open_sheet,
            "narrow": lambda text: self.param.update(narrowed=text),
            "height": lambda height: self.param.update(is_short=height < _SHORT),
            **conditions.actions(self.state),
        }

    @param.depends("state.point", "state.result", "search.trace", "search.asked", watch=True)
    def _follow_point(self) -> None:
        # The panel follows this instead of the point, to stay out of every step of a drag.
        self.standing = self.search.outdated, self.search.best_point == self.state.point

    @param.depends("sentence.side", "sentence.value", "sentence.upper", "state.output", watch=True)
    def _follow_target(self) -> None:
        try:
            low, high = self.sentence.target()
            Query(at_least=low, at_most=high)
        except ExplorerError:  # It is reported when the sentence is asked.
            low = high = None
        self.spread.target = low, high

    @param.depends(
        *("state.constraints", "state.costs", "state.output", "state.result", "state.row"),
        *("state.question", "search.param", "spread.sentences", "spread.is_current"),
        *(f"sentence.{name}" for name in FIELDS),
        *("standing", "unfolded", "sheet", "narrowed", "laws", "compact", "is_short"),
    )
    def render(self) -> Node:
        state, is_open = self.state, not self.compact or "rest" in self.unfolded
        scrolls = self.compact or self.is_short
        buttons = h(
            "section.sheet.panel.asking",
            not scrolls and h("h2", "Find the best setting"),
            h(
                ".goals",
                h("button.primary", icon("up"), "Highest", on_click=("best", "max")),
                h("button.primary", icon("down"), "Lowest", on_click=("best", "min")),
                self.compact and self._fold("button.fold", "rest", "More", icon("fold")),
            ),
            not scrolls and self.sentence.form(),
            aria_label="Search",
        )
        notes = bool(state.model.notes) and h(
            "section.notes",
            h("h3", "About this model"),
            (h("p", note) for note in state.model.notes),
            key="notes",
        )
        rest = is_open and h(
            ".column",
            scrolls and h("section.sheet.panel", self.sentence.form(), key="sentence"),
            self._limits(),
            self._result(),
            notes,
        )
        probe = not self.compact and h(".probe", on_resize=("height",), key="probe")
        return h(".search.compact" if self.compact else ".search", buttons, rest, probe)

    def _fold(self, selector: str, part: str, *label: Any) -> Node:
        return h(selector, label, aria_expanded=part in self.unfolded, on_click=("fold", part))

    def _limits(self) -> Node:
        state, spread, is_open = self.state, self.spread, "more" in self.unfolded
        return h(
            "section.sheet.panel",
            h(".row", h("h2.grow", "Within these limits"), conditions.lock_switch(state)),
            h(
                ".row",
                state.model.data is not None
                and checkbox(
                    "Stay realistic",
                    state.constraints.realistic,
                    title="Propose only settings that look like the real rows",
                    on_change=("realistic",),
                ),
                h(".grow"),
                self._fold("button.link.fold", "more", "More limits", icon("fold")),
                key="options",
            ),
            is_open and self._sheets(),
            # These come last, so that fields stay put when an entry adds one.
            bool(spread.sentences)
            and h(
                "p.spread.small",
                h("b", "This setting. "),
                " ".join(spread.sentences),
                aria_label="Worst and best case",
                aria_busy=not spread.is_current,
                role="note",
                key="spread",
            ),
            conditions.chips(state),
            aria_label="Limits",
            data_reveal=self.sheet if is_open else None,
            key="limits",
        )

    def _sheets(self) -> Node:
        state = self.state
        buttons = (
            h("button", name, aria_pressed=name == self.sheet, on_click=("sheet", name))
            for name in self.param.sheet.objects
            if name != "Laws" or state.model.data is not None
        )
        if self.sheet in _SHEETS:
            content = _SHEETS[self.sheet](state, self.narrowed)
        elif self.sheet == "Laws":
            content = conditions.laws(state, self.laws)
        else:
            content = conditions.general(state)
        choices = h(".choices", buttons, role="group", aria_label="Kind of limit")
        return h(".stack.more", choices, h(".stack", content, key=self.sheet), key="more")

    def _open_sheet(self, name: str) -> None:
        self.param.update(sheet=name, unfolded=self.unfolded | {"more"})
        if name == "Laws" and self.laws is None:
            model = self.state.model
            self.state.jobs.run(
                f"laws {self.name}", lambda _: laws_of(model), lambda v: self.param.update(laws=v)
            )

    def _result(self) -> Node | None:
        state, wanted = self.state, self.state.question
        if self.search.asked is not None:
            return result_card(self.search, self.search.asked)
        if _bare(wanted) in (Query(), self.dismissed):
            return None
        # It came with a link or a scenario, or its limits could not be met.
        button = h("button.primary", "Search", on_click=("again",))
        return card(
            question(state.model, amounts.in_force(state)), h(".row", button), stage="waiting"
        )

    def _dismiss(self) -> None:
        self.dismissed = _bare(self.state.question)
        self.search.dismiss()

    def _ask(self, goal: str, **parts: Any) -> None:
        self.search.ask(goal, **parts)
        # More limits would push the answer out of sight.
        self.param.update(unfolded=self.unfolded - {"more"} | {"rest"}, dismissed=None)

    def _find(self, fields: dict[str, str]) -> None:
        self.sentence.fill(fields)
        if self.sentence.kind == "cheapest" and not self.sentence.has_prices:
            self._open_sheet("Prices")
        self._ask(**self.sentence.parts())

    def _show_variant(self, place: int) -> None:
        if place < len(options := self.search.options):
            self.state.result = options[place]

    def _pick(self, shares: list[float]) -> None:
        if front := self.search.front:
            self.state.result = front[nearest_point(front, shares, FRONT_WIDTH / FRONT_HEIGHT)]

    def _show_next(self, way: int) -> None:
        if front := self.search.front:
            found = self.state.result
            place = front.results.index(found) if found in front.results else -(way > 0)
            self.state.result = front[(place + way) % len(front)]


def _bare(wanted: Query) -> Query:
    return replace(wanted, prices=None, tolerances=None, basis="model")
