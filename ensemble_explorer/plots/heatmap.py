"""The page's heat map as pictures: a pixel for every two segments that it has room for."""

import base64
import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from ..analysis.pairs import Choice, pair_predictions
from ..analysis.realism.judge import realism_of
from ..model.ensemble import Model
from ..model.features import Point
from ..support.numbers import Floats
from .axis import Axis
from .shapes import HIGHER, LOWER

_PIXELS = 400
_SHADES = 24  # On each side of "no change".


def covering_segments(axis: Axis, pixels: int) -> NDArray[np.intp]:
    """A segment for each of an axis's bars. Of several that start in a pixel, the last goes on."""
    return axis.segments[np.append(axis.bars(pixels).first[1:], len(axis.segments)) - 1]


class Side:
    """One feature along one side of the map."""

    def __init__(self, index: int, axis: Axis) -> None:
        bars = axis.bars(_PIXELS)
        self.axis = axis
        self.choice: Choice = index, covering_segments(axis, _PIXELS)
        pixels = np.arange(_PIXELS)
        self.bars = bars.left.searchsorted(pixels, "right") - 1
        self.in_gap = pixels >= bars.right[self.bars]


@dataclass(frozen=True)
class HeatMap:
    """One output's predictions over two sides, shape (bars across, bars up)."""

    across: Side
    up: Side
    predictions: Floats
    realistic: NDArray[np.bool_]

    def reach(self, now: float) -> float:
        """How far from ``now`` the deepest colours are."""
        return float(np.abs(self.predictions - now).max()) or 1.0

    def picture(self, now: float) -> str:
        """The map, blue above ``now`` and orange below it, as a data address."""
        shades = np.rint((self.predictions - now) / self.reach(now) * _SHADES)
        # Shades are translucent, so that they work on both themes.
        palette = [
            (*ImageColor.getrgb(HIGHER if shade > 0 else LOWER), 255 * abs(shade) // _SHADES)
            for shade in range(-_SHADES, _SHADES + 1)
        ]
        return self._address(shades + _SHADES, _SHADES, palette)

    @cached_property
    def stencil(self) -> str:
        """A picture that is opaque just where the point would be unrealistic."""
        return self._address(~self.realistic, 0, [(0, 0, 0, 0), (0, 0, 0, 255)])

    def _address(
        self, inks: NDArray[np.generic], clear: int, palette: list[tuple[int, ...]]
    ) -> str:
        pixels = inks.astype(np.uint8)[self.across.bars][:, self.up.bars]
        pixels[self.across.in_gap] = pixels[:, self.up.in_gap] = clear
        image, file = Image.fromarray(pixels.T[::-1]), io.BytesIO()
        image.putpalette(np.array(palette, np.uint8).tobytes(), "RGBA")
        image.save(file, "png")
        return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def heat_map(model: Model, point: Point, across: Side, up: Side, column: int) -> HeatMap:
    """Compute the map around a point."""
    predictions = pair_predictions(model, model.cell(point), across.choice, up.choice)[..., column]
    realistic = np.ones(predictions.shape, np.bool_)
    if model.data is not None:
        realistic = realism_of(model).pair_mask(point, across.choice, up.choice)
    return HeatMap(across, up, predictions, realistic)
