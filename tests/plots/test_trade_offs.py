import holoviews as hv
import numpy as np
import pytest

import ensemble_explorer as ee
from tests.random_models import random_model


@pytest.mark.parametrize(("goal", "other"), [("max", "min"), ("min", "max")])
def test_the_steps_promise_nothing_that_no_point_delivers(goal, other):
    model, limits = random_model(3), ee.Constraints(ranges={"x1": (0, 5), "x2": (0, 5)})
    front = ee.trade_off(model, {"y0": goal, "cost = x1 + x2": other}, limits)
    plot = ee.plot_trade_off(front)
    dots = plot.Points.I.array()
    assert len(front) > 1 and dots == pytest.approx(np.array(front.values)[:, ::-1])
    better = np.array([1 if one == "max" else -1 for one in (other, goal)])
    for corner in plot.Curve.I.array():
        assert (better * (dots - corner) >= 0).all(axis=1).any()
    figure = hv.render(plot, backend="bokeh")
    assert (figure.xaxis.axis_label, figure.yaxis.axis_label) == ("Cost", "y0")
