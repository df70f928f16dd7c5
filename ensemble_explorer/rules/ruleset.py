"""Rules with their values: predicting with them, judging them, and writing them out."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.ensemble import Model
from ..model.features import Segments
from ..support.errors import DataError
from ..support.files import csv_text
from ..support.markup import h, notebook_html, text_table
from ..support.numbers import Floats
from . import wording
from .boxes import Boxes
from .fidelity import Deviation, Fidelity, Probe, deviation, uniform_probe, unseen_probe
from .paths import count_paths

FORMAT_VERSION = 1
_BRIEF = 34  # Characters.
# Coverage is counted on a sample where rows times rules would pass this.
_MOST_CHECKS = 3_000_000_000


@dataclass(frozen=True, eq=False, repr=False)
class RuleSet:
    """A base value, plus the value of every rule whose conditions all hold. It is immutable.

    Attributes
    ----------
    model : Model
        The model that the rules follow.
    grid : Model
        The features on which ``boxes`` lie. A short list has thresholds of its own.
    boxes : Boxes
    values : ndarray of shape (rules, outputs)
        On the margin, the most important rule first.
    base : ndarray of shape (outputs,)
    exact : bool
        Whether the rules equal the model everywhere.
    settings : dict
        The options of `extract_rules` that gave them.

    Examples
    --------
    >>> model = ee.demo()
    >>> rules = ee.extract_rules(model)
    >>> bool(abs(rules.predict(model.data) - model.predict(model.data)).max() < 1e-9)
    True
    >>> list(rules.to_frame())
    ['rule', 'conditions', 'value', 'coverage']
    """

    model: Model
    grid: Model
    boxes: Boxes
    values: Floats
    base: Floats
    exact: bool = False
    settings: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.values.flags.writeable = self.base.flags.writeable = False

    def __len__(self) -> int:
        return len(self.boxes)

    def __repr__(self) -> str:
        return f"<RuleSet: {len(self):,} {'exact ' * self.exact}rules for {self.model.name!r}>"

    def _predictions(self, cells: Segments) -> Floats:
        return self.model.apply_link(self.base + self.boxes.sums(self.values, cells))

    def predict(self, rows: Any) -> Floats:
        """Predict by the rules, through the model's link. Shapes are as in `Model.predict`."""
        predictions = self._predictions(self.grid.cells(rows))
        return predictions[:, 0] if len(self.base) == 1 else predictions

    @cached_property
    def coverage(self) -> Floats | None:
        """The share of the data's rows for which each rule is true; None without data."""
        if self.model.data is None:
            return None
        rows = slice(None, None, math.ceil(len(self.model.data) * (len(self) + 1) / _MOST_CHECKS))
        if self.grid is self.model:
            return self.boxes.shares(self.model.data_cells[rows])
        return self.boxes.shares(self.grid.cells(self.model.data.iloc[rows]))

    @cached_property
    def fidelity(self) -> Fidelity:
        """How closely the rules follow the model, on points that no fit has seen."""

        def on(probe: Probe) -> Deviation:
            predictions = self._predictions(probe.cells(self.grid))
            return deviation(self.model, probe.predictions, predictions)

        unseen = None if self.model.data is None else on(unseen_probe(self.model))
        reduction = 1 - len(self) / max(count_paths(self.model), 1)
        return Fidelity(reduction, unseen, on(uniform_probe(self.model)))

    def fidelity_on(self, rows: Any) -> Fidelity:
        """As `fidelity`, with these rows in place of the ones that were set aside."""
        cells = self.model.cells(rows)
        if not len(cells):
            raise DataError("The table has no rows; give one with data, or none.")
        truth = self.model.apply_link(self.model.margins(cells))
        found = deviation(self.model, truth, self._predictions(self.grid.cells(rows)))
        return replace(self.fidelity, data=found)

    def condition_text(self, condition: int, *, mention_missing: bool = False) -> str:
        """What one condition asks of its feature, in words.

        Missing values are mentioned unless the data shows that the feature is never missing.
        """
        index = self.boxes.feature[condition]
        return wording.condition_text(
            self.grid.features[index],
            self.boxes.runs(condition),
            mention_missing=mention_missing or self.model.may_be_missing(index),
        )

    @cached_property
    def is_wordy(self) -> NDArray[np.bool_]:
        """Which conditions list too many categories to fit beside their feature's name."""
        lengths = [sum(len(f.format(level)) + 2 for level in f.levels) for f in self.grid.features]
        wordy = np.array([*lengths, 0])[self.boxes.feature] > _BRIEF
        wordy[wordy] = [len(self.condition_text(int(c))) > _BRIEF for c in np.flatnonzero(wordy)]
        return wordy

    def _conditions(self, rules: list[int]) -> list[str]:
        members = self.boxes.members[rules]
        titles = np.array([f.title for f in self.grid.features], object)[self.boxes.feature]
        used = pd.unique(members[members > 0]).tolist()
        texts = {c: f"{titles[c]} is {self.condition_text(c)}" for c in used}
        return [wording.all_of([texts[c] for c in row if c]) for row in members.tolist()]

    def _outputs(self, output: Hashable | None) -> list[int]:
        return list(range(len(self.base))) if output is None else [self.model.output_index(output)]

    def _listed(self, outputs: list[int], limit: int | None) -> list[int]:
        return np.flatnonzero(self.values[:, outputs].any(axis=1))[:limit].tolist()

    def sentences(self, output: Hashable | None = None, *, limit: int | None = None) -> list[str]:
        """A plain sentence for each rule that affects an output, or by default any output."""
        outputs = self._outputs(output)
        rules, sentences = self._listed(outputs, limit), []
        for rule, conditions in zip(rules, self._conditions(rules), strict=True):
            effect = wording.effect_text(self.model, self.base, self.values[rule], outputs)
            share = self.coverage is not None and wording.percent(self.coverage[rule])
            rows = f" (true for {share} of rows)" if share else ""
            sentences.append(f"If {conditions}, {effect}{rows}.")
        return sentences

    def summary(self, output: Hashable | None = None) -> str:
        """How to read the rules and how far to trust them, in plain sentences."""
        outputs = self._outputs(output)
        infos = [self.model.output_info[index] for index in outputs]
        starts = [
            f"{info.quantity}: start from {wording.start_text(self.model, self.base, index)}."
            for index, info in zip(outputs, infos, strict=True)
        ]
        count = len(self._listed(outputs, None))
        sentences = [
            f"{count:,} rule{'s' * (count != 1)} in place of the model's "
            f"{count_paths(self.model):,} paths.",
            *starts,
            "Then apply every rule that is true.",
            *wording.reading(self.model, outputs),
            self.fidelity_sentence(output),
        ]
        return " ".join(filter(None, sentences))

    def fidelity_sentence(self, output: Hashable | None = None) -> str:
        """How far the rules lie from the model; for several outputs, on average."""
        if self.exact:
            return "The rules give exactly the model's prediction, everywhere."
        outputs, (data, uniform) = (
            self._outputs(output),
            (self.fidelity.data, self.fidelity.uniform),
        )
        main = data or uniform
        share = f"{wording.percent(main.normalised[outputs].mean())} of its range"
        if len(outputs) == 1:
            info = self.model.output_info[outputs[0]]
            share = f"{wording.amount_text(info, main.mean[outputs[0]], 2)} ({share})"
        opening = f"On average the rules differ from the model by {share}"
        if data is None:
            return f"{opening} on random points."
        return (
            f"{opening} on {data.points:,} real rows that were set aside, "
            f"and by {wording.percent(uniform.normalised[outputs].mean())} on random points."
        )

    def to_frame(self) -> pd.DataFrame:
        """A row per rule, with its values on the margin; the base value is in ``base``.

        The columns are ``rule`` (its conditions in words), ``conditions`` (their number),
        ``value`` (or ``value: NAME`` for each of several outputs) and ``coverage``.
        """
        return pd.DataFrame(
            {
                "rule": self._conditions(list(range(len(self)))),
                "conditions": self.boxes.lengths,
                **dict(zip(self._value_columns(), self.values.T, strict=True)),
                "coverage": np.nan if self.coverage is None else self.coverage,
            }
        )

    def _value_columns(self) -> list[str]:
        names = self.model.outputs
        return [f"value: {name}" for name in names] if len(names) > 1 else ["value"]

    def to_csv(self) -> str:
        """`to_frame` as CSV that is safe in a spreadsheet, after a row with the base value."""
        frame = self.to_frame()
        base = pd.DataFrame([["always", 0, *self.base, 1.0]], columns=frame.columns)
        return csv_text(pd.concat([base, frame]) if len(frame) else base)

    def to_dict(self) -> dict[str, Any]:
        """All that it takes to apply the rules elsewhere, as plain values for JSON."""
        members = self.boxes.members
        conditions = {c: self._condition_dict(c) for c in pd.unique(members[members > 0]).tolist()}
        coverage = [None] * len(self) if self.coverage is None else self.coverage.tolist()
        fidelity = self.fidelity
        return {
            "format": "ensemble-explorer rules",
            "version": FORMAT_VERSION,
            "model": self.model.name,
            "outputs": [{"name": o.name, "link": o.link} for o in self.model.output_info],
            "exact": self.exact,
            "fidelity": {
                "reduction": fidelity.reduction,
                "deviation_data": fidelity.data and _finite(fidelity.data.normalised),
                "deviation_uniform": _finite(fidelity.uniform.normalised),
            },
            "base": self.base.tolist(),
            "rules": [
                {"conditions": [conditions[c] for c in row if c], "values": v, "coverage": share}
                for row, v, share in zip(
                    members.tolist(), self.values.tolist(), coverage, strict=True
                )
            ],
        }

    def _condition_dict(self, condition: int) -> dict[str, Any]:
        feature, runs = (
            self.grid.features[self.boxes.feature[condition]],
            self.boxes.runs(condition),
        )
        described: dict[str, Any] = {
            "feature": feature.name,
            "text": self.condition_text(condition),
        }
        if feature.levels:
            levels = [level for first, stop in runs for level in feature.levels[first:stop]]
            described["levels"] = [v if isinstance(v, int | float) else str(v) for v in levels]
            described["unseen"] = any(a <= feature.unseen_segment < b for a, b in runs)
        else:
            described["intervals"] = [
                _finite(feature.edges[[first, min(stop, feature.n_values)]])
                for first, stop in runs
                if first < feature.n_values
            ]
        return described | {"missing": runs[-1][1] == feature.n_segments}

    def to_html(
        self, output: Hashable | None = None, *, limit: int = 20, summary: str | None = None
    ) -> str:
        """The summary, or other text, and a table of the first rules, with all text escaped."""
        outputs = self._outputs(output)
        rules, header, lines = self._listed(outputs, limit), ["If"], []
        for rule, conditions in zip(rules, self._conditions(rules), strict=True):
            cells = wording.value_cells(self.model, self.base, self.values[rule], outputs)
            if self.coverage is not None:
                cells.append(("Rows", wording.percent(self.coverage[rule])))
            header[1:] = [heading for heading, _ in cells]
            lines.append([conditions, *(text for _, text in cells)])
        more = np.count_nonzero(self.values[:, outputs].any(axis=1)) - len(rules)
        return notebook_html(
            h("p", self.summary(output) if summary is None else summary),
            text_table(header, lines),
            bool(more) and h("p", h("small", f"And {more:,} more.")),
        )

    def _repr_html_(self) -> str:
        return self.to_html(limit=25)


def _finite(numbers: Floats) -> list[float | None]:
    return [number if math.isfinite(number) else None for number in numbers.tolist()]
