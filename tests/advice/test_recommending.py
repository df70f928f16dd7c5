"""Recommendations against a known truth."""

import json
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.ensemble import RandomForestClassifier

import ensemble_explorer as ee
from ensemble_explorer.advice.recommending import adopt, prepare
from ensemble_explorer.support.errors import ConstraintError
from ensemble_explorer.wording.recommendations import change_table, expectation, verdict
from tests.advice.worlds import BEST, INPUTS, bakery, booster, chance, model_of, shop, table, truth

START = {"heat": 30.0, "time": 3.0, "salt": 5.0, "oven": "gas", "humidity": 40.0, "shift": 2}
COST = "0.1 * heat + time + 3 * (oven == 'electric')"


def test_it_comes_close_to_the_true_best_and_leaves_idle_inputs_alone():
    found = ee.recommend(bakery(), start=START)
    true = truth(found.point).item()
    assert BEST - true < 0.4
    assert true > truth(ee.optimize(bakery(), start=START).point)
    assert found.expected.value == pytest.approx(true, abs=0.8)
    assert found.point["humidity"] == START["humidity"]
    assert found.prediction == bakery().predict(found.point).item()
    assert (found.status, found.query.basis, found.limits.lawful) == ("optimal", "data", False)


def test_contributions_add_up_and_match_each_changes_true_effect():
    found = ee.recommend(bakery(), start=START)
    gain = found.expected.value - found.start_expected.value
    assert sum(found.contributions.values()) == pytest.approx(gain)
    for name, share in found.contributions.items():
        alone = truth(START | {name: found.point[name]}) - truth(START)
        assert share == pytest.approx(alone.item(), abs=0.9)


@pytest.mark.parametrize(("model", "mean", "target"), [(bakery, truth, 26), (shop, chance, 0.8)])
def test_advice_for_a_target_mostly_comes_true(model, mean, target):
    rows = table(60, seed=2)
    starts = rows[truth(rows) < 22][INPUTS].to_dict("records")
    advice = [ee.recommend(model(), start=start, at_least=target) for start in starts]
    assert np.mean(mean(pd.DataFrame([found.point for found in advice])) >= target) >= 0.8
    assert np.mean([len(found.changes) for found in advice]) < 2.5
    assert all(found.prediction >= target and found.chance > 0.7 for found in advice)


def test_a_target_that_is_met_needs_no_change_and_a_band_gets_its_middle():
    assert not ee.recommend(bakery(), start=START, at_most=25).changes
    found = ee.recommend(bakery(), start=START, at_least=22, at_most=24)
    assert 22 <= found.prediction <= 24
    assert found.chance > 0.8
    assert truth(found.point) == pytest.approx(23, abs=1.5)


def test_a_target_out_of_reach_names_the_limit_in_the_way():
    limits = ee.Constraints(locked={"time": 1, "shift": 1})
    found = ee.recommend(bakery(), limits, start=START, at_least=29)
    assert (found.status, verdict(found).text) == ("infeasible", "Out of reach")
    assert found.chance < 0.05
    assert truth(found.point) > BEST - 0.6 * 9 - 0.5
    assert "time" in found.blocker.text
    assert found.blocker.limits.locked == {"shift": 1}
    assert "proved" not in found.summary()


@pytest.mark.parametrize(
    ("limits", "obeyed"),
    [
        ({"max_changes": 1}, lambda p: sum(p[name] != START[name] for name in p) == 1),
        ({"free": ["salt"]}, lambda p: p == START | {"salt": p["salt"]} and p["salt"] < 3),
        (
            {"steps": {"heat": 25}, "levels": {"time": [2, 7]}},
            lambda p: (p["heat"], p["time"]) == (75, 7),
        ),
        (
            {"relations": ["heat + 10 * time <= 100"]},
            lambda p: 97 < p["heat"] + 10 * p["time"] <= 100,
        ),
        ({"relations": ["time + salt == 8"]}, lambda p: p["time"] + p["salt"] == pytest.approx(8)),
        (
            {"fall_only": ["time"], "ranges": {"heat": (0, 40)}},
            lambda p: (p["time"], p["heat"]) == (3, 40),
        ),
        ({"ranges": {"salt": (-50, 50)}}, lambda p: 0 <= p["salt"] < 3),
        ({"realistic": True}, lambda p: ee.realism_of(bakery()).accepts(p)),
    ],
)
def test_limits_hold(limits, obeyed):
    assert obeyed(ee.recommend(bakery(), ee.Constraints(**limits), start=START).point)


def test_limits_that_conflict_are_named():
    limits = ee.Constraints(outputs={bakery().outputs[0]: (99, None)})
    with pytest.raises(ConstraintError, match="No input satisfies"):
        ee.recommend(bakery(), limits, "min", objective=COST)


@pytest.mark.parametrize("tolerances", [None, {"salt": 0.5, "time": "5%"}])
def test_the_cheapest_setting_really_passes(tolerances):
    limits = ee.Constraints(outputs={bakery().outputs[0]: (26, None)}, steps={"heat": 5})
    found = ee.recommend(
        bakery(), limits, "min", start=START, objective=COST, tolerances=tolerances
    )
    point = found.point
    worst = point | (
        {"salt": point["salt"] + 0.5, "time": point["time"] * 0.95} if tolerances else {}
    )
    assert 25.7 < truth(worst) < 27.5
    assert point["heat"] % 5 == 0
    assert found.objective == pytest.approx(
        0.1 * point["heat"] + point["time"] + 3 * (point["oven"] == "electric")
    )
    assert found.chance > 0.75


def test_prices_decide_which_changes_are_made():
    prices = {"heat": 10, "time": 0.1, "salt": 10, "oven": {"electric": 50}}
    limits = ee.Constraints(free=list(prices))
    found = ee.recommend(bakery(), limits, start=START, at_least=20, prices=prices)
    assert [change.feature for change in found.changes] == ["time"]
    assert found.cost == pytest.approx(0.1 * (found.point["time"] - 3))


def test_several_outputs_each_get_their_opinion():
    rows = table(500)
    taste = ee.load(booster(rows), rows, target="taste")
    sold = ee.load(booster(rows, "sold", objective="binary:logistic"), rows, target="sold")
    both = ee.combine({"taste": taste, "sold": sold})
    limits = ee.Constraints(outputs={"sold": (0.7, None)})
    found = ee.recommend(both, limits, "min", start=START, output="taste")
    sold = ee.estimate(both, found.point, output="sold").iloc[0]
    assert 0.7 < sold.value < 0.9
    assert found.chance > 0.75
    assert truth(found.point) < BEST - 4


def test_a_class_of_a_forest():
    rows = table(300)[["heat", "time", "salt", "taste"]]
    grades = pd.qcut(rows.pop("taste"), 3, labels=["poor", "fair", "fine"]).astype(str)
    forest = RandomForestClassifier(10, max_depth=4, random_state=0).fit(rows, grades)
    found = ee.recommend(ee.load(forest, rows.assign(grade=grades), target="grade"), output="fine")
    assert truth(found.point | {"oven": "electric"}) > BEST - 1.5
    assert 0.7 < found.expected.value <= found.expected.high <= 1
    assert "most similar real rows" in found.summary()


def test_noise_supports_no_change():
    rows = table(300).assign(taste=np.random.default_rng(1).normal(size=300))
    found = ee.recommend(model_of(rows), start=START)
    assert (found.changes, found.reason) == ((), "no signal")
    assert found.expected.low < 0 < found.expected.high
    assert "The data supports no change." in found.summary()


def test_a_mere_sample_does_not_overrule_the_model():
    rows = table(6_000)
    model = ee.load(booster(rows), rows.head(40), target="taste")
    found = ee.recommend(model, start=START)
    assert found.reason == "model knows more"
    assert truth(found.point) > truth(ee.optimize(model, start=START).point) - 0.3


def test_the_same_question_gets_the_same_answer_anywhere():
    first = ee.recommend(bakery(), start=START)
    refitted, adopted = (pickle.loads(pickle.dumps(bakery())) for _ in range(2))
    adopt(adopted, pickle.loads(pickle.dumps(prepare(bakery(), first.query))))
    for model in bakery(), refitted, adopted:
        again = ee.recommend(model, start=START)
        assert (again.point, again.expected) == (first.point, first.expected)


def test_the_fit_is_heard_of_and_can_be_cancelled():
    model, cancel = pickle.loads(pickle.dumps(bakery())), threading.Event()
    found = ee.recommend(model, progress=lambda _: cancel.set(), cancel=cancel)
    assert (found.status, found.point, found.to_dict()["expected"]) == ("cancelled", None, None)
    assert "stopped" in found.summary()
    heard = []
    found = ee.recommend(bakery(), progress=heard.append)
    assert (heard[-1].point, heard[-1].prediction) == (found.point, found.prediction)


def test_what_the_client_reads():
    found = ee.recommend(bakery(), start=START, at_least=26)
    assert expectation(found.output_info, found.expected) in found.summary()
    assert "prove" not in found.summary() + found._repr_html_()
    header, *rows = change_table(found)
    assert header == ["Input", "From", "To", "Contributes"]
    assert {row[0] for row in rows} == set(found.contributions)
    assert found.nearby.equals(bakery().data.taste[ee.similar_rows(bakery(), found.point).index])
    entries = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert (entries["expected"], entries["chance"]) == (found.expected._asdict(), found.chance)
    assert found.to_frame().contribution.sum() == pytest.approx(sum(found.contributions.values()))


@pytest.mark.parametrize(("cap", "least"), [(25, 22.5), (40, BEST - 0.4)])
def test_a_goal_stops_short_of_a_bound_on_its_own_output(cap, least):
    limits = ee.Constraints(outputs={bakery().outputs[0]: (None, cap)})
    found = ee.recommend(bakery(), limits, start=START)
    assert least < truth(found.point) < cap + 0.3
    assert found.prediction <= cap


@pytest.mark.cluster
def test_a_cluster_gives_the_same_advice():
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, processes=False, **loopback) as cluster,
        Client(cluster) as client,
    ):
        found = ee.recommend(bakery(), start=START, client=client)
    assert found.point == ee.recommend(bakery(), start=START).point


@pytest.mark.parametrize("model", [bakery, shop])
def test_a_target_at_the_edge_of_reach_is_met_or_called_out_of_reach(model):
    limits = ee.Constraints(free=["heat", "time"])
    for _, start in table(8, seed=3)[INPUTS].iterrows():
        best = ee.recommend(model(), limits, start=start).expected
        target = best.value + (best.high - best.value) / 20
        found = ee.recommend(model(), limits, start=start, at_least=target)
        assert found.status == "infeasible" or found.expected.value >= target


def test_a_target_is_called_reached_exactly_when_both_the_data_and_the_model_reach_it():
    model, limits = ee.demo(), ee.Constraints(free=["slag", "water"])
    answers = [
        ee.recommend(model, limits, start=model.row(row), at_least=45) for row in range(0, 1000, 40)
    ]
    assert {found.status for found in answers} == {"optimal", "infeasible"}
    for found in answers:
        assert (found.status == "optimal") == (min(found.prediction, found.expected.value) >= 45)
