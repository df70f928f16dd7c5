"""The grid on which short rules are drawn: the model's main thresholds, and rounder ones."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..model.ensemble import Model
from ..model.features import Feature
from ..model.grid import coarser_segments
from ..model.trees import IN_SET, LEAF
from ..support.numbers import Floats
from .boxes import Box, Condition, to_mask
from .paths import count_paths, path_rules

_MOST_FEATURES = 96
_CUTS_PER_FEATURE = 160
_CUTS_IN_ALL = 2_400
_MOST_PATHS, _OWN_RULES = 50_000, 2_000


def segment_use(model: Model) -> Floats:
    """For each segment, the share of training rows that meet a split just below it.

    A split by a set counts for its feature's first segment.
    """
    trees = model.trees
    root_cover = np.maximum(trees.cover[trees.roots[:-1]], 1e-30).repeat(np.diff(trees.roots))
    splits = trees.feature != LEAF
    segments = trees.offsets[trees.feature] + np.where(trees.kind == IN_SET, 0, trees.split)
    shares = trees.cover / root_cover + 1e-6
    return np.bincount(segments[splits], shares[splits], trees.offsets[-1])


def rule_features(model: Model) -> tuple[tuple[Feature, ...], Floats]:
    """The model's features with the cuts that rules may use, and how much each matters.

    Those that no rule may test matter 0.
    """
    use, offsets = segment_use(model), model.trees.offsets
    importance = np.add.reduceat(use, offsets[:-1])
    importance[np.argsort(-importance)[_MOST_FEATURES:]] = 0
    quotas = np.sqrt(importance) * _CUTS_IN_ALL / (np.sqrt(importance).sum() or 1)
    features = []
    for index, feature in enumerate(model.features):
        quota = min(math.ceil(quotas[index]), _CUTS_PER_FEATURE)
        main = _main_cuts(use[offsets[index] + 1 :][: len(feature.cuts)], quota)
        # Without limits, the range would follow the new cuts.
        limits = None if feature.levels else (feature.low, feature.high)
        features.append(replace(feature, cuts=_readable_cuts(feature, main), limits=limits))
    return tuple(features), importance


def _main_cuts(use: Floats, quota: int) -> list[int]:
    if len(use) <= quota or not quota:
        return list(range(min(len(use), quota)))
    # The most used, and others spread by use, since a forest seldom uses one cut twice.
    spread = use.cumsum().searchsorted(
        (np.arange(quota // 2) + 0.5) / (quota // 2 or 1) * use.sum()
    )
    return np.union1d(np.argsort(-use)[: quota - quota // 2], spread).tolist()


def _readable_cuts(feature: Feature, main: list[int]) -> Floats:
    cuts = set()
    for index in main:
        value, is_above = feature.threshold(index)
        cuts.add(value if is_above else math.nextafter(value, math.inf))
        # Years and the like differ in their last digits only.
        first = 1 + max(0, int(math.log10(abs(value) / (feature.high - feature.low or 1) or 1)))
        cuts |= {float(f"{value:.{digits}g}") for digits in range(first, first + 3)}
    return np.array(sorted(cuts), np.float64)


def own_rules(model: Model, features: Sequence[Feature], columns: list[int]) -> list[Box]:
    """The model's largest rules on the grid of ``features``, which ``columns`` numbers anew.

    They hold combinations that growing a rule by one condition at a time would miss. The paths
    of a large model are too particular to help.
    """
    if count_paths(model) > _MOST_PATHS:
        return []
    boxes = path_rules(model, 0, 0, lambda _: None)[0][:_OWN_RULES]
    lookups = {index: coarser_segments(features[index], model.features[index]) for index in columns}
    conditions: dict[int, Condition] = {}
    for condition in np.unique(boxes.members).tolist():
        if (index := int(boxes.feature[condition])) in lookups:
            inside = np.searchsorted(np.ravel(boxes.runs(condition)), lookups[index], "right") % 2
            conditions[condition] = columns.index(index), to_mask(inside.astype(np.bool_))
    return [tuple(conditions[c] for c in row if c in conditions) for row in boxes.members.tolist()]


def cut_digits(feature: Feature) -> Floats:
    """The significant digits that it takes to write each cut."""
    shown = (f"{abs(feature.threshold(index)[0]):.9e}" for index in range(len(feature.cuts)))
    return np.array([len(text[:11].replace(".", "").rstrip("0")) for text in shown], np.float64)
