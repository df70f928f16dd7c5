"""Rules as stacked cards, each with a slider per condition."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...model.features import is_missing
from ...plots.axis import axis_of
from ...plots.shapes import Ink, Shapes
from ...rules.wording import percent, signed_text
from ...state.rules import Listing, RuleState
from ...support.icons import icon
from ...support.markup import Node, h
from ...wording.phrases import counted
from ..toolkit.board import Drawing, Viewport
from ..toolkit.elements import box
from ..toolkit.sliders import slider

_MARGIN, _GAP, _PADDING, _LINE = 16, 6, 7, 24
# Cards just out of sight are drawn too, so that Tab can reach them.
_BEYOND = 64
_PHONE, _NARROW = 480, 640


class Stack:
    """A listing as a pile of cards."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self._tops: dict[tuple[int, int], NDArray[np.intp]] = {}

    def tops(self, line: int, heading: int) -> NDArray[np.intp]:
        """Where each card starts and the last one ends, given the pixels of its parts."""
        if (line, heading) not in self._tops:
            heights = self.listing.lines * line + heading + 2 * _PADDING + _GAP
            self._tops[line, heading] = np.append(0, heights.cumsum())
        return self._tops[line, heading]


class RuleCards:
    """One frame of the rule view."""

    def __init__(self, options: RuleState, viewport: Viewport) -> None:
        self._options, self._state, self._rules = options, options.explorer, options.shown
        self._viewport, self._shapes = viewport, Shapes()
        self._width = viewport.width - 2 * _MARGIN
        step = self._state.step
        self._after_step = options.step_truths(step)[1] if step else None
        # Where there is no room beside the sliders, or a class must be named, the effect is above.
        names_classes = (
            bool(step) and len(self._state.model.coupled_outputs(self._state.output_index)) > 1
        )
        self._heading = _LINE * (self._width < _NARROW or names_classes)
        # On a phone, a condition goes under its input's name.
        self._line = 36 if self._width < _PHONE else _LINE
        self._effect = 0 if self._heading else 220
        self._value = min(max(self._width * 0.11, 78), 130)
        self._track_left = round(min(self._width * (0.48 if self._width < _NARROW else 0.38), 520))
        self._track_width = max(
            round(self._width - self._track_left - self._value - self._effect), 40
        )

    def drawing(self, stack: Stack) -> Drawing:
        """The cards that are in view."""
        tops = stack.tops(self._line, self._heading)
        total = max(int(tops[-1]) + _MARGIN - _GAP, self._viewport.height)
        height = min(self._viewport.height + 2 * _BEYOND, total)
        top = min(max(self._viewport.top - _BEYOND, 0), total - height)
        first, stop = tops.searchsorted([top + 1, top + height]).tolist()
        rules = stack.listing.rules[(first := max(first - 1, 0)) : stop]
        cards = [
            self._card(rule, effect, place, *tops[place : place + 2] - top)
            for place, (rule, effect) in enumerate(
                zip(rules.tolist(), self._options.effects(rules), strict=True), first
            )
        ]
        return Drawing(total, top, height, self._shapes, cards)

    def _card(self, rule: int, effect: float, place: int, top: int, next_top: int) -> Node:
        boxes, names, holding = self._rules.boxes, self._state.model.names, self._options.holding
        true, height = bool(self._options.true_rules[rule]), next_top - top - _GAP
        if true:
            # Two rectangles make a wash that stays inside the card's round corners.
            left, right, bottom = _MARGIN + 1, _MARGIN + self._width - 1, top + height - 1
            tops, bottoms = [top + 1, top + 2, bottom - 1], [top + 2, bottom - 1, bottom]
            inset = np.array([2, 0, 2])
            self._shapes.add(left + inset, tops, right - inset, bottoms, Ink.TRUE_RULE)
        conditions = boxes.conditions(rule)
        hidden = [c for c in conditions if names[boxes.feature[c]] in self._state.hidden]
        lines: list[Any] = []
        below = _PADDING + self._heading
        for condition in conditions:
            if condition not in hidden:
                lines.append(self._condition(condition, below, top))
                below += self._line * (2 if self._rules.is_wordy[condition] else 1)
        if hidden:
            verdict = "met" if holding[hidden].all() else "not met"
            words = f"{counted(len(hidden), 'condition')} on hidden inputs: {verdict}"
            place_of_note = box(14, below, self._track_left, self._line)
            lines.append(h(".words.muted", h("i.clip", words), style=place_of_note, key="hidden"))
        return h(
            ".sheet.rule.true" if true else ".sheet.rule",
            lines,
            self._effect_of(rule, effect, true, height),
            style=box(_MARGIN, top, self._width, height),
            role="group",
            aria_label=f"Rule {place + 1}, {'true' if true else 'false'}",
            key=rule,
        )

    def _condition(self, condition: int, top: int, card_top: int) -> list[Any]:
        index = int(self._rules.boxes.feature[condition])
        feature, wordy = self._state.model.features[index], self._rules.is_wordy[condition]
        value = self._state.point[feature.name]
        text = self._rules.condition_text(condition, mention_missing=is_missing(value))
        self._track(condition, index, card_top + top + self._line // 2)
        holds, right = bool(self._options.holding[condition]), self._track_left + self._track_width
        asked = "span.asked.holds" if holds else "span.asked"
        return [
            h(
                ".words" if self._line == _LINE else ".words.stacked",
                feature.name in self._state.locked and icon("lock"),
                h("span.clip.name", feature.title),
                h(f"{asked}.clip", "is" if wordy else text),
                title=f"{feature.title} is {text}",
                style=box(14, top, self._track_left - 30, self._line),
                key=f"words {index}",
            ),
            bool(wordy)
            and h(
                ".words.below",
                h(asked, text, title=text),
                style=box(14, top + self._line, right + self._value - 14, self._line),
                key=f"more {index}",
            ),
            slider(
                self._state,
                index,
                style=box(self._track_left - 1, top, self._track_width, self._line),
                aria_description=f"Must be {text}: {'met' if holds else 'not met'}",
                key=f"slider {index}",
            ),
            h(
                ".now.row",
                h("span.clip", feature.format(value)),
                title=feature.with_unit(value),
                style=box(right + 14, top, self._value - 20, self._line),
                key=f"value {index}",
            ),
        ]

    def _track(self, condition: int, index: int, middle: int) -> None:
        grid, runs = self._rules.grid, self._rules.boxes.runs(condition)
        feature = grid.features[index]
        axis, count = axis_of(grid, index, self._state.point[feature.name]), feature.n_values
        spans = [(first, min(stop, count)) for first, stop in runs if first < count]
        whole, gap = [(0, count)], 0
        if feature.levels:
            spans = [(at, at + 1) for span in spans for at in axis.places[slice(*span)]]
            if self._track_width >= 8 * count:  # A gap sets each level apart.
                whole, gap = [(level, level + 1) for level in range(count)], 2
        ink = Ink.HOLDS if self._options.holding[condition] else Ink.FAILS
        for pieces, with_missing, half, colour in (
            (whole, axis.with_missing, 2, Ink.TRACK),
            (spans, axis.with_missing and runs[-1][1] == feature.n_segments, 4, ink),
        ):
            ends = axis.edges[np.array(pieces, np.intp).reshape(-1, 2)]
            ends = np.vstack([ends, axis.missing_span]) if with_missing else ends
            left, right = (_MARGIN + self._track_left + ends * self._track_width).T
            right = np.maximum(right - gap, left + 2)
            self._shapes.add(left, middle - half + 1, right, middle + half + 1, colour)

    def _effect_of(self, rule: int, effect: float, true: bool, height: int) -> Node:
        model, values, own = self._state.model, self._rules.values[rule], self._state.output_index
        coverage = self._rules.coverage
        note = "" if coverage is None else f"{percent(coverage[rule])} of rows"
        if self._after_step is not None:
            note = "turns on" if self._after_step[rule] else "turns off"
        if not values[own]:
            rival = max(model.coupled_outputs(own), key=lambda index: abs(values[index]))
            note += f", and is about {model.output_info[rival].title}"
        place = box(self._width - self._effect, 0, self._effect - 10, height - 2)
        return h(
            ".effect.heading" if self._heading else ".effect",
            h("span.clip.muted.small", note, title=note),
            h("b.higher" if effect > 0 else "b.lower", signed_text(model.output_info[own], effect)),
            h("span.tick", true and icon("check")),
            style=box(14, _PADDING, self._width - 28, _LINE) if self._heading else place,
            key="effect",
        )
