"""Any result as the page and the report show it: a figure, a verdict, sentences and changes."""

import math
from types import ModuleType
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..advice.recommendation import Recommendation
from ..advice.trade_offs import Front
from ..search.results import SearchResult
from . import recommendations, searches
from .phrases import has_room
from .searches import Verdict, amount, capitalised, objective_text, subject, value_text


class Figure(NamedTuple):
    """A number to be set in large type, with the words before and after it."""

    lead: str
    value: str
    range: str = ""
    now: str = ""


class Row(NamedTuple):
    """One change. Its ``effect``, ``leeway`` and ``price`` are empty where they do not apply."""

    name: str
    title: str
    before: str
    after: str
    effect: str
    leeway: str
    price: str
    unit: str

    @property
    def aside(self) -> str:
        """Those three in one line."""
        parts = {"contributes": self.effect, "costs": self.price, "same result for": self.leeway}
        return "; ".join(f"{words} {text}" for words, text in parts.items() if text)


class Told(NamedTuple):
    """A result in words. The sentences do not repeat the figures."""

    question: str
    verdict: Verdict
    figures: list[Figure]
    sentences: list[str]
    cautions: list[str]
    rows: list[Row]


_told: WeakKeyDictionary[SearchResult, Told] = WeakKeyDictionary()


def wording_of(found: SearchResult) -> ModuleType:
    """The module with a result's ``verdict``, ``sentences`` and ``change_table``."""
    return recommendations if isinstance(found, Recommendation) else searches


def told(found: SearchResult) -> Told:
    """A result in words. The first call works out its lazy parts; later ones are free."""
    if found not in _told:
        wording, cautions = wording_of(found), searches.cautions(found)
        figures, stated = _figures(found)
        if found.cost:
            figures.append(Figure("The changes cost", amount(found.cost)))
            stated.append(f"The changes cost {amount(found.cost)}.")
        sentences = [
            one
            for one in wording.sentences(found)
            if one not in cautions and not any(phrase in one for phrase in stated)
        ]
        if found.cohort:  # That is a fact about the search, and no warning.
            sentences.append(cautions.pop(cautions.index(found.cohort.sentence)))
        asked = searches.question(found.model, found.query)
        _told[found] = Told(asked, _verdict(found), figures, sentences, cautions, _rows(found))
    return _told[found]


def told_on_front(front: Front, found: SearchResult) -> Told:
    """One point of a trade-off. Its own query is a step of the method, so it goes unmentioned."""
    model, own = front.model, told(found)
    pairs = zip(front.goals, front.values[front.results.index(found)], strict=True)
    figures = [
        Figure(capitalised(subject(model, formula)), value_text(model, formula, value))
        for formula, value in pairs
    ]
    sentences = []
    if isinstance(found, Recommendation):
        sentences = [expectation_sentence(found), recommendations.nearby_sentence(found)]
    return own._replace(figures=figures, sentences=list(filter(None, sentences)))


def expectation_sentence(found: SearchResult) -> str:
    """What the real outcomes say of a result's point; empty if there are none to go by.

    The first call for a model learns from its table, which takes some seconds.
    """
    if found.expected is None:
        return ""
    expectation = recommendations.expectation(found.output_info, found.expected)
    return f"Going by the real outcomes, {expectation}."


def _figures(found: SearchResult) -> tuple[list[Figure], list[str]]:
    """The figures, and phrases by which to know the sentences that only repeat them."""
    if found.point is None:
        return [], []
    model, query, output = found.model, found.query, found.output_info
    is_advice, figures, stated = isinstance(found, Recommendation), [], []

    def now(text: str) -> str:
        return f"(now {text})" if found.changes else ""

    if query.objective and found.status != "infeasible":
        name, value = subject(model, query.objective), objective_text(model, query, found.objective)
        before = query.value_at(model, found.start, found.start_prediction)
        known = now(objective_text(model, query, before)) if math.isfinite(before) else ""
        figures.append(Figure(capitalised(name), value, now=known))
        stated += [f"{name} is {value}."] if is_advice else []
    if isinstance(found, Recommendation) and found.expected and found.start_expected:
        value, ends = recommendations.value_and_range(output, found.expected)
        at_start = recommendations.value_and_range(output, found.start_expected)[0]
        stated.append(recommendations.expectation(output, found.expected))
        return [*figures, Figure("Expect", value, f"probably {ends}", now(at_start))], stated
    value = output.format(found.prediction)
    figures.append(Figure("Predicted", value, now=now(output.format(found.start_prediction))))
    stated.append(f", the model predicts {value}." if is_advice else f"{output.title} at {value}.")
    return figures, stated


def _verdict(found: SearchResult) -> Verdict:
    """Nobody is recommended their worst case, so a plain extreme is called what it is."""
    verdict, query = wording_of(found).verdict(found), found.query
    if verdict.text == "Recommended" and not (query.has_target or query.objective):
        return verdict._replace(text=f"{'Highest' if query.sign > 0 else 'Lowest'} by the data")
    return verdict


def _rows(found: SearchResult) -> list[Row]:
    feature = found.model.feature
    if isinstance(found, Recommendation) and found.contributions:
        return [
            Row(*row[:5], "", row.price, feature(row.name).unit)
            for row in recommendations.change_rows(found)
        ]
    rows = [
        Row(*row[:4], "", leeway, row.price, feature(row.name).unit)
        for row in searches.change_rows(found)
        for leeway in [row.leeway if has_room(found.leeway[row.name]) else ""]
    ]
    return [rows[place] for place in _weightiest_first(found)] if rows else []


def _weightiest_first(found: SearchResult) -> list[int]:
    """The changes' places, by how much the prediction would differ without each."""
    model = found.model
    changed = [model.feature_index(change.feature) for change in found.changes]
    cells = np.tile(model.cell(found.point or {}), (len(changed), 1))
    cells[np.arange(len(changed)), changed] = model.cell(found.start)[changed]
    without = model.apply_link(model.margins(cells))[:, model.output_index(found.output)]
    return np.argsort(-np.abs(without - found.prediction), kind="stable").tolist()
