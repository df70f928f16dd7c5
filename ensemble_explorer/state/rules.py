"""Which rules a visitor has asked for, which of them are listed, and what they add up to."""

from typing import Any, NamedTuple

import numpy as np
import param
from numpy.typing import NDArray
from param.parameters import NoNone

from ..analysis.shapley import link_slopes
from ..model.ensemble import Model
from ..model.features import Segments
from ..rules.extraction import curve_rule_sets, extract_rules
from ..rules.paths import count_paths
from ..rules.ruleset import RuleSet
from ..support.numbers import Floats
from .explorer import ExplorerState, Step
from .jobs import Job

Flags = NDArray[np.bool_]

# Beyond this, every rule would take too long and too much of a shared server's memory.
_MOST_PATHS = 1_000_000
_REQUEST = ("size", "entropy", "impact")
ARRANGEMENT = ("order", "order_feature", "reverse", "feature", "truth")


class Tally(NamedTuple):
    """One output at the point, in the prediction's terms.

    From the ``start``, its own true rules lead on by ``added``. Rules for other classes make up
    the rest of the way to the ``prediction``.
    """

    start: float
    added: float
    true_rules: int
    prediction: float


class StepEffect(NamedTuple):
    """The model's predictions on both sides of a step, and how much of it the rules make."""

    before: float
    after: float
    explained: float


class Listing(NamedTuple):
    """The listed rules in order, with the lines that each takes."""

    rules: NDArray[np.intp]
    lines: NDArray[np.intp]
    ruled_out: int


class RuleState(param.Parameterized):
    """The rule view's own settings. The point, locks and output are the explorer's."""

    explorer = param.ClassSelector(class_=ExplorerState, constant=True, allow_None=NoNone)

    size = param.Integer(25, bounds=(1, None), allow_None=True, doc="None for every rule.")
    entropy = param.Number(0.0, bounds=(0, None), step=0.05, doc="Above 0, it overrides ``size``.")
    impact = param.Number(0.0, bounds=(0, None), step=0.05, doc="Above 0, it overrides ``size``.")

    order = param.Selector[str](
        objects=["importance", "value", "conditions", "truth", "coverage", "feature"]
    )
    order_feature = param.Selector[str | None](objects=[None], doc='For the order "feature".')
    reverse = param.Boolean(False)
    feature = param.Selector[str | None](objects=[None], doc="List only the rules that test it.")
    truth = param.Boolean(None, allow_None=True, doc="List only true, or only false, rules.")

    rules = param.ClassSelector(class_=RuleSet, doc="The rules on show; None at first.")
    progress = param.Number(None, bounds=(0, 1), doc="How far the search for rules has come.")
    curve = param.List(item_type=RuleSet, doc="Rule sets of many sizes, after `measure_curve`.")

    def __init__(self, explorer: ExplorerState, **params: Any) -> None:
        super().__init__(explorer=explorer)
        self.param.feature.objects = self.param.order_feature.objects = [
            None,
            *explorer.model.names,
        ]
        with param.discard_events(self):
            self.param.update(params)
        self._job = str(self.name)
        self._wanted: dict[str, Any] | None = None
        self._settled = {name: getattr(self, name) for name in _REQUEST}
        self._evaluated: tuple[Any, RuleSet, Segments, Flags, Flags] | None = None
        explorer.remember("rules", self, *_REQUEST, *ARRANGEMENT)

    @property
    def offers_all(self) -> bool:
        """Whether the page offers the exact rules, and explains steps with them."""
        return count_paths(self.explorer.model) <= _MOST_PATHS

    def _options(self) -> dict[str, Any]:
        if self.explorer.step and self.offers_all:
            return {}
        if self.entropy or self.impact:
            return {"entropy": self.entropy, "impact": self.impact}
        return {"max_rules": self.size}

    @param.depends(*_REQUEST, "explorer.step", watch=True)
    def fetch(self) -> None:
        """Find the rules that are asked for, in the background."""
        options, model = self._options(), self.explorer.model
        if options == self._wanted:
            return
        request = {name: getattr(self, name) for name in _REQUEST}

        def work(job: Job) -> RuleSet:
            rules = extract_rules(model, **options, progress=job.report, cancel=job.cancel)
            # These are slow the first time, so the page's loop must find them ready.
            _ = rules.coverage, rules.is_wordy, rules.exact or rules.fidelity
            return rules

        def done(rules: RuleSet) -> None:
            self._settled = request
            self.param.update(rules=rules, progress=None)

        def failed(message: str) -> None:
            self.cancel()
            self.explorer.tell(message)

        self._wanted, self.progress = options, 0
        self.explorer.jobs.run(
            self._job, work, done, progress=lambda x: self.param.update(progress=x), failed=failed
        )

    def choose(self, size: int | None) -> None:
        """Ask for the best list of a size, or for every rule."""
        self.param.update(size=size, entropy=0.0, impact=0.0)
        self.fetch()  # Nothing has changed if the first request was cancelled.

    def cancel(self) -> None:
        """Stop looking, and keep the rules that are on show."""
        self.explorer.jobs.drop(self._job)
        with param.discard_events(self):
            self.param.update(self._settled)
        self._wanted = self._options()  # So that telling the views starts no new search.
        self.param.trigger(*_REQUEST)
        self._wanted, self.progress = None, None

    def measure_curve(self) -> None:
        """Fill `curve` in the background, a rule set at a time."""
        model, key = self.explorer.model, f"{self._job} curve"

        def work(job: Job) -> list[RuleSet]:
            found = []
            for rules in curve_rule_sets(model, cancel=job.cancel):
                _ = rules.fidelity
                found.append(rules)
                job.report(list(found))
            return found

        def show(found: list[RuleSet]) -> None:
            self.curve = found

        self.explorer.jobs.run(key, work, show, progress=show)

    def stop_measuring(self) -> None:
        self.explorer.jobs.drop(f"{self._job} curve")

    @property
    def shown(self) -> RuleSet:
        """`rules`, for what is asked only once they are there."""
        assert self.rules is not None
        return self.rules

    def _evaluate(self) -> tuple[Any, RuleSet, Segments, Flags, Flags]:
        point, rules, known = self.explorer.point, self.shown, self._evaluated
        if known is None or known[0] is not point or known[1] is not rules:
            cell = self.explorer.cell if rules.grid is rules.model else rules.grid.cell(point)
            holding = rules.boxes.holding(cell)
            known = self._evaluated = point, rules, cell, holding, rules.boxes.all_of(holding)
        return known

    @property
    def holding(self) -> Flags:
        """Which conditions hold at the point."""
        return self._evaluate()[3]

    @property
    def true_rules(self) -> Flags:
        return self._evaluate()[4]

    def _margins(self, true_rules: Flags) -> Floats:
        return self.shown.base + self.shown.values[np.flatnonzero(true_rules)].sum(axis=0)

    def _slopes(self, start: Floats, end: Floats) -> Floats:
        return link_slopes(self.explorer.model, self.explorer.output_index, start[None], end)[0]

    def effects(self, rules: NDArray[np.intp]) -> Floats:
        """What some rules do to the prediction here, in its own terms.

        The true ones share the way from the start, and a false one has what it would add. In a
        step, each has its share of that step, so one that turns off has its sign reversed.
        """
        explorer, values = self.explorer, self.shown.values[rules]
        if explorer.step:
            before, after = self.step_truths(explorer.step)
            slopes = self._slopes(self._margins(before), self._margins(after))
            return np.where(after[rules], 1, -1) * (values @ slopes)
        column, link = explorer.output_index, explorer.model.apply_link
        if explorer.model.output_info[column].link == "identity":
            return values[:, column]
        now = self._margins(self.true_rules)
        shares = values @ self._slopes(self.shown.base, now)
        return np.where(self.true_rules[rules], shares, (link(now + values) - link(now))[:, column])

    def tally(self) -> Tally:
        """What the rules add up to at the point."""
        column, true = self.explorer.output_index, np.flatnonzero(self.true_rules)
        own = true[self.shown.values[true, column] != 0]
        margins = np.array([self.shown.base, self._margins(self.true_rules)])
        start, prediction = self.explorer.model.apply_link(margins)[:, column]
        return Tally(start, float(self.effects(own).sum()), len(own), prediction)

    def step_truths(self, step: Step) -> list[Flags]:
        """Which rules are true before a step and after it, the other features as they are."""
        # A short list cuts numbers at thresholds of its own.
        grid, boxes = self.shown.grid, self.shown.boxes
        cells = _step_cells(grid, self._evaluate()[2], step)
        return [boxes.all_of(boxes.holding(cell)) for cell in cells]

    def step_effect(self, step: Step) -> StepEffect:
        model, output = self.explorer.model, self.explorer.output_index
        cells = _step_cells(model, self.explorer.cell, step)
        before, after = model.apply_link(model.margins(cells))[:, output]
        own = model.apply_link(np.array([*map(self._margins, self.step_truths(step))]))[:, output]
        return StepEffect(before, after, own[1] - own[0])

    @property
    def follows_point(self) -> bool:
        """Whether moving an unlocked feature can change the `listing`."""
        return self.explorer.step is not None or self.truth is not None or self.order == "truth"

    def _testing(self, names: Any) -> Flags:
        """Which conditions test one of the named features."""
        model = self.explorer.model
        return np.isin(self.shown.boxes.feature, [model.feature_index(name) for name in names])

    def listing(self) -> Listing:
        """The rules that pass the filters and locks, in order.

        Each takes a line per condition, or two if it is wordy; hidden conditions share one.
        """
        explorer, boxes, step = self.explorer, self.shown.boxes, self.explorer.step
        ruled_out = 0
        if step:
            # One class's chance also moves with the others' rules.
            coupled = explorer.model.coupled_outputs(explorer.output_index)
            listed = np.not_equal(*self.step_truths(step)) & self.shown.values[:, coupled].any(1)
        else:
            listed = self.shown.values[:, explorer.output_index] != 0
            possible = boxes.all_of(self.holding | ~self._testing(explorer.locked))
            ruled_out = int(np.count_nonzero(listed & ~possible))
            listed &= possible
            if self.feature is not None:
                listed &= ~boxes.all_of(~self._testing([self.feature]))
            if self.truth is not None:
                listed &= self.true_rules == self.truth
        rules = np.flatnonzero(listed)
        rules = rules[np.argsort(self._ranks(rules), kind="stable")]
        members = boxes.members[rules]
        hidden = self._testing(explorer.hidden)
        lines = np.where(hidden, 0, 1 + self.shown.is_wordy).astype(np.int8)
        lines[0] = 0
        counts = lines.take(members).sum(axis=1) + hidden.take(members).any(axis=1)
        return Listing(rules, counts, ruled_out)

    def _ranks(self, rules: NDArray[np.intp]) -> Floats:
        boxes, coverage = self.shown.boxes, self.shown.coverage
        values = self.shown.values[rules, self.explorer.output_index]
        sign = -1 if self.reverse else 1
        if self.explorer.step:
            return -np.abs(self.effects(rules))
        if self.order == "feature" and self.order_feature is not None:
            # By where the condition starts, then ends. Rules without one come last either way.
            first, last = boxes.edges[boxes.starts[1:-1]], boxes.edges[boxes.starts[1:-1] + 1]
            places = np.append(0, sign * (first * float(boxes.offsets[-1] + 1) + last))
            places[~self._testing([self.order_feature])] = np.inf
            return places.take(boxes.members[rules]).min(axis=1, initial=np.inf)
        if self.order == "value":
            return -sign * self.effects(rules)
        if self.order == "conditions":
            return sign * boxes.lengths[rules].astype(np.float64)
        if self.order == "truth":
            return -sign * self.true_rules[rules].astype(np.float64)
        if coverage is None:
            return sign * rules.astype(np.float64)
        if self.order == "coverage":
            return -sign * coverage[rules]
        return -sign * values**2 * coverage[rules] * (1 - coverage[rules])


def _step_cells(grid: Model, cell: Segments, step: Step) -> Segments:
    cells, feature = np.tile(cell, (2, 1)), grid.feature(step.feature)
    cells[:, grid.feature_index(step.feature)] = (*map(feature.segment, (step.before, step.after)),)
    return cells
