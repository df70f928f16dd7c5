import threading
from dataclasses import replace

import pytest

import ensemble_explorer as ee
from ensemble_explorer.advice.variants import variants_of
from ensemble_explorer.state.spread import SpreadState
from ensemble_explorer.ui.search import amounts
from ensemble_explorer.ui.search.sentence import Sentence
from ensemble_explorer.wording.results import told
from tests.random_models import every_point, random_model

MODEL = random_model(3)
ROWS = every_point(MODEL)
PREDICTIONS = MODEL.predict(ROWS)


def finished(state):
    assert state.jobs.wait(120)
    return state.result


def searched(model=MODEL, goal="max", **parts):
    state = ee.ExplorerState(model)
    state.search.ask(goal, **parts)
    finished(state)
    return state


def test_a_release_is_offered_only_if_it_reaches_the_target():
    state = ee.ExplorerState(MODEL)
    worst_level = min("abcd", key=lambda level: PREDICTIONS[ROWS.c0 == level].max())
    state.constraints = ee.Constraints(locked={"c0": worst_level})
    state.search.ask(at_least=PREDICTIONS.max() + 1)
    assert finished(state).blocker and state.search.helpful_release is None
    state.search.ask(at_least=PREDICTIONS.max() - 1e-6)
    assert finished(state).status == "infeasible"
    state.search.release_blocker()
    assert finished(state).prediction == pytest.approx(PREDICTIONS.max())
    assert not state.locked


def test_impossible_limits_give_a_message_and_keep_the_state():
    state = ee.ExplorerState(MODEL)
    state.constrain(relations=["x0 + x1 <= 1"], ranges={"x0": (2, 3), "x1": (2, 3)})
    before = state.point, state.constraints
    state.search.ask("min")
    assert finished(state) is None
    assert "x0 + x1 <= 1" in state.message
    assert not state.search.running
    assert (state.point, state.constraints) == before


@pytest.mark.cluster
def test_a_hard_search_runs_on_the_given_cluster_until_the_time_limit():
    from distributed import Client

    model = random_model(0, numeric=60, trees=150, depth=6)
    ee.optimize(model, time_limit=0.01)
    with Client(
        processes=False,
        host="127.0.0.1",
        protocol="tcp",
        n_workers=1,
        threads_per_worker=1,
        dashboard_address=None,
    ) as client:
        state = ee.ExplorerState(model, client=client, time_limit=2)
        state.search.ask("max")
        assert finished(state).status == "time_limit"
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 0


def test_ruling_out_a_change_searches_again_from_the_start():
    state = searched()
    start, name = state.point, state.result.changes[0].feature
    state.search.apply()
    state.search.keep_unchanged(name)
    expected = ee.optimize(MODEL, ee.Constraints(locked={name: start[name]}), start=start)
    assert finished(state).prediction == expected.prediction
    assert state.result.start == start


def test_picking_a_row_names_the_locked_inputs_that_did_not_follow():
    state = ee.ExplorerState(ee.demo())
    state.pick_row(0)
    state.lock("age")
    state.pick_row(1)
    assert not state.message
    state.pick_row(2)
    assert state.message == "Locked, so not taken from row 3: Age."


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda state: state.move("x0", 0.123), "inputs have changed"),
        (lambda state: state.lock("x1"), "limits have changed"),
        (lambda state: state.pick_row(0), "another row"),
        (lambda state: state.change(question=replace(state.question, goal="min")), "question"),
        (lambda state: state.change(question=replace(state.question, prices={"x0": 1})), "prices"),
    ],
)
def test_an_answer_cannot_be_applied_once_the_page_has_moved_on(edit, reason):
    state = searched(MODEL.with_data(ROWS), basis="model")
    state.search.apply()
    assert state.search.outdated is None
    edit(state)
    edited = state.point
    state.search.apply()
    assert reason in state.search.outdated and state.point == edited
    state.undo()
    assert state.search.outdated is None


def test_a_result_that_is_assigned_is_shown_as_the_answer_to_its_own_question():
    state = ee.ExplorerState(MODEL)
    state.result = ee.counterfactual(MODEL, state.point, at_most=state.prediction - 0.1)
    assert state.search.outdated is None and state.question.at_most == state.prediction - 0.1


def test_a_target_does_not_follow_to_an_output_of_another_kind():
    state = ee.ExplorerState(random_model(3, outputs=2))
    state.question = ee.Query(at_least=45)
    state.output = state.model.outputs[1]
    assert not state.question.has_target
    state.undo()
    assert (state.query.at_least, state.query.output) == (45, state.model.outputs[0])


def test_fewer_changes_that_miss_the_target_say_so():
    start = dict(ROWS.iloc[PREDICTIONS.argmin()])
    found = ee.counterfactual(MODEL, start, at_least=PREDICTIONS.max() - 1e-6)
    fewer = variants_of(found, "fewer")
    assert fewer.is_complete and fewer.results
    for other in fewer.results:
        near = ROWS.ne(list(start.values())).sum(axis=1) <= len(other.changes)
        assert other.prediction == pytest.approx(PREDICTIONS[near].max())
        assert told(other).verdict.text == "Out of reach"


def test_a_stopped_search_for_alternatives_does_not_claim_that_there_are_none():
    (cancel := threading.Event()).set()
    assert variants_of(ee.optimize(MODEL), "alternatives", cancel=cancel) == ([], False)


@pytest.mark.parametrize(
    "question",
    [
        ee.Query(goal="min", at_most=20),
        ee.Query(at_least=40, at_most=45),
        ee.Query(goal="min", objective="CO2 = 0.9 * cement + slag", at_least=45),
        ee.Query(goal="max", objective="water"),
        ee.Query(goal="min", against=("profit = 2 * cement", "max")),
    ],
)
def test_the_sentence_and_a_kept_scenario_ask_what_was_asked(question):
    state = ee.ExplorerState(ee.demo())
    state.question = question
    state.keep("Asked")
    state.reset()
    sentence = Sentence(state)
    state.go_to(state.scenarios[0])
    assert ee.Query(**sentence.parts()) == state.question == question


def test_the_worst_and_best_case_follow_the_point_but_wait_for_the_end_of_a_drag():
    state = ee.ExplorerState(MODEL)
    spread, show = SpreadState(state), MODEL.output_info[0].format
    state.question = ee.Query(tolerances={"x0": 99})
    state.dragging = True
    state.move("x1", 0)
    assert state.jobs.wait(60) and not spread.is_current
    state.dragging = False
    assert state.jobs.wait(60) and spread.is_current
    ends = MODEL.predict([state.point | {"x0": value} for value in range(6)])
    assert f"from {show(ends.min())} to {show(ends.max())}" in spread.sentences[0]


def test_the_first_fit_reports_its_progress_and_can_be_cancelled():
    demo = ee.demo()
    state = ee.ExplorerState(demo.with_data(demo.data.head(400).copy()))
    state.search.param.watch(lambda event: event.new and state.search.cancel(), "trace")
    state.search.ask("max")
    assert (finished(state).status, state.result.point) == ("cancelled", None)
    assert told(state.result).verdict.text == "Stopped without an answer"


def test_described_prices_and_tolerances_can_be_changed_and_stay_off_once_removed():
    x0, x1, *others = MODEL.features
    described = replace(x0, price=2.0, tolerance="2%"), replace(x1, price=3.0), *others
    state = ee.ExplorerState(replace(MODEL, features=described))
    edit = amounts.actions(state)

    def prices():
        parsed = amounts.in_force(state).parsed_prices(state.model)
        return {name: (price.up, price.down) for name, price in parsed.items() if price.up}

    edit["price"](0, "down", "")
    assert prices() == {"x0": (2, 0), "x1": (3, 3)}
    edit["clear_amounts"]("Prices")
    assert prices() == {} and not amounts.in_force(state).minimises_price
    edit["price"](2, "up", "1,250")
    assert prices() == {"x2": (1250, 0)}
    edit["tolerance"](0, "")
    assert not amounts.in_force(state).tolerances


def test_a_formula_takes_a_chance_as_the_page_prints_it():
    plain = random_model(3, link="sigmoid")
    output = replace(plain.output_info[0], probability=True, label="churn = yes")
    sentence = Sentence(ee.ExplorerState(replace(plain, output_info=(output,))))
    sentence.fill({"kind": "min", "formula": "Chance of churn = yes * 900 + x0"})
    assert sentence.parts()["objective"] == "cost = y0 * 900 + x0"
