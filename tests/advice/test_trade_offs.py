import threading

import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from tests.search.brute_force import evaluated, obeys
from tests.search.test_decisions import questions, with_values

GOALS = [
    ("plain", {"y0": "max", "0.3 * x0 + x1 + (c0 == 'a')": "min"}),
    ("binary", {"x0 - 0.4 * x1": "max", "100 - 2 * y0": "max"}),
    ("classes", {"y0": "min", "y1": "min"}),
    ("several", {"y0 - 0.1 * x0": "max", "y1 + 0.2 * x1": "min"}),
    ("exp", {"y0 - x0": "max", "x1 + x0": "min"}),
]


def undominated(values):
    values = np.unique(values.round(9), axis=0)
    beaten = [((values >= one).all(axis=1) & (values > one).any(axis=1)).any() for one in values]
    return values[~np.array(beaten)]


@pytest.mark.parametrize(("kind", "goals"), GOALS)
def test_the_front_is_that_of_enumeration(kind, goals):
    signs = np.array([1 if goal == "max" else -1 for goal in goals.values()])
    for model, _, start, limits, points in questions(kind, range(8)):
        if (points := with_values(points, " ".join(goals))).empty:
            continue
        front = ee.trade_off(model, goals, limits, start=start)
        own = pd.DataFrame([found.point for found in front])
        every, found = (
            np.transpose([evaluated(model, rows, f) for f in goals]) for rows in (points, own)
        )
        assert front.complete and obeys(model, own, start, limits).all()
        assert front.to_frame()[list(goals)].to_numpy() == pytest.approx(found)
        assert np.unique(found * signs, axis=0) == pytest.approx(
            undominated(every * signs), abs=1e-8
        )


def test_a_long_front_is_spread_evenly_and_says_so():
    goals = {"strength": "max", "0.11 * cement + 0.06 * slag + 0.01 * water": "min"}
    front = ee.trade_off(ee.demo(), goals, max_points=12)
    strengths, costs = np.transpose(front.values)
    assert (len(front), front.complete, "even spread" in front.summary()) == (12, False, True)
    assert np.diff(strengths).max() < np.ptp(strengths) / 4 and (np.diff(costs) > 0).all()


def test_a_cancelled_front_keeps_its_proved_points():
    cancel, goals = threading.Event(), {"strength": "max", "cement": "min"}
    front = ee.trade_off(ee.demo(), goals, cancel=cancel, progress=lambda _: cancel.set())
    assert (front.status, front.complete) == ("cancelled", False)
    assert [found.status for found in front] == ["optimal"]
