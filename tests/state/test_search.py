import pytest

import ensemble_explorer as ee
from ensemble_explorer.state.search import SearchState
from tests.random_models import every_point, random_model


def finished(search):
    assert search.explorer.jobs.wait(120)
    return search.explorer.result


def test_releasing_the_blocker_reaches_the_target():
    model = random_model(3)
    state = ee.ExplorerState(model)
    rows, search = every_point(model), SearchState(state)
    predictions = model.predict(rows)
    worst_level = min("abcd", key=lambda level: predictions[rows.c0 == level].max())
    state.constraints = ee.Constraints(locked={"c0": worst_level})
    search.ask("max", predictions.max() - 1e-6)
    assert finished(search).status == "infeasible"
    search.release_blocker()
    assert finished(search).prediction == pytest.approx(predictions.max())
    assert not state.locked


def test_impossible_limits_give_a_message_and_keep_the_state():
    state = ee.ExplorerState(random_model(3))
    state.constrain(relations=["x0 + x1 <= 1"], ranges={"x0": (2, 3), "x1": (2, 3)})
    before, search = (state.point, state.constraints), SearchState(state)
    search.ask("min")
    assert finished(search) is None
    assert "x0 + x1 <= 1" in state.message
    assert not search.running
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
        search = SearchState(ee.ExplorerState(model, client=client, time_limit=2))
        search.ask("max")
        assert finished(search).status == "time_limit"
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 0


def test_ruling_out_a_change_searches_again_from_the_start():
    model = random_model(3)
    state = ee.ExplorerState(model)
    start, search = state.point, SearchState(state)
    search.ask("max")
    name = finished(search).changes[0].feature
    search.apply()
    search.keep_unchanged(name)
    expected = ee.optimize(model, ee.Constraints(locked={name: start[name]}), start=start)
    assert finished(search).prediction == expected.prediction
    assert state.result.start == start


def test_picking_a_row_names_the_locked_inputs_that_did_not_follow():
    state = ee.ExplorerState(ee.demo())
    state.pick_row(0)
    state.lock("age")
    state.pick_row(1)
    assert not state.message
    state.pick_row(2)
    assert state.message == "Locked, so not taken from row 3: Age."


def test_an_answer_is_out_of_date_on_another_row():
    search = SearchState(ee.ExplorerState(ee.demo()))
    search.ask("max")
    finished(search)
    search.apply()
    assert search.outdated is None
    search.explorer.pick_row(0)
    assert "another row" in search.outdated
