"""A model beside copies of itself that see the inputs somewhere else within their tolerances."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from .combining import stacked_trees
from .ensemble import Model
from .features import Segments
from .grid import coarser_segments, regrid
from .refining import with_cuts
from .tolerances import Tolerance, tolerance_cuts
from .trees import Trees

# For each feature with a tolerance, the segment of the model that a copy goes as near to as it can.
type Shift = tuple[int, ...]


class Shifter:
    """Makes shifted copies, on a grid so fine that each cell has one box of tolerances."""

    def __init__(self, model: Model, tolerances: Mapping[str, Tolerance]) -> None:
        self.model, self.fine = model, with_cuts(model, tolerance_cuts(model, tolerances))
        self.indices = [model.feature_index(name) for name in tolerances]
        self._reach: list[tuple[Segments, Segments]] = []
        for index, tolerance in zip(self.indices, tolerances.values(), strict=True):
            own, edges = model.features[index], self.fine.features[index].edges[:-1]
            ends = (own.cuts.searchsorted(tolerance.end(edges, side), "right") for side in (-1, 1))
            low, high = (np.append(end, own.missing_segment).astype(np.int32) for end in ends)
            self._reach.append((low, high))
        pairs = zip(self.fine.features, model.features, strict=True)
        self._lookups = [coarser_segments(*pair) for pair in pairs]
        self._copies: dict[Shift, Trees] = {}

    def with_copies(self, shifts: Sequence[Shift]) -> Model:
        """The model's outputs, followed by all of them again for each shift."""
        fine, groups = self.fine, 1 + max(output.group for output in self.model.output_info)
        outputs = [
            replace(output, name=f"{output.name} #{number}", group=output.group + number * groups)
            for number in range(1, len(shifts) + 1)
            for output in fine.output_info
        ]
        parts = [fine.trees, *map(self._copy, shifts)]
        return replace(
            fine,
            output_info=(*fine.output_info, *outputs),
            trees=stacked_trees(parts, [len(fine.base)] * len(parts)),
            base=np.tile(fine.base, len(parts)),
        )

    def _copy(self, shift: Shift) -> Trees:
        if shift not in self._copies:
            lookups = list(self._lookups)
            for index, wanted, (low, high) in zip(self.indices, shift, self._reach, strict=True):
                lookups[index] = np.minimum(np.maximum(wanted, low), high).astype(np.int32)
            self._copies[shift] = regrid(
                self.model.trees, self.fine.features, [*enumerate(lookups)]
            )
        return self._copies[shift]
