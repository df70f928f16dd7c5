"""Advice for a table against `recommend`, row by row."""

import os
import shutil
import signal
import threading
from dataclasses import replace
from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import ensemble_explorer as ee
from ensemble_explorer.advice.rows import advisers, advising, sharing, stores
from ensemble_explorer.search.runtime import dispatch
from tests.random_models import every_point, random_model

MODEL = random_model(4, link="sigmoid", trees=20)
ROWS = every_point(MODEL).sample(60, random_state=0)
PRICES = {"x0": 2, "x1": {"up": 1, "down": 3, "fixed": 0.5}, "x2": 1, "c0": {"a": 4, "b": 1}}
C = ee.Constraints
demo = cache(ee.demo)


def assert_as_recommended(advice, rows, limits, limits_for=None, **question):
    assert advice.points.index.equals(rows.index)
    assert advice.results.index.equals(rows.index)
    for place, start in enumerate(rows[list(advice.model.names)].to_dict("records")):
        result, point = advice.results.iloc[place], advice.points.iloc[place]
        try:
            own = limits_for(start) if limits_for else limits
            found = ee.recommend(advice.model, own, start=start, **question)
        except ee.ConstraintError:
            assert (result["status"], point.isna().all()) == ("infeasible", True)
            continue
        assert (result["status"], result["changes"]) == (found.status, len(found.changes))
        pd.testing.assert_series_equal(
            point.astype(object).fillna(-99),
            pd.Series(found.point, dtype=object).fillna(-99),
            check_names=False,
        )
        figures = [
            found.start_prediction,
            found.prediction,
            np.nan if found.cost is None else found.cost,
        ]
        np.testing.assert_allclose(result[["before", "prediction", "cost"]].astype(float), figures)
        if found.expected:
            np.testing.assert_allclose(
                result[["expected", "low", "high"]].astype(float), found.expected
            )


@pytest.mark.parametrize(
    ("limits", "question"),
    [
        (None, {"at_most": 0.1}),
        (None, {"at_least": 0.4, "at_most": 0.6, "costs": {"x0": 3}}),
        (C(free=["x0", "x1"], steps={"x0": 2}, ranges={"x1": (1, 4)}), {"at_least": 0.9}),
        (C(locked={"x2": 1}, levels={"c0": ["a", "b"], "x0": [0, 2, 5]}), {"at_most": 0.3}),
        (C(relations=["x0 + x1 <= 6"], max_changes=2), {"at_least": 0.7}),
        (C(free=["x1", "x2", "c0"]), {"at_least": 0.8, "prices": PRICES}),
        (C(free=["x0", "c0"]), {"goal": "min"}),
    ],
)
def test_each_row_gets_what_recommend_gives(limits, question):
    rows = every_point(MODEL, missing=True).sample(30, random_state=1)
    assert_as_recommended(ee.advise_rows(MODEL, rows, limits, **question), rows, limits, **question)


def test_with_real_outcomes_too():
    model, limits = demo(), C(free=["cement", "water", "superplasticizer"])
    rows = model.data.iloc[::70]
    advice = ee.advise_rows(model, rows, limits, at_least=35)
    assert_as_recommended(advice, rows, limits, at_least=35)
    assert advice.counts["already there"] and advice.counts["advised"]
    assert "Going by the real outcomes" in advice.summary()


@pytest.mark.parametrize("question", [{"at_least": 0.8}, {"at_least": 0.8, "prices": PRICES}, {}])
def test_limits_may_be_relative_to_the_row(question):
    def limits_for(row):
        ranges = {"x0": (row["x0"] / 2, row["x0"]), "x1": (row["x1"] - 1, min(row["x1"] + 2, 5))}
        return C(ranges=ranges, rise_only=["x2"])

    limits, rows = C(ranges={"x1": (None, 5)}, rise_only=["x2"]), ROWS.head(25)
    relative = {"x0": ("-50%", 0), "x1": (-1, "+2")}
    advice = ee.advise_rows(MODEL, rows, limits, relative=relative, **question)
    assert_as_recommended(advice, rows, None, limits_for, **question)


def test_a_missing_value_has_no_direction_so_it_stays():
    rows, limits = ROWS.assign(x0=np.nan, x1=np.nan), C(rise_only=["x0"])
    advice = ee.advise_rows(MODEL, rows, limits, at_least=0.9, relative={"x1": (None, "5%")})
    assert advice.counts["advised"]
    assert advice.points[["x0", "x1"]].isna().all(axis=None)


@pytest.mark.parametrize("ends", [("20%", 0), 5, ("a", 1), (1, 2, 3)])
def test_a_senseless_relative_limit_is_refused(ends):
    with pytest.raises(ee.ConstraintError, match="'x0'"):
        ee.advise_rows(MODEL, ROWS, at_least=0.5, relative={"x0": ends})


def test_a_bad_row_gets_its_reason_and_stops_no_other():
    rows = ROWS.astype({"x1": object, "x0": float}).set_axis([7] * len(ROWS))
    rows.iloc[0, 1], rows.iloc[1, 3], rows.iloc[2, 0] = "many", "e", np.inf
    rows.iat[3, 1] = [1, 2]
    advice, clean = (ee.advise_rows(MODEL, table, at_least=0.8) for table in (rows, ROWS))
    causes = ["'x1' needs a number", "'c0' has no category 'e'", "finite", "single value"]
    for cause, (_, result) in zip(causes, advice.results.iterrows(), strict=False):
        assert (result["status"], result["verdict"]) == ("unreadable", "unreadable")
        assert cause in result["reason"]
    assert advice.points.iloc[:4].isna().all(axis=None)
    pd.testing.assert_frame_equal(
        advice.results.iloc[4:].set_axis(ROWS.index[4:]), clean.results.iloc[4:]
    )
    assert len(advice.to_frame(advice.plan(3))) == len(rows)


def test_a_row_from_which_the_features_cannot_be_derived_is_unreadable():
    def adapt(table):
        if (table["kind"] == "?").any():
            raise ee.DataError("No such kind.")
        return table.rename(columns={"kind": "c0"})

    rows = ROWS.rename(columns={"c0": "kind"})
    rows.iloc[[0, 41], 3] = "?"
    results = ee.advise_rows(replace(MODEL, adapt=adapt), rows, at_least=0.8).results
    assert np.flatnonzero(results["reason"] == "No such kind.").tolist() == [0, 41]
    with pytest.raises(ee.DataError, match="lacks the model's features 'x0'"):
        ee.advise_rows(MODEL, ROWS.drop(columns="x0"), at_least=0.8)


def test_an_empty_table_gets_empty_advice(tmp_path):
    advice = ee.advise_rows(MODEL, ROWS.iloc[:0], at_least=0.8)
    assert (len(advice.points), advice.summary()) == (0, "The table has no rows.")
    advice.save(tmp_path / "advice.xlsx", advice.plan(5))


def test_points_keep_the_kinds_of_the_users_columns():
    rows = ROWS.astype({"c0": pd.CategoricalDtype(list("dcba"))})
    points = ee.advise_rows(MODEL, rows, C(steps={"x0": 1}, free=["x0", "c0"]), at_least=0.8).points
    assert points.dtypes.equals(rows.dtypes)


def test_cancel_also_ends_the_weighing_of_outcomes():
    model, cancel = replace(demo()), threading.Event()
    advice = ee.advise_rows(model, model.data, cancel=cancel, progress=lambda _: cancel.set())
    assert advice.counts["stopped"] == len(model.data)
    assert "expected" not in advice.results
    assert len(advice.to_frame()) == len(model.data)


def test_rows_that_run_out_of_time_say_so():
    results = ee.advise_rows(MODEL, ROWS, at_least=0.8, time_limit=0).results
    expected = np.where(results["before"] >= 0.8, "already there", "out of time")
    assert results["verdict"].tolist() == expected.tolist()


@pytest.fixture
def searched(monkeypatch):
    """The starts that are searched. Its ``after`` is called at the tenth."""

    class Starts(list):
        after = staticmethod(lambda cancel: None)

    def advise(model, query, run):
        if run.options["time_limit"] == 0:  # This one only compiles.
            return real(model, query, run)
        starts.append(query.start)
        if len(starts) == 10:
            starts.after(run.options["cancel"])
        return real(model, query, run)

    starts, real = Starts(), advisers.advise
    monkeypatch.setattr(advisers, "advise", advise)
    return starts


@pytest.fixture
def ctrl_c_heard():
    """A shell makes its background jobs ignore Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c_heard")
@pytest.mark.parametrize("how", ["cancel", "ctrl-c"])
def test_an_interrupted_run_keeps_its_work_and_resumes(how, searched, tmp_path, monkeypatch):
    monkeypatch.setattr(stores, "_block_rows", lambda _: 25)
    cancel, asked = (
        threading.Event(),
        {"prices": PRICES, "threads": 1, "limits": C(free=["x0", "c0"])},
    )

    def interrupt(stopped):
        cancel.set() if how == "cancel" else os.kill(os.getpid(), signal.SIGINT)
        assert stopped.wait(30)

    searched.after = interrupt
    first = ee.advise_rows(MODEL, ROWS, cancel=cancel, checkpoint=tmp_path / "kept", **asked)
    assert first.results["status"].value_counts()[["optimal", "cancelled"]].tolist() == [9, 51]
    second = ee.advise_rows(MODEL, ROWS, checkpoint=tmp_path / "kept", **asked)
    assert len(searched) == 61
    whole = ee.advise_rows(MODEL, ROWS, **asked)
    pd.testing.assert_frame_equal(second.results, whole.results)
    pd.testing.assert_frame_equal(second.points, whole.points)
    others = ee.advise_rows(MODEL, ROWS[::-1], checkpoint=tmp_path / "kept", **asked)
    pd.testing.assert_frame_equal(others.results[::-1], whole.results)
    with pytest.raises(ee.DataError, match="another model, goal or limits"):
        ee.advise_rows(MODEL, ROWS, goal="min", checkpoint=tmp_path / "kept", **asked)


def test_advice_survives_a_checkpoint_that_stops_being_writable(tmp_path, caplog):
    def unplug(_):
        shutil.rmtree(tmp_path / "kept", ignore_errors=True)

    rows = dd.from_pandas(ROWS, npartitions=2, sort=False)
    advice = ee.advise_rows(
        MODEL, rows, at_least=0.8, checkpoint=tmp_path / "kept", progress=unplug
    )
    assert len(advice.results.compute()) == len(ROWS)
    assert "kept in memory only" in caplog.text


def test_equal_rows_are_searched_once(searched):
    ee.advise_rows(MODEL, ROWS.iloc[[0] * 8], threads=1)
    assert len(searched) == 1


def test_progress_counts_up_to_all_rows(monkeypatch):
    monkeypatch.setattr(advising, "_PROGRESS_SECONDS", 0)
    seen = []
    ee.advise_rows(MODEL, ROWS, at_least=0.8, progress=seen.append)
    done = [progress.done for progress in seen]
    assert done == sorted(done)
    assert done[0] < done[-1] == seen[0].total == len(ROWS)


@pytest.mark.parametrize("kind", ["dask", "folder"])
def test_a_streamed_table_gets_the_same_advice(kind, tmp_path):
    rows = ROWS.reset_index(drop=True).assign(note="=1+1")
    source = dd.from_pandas(rows, npartitions=11)
    if kind == "folder":
        source.to_parquet(tmp_path / "rows", write_index=False)
        source = tmp_path / "rows"
    streamed, whole = (ee.advise_rows(MODEL, table, at_least=0.8) for table in (source, rows))
    same = {"check_dtype": False, "check_categorical": False, "check_index_type": False}
    pd.testing.assert_frame_equal(streamed.results.compute(), whole.results, **same)
    pd.testing.assert_frame_equal(streamed.points.compute(), whole.points, **same)
    pd.testing.assert_frame_equal(streamed.common_changes, whole.common_changes)
    streamed.save(tmp_path / "advice.parquet", streamed.plan(5))
    saved = pd.read_parquet(tmp_path / "advice.parquet")
    pd.testing.assert_frame_equal(saved, whole.to_frame(whole.plan(5)), **same)


@pytest.mark.cluster
def test_chunks_are_dask_tasks_and_the_model_travels_once(monkeypatch):
    monkeypatch.setattr(dispatch, "SILENCE_SECONDS", 600)
    monkeypatch.setattr(sharing, "TASK_SECONDS", 0)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    model, keys = demo(), []
    rows, asked = model.data.head(12), {"limits": C(free=["cement"]), "at_least": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **loopback) as local,
        Client(local, set_as_default=False) as client,
    ):
        submit = client.submit
        monkeypatch.setattr(
            client, "submit", lambda *a, **k: keys.append(k["key"]) or submit(*a, **k)
        )
        remote = ee.advise_rows(model, rows, client=client, **asked)
    pd.testing.assert_frame_equal(remote.results, ee.advise_rows(model, rows, **asked).results)
    assert sum(key.startswith("model") for key in keys) == 1 < len(keys) - 2


def test_totals_common_changes_and_the_plan_follow_from_the_rows():
    rows = ROWS.assign(value=np.arange(1, 61))
    advice = ee.advise_rows(MODEL, rows, C(free=["x0", "c0"]), at_least=0.8, prices=PRICES)
    results = advice.results
    advised = results[results["verdict"] == "advised"]
    assert advice.counts["out of reach"]
    assert advice.totals["cost"] == pytest.approx(advised["cost"].sum())
    assert advice.totals["prediction"] == pytest.approx(advised["prediction"].mean())
    moves = (advice.points["x0"] - rows["x0"])[advised.index]
    common = advice.common_changes.set_index(["feature", "change"])
    assert common["rows"].sum() == advised["changes"].sum()
    assert common.loc["x0", "raise"].tolist() == pytest.approx(
        [(moves > 0).sum(), moves[moves > 0].mean()]
    )
    plan = advice.plan(advised["cost"].sum() / 3, worth="value")
    assert set(plan.order.index) == set(advised.index)
    np.testing.assert_allclose(
        plan.order["gain"], (advised["gain"] * rows["value"])[plan.order.index]
    )
    assert (plan.order["cost"] / plan.order["gain"]).is_monotonic_increasing
    assert plan.spent <= plan.budget < plan.spent + plan.order["cost"][~plan.order["treat"]].min()
    assert plan.curve.iloc[-1].tolist() == pytest.approx(
        [len(advised), *plan.order[["cost", "gain"]].sum()]
    )
    assert plan.gain >= plan.curve["gain"][plan.curve["spent"] <= plan.budget].max() - 1e-9
