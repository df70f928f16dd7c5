"""Whether a point looks like the model's data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...model.ensemble import Model
from ...model.expressions import quote_name
from ...model.features import Point, Value, is_missing
from ...model.relations import Relation
from ...support.progress import waiting
from ..local import segment_margins
from ..pairs import Choice, pair_predictions
from .orderings import find_orderings
from .plausibility import busiest_features, learn_classifier

_MOST_ORDERED_FEATURES = 1_000


def realism_of(model: Model) -> Realism:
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

    @waiting("Learning what real rows look like")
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
        # How many of the model's segments are judged in each of the classifier's.
        self._runs = np.concatenate(
            [
                np.bincount(self._judged_segments(index), minlength=feature.n_segments)
                for index, feature in enumerate(self.classifier.features)
            ]
        )

    def _judged_segments(self, index: int) -> NDArray[np.intp]:
        """The classifier's segment for each of the model's segments of one feature."""
        own, judged = self._model.features[index], self.classifier.features[index]
        if own.levels:
            return np.arange(own.n_segments)
        return np.append(judged.cuts.searchsorted(own.values, "right"), judged.missing_segment)

    def accepts(self, point: Mapping[Any, Value] | pd.Series) -> bool:
        """Whether a point is realistic."""
        point = self._model.parse_point(point)
        margin = self.classifier.margins(self.classifier.locate(point)[None]).item()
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
        margins, current = segment_margins(self.classifier, self.classifier.locate(point))
        mask, broken = (margins[:, 0] >= self.cut).repeat(self._runs), self._broken(point)

        def part(name: str) -> NDArray[np.bool_]:
            index = model.feature_index(name)
            return mask[model.trees.offsets[index] : model.trees.offsets[index + 1]]

        for low, high in self._pairs:
            if not is_missing(point[high]):
                part(low)[model.feature(low).values.searchsorted(point[high], "right") : -1] = False
            if not is_missing(point[low]):
                part(high)[: model.feature(high).values.searchsorted(point[low])] = False
        if broken:  # Only a feature that is part of every broken ordering can mend them.
            for name in set(point) - set.intersection(*map(set, broken)):
                part(name)[:] = False
        mask[model.trees.offsets[:-1] + model.locate(point)] = current[0] >= self.cut and not broken
        return mask

    def pair_mask(self, point: Point, first: Choice, second: Choice) -> NDArray[np.bool_]:
        """As `segment_mask`, for two features' chosen segments; shape (first's, second's)."""
        values, judged = dict(point), []
        for (index, segments), shape in (first, (-1, 1)), (second, (1, -1)):
            feature = self._model.features[index]
            if not feature.levels:
                values[feature.name] = np.append(feature.values, np.nan)[segments].reshape(shape)
            judged.append((index, self._judged_segments(index)[segments]))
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
        margins, current = segment_margins(self.classifier, self.classifier.locate(point))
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
