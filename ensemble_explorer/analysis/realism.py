"""Whether a point looks like the model's data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.ensemble import Model
from ..model.features import Point, Value
from ..model.relations import Relation, quote_name
from .local import segment_margins
from .orderings import find_orderings
from .pairs import Choice, pair_predictions
from .plausibility import busiest_features, learn_classifier

_MOST_ORDERED_FEATURES = 1_000


def realism_of(model: Model) -> "Realism":
    """What the model's real rows look like. It is learned once, the same way on every run."""
    return model.derived("realism", lambda: Realism(model))


class Realism:
    """A point is realistic if the classifier passes it and it keeps every ordering.

    Attributes
    ----------
    classifier : Model
        One output, over the same features as the model but on a grid of its own.
    cut : float
        The least margin of the classifier that passes.
    orderings : tuple of Relation
        ``a <= b`` for related columns that no row has the other way round. A missing value
        breaks none of them.
    """

    def __init__(self, model: Model) -> None:
        data = model.require_data("Judging realism")
        self._model = model
        self.classifier, self.cut = learn_classifier(model)
        searched = [model.features[i] for i in busiest_features(model, _MOST_ORDERED_FEATURES)]
        self._pairs = find_orderings(searched, data)
        self.orderings = tuple(
            Relation({low: 1.0, high: -1.0}, 0.0, text=f"{quote_name(low)} <= {quote_name(high)}")
            for low, high in self._pairs
        )
        # For each of the model's segments: its value, and the classifier's segment there.
        values, segments = [], []
        for own, judged in zip(model.features, self.classifier.features, strict=True):
            if own.levels:
                values.append(np.full(own.n_segments, np.nan))
                segments.append(np.arange(own.n_segments))
            else:
                values.append(np.append(own.values, np.nan))
                inside = judged.cuts.searchsorted(own.values, "right")
                segments.append(np.append(inside, judged.missing_segment))
        self._owners = np.repeat(np.arange(len(values)), np.diff(model.trees.offsets))
        self._values = np.concatenate(values)
        self._segments = np.concatenate(segments) + self.classifier.trees.offsets[self._owners]

    def accepts(self, point: Mapping[Any, Value] | pd.Series) -> bool:
        """Whether a point is realistic."""
        point = self._model.parse_point(point)
        margin = self.classifier.margins(self.classifier.cell(point)[None]).item()
        return margin >= self.cut and not self._broken(point)

    def accepts_rows(self, rows: pd.DataFrame) -> NDArray[np.bool_]:
        """Whether each row of a table is realistic."""
        rows = self._model.with_data(rows).require_data("This")
        passed = self.classifier.predict(rows) >= self.cut
        for pair in self._pairs:
            low, high = (self._model.feature(name).numbers(rows[name]) for name in pair)
            passed &= ~(low > high)
        return passed

    def segment_mask(self, point: Mapping[Any, Value] | pd.Series) -> NDArray[np.bool_]:
        """Whether the point is realistic with each feature in turn moved to each segment.

        The result is laid out by the model's ``trees.offsets``. A segment is judged at its
        entry in ``Feature.values``, and the point's own segments at the point.
        """
        model = self._model
        point = model.parse_point(point)
        margins, current = segment_margins(self.classifier, self.classifier.cell(point))
        floor, ceiling = np.full((2, len(point)), [[-np.inf], [np.inf]])
        for low, high in self._pairs:
            below, above = model.feature_index(low), model.feature_index(high)
            floor[above] = np.fmax(floor[above], point[low])
            ceiling[below] = np.fmin(ceiling[below], point[high])
        mask = margins[self._segments, 0] >= self.cut
        mask &= ~((self._values < floor[self._owners]) | (self._values > ceiling[self._owners]))
        broken = self._broken(point)
        if broken:  # Only a feature that is part of every broken ordering can mend them.
            menders = set.intersection(*map(set, broken))
            mask &= np.isin(self._owners, [model.feature_index(name) for name in menders])
        mask[model.trees.offsets[:-1] + model.cell(point)] = current[0] >= self.cut and not broken
        return mask

    def pair_mask(self, point: Point, first: Choice, second: Choice) -> NDArray[np.bool_]:
        """As `segment_mask`, for two features' chosen segments; shape (first's, second's)."""
        values, judged = dict(point), []
        for (index, segments), shape in (first, (-1, 1)), (second, (1, -1)):
            rows = self._model.trees.offsets[index] + segments
            values[self._model.names[index]] = self._values[rows].reshape(shape)
            judged.append((index, self._segments[rows] - self.classifier.trees.offsets[index]))
        margins = pair_predictions(self.classifier, self.classifier.cell(point), *judged)
        mask = margins[..., 0] >= self.cut
        for low, high in self._pairs:
            mask &= ~np.greater(values[low], values[high])
        return mask

    def ordering_sentences(self) -> list[str]:
        """The orderings in plain words."""
        titled = [[self._model.feature(name).title for name in pair] for pair in self._pairs]
        return [f"{low} is never above {high}." for low, high in titled]

    def objections(self, point: Mapping[Any, Value] | pd.Series) -> list[str]:
        """Why a point is not realistic, in plain words; empty if it is."""
        model = self._model
        point = model.parse_point(point)
        reasons = [
            f"{model.feature(low).title} is above {model.feature(high).title}, "
            "which happens in no real row."
            for low, high in self._broken(point)
        ]
        margins, current = segment_margins(self.classifier, self.classifier.cell(point))
        if reasons or current[0] >= self.cut:
            return reasons
        best = np.maximum.reduceat(margins[:, 0], self.classifier.trees.offsets[:-1])
        oddest = model.features[best.argmax()]
        value = point[oddest.name]
        shown = oddest.with_unit(value)
        if oddest.is_outside(value):
            return [f"{oddest.title} ({shown}) is beyond anything in the real rows."]
        return [f"Real rows seldom combine {oddest.title} ({shown}) with the other values."]

    def _broken(self, point: Point) -> list[tuple[str, str]]:
        return [(low, high) for low, high in self._pairs if point[low] > point[high]]
