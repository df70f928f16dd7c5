"""Which features the feature view shows, in what order, and on what scale."""

import numpy as np
import param
from numpy.typing import NDArray
from param.parameters import NoNone

from ..analysis.importance import importance
from ..analysis.partial import segment_averages
from ..model.features import Point
from ..plots.axis import axis_of
from ..plots.profile import Profile, Scale, extremes
from ..search.results import SearchResult
from ..support.numbers import Floats
from .explorer import ExplorerState, Step

MOST_LANES = 4
ORDERS = {
    "By influence": "influence",
    "By importance": "importance",
    "By name": "name",
    "In model order": "model",
}


class FeatureState(param.Parameterized):
    """The feature view's own settings, and what it draws for the current point."""

    explorer = param.ClassSelector(class_=ExplorerState, constant=True, allow_None=NoNone)
    order = param.Selector[str](objects=ORDERS, label="Order of inputs")
    query = param.String("", doc="Only features whose name holds this text are shown.")
    show_average = param.Boolean(False, doc="Whether partial dependence is laid over the bars.")
    averages = param.Array(None, doc="The partial dependence, once it is computed.")
    weighed = param.List(item_type=str, doc="The features by `importance`, once that is known.")

    def __init__(self, explorer: ExplorerState) -> None:
        super().__init__(explorer=explorer)
        self._profile: tuple[Point, Profile] | None = None
        self._realistic: tuple[Point, NDArray[np.bool_]] | None = None
        self._ranking: list[int] | None = None
        self._scales: dict[int, Scale] = {}
        if explorer.model.data is None:
            self.param.order.objects = {k: v for k, v in ORDERS.items() if v != "importance"}
        explorer.remember("features", self, "order", "show_average")

    @property
    def profile(self) -> Profile:
        explorer = self.explorer
        if self._profile is None or self._profile[0] is not explorer.point:
            self._profile = explorer.point, Profile(explorer.model, explorer.cell)
        return self._profile[1]

    @property
    def realistic(self) -> NDArray[np.bool_] | None:
        """Whether the point would be realistic in each segment; None while that is unknown."""
        explorer = self.explorer
        if explorer.realism is None:
            return None
        if self._realistic is None or self._realistic[0] is not explorer.point:
            self._realistic = explorer.point, explorer.realism.segment_mask(explorer.point)
        return self._realistic[1]

    @property
    def shown_averages(self) -> Floats | None:
        return self.averages if self.show_average else None

    @property
    def flagged(self) -> SearchResult | None:
        """The result on show, for as long as it answers what the page asks."""
        result = self.explorer.result
        return result if result and result.point and not self.explorer.search.outdated else None

    @param.depends("show_average", watch=True)
    def _compute_averages(self) -> None:
        if self.show_average and self.averages is None and self.explorer.model.data is not None:
            model = self.explorer.model
            self.explorer.jobs.run(
                "averages",
                lambda _: segment_averages(model),
                lambda averages: self.param.update(averages=averages),
            )

    @param.depends("explorer.point", watch=True)
    def _note_jump(self) -> None:
        # Cards stay put for as long as the visitor moves one input at a time.
        if self.explorer.gesture is None:
            self.sort_again()

    @param.depends("explorer.output", "order", watch=True)
    def _weigh(self) -> None:
        if self.order == "importance":
            model, output = self.explorer.model, self.explorer.output
            self.explorer.jobs.run(
                "importance",
                lambda _: importance(model, output=output).order,
                lambda names: self.param.update(weighed=list(names)),
            )

    @param.depends("explorer.output", "order", "weighed", watch=True)
    def sort_again(self) -> None:
        """Order the features as they stand at the current point."""
        self._ranking = None

    def _rank(self) -> list[int]:
        features = self.explorer.model.features
        if self.order == "name":
            return sorted(range(len(features)), key=lambda i: features[i].title.casefold())
        if self.order == "model":
            return list(range(len(features)))
        if self.order == "importance" and self.weighed:
            return [self.explorer.model.feature_index(name) for name in self.weighed]
        swing = (self.profile.highs - self.profile.lows)[:, self.explorer.output_index]
        # Rounded, so that equals are not shuffled by the noise of their sums.
        order = np.argsort(-np.round(swing / (swing.max() or 1), 9), kind="stable").tolist()
        return sorted(order, key=lambda i: features[i].name in self.explorer.locked)

    @property
    def order_is_stale(self) -> bool:
        """Whether `sort_again` would move any card."""
        return self._ranking is not None and self._ranking != self._rank()

    def shown(self) -> list[int]:
        """The positions of the features that have a card, in order."""
        if self._ranking is None:
            self._ranking = self._rank()
        features, hidden = self.explorer.model.features, self.explorer.hidden
        query = self.query.strip().casefold()
        return [
            index
            for index in self._ranking
            if features[index].name not in hidden
            and (
                not query or query in f"{features[index].title}\n{features[index].name}".casefold()
            )
        ]

    def scales(self, *, may_shrink: bool) -> dict[int, Scale]:
        """The scale of each charted output, which holds the bars of all features not hidden."""
        explorer, model, profile = self.explorer, self.explorer.model, self.profile
        others = [name for name in model.outputs if name in explorer.compared - {explorer.output}]
        charted = sorted(map(model.output_index, [explorer.output, *others][:MOST_LANES]))
        lows, highs = profile.lows, profile.highs
        if (averages := self.shown_averages) is not None:
            least, most = model.derived("extreme averages", lambda: extremes(model, averages))
            lows, highs = np.minimum(lows, least), np.maximum(highs, most)
        visible = np.ones(len(lows), bool)
        visible[[model.feature_index(name) for name in explorer.hidden]] = False
        for index in charted:
            output, current = model.output_info[index], profile.current[index]
            low = float(lows[visible, index].min(initial=current))
            high = float(highs[visible, index].max(initial=current))
            scale = self._scales.get(index) or Scale.around(low, high, output)
            self._scales[index] = scale.adjusted(low, high, output, may_shrink=may_shrink)
        return {index: self._scales[index] for index in charted}

    def step_into(self, index: int) -> Step:
        """The step that leads to the point's bar of a feature.

        It starts where the visitor just came from or else at the nearest bar of another height.
        """
        explorer, model = self.explorer, self.explorer.model
        feature, here = model.features[index], int(explorer.cell[index])
        heights = self.profile.predictions[model.trees.offsets[index] :, explorer.output_index]
        differs = ~np.isclose(heights[: feature.n_segments], heights[here], 1e-9, 0)
        before, now = explorer.value_before(feature.name), explorer.point[feature.name]
        axis = axis_of(model, index, now)
        others = [one for one in axis.segments[differs[axis.segments]] if one < feature.n_values]
        if others and not differs[feature.segment(before)]:
            distances = np.abs(axis.spans(np.array(others)) - axis.position(now)).min(axis=0)
            before = axis.value_in(int(others[distances.argmin()]))
        return Step(feature.name, before, now)
