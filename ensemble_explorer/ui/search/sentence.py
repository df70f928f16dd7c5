"""The sentence that the visitor fills in: "Find the lowest cost such that strength is…"."""

import re
from contextlib import suppress
from typing import Any

import param
from param.parameters import NoNone

from ...model.constraints import Range
from ...model.expressions import quote_name
from ...model.outputs import Output
from ...model.query import formula_of, split_title
from ...state.explorer import ExplorerState
from ...support.errors import ConstraintError, ExplorerError
from ...support.markup import Node, h
from ...wording.searches import quantity
from ...wording.typed import read_formula, read_prediction, typed_prediction
from ..toolkit.elements import select

FIELDS = ("kind", "formula", "side", "value", "upper", "goal", "other_goal")

_SIDES = {"at_least": "at least", "at_most": "at most", "between": "between"}
_GOALS = {"max": "the highest", "min": "the lowest"}
_USUAL_TITLES = {"min": "cost", "max": "profit"}


class Sentence(param.Parameterized):
    """Its blanks, as they were typed: a mistake is reported when asked, and stays to be mended."""

    state = param.ClassSelector(class_=ExplorerState, constant=True, allow_None=NoNone)
    kind = param.Selector[str](objects=["changes", "cheapest", "min", "max", "trade_off"])
    formula = param.String("")
    side = param.Selector[str](objects=list(_SIDES))
    value = param.String("", doc="The target, or the lower end of a band.")
    upper = param.String("", doc="The upper end of a band.")
    goal = param.Selector[str](objects=["max", "min"], doc="The output's, in a trade-off.")
    other_goal = param.Selector[str](objects=["min", "max"], doc="The formula's, in a trade-off.")

    def __init__(self, state: ExplorerState) -> None:
        super().__init__(state=state)
        self._follow()
        state.remember("sentence", self, *FIELDS)

    @property
    def _output(self) -> Output:
        return self.state.model.output_info[self.state.output_index]

    @property
    def has_prices(self) -> bool:
        """Whether a target is reached by the cheapest changes instead of the fewest."""
        state, prices = self.state, self.state.question.prices
        if prices is None and not state.costs:
            return any(feature.price is not None for feature in state.model.features)
        return bool(prices)

    def fill(self, fields: dict[str, str]) -> None:
        """Take what was typed or chosen."""
        self.param.update({name: fields[name] for name in FIELDS if name in fields})

    def target(self) -> Range:
        """The ends that are filled in."""
        first = read_prediction(self._output, self.value)
        if self.side == "between":
            return first, read_prediction(self._output, self.upper)
        return (first, None) if self.side == "at_least" else (None, first)

    def parts(self) -> dict[str, Any]:
        """The sentence as parts of a `Query`."""
        if self.kind == "trade_off":
            return {"goal": self.goal, "against": (self._formula(self.other_goal), self.other_goal)}
        low, high = self.target()
        if self.kind in _GOALS:
            objective = self._formula(self.kind)
            return {"goal": self.kind, "objective": objective, "at_least": low, "at_most": high}
        if low is None and high is None:
            raise ConstraintError("Type the value that you want to reach.")
        if self.kind == "cheapest" and not self.has_prices:
            raise ConstraintError("Say first what a change costs, under More limits and Prices.")
        return {"goal": "min" if low is None else "max", "at_least": low, "at_most": high}

    def _titled_formula(self) -> tuple[str, str]:
        """The title and the rest. A chance goes by its name, since its title may hold an "="."""
        model, text = self.state.model, self.formula.strip()
        for output in sorted(model.output_info, key=lambda one: -len(one.title)):
            if output.probability:
                name = quote_name(output.name).replace("\\", r"\\")
                text = re.sub(rf"(?i)(?<![\w`]){re.escape(output.quantity)}(?!\w)", name, text)
        return split_title(text, model)

    def _formula(self, goal: str) -> str:
        model, usual = self.state.model, _USUAL_TITLES[goal]
        title, text = self._titled_formula()
        if not text.strip():
            raise ConstraintError(f"Type a formula for the {usual}, such as {self._example()}.")
        text = read_formula(model, text)
        expression = formula_of(text, model)
        is_a_name = [*expression.weights.values(), expression.constant] == [1, 0]
        return text if is_a_name and not title else f"{title or usual} = {text}"

    def _example(self) -> str:
        features = self.state.model.features
        terms = [feature.title for feature in features if not feature.levels][:2]
        terms = terms or [f'({features[0].title} == "{features[0].levels[0]}")']
        return " + ".join(f"{n} * {term}" for n, term in zip((0.1, 2), terms, strict=False))

    @param.depends("state.question", watch=True)
    def _follow(self) -> None:
        """Fill in a question that came from elsewhere, such as a link, a scenario or Undo."""
        question = self.state.question
        with suppress(ExplorerError):
            if all(getattr(question, key) == part for key, part in self.parts().items()):
                return
        fields: dict[str, Any] = {"kind": "changes"} if question.has_target else {}
        if question.against:
            fields = {"kind": "trade_off", "goal": question.goal}
            fields["formula"], fields["other_goal"] = question.against
        elif question.objective:
            fields = {
                "kind": question.goal,
                "formula": question.objective,
                "value": "",
                "upper": "",
            }
        if question.has_target:
            ends = (question.at_least, question.at_most)
            texts = [typed_prediction(self._output, end) for end in ends if end is not None]
            fields |= {"value": texts[0], "upper": "".join(texts[1:])}
            fields["side"] = (
                "between" if texts[1:] else "at_most" if ends[0] is None else "at_least"
            )
        self.fill(fields)

    def form(self) -> Node:
        """The sentence with its blanks. It calls the actions "fill" and "find"."""
        words: list[Any] = [h(".row", "Or find", self._kinds(), key="kind")]
        find = h("button.primary", "Find")
        if self.kind == "trade_off":
            between = h(
                ".row", "between", self._choice("Its goal", "goal", _GOALS), self._subject()
            )
            other = self._choice("The formula's goal", "other_goal", _GOALS)
            words += [between, h(".row", "and", other, self._title(self.other_goal))]
            words.append(h(".row", self._formula_field(), find, key="last"))
        else:
            words.append(self.kind in _GOALS and self._formula_field())
            words.append(
                h(
                    ".row.tight",
                    "such that" + " the" * self._output.probability,
                    self._subject(),
                    "is",
                    key="such",
                )
            )
            words.append(h(".row", self._target_fields(), find, key="last"))
        return h("form.stack.sentence", words, on_submit=("find",), key="sentence")

    def _subject(self) -> Node:
        return h("b.clip", quantity(self._output), title=self._output.quantity)

    def _title(self, goal: str) -> str:
        return self._titled_formula()[0] or _USUAL_TITLES[goal]

    def _kinds(self) -> Node:
        kinds = {"changes": "the fewest changes", "cheapest": "the cheapest changes"}
        if self.has_prices:
            kinds = {"cheapest" if self.kind == "cheapest" else "changes": kinds["cheapest"]}
        for goal in "min", "max":
            title = self._title(goal) if goal == self.kind else _USUAL_TITLES[goal]
            kinds[goal] = f"{_GOALS[goal]} {title}"
        return self._choice("What to find", "kind", kinds | {"trade_off": "the trade-off"})

    def _choice(self, label: str, name: str, options: dict[str, str]) -> Node:
        return select(
            label, options.items(), getattr(self, name), name=name, on_change=("fill", name)
        )

    def _field(self, label: str, name: str, **attributes: Any) -> Node:
        plain = {"autocomplete": "off", "spellcheck": "false", "aria_label": label, "key": name}
        typed = {"name": name, "value": getattr(self, name), "on_change": ("fill", name)}
        return h("input", **plain, **typed, **attributes)

    def _formula_field(self) -> Node:
        hint = "Inputs times numbers, added up. It may have a title, as in CO2 = 0.9 * …"
        return self._field("Formula", "formula", placeholder=self._example(), title=hint)

    def _target_fields(self) -> list[Any]:
        output, is_band = self._output, self.side == "between"
        unit = "%" if output.probability else output.unit
        blank = "any" if self.kind in _GOALS else None
        return [
            self._choice("Direction", "side", _SIDES),
            self._field("Target", "value", placeholder=blank, title=unit),
            is_band and self._field("Upper end of the target", "upper", placeholder=blank),
            unit and not (is_band and len(unit) > 1) and h("span.clip.unit", unit),
        ]
