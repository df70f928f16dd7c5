import calendar
import math

import numpy as np
import pytest

from ensemble_explorer.model.features import Feature
from ensemble_explorer.model.steps import multiples_of
from ensemble_explorer.plots.axis import Axis
from ensemble_explorer.plots.profile import bar_heights

CUTS = np.sort(np.random.default_rng(0).uniform(-3, 40, 30))
FEATURES = {
    "plain": Feature("a", CUTS, limits=(0.25, 37.5)),
    "whole": Feature("a", CUTS, limits=(0, 37), whole=True),
    "no data": Feature("a", CUTS),
    "tiny": Feature("a", CUTS * 1e-9, limits=(0.0, 3e-8)),
    "constant": Feature("a", CUTS, limits=(2.5, 2.5)),
    "never split": Feature("a", limits=(1e6, 2e6)),
    "category": Feature("a", levels=tuple("abcdefg")),
    "months": Feature("a", levels=("apr", "aug", "dec", "feb", "jan", "other", "sept")),
}


@pytest.fixture(params=[(name, missing) for name in FEATURES for missing in (False, True)], ids=str)
def axis(request):
    return Axis(FEATURES[request.param[0]], request.param[1])


def test_a_click_on_a_bar_lands_in_its_segment_and_in_range(axis):
    bars = axis.bars(20_000)
    numbers = np.arange(axis.feature.n_segments, dtype=float)
    assert np.array_equal(bar_heights(numbers, bars, 3.0), axis.segments)
    for left, right, segment in zip(bars.left, bars.right, axis.segments, strict=True):
        for pixel in (left + 1, (left + right) / 2, right - 1):
            value = axis.value_at(pixel / 20_000)
            assert axis.feature.segment(value) == segment
            assert not axis.feature.is_outside(value)


def test_arrow_keys_visit_every_segment_both_ways(axis):
    value = axis.slid(math.nan, None, "Home")
    for key, expected in (("ArrowRight", axis.segments[1:]), ("ArrowLeft", axis.segments[-2::-1])):
        for segment in expected:
            value = axis.slid(value, None, key)
            assert axis.feature.segment(value) == segment
    assert axis.feature.segment(axis.slid(value, None, "ArrowLeft")) == axis.segments[0]


def test_many_segments_become_one_bar_a_pixel_and_keep_their_spikes():
    axis = Axis(Feature("a", np.linspace(0, 1, 200_000), limits=(0.0, 1.0)), False)
    values = np.zeros(axis.feature.n_segments)
    values[[50_000, 150_000]] = 7, -3
    values[[0, -1]] = 99  # Below the range, and missing: neither is on the axis.
    bars = axis.bars(300)
    heights = bar_heights(values, bars, 0.0)
    assert np.array_equal(bars.left, np.arange(300))
    assert {int(i): heights[i] for i in np.flatnonzero(heights)} == {75: 7, 225: -3}


def test_months_and_weekdays_run_in_the_calendars_order():
    for wanted in (calendar.month_name[1:], calendar.day_abbr[:], ["mar", "may", "oct", "unknown"]):
        axis = Axis(Feature("a", levels=tuple(sorted(wanted))), False)
        assert sorted(wanted, key=axis.position) == wanted


def test_a_slider_with_steps_stops_only_on_their_multiples():
    axis, steps = Axis(FEATURES["plain"], False), multiples_of(0.1, False)
    for at in np.linspace(0, 1, 50):
        value = axis.stepped(1.0, at, None, steps)
        assert value == round(value, 1) and 0.3 <= value <= 37.5
    moves = {"ArrowRight": 1.3, "ArrowLeft": 1.2, "Home": 0.3, "End": 37.5}
    assert {key: axis.stepped(1.234, None, key, steps) for key in moves} == moves
    assert axis.stepped(1.2, None, "ArrowRight", steps) == 1.3
