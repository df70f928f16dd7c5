import json
import shlex

import numpy as np
import pandas as pd
import pytest
import xgboost

import ensemble_explorer as ee
from ensemble_explorer.cli import main
from ensemble_explorer.model.outcomes import outcomes_of
from ensemble_explorer.training.folds import honest_folds
from ensemble_explorer.training.leaks import find_leaks
from ensemble_explorer.training.outcomes import default_target


def inputs(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.uniform(1, 9, (rows, 3)).round(2), columns=[*"abc"]), rng


@pytest.mark.parametrize("unit", [1e-4, 1, 1e6])
def test_amounts_are_never_predicted_below_zero(unit):
    table, rng = inputs(150)
    model = ee.train(table.assign(y=rng.poisson(table.a * table.b**2 / 20) * unit), "y")
    assert ee.optimize(model, goal="min").prediction >= 0
    assert model.output_info[0].held_out.r2 > 0.65


@pytest.mark.parametrize("offset", [-5, 500])
def test_other_numbers_stay_a_plain_sum(offset):
    table, _ = inputs(60)
    assert ee.train(table.assign(y=table.a + offset), "y").output_info[0].link == "identity"


def test_splits_lie_in_the_middle_of_gaps():
    table, rng = inputs(80)
    table = table.assign(a=rng.choice([3.5, 7, 8], 80), b=rng.random(80) < 0.5)
    model = ee.train(table.assign(y=table.a + table.b - 6), "y")
    assert model.feature("a").cuts == pytest.approx([5.25, 7.5])
    assert model.feature("b").cuts == pytest.approx([0.5])


def test_a_declared_direction_holds_everywhere():
    table, rng = inputs(120)
    noisy = table.assign(y=table.a - table.b + rng.normal(0, 3, 120), z=table.a * -1 + table.c)
    model = ee.train(noisy, ["y", "z"], raises="a=y", lowers=["b=y", "a=z"])
    sweep = np.linspace(0, 10, 200)
    for start in table.head(10).to_dict("records"):
        along_a, along_b = (model.predict(pd.DataFrame(start | {n: sweep})) for n in "ab")
        assert np.diff([along_a[:, 0], -along_a[:, 1], -along_b[:, 0]]).min() >= -1e-9
        assert along_a[-1, 0] > along_a[0, 0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"raises": "a", "lowers": "a"}, "both raise and lower"),
        ({"raises": "kind"}, "numeric inputs"),
        ({"lowers": "aa"}, "did you mean 'a'"),
        ({"raises": "a=b"}, "not a target"),
        ({"raises": "a", "target": "kind"}, "more than two classes"),
        ({"target": []}, "nothing to predict"),
        ({"time": "kind"}, "cannot order"),
    ],
)
def test_impossible_wishes_say_why(options, cause):
    table, rng = inputs(40)
    with pytest.raises(ee.ExplorerError, match=cause):
        ee.train(table.assign(kind=rng.choice([*"xyz"], 40)), **{"target": "c"} | options)


def test_several_targets_of_any_kind_reopen_from_one_file(tmp_path):
    table, rng = inputs(100)
    table["count"] = rng.poisson(table.a**2).astype(float)
    table["gain"] = (table.b - table.a + rng.normal(0, 0.2, 100)).where(table.index > 4)
    table["ok"] = np.where(table.b + rng.normal(0, 1, 100) > 5, "yes", "no")
    table["grade"] = pd.cut(table.c + rng.normal(0, 0.3, 100), 3, labels=[*"xyz"]).astype(str)
    targets = ["count", "gain", "ok", "grade"]
    ee.train(table, targets, save=tmp_path / "all.ubj")
    model = ee.load(tmp_path / "all.ubj", table)
    assert model.names == ("a", "b", "c")
    assert model.outputs == ("count", "gain", "ok", "grade: x", "grade: y", "grade: z")
    alone = [ee.train(table[[*"abc", name]], name) for name in targets]
    expected = np.column_stack([one.predict(table) for one in alone])
    assert model.predict(table) == pytest.approx(expected, rel=1e-4, abs=1e-5)
    assert model.output_info[1].held_out == alone[1].output_info[0].held_out
    assert outcomes_of(model, 2).tolist() == (table.ok == "yes").tolist()


def test_the_command_trains_several_targets_and_keeps_its_reading_options(tmp_path, capsys):
    table, rng = inputs(60)
    table = table.assign(y=rng.poisson(table.a), z=rng.poisson(table.b))
    table.assign(c=table.c.mask(table.index < 5, -999)).to_csv(
        rows := tmp_path / "t.csv", sep="\t", index=False
    )
    path = tmp_path / "m.json"
    reading = ["--separator=tab", "--missing=-999", "--month-first"]
    wishes = ["--target", "y", "--target", "z", "--raises", "a=y"]
    assert main(["train", str(rows), *wishes, *reading, "-o", str(path)]) == 0
    assert {*shlex.split(capsys.readouterr().out.splitlines()[-1])} >= {*reading}
    theirs = xgboost.Booster(model_file=path).inplace_predict(table[[*"abc"]])
    assert ee.load(path).predict(table) == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize("damage", [{"link": "cube"}, {"held_out": {"r2": 1}}, {"classes": 3}])
def test_a_damaged_recipe_is_refused(tmp_path, damage):
    ee.train(inputs(20)[0], "a", save=tmp_path / "m.json")
    booster = xgboost.Booster(model_file=tmp_path / "m.json")
    recipe = json.loads(booster.attr("ensemble_explorer"))
    recipe["targets"][0] |= damage
    booster.set_attr(ensemble_explorer=json.dumps(recipe))
    with pytest.raises(ee.ExplorerError, match="train it again"):
        ee.load(booster)


def designs(count, seed):
    """Each mixture has a quirk of its own, and is tested at four ages."""
    mixes, rng = inputs(count, seed)
    table = mixes.assign(y=mixes.a + rng.normal(0, 2, count)).merge(
        pd.DataFrame({"age": [1, 7, 28, 90]}), how="cross"
    )
    return table.assign(y=table.y + np.log(table.age) + rng.normal(0, 0.1, len(table)) - 5)


def days(count):
    table, rng = inputs(count)
    drift = np.linspace(0, 12, count)
    table["y"] = table.a + drift + rng.normal(0, 0.3, count) - 9
    return table.assign(day=pd.date_range("2022-01-01", periods=count))


def test_the_stated_error_holds_for_new_designs():
    model, new = ee.train(designs(60, 0).sample(frac=1, random_state=0), "y"), designs(200, 1)
    record = model.output_info[0].held_out
    assert record.scheme == "designs"
    assert record.mae == pytest.approx(np.abs(model.predict(new) - new.y).mean(), rel=0.25)


def test_the_stated_error_holds_for_later_days():
    table = days(660)
    model, later = ee.train(table[:600], "y"), table[600:]
    record = model.output_info[0].held_out
    assert (record.scheme, "later dates" in model.notes[1]) == ("time", True)
    assert record.mae > 0.8 * np.abs(model.predict(later) - later.y).mean()


def unrelated():
    table, rng = inputs(400)
    return table.assign(y=table.a + rng.normal(0, 1, 400))


TABLES = {
    "unrelated": (unrelated, "random"),
    "sorted by an input": (lambda: unrelated().sort_values("a"), "random"),
    "sorted by the outcome": (lambda: unrelated().sort_values("y"), "random"),
    "few possible rows": (lambda: unrelated().pipe(lambda t: (t // 4).assign(y=t.y)), "random"),
    "dates that say nothing": (lambda: unrelated().assign(day=days(400).day), "random"),
    "replicates": (lambda: designs(30, 0).drop(columns="age"), "designs"),
    "shuffled days": (lambda: days(300).sample(frac=1, random_state=0), "time"),
    "a log without dates": (lambda: days(300).drop(columns="day"), "runs"),
}


@pytest.mark.parametrize("form", TABLES)
def test_folds_follow_how_the_rows_came_about(form):
    table, scheme = TABLES[form][0](), TABLES[form][1]
    folds = honest_folds(table, [*"abc"], table.y.to_numpy())
    assert (folds.scheme, len(folds.splits)) == (scheme, 5)
    for learning, testing in folds.splits:
        assert not {*folds.group[learning]} & {*folds.group[testing]}
        assert scheme != "time" or table.day.iloc[learning].max() < table.day.iloc[testing].min()


def test_groups_and_time_can_be_named():
    table = unrelated().head(60).assign(batch=np.arange(60) // 5, week=np.arange(60) // 4)
    grouped, timed = ee.train(table, "y", group="batch"), ee.train(table, "y", time="week")
    assert [m.output_info[0].held_out.scheme for m in (grouped, timed)] == ["designs", "time"]
    assert "batch" not in grouped.names


@pytest.mark.parametrize(
    ("formula", "leaks"),
    [
        (lambda t: {"made": t.y * t.a}, {"made"}),
        (
            lambda t: {"made": (t.y * t.a * 10).round(), "pounds": t.y * t.a * 2.2},
            {"made", "pounds"},
        ),
        (lambda t: {"made": (t.y * t.a * t.b).mask(t.index % 3 == 0)}, {"made"}),
        (
            lambda t: {"weight": (t.y * (t.a / 9 + 1) ** 2).round(2), "height": t.a / 9 + 1},
            {"weight"},
        ),
        (lambda t: {"gross": (t.y + t.a + 5).round(1)}, {"gross", "a"}),
        (lambda t: {"related": t.y * t.a * np.exp(np.sin(t.index) / 10)}, set()),
    ],
)
def test_a_leak_through_a_formula_is_found(formula, leaks):
    table, rng = inputs(500)
    table["y"] = (table.c + rng.uniform(1, 20, 500)).round(2)
    table = table.assign(**formula(table))
    assert find_leaks(dict(table.drop(columns="y").items()), table.y, {}).keys() == leaks


def test_a_leak_may_run_through_another_target():
    table, rng = inputs(100)
    table = table.assign(y=table.a + rng.random(100), z=table.b + rng.random(100))
    assert "both" not in ee.train(table.assign(both=table.y + table.z), ["y", "z"]).names


def test_labels_that_differ_only_in_case_or_spaces_are_pointed_out():
    table, rng = inputs(40)
    model = ee.train(table.assign(site=rng.choice(["North", "north ", "South"], 40)), "a")
    assert "“North” and “north ”" in " ".join(model.notes)


def test_the_default_target_is_never_free_text():
    table, rng = inputs(60)
    remarks = ["all went well this time", "the pump was late again", "see the log of the shift"]
    table = table.assign(
        ok=rng.choice(["yes", "no"], 60),
        order_id=np.arange(60) * 7,
        day=days(60).day,
        remark=rng.choice(remarks, 60),
        note=["late", "wet", "late", *[None] * 57],
        comment=[f"remark {n}" for n in range(60)],
    )
    assert (default_target(table), default_target(table[["comment"]])) == ("ok", None)
