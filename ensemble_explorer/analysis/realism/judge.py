"""Whether a point looks like the model's data."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...model.ensemble import Model
from ...model.features import Feature, Point, Value
from ...support.progress import waiting
from ..local import segment_margins
from ..pairs import Choice, pair_predictions
from .classes import Classes
from .discovery import find_laws
from .forks import Tree, tree_model
from .laws import Combinations, FixedValues, Law, Linear
from .per_table import per_table
from .plausibility import SLACK, classifier_of


def realism_of(model: Model) -> Realism:
    """What the model's real rows look like. It is learned once, the same way on every run.

    Examples
    --------
    >>> model = ee.demo()
    >>> realism = ee.realism_of(model)
    >>> realism.accepts(model.row(0))
    True
    >>> realism.objections(model.row(0) | {"water": 900})
    ['Water (900 kg/m³) is beyond anything in the real rows.']
    """
    return model.derived("realism", lambda: Realism(model))


class Realism:
    """A point is realistic if it is a real row, or passes the classifier and the data's laws.

    A number need only be near one of its column's fixed values, and may be finer than the data's.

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
        self._model, self._laws, classifier = model, find_laws(model), classifier_of(model)
        self.classifier, self.cut = classifier.model, classifier.cut
        self._linear = [law for law in self._laws if isinstance(law, Linear)]
        self._orders = [law for law in self._linear if law.kind == "order"]
        self.orderings = tuple(law.relations[0] for law in self._orders)
        self._gaps = {
            law.features[0]: gaps
            for law in self._laws
            if isinstance(law, FixedValues) and (gaps := _gaps(model, law))
        }
        self._judge = per_table(model, "judge", self._with_laws)
        self._rare_rows = per_table(
            model, "rare rows", lambda: frozenset(self._keys(data[~self._passes(data)]))
        )
        # The number at which each segment is judged, and the judge's segment for it.
        self._numbers = {
            f.name: np.append(self._stand_ins(f), np.nan) for f in model.features if not f.levels
        }
        self._judged = [self._judged_segments(feature) for feature in self._judge.features]
        starts = self._judge.trees.offsets
        self._all_judged = np.concatenate([s + starts[i] for i, s in enumerate(self._judged)])

    def _with_laws(self) -> Model:
        """The classifier, with a veto for each law that trees can express."""
        classifier = classifier_of(self._model)
        veto = classifier.veto
        trees: list[Tree] = [law.tree(veto) for law in self._laws if isinstance(law, Combinations)]
        trees += [gaps.split(gaps.values, veto.__mul__) for gaps in self._gaps.values()]
        if not trees:
            return classifier.model
        return tree_model(self._model.features, [*classifier.trees, *trees], "realism")

    def _stand_ins(self, feature: Feature) -> NDArray[np.float64]:
        values = feature.values.copy()
        for law in self._laws if feature.name in self._gaps else ():
            if isinstance(law, FixedValues) and law.features == (feature.name,):
                values[feature.cuts.searchsorted(law.values, "right")] = law.values
        return values

    def _judged_segments(self, judged: Feature) -> NDArray[np.intp]:
        if judged.levels:
            return np.arange(judged.n_segments)
        inside = judged.cuts.searchsorted(self._numbers[judged.name][:-1], "right")
        return np.append(inside, judged.missing_segment)

    def _columns(self, rows: pd.DataFrame) -> dict[str, NDArray[Any]]:
        features = self._model.features
        return {f.name: (f.segments if f.levels else f.numbers)(rows[f.name]) for f in features}

    def _keys(self, rows: pd.DataFrame) -> list[bytes]:
        return [*map(_key, np.column_stack(list(self._columns(rows).values())))]

    def _is_rare_row(self, point: Point) -> bool:
        """Whether a point is one of the real rows that the judge would turn away."""
        features = self._model.features
        numbers = [f.segment(point[f.name]) if f.levels else point[f.name] for f in features]
        return _key(numbers) in self._rare_rows

    def _passes(self, rows: pd.DataFrame) -> NDArray[np.bool_]:
        passed = self._judge.predict(rows) >= self.cut
        for law in self._linear:
            numbers = {name: self._model.feature(name).numbers(rows[name]) for name in law.features}
            with np.errstate(invalid="ignore"):
                passed &= ~law.is_broken(numbers)
        return passed

    def _broken(self, point: Point) -> list[Linear]:
        return [law for law in self._linear if law.is_broken(point)]

    def accepts(self, point: Mapping[Any, Value] | pd.Series) -> bool:
        """Whether a point is realistic."""
        point = self._model.parse_point(point)
        margin = self._judge.margins(self._judge.locate(point)[None]).item()
        return (margin >= self.cut and not self._broken(point)) or self._is_rare_row(point)

    def accepts_rows(self, rows: pd.DataFrame) -> NDArray[np.bool_]:
        """Whether each row of a table is realistic."""
        rows = self._model.with_data(rows).require_data("This")
        passed = self._passes(rows)
        passed[~passed] = [key in self._rare_rows for key in self._keys(rows[~passed])]
        return passed

    def segment_mask(self, point: Mapping[Any, Value] | pd.Series) -> NDArray[np.bool_]:
        """Whether the point is realistic with each feature in turn moved to each segment.

        The result is laid out by the model's ``trees.offsets``. A segment is judged at its
        entry in ``Feature.values``, or at a fixed value in it if those lie far apart; and the
        point's own segments at the point.
        """
        model = self._model
        point = model.parse_point(point)
        margins, current = segment_margins(self._judge, self._judge.locate(point))
        mask, broken = (margins[:, 0] >= self.cut)[self._all_judged], self._broken(point)

        def part(name: str) -> NDArray[np.bool_]:
            index = model.feature_index(name)
            return mask[model.trees.offsets[index] : model.trees.offsets[index + 1]]

        for law in self._linear:
            own = {name: point[name] for name in law.features}
            for name in own:
                part(name)[law.is_broken(own | {name: self._numbers[name]})] = False
        if broken:  # Only a feature that is part of every broken law can mend them.
            for name in set(point) - set.intersection(*(set(law.features) for law in broken)):
                part(name)[:] = False
        passes = (current[0] >= self.cut and not broken) or self._is_rare_row(point)
        mask[model.trees.offsets[:-1] + model.locate(point)] = passes
        return mask

    def pair_mask(self, point: Point, first: Choice, second: Choice) -> NDArray[np.bool_]:
        """As `segment_mask`, for two features' chosen segments; shape (first's, second's)."""
        values, judged = dict(point), []
        for (index, segments), shape in (first, (-1, 1)), (second, (1, -1)):
            if (name := self._model.names[index]) in self._numbers:
                values[name] = self._numbers[name][segments].reshape(shape)
            judged.append((index, self._judged[index][segments]))
        mask = pair_predictions(self._judge, self._judge.cell(point), *judged)[..., 0] >= self.cut
        for law in self._linear:
            mask &= np.logical_not(law.is_broken(values))
        return mask

    def ordering_sentences(self) -> list[str]:
        """The orderings in plain words."""
        titled = [[self._model.feature(n).title for n in law.features] for law in self._orders]
        return [f"{low} is never above {high}." for low, high in titled]

    def objections(self, point: Mapping[Any, Value] | pd.Series) -> list[str]:
        """Why a point is not realistic, in plain words; empty if it is."""
        model, judge = self._model, self._judge
        point = model.parse_point(point)
        margins, current = segment_margins(judge, judge.locate(point))
        broken: list[Law] = [*self._broken(point)]
        if (current[0] >= self.cut and not broken) or self._is_rare_row(point):
            return []
        broken += [
            law for law in self._laws if isinstance(law, Combinations) and law.is_broken(point)
        ]
        reasons = [
            f"No real row comes near {_stated(model, point, name)}."
            for name, gaps in self._gaps.items()
            if gaps.of(point[name])
        ]
        if reasons := reasons + [_objection(model, point, law) for law in broken]:
            return reasons
        best = np.maximum.reduceat(margins[:, 0], judge.trees.offsets[:-1])
        oddest = model.features[best.argmax()]
        stated = _stated(model, point, oddest.name)
        if oddest.is_outside(point[oddest.name]):
            return [f"{stated} is beyond anything in the real rows."]
        return [f"Real rows seldom combine {stated} with the other values."]


def _key(numbers: Any) -> bytes:
    return (np.nan_to_num(np.asarray(numbers, np.float64), nan=np.inf) + 0.0).tobytes()


def _gaps(model: Model, law: FixedValues) -> Classes | None:
    """Classes named 1 for the numbers that lie far from the fixed values around them, or 0."""
    if model.feature(law.features[0]).levels:
        return None
    slack = SLACK * (law.values[-1] - law.values[0])
    ends = [(low + slack, high - slack) for low, high in pairwise(law.values)]
    cuts = tuple(end for low, high in ends if high - low > slack for end in (low, high))
    return Classes(law.features[0], (0, 1) * (len(cuts) // 2) + (0,), cuts) if cuts else None


def _stated(model: Model, point: Point, name: str) -> str:
    feature = model.feature(name)
    return f"{feature.title} ({feature.with_unit(point[name])})"


def _objection(model: Model, point: Point, law: Law) -> str:
    if law.kind == "order":
        low, high = (model.feature(name).title for name in law.features)
        return f"{low} is above {high}, which happens in no real row."
    *others, last = (_stated(model, point, name) for name in law.features)
    if law.kind == "identity":
        return f"{', '.join(others)} and {last} do not agree as they do in every real row."
    return f"No real row combines {', '.join(others)} with {last}."
