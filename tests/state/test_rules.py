"""The rule view's listing, against rules applied one by one."""

import threading

import numpy as np
import pytest

import ensemble_explorer as ee
from ensemble_explorer.state import rules as rule_state
from ensemble_explorer.state.explorer import Step
from ensemble_explorer.state.rules import RuleState
from tests.random_models import every_point, random_model
from tests.rules.test_fitting import small_samples  # noqa: F401


def opened(model, **options):
    state = ee.ExplorerState(model.with_data(every_point(model)))
    view = RuleState(state, **{"size": None, **options})
    view.fetch()
    state.jobs.wait()
    return state, view


def is_met(condition, value):
    if "levels" in condition:
        return value in condition["levels"]
    return any(
        (a is None or a <= value) and (b is None or value < b) for a, b in condition["intervals"]
    )


def listed(view):
    saved = view.rules.to_dict()["rules"]
    return [saved[rule] for rule in view.listing().rules]


def is_true(rule, point):
    return all(is_met(c, point[c["feature"]]) for c in rule["conditions"])


@pytest.mark.parametrize("size", [None, 10])
def test_the_tally_is_the_sum_of_the_true_rules(size):
    state, view = opened(random_model(0, link="sigmoid"), size=size, truth=True)
    for row in range(0, 800, 97):
        state.pick_row(row)
        true = [r for r in view.rules.to_dict()["rules"] if is_true(r, state.point)]
        tally = view.tally()
        assert len(listed(view)) == tally.true_rules == len(true)
        score = view.rules.base[0] + sum(rule["values"][0] for rule in true)
        assert tally.start + tally.added == pytest.approx(1 / (1 + np.exp(-score)))
        assert view.effects(view.listing().rules).sum() == pytest.approx(tally.added)
        assert tally.prediction == pytest.approx(view.rules.predict(state.point)[0])


def test_every_order_sorts_both_ways():
    state, view = opened(random_model(1))
    keys = {
        "value": lambda rule: -rule["values"][0],
        "conditions": lambda rule: len(rule["conditions"]),
        "truth": lambda rule: not is_true(rule, state.point),
        "coverage": lambda rule: -rule["coverage"],
    }
    for order, key in keys.items():
        for reverse in (False, True):
            view.param.update(order=order, reverse=reverse)
            found = [*map(key, listed(view))]
            assert found == sorted(found, reverse=reverse)
            assert len(found) == len(view.rules)
    view.param.update(order="feature", order_feature="x1", reverse=False)
    tests = [[c for c in r["conditions"] if c["feature"] == "x1"] for r in listed(view)]
    starts = [(c[0]["intervals"] or [[9]])[0][0] or 0 if c else 99 for c in tests]
    assert starts == sorted(starts)
    assert len(set(starts)) > 3


def test_locks_filters_and_hidden_features_shape_the_listing():
    state, view = opened(random_model(2))
    every = listed(view)
    state.lock("x0")
    value = state.point["x0"]
    possible = [
        rule
        for rule in every
        if all(is_met(c, value) for c in rule["conditions"] if c["feature"] == "x0")
    ]
    assert listed(view) == possible
    assert view.listing().ruled_out == len(every) - len(possible) > 0
    view.feature = "c0"
    about = [rule for rule in possible if any(c["feature"] == "c0" for c in rule["conditions"])]
    assert listed(view) == about != []
    state.hidden = ["c0", "x0"]
    others = [sum(c["feature"] not in state.hidden for c in r["conditions"]) for r in about]
    assert list(view.listing().lines) == [count + 1 for count in others]


@pytest.mark.parametrize("feature", ["x0", "c0"])
def test_a_step_lists_the_exact_rules_that_make_it(feature):
    state, view = opened(random_model(3, outputs=3, link="softmax", trees=30), size=10)
    short, info = view.rules, state.model.feature(feature)
    state.step = Step(feature, None, info.values[1])
    state.jobs.wait()
    effect = view.step_effect(state.step)
    points = [state.point | {feature: value} for value in state.step[1:]]
    margins = state.model.margins(state.model.cells(points))
    rules, after = view.listing().rules, view.step_truths(state.step)[1]
    change = np.where(after[rules], 1, -1) @ view.rules.values[rules]
    assert len(rules) > 0
    np.testing.assert_allclose(change, margins[1] - margins[0], atol=1e-12)
    assert effect.explained == pytest.approx(effect.after - effect.before)
    assert view.effects(rules).sum() == pytest.approx(effect.explained)
    state.step = None
    state.jobs.wait()
    assert view.rules is short


def test_cancelling_or_failing_keeps_the_rules_on_show(monkeypatch):
    state, view = opened(random_model(0))
    shown, started, stopped = view.rules, threading.Event(), threading.Event()

    def slow(model, *, max_rules, cancel, progress):
        started.set()
        if max_rules == 10 and cancel.wait(30):
            stopped.set()
        raise ee.ExplorerError("It cannot be done.")

    monkeypatch.setattr(rule_state, "extract_rules", slow)
    view.choose(10)
    assert view.progress == 0
    assert started.wait(30)
    view.cancel()
    state.jobs.wait()
    assert stopped.is_set()
    assert (view.rules, view.size, view.progress, state.message) == (shown, None, None, "")
    view.choose(50)
    state.jobs.wait()
    assert (view.rules, view.size, state.message) == (shown, None, "It cannot be done.")
