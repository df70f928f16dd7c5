import math

import numpy as np
import pytest

import ensemble_explorer as ee
from ensemble_explorer.state.features import FeatureState
from tests.random_models import every_point, random_model


@pytest.fixture
def state():
    model = random_model(1)
    return ee.ExplorerState(model.with_data(every_point(model)))


def settings(state):
    return state.point, state.constraints, state.locked, state.hidden, state.costs, state.row


def test_it_starts_from_a_real_row_and_stays_realistic(state):
    assert state.point == state.model.row(state.row)
    assert state.constraints.realistic
    assert not ee.ExplorerState(random_model(1)).constraints.realistic


def test_one_change_is_one_event(state):
    events = []
    state.param.watch(lambda *changed: events.append(changed), ["point", "locked", "constraints"])
    state.constraints = ee.Constraints(locked={"x0": 0.25, "c0": "d"})
    assert len(events) == 1
    assert state.locked == {"x0", "c0"}
    assert (state.point["x0"], state.point["c0"]) == (0.25, "d")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("point", {"x9": 1}, "no feature 'x9'"),
        ("point", {"x1": "much"}, "needs a number"),
        ("point", {"c0": "z"}, "no category 'z'"),
        ("point", {"x0": 5, "x1": 0}, "'x0' is locked"),
        ("point", [1, 2], "A point is a dict"),
        ("locked", {"x0", "x2"}, "its own limit rules out"),
        ("hidden", "nothing", "no feature"),
        ("constraints", {"x0": 1}, "ee.Constraints"),
        ("constraints", ee.Constraints(ranges={"c0": (0, 1)}), "is a category"),
        ("output", "y7", "no output"),
        ("costs", {"x1": -1}, "above 0"),
        ("row", 10**6, "no row"),
        ("row", "first", "whole number"),
    ],
)
def test_a_bad_assignment_names_its_cause_and_changes_nothing(state, name, value, cause):
    state.change(point={"x0": 1, "x2": 1}, locked="x0")
    state.constrain(ranges={"x2": (3, 4)})
    before = settings(state)
    with pytest.raises(ee.ExplorerError, match=cause):
        setattr(state, name, value)
    with state.reporting():
        setattr(state, name, value)
    assert cause in state.message
    assert settings(state) == before


def test_a_lock_holds_when_a_row_is_picked_and_may_be_missing(state):
    state.move("x0", None)
    state.lock("x0")
    state.pick_row(5)
    assert math.isnan(state.point["x0"])
    assert math.isnan(state.constraints.locked["x0"])
    assert state.point["x2"] == state.model.row(5)["x2"]


def test_a_drag_is_undone_at_once(state):
    start = state.point
    for value in (0, 1, 5):
        state.move("x0", value, gesture="first")
    state.move("x0", 4, gesture="second")
    state.undo()
    assert state.point["x0"] == 5
    state.undo()
    assert state.point == start
    assert not state.can_undo


def test_random_edits_predict_truly_and_undo_and_redo_retrace_them(state):
    rng, history = np.random.default_rng(0), [settings(state)]
    edits = [
        lambda name: state.move(name, [None, *range(-2, 8)][rng.integers(11)]),
        lambda name: state.lock(name, rng.random() < 0.4),
        lambda name: state.hide(name, rng.random() < 0.5),
        lambda name: state.constrain(ranges={name: (1, int(rng.integers(6)))}),
        lambda _: state.pick_row(int(rng.integers(800))),
        lambda _: state.reset(),
    ]
    for _ in range(150):
        with state.reporting():
            edits[rng.integers(len(edits))](f"x{rng.integers(3)}")
        assert state.prediction == state.model.predict(state.point)[0]
        assert state.constraints.locked == {name: state.point[name] for name in state.locked}
        if settings(state) != history[-1]:
            history.append(settings(state))
    for earlier in history[-2::-1]:
        state.undo()
        assert settings(state) == earlier
    for later in history[1:]:
        state.redo()
        assert settings(state) == later


def swings(state):
    table = ee.local_dependence(state.model, state.point).dropna(subset="value")
    spread = table.groupby("feature").prediction.agg(np.ptp)
    return [spread[name] for name in state.model.names]


def test_cards_are_in_order_of_influence_but_stay_put_during_a_drag(state):
    options = FeatureState(state)
    order, went_stale = options.shown(), False
    for value in range(6):
        state.move("x0", value, gesture="drag")
        assert options.shown() == order
        went_stale |= options.order_is_stale
    assert went_stale
    for row in (0, 400, 800):
        state.pick_row(row)
        assert np.all(np.diff(np.array(swings(state))[options.shown()]) <= 1e-9)


def test_the_scale_holds_every_bar(state):
    options = FeatureState(state)
    for row in range(0, 800, 37):
        state.pick_row(row)
        (scale,) = options.scales(may_shrink=row % 2 == 0).values()
        bars = ee.local_dependence(state.model, state.point).dropna(subset="value").prediction
        assert scale.low < bars.min() <= bars.max() <= scale.high


def test_cards_can_be_in_order_of_importance_over_the_data(state):
    options = FeatureState(state)
    options.order = "importance"
    assert state.jobs.wait(60)
    assert [state.model.names[i] for i in options.shown()] == list(ee.importance(state.model).order)
    assert "importance" not in FeatureState(ee.ExplorerState(random_model(1))).param.order.objects


def test_a_view_takes_from_a_link_only_the_settings_that_fit(state):
    options = FeatureState(state)
    for stored in 7, {"order": "at random"}, {"order": ["name"]}, {"show_average": "yes"}:
        state.preferences = {"features": stored}
        assert (options.order, options.show_average) == ("influence", False)
    state.preferences = {"features": {"order": "name"}}
    assert options.order == FeatureState(state).order == "name"


def test_undo_brings_back_a_removed_scenario_and_never_costs_a_kept_one(state):
    state.move("x0", 0.5)
    for name in "ABC":
        state.keep(name)
    state.remove("B")
    state.keep("D")
    while state.can_undo:
        state.undo()
    assert [scenario.name for scenario in state.scenarios] == list("ABCD")
    state.redo()
    state.redo()
    assert [scenario.name for scenario in state.scenarios] == list("ACD")
