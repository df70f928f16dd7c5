import io
import json

import numpy as np
import pandas as pd
import pytest
import xgboost

from ensemble_explorer.cli import main

GRID = pd.DataFrame(np.indices((6, 6, 6)).reshape(3, -1).T, columns=["income", "debt", "age"])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Two versions with their tables, and each one's predictions on the whole grid."""
    folder, rng = tmp_path_factory.mktemp("checks"), np.random.default_rng(0)
    table = GRID.assign(score=GRID.income - GRID.debt + rng.normal(size=len(GRID)))
    table.to_csv(folder / "train.csv", index=False)
    (table + 0.25).to_csv(folder / "test.csv", index=False)
    GRID.to_csv(folder / "blank.csv", index=False)
    predictions = {}
    for name, trees in ("old", 5), ("new", 20):
        settings = {"max_depth": 3, "monotone_constraints": {"income": 1}}
        estimator = xgboost.XGBRegressor(n_estimators=trees, **settings).fit(GRID, table.score)
        estimator.save_model(folder / f"{name}.json")
        predictions[name] = estimator.predict(GRID).reshape(6, 6, 6)
    return folder, predictions


@pytest.fixture
def command(files, monkeypatch, capsys):
    monkeypatch.chdir(files[0])

    def run(text):
        code = main([*text.split(), "--data", "train.csv"])
        return code, *capsys.readouterr()

    return run


def test_exit_codes_tell_kept_from_broken_from_unproved(command, files):
    most = np.ptp(files[1]["new"], axis=2).max()
    for promise, expected, words in [
        ("--never-falls income", 0, "Promise kept"),
        ("--never-falls debt", 4, "Promise broken"),
        (f"--never-falls income --max-effect age={most + 0.01}", 0, "2 kept"),
        (f"--never-falls income --max-effect age={most - 0.01}", 4, "1 broken and 1 kept"),
        ("--against old.json --max-difference 0.01", 4, "versions differ"),
    ]:
        code, out, _ = command(f"check new.json {promise}")
        assert code == expected
        assert words in out
    code, out, _ = command("check new.json --test test.csv --json")
    assert code == 0
    assert any("216 new rows" in finding["text"] for finding in json.loads(out)["findings"])


def test_an_unproved_promise_has_its_own_code(capsys):
    asked = ["penguins", "--output", "Adelie", "--time-limit", "0", "--json"]
    main(["largest-effect", *asked, "--feature", "sex"])
    stopped = json.loads(capsys.readouterr().out)
    between = (stopped["gap"] + stopped["bound"]) / 2
    assert main(["check", *asked, "--max-effect", f"sex={between}"]) == 5
    assert json.loads(capsys.readouterr().out)["verdict"] == "unproved"


def test_each_question_has_a_command(command, files):
    old, new = files[1].values()
    effect = "largest-effect new.json --feature debt --direction fall --max-step 1 --lock age=2"
    answer = json.loads(command(f"{effect} --json")[1])
    assert answer["gap"] == pytest.approx(-np.diff(new[:, :, 2], axis=1).min(), 1e-5)
    assert "proved" in command(effect)[1]
    answer = json.loads(command("largest-difference old.json new.json --json")[1])
    assert answer["gap"] == pytest.approx(np.abs(new - old).max(), 1e-5)
    rows = pd.read_csv(io.StringIO(command("evaluate new.json --csv")[1]))
    assert rows["predicted"].to_numpy() == pytest.approx(new.ravel(), abs=1e-5)
    assert "not its error on new rows" in command("evaluate new.json")[1]
    assert json.loads(command("importance new.json --json")[1])["inputs"][-1]["feature"] == "age"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("evaluate new.json --test blank.csv", "no real outcomes"),
        ("check new.json --never-falls incme", "did you mean 'income'"),
        ("check new.json --max-effect age=much", "not a number"),
        ("largest-difference new.json", "Name two models"),
    ],
)
def test_bad_input_names_its_cause(command, text, cause):
    code, out, error = command(text)
    assert (code, out) == (2, "")
    assert cause in error
