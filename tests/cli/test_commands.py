"""The commands, checked against XGBoost on every point of a small model."""

import io
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xgboost

from ensemble_explorer.cli import main

ROOT = Path(__file__).parents[2]
ODD = "a=b\x1bc"
GRID = pd.DataFrame(
    itertools.product(range(6), range(6), range(6), ["<=low", "mid,dle", "top"]),
    columns=["x", "y", ODD, "kind"],
).astype({"kind": "category"})


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("commands"), np.random.default_rng(0)
    table, outcomes = GRID.copy(), {}
    for name in ("gain", "cost"):
        trend = GRID.iloc[:, :3].sum(axis=1) + GRID.kind.cat.codes
        outcomes[name] = trend + 3 * rng.normal(size=len(GRID))
        rows = xgboost.DMatrix(GRID, outcomes[name], enable_categorical=True)
        booster = xgboost.train({"max_depth": 4}, rows, 10)
        booster.save_model(folder / f"{name}.json")
        table[name] = booster.predict(rows).astype(float)
    table.assign(**outcomes).to_csv(folder / "table.csv", index=False)
    return SimpleNamespace(folder=folder, table=table)


@pytest.fixture
def command(files, tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder with the models and their table."""
    monkeypatch.chdir(tmp_path)
    for path in files.folder.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())

    def run(line, *more, code=0):
        returned = main([*line.replace("MODEL", "gain.json --data table.csv").split(), *more])
        printed = capsys.readouterr()
        assert returned == code, printed
        if code != 2:
            return json.loads(printed.out) if "--json" in line else printed.out
        assert not printed.out
        assert printed.err.count("\n") == 1
        return printed.err

    return run


def changes_from(table, row):
    return (table[GRID.columns] != table.loc[row - 1, GRID.columns]).sum(axis=1)


@pytest.mark.parametrize(
    ("options", "allowed"),
    [
        ([], lambda t: t.x >= 0),
        (["--lock", "x=2", "--range", "y=1:3"], lambda t: (t.x == 2) & t.y.between(1, 3)),
        (["--range", "y=:2", "--range", "x=4:"], lambda t: (t.y <= 2) & (t.x >= 4)),
        (
            ["--lock", f"{ODD}=1", "--lock", "kind=<=low"],
            lambda t: (t[ODD] == 1) & (t.kind == "<=low"),
        ),
        (["--levels", "kind=mid,dle"], lambda t: t.kind == "mid,dle"),
        (["--levels", "kind=top, <=low"], lambda t: t.kind != "mid,dle"),
        (["--relation", "x + 2 * y <= 5"], lambda t: t.x + 2 * t.y <= 5),
        (["--set", "x=1", "--lock", "x"], lambda t: t.x == 1),
        (["--set", "x=2", "--fall-only", "x"], lambda t: t.x <= 2),
        (["--set", "y=3", "--rise-only", "y"], lambda t: t.y >= 3),
        (["--row", "200", "--max-changes", "1"], lambda t: changes_from(t, 200) <= 1),
    ],
)
def test_optimize_finds_the_best_allowed_row(command, files, options, allowed):
    rows = files.table[allowed(files.table)]
    for flag, best in [("", rows.gain.max()), ("--min", rows.gain.min())]:
        found = command(f"optimize MODEL --json {flag}", *options)
        assert found["status"] == "optimal"
        assert found["prediction"] == pytest.approx(best, rel=1e-5) == found["bound"]
        assert rows.merge(pd.DataFrame([found["point"]])).gain.item() == pytest.approx(best)


def test_one_model_is_optimised_while_another_is_bounded(command, files):
    found = command(
        "optimize cost.json MODEL --json --output gain --output-range cost=:6",
    )
    assert found["prediction"] == pytest.approx(files.table.query("cost <= 6").gain.max(), 1e-5)


def test_best_by_changes_and_alternatives_are_listed(command, files):
    found = command("optimize MODEL --json --row 1 --by-changes 2 --alternatives 2")
    best = [files.table.gain[changes_from(files.table, 1) <= n].max() for n in (1, 2)]
    assert [one["prediction"] for one in found["by_changes"]] == pytest.approx(best, rel=1e-5)
    assert found["alternatives"][0]["point"] != found["point"]


def test_a_counterfactual_has_the_fewest_changes_or_exits_with_3(command, files):
    found = command("counterfactual MODEL --json --row 1 --at-least 9 --cost x=2")
    changes = changes_from(files.table, 1)
    reached = files.table.assign(changes=changes).merge(pd.DataFrame([found["point"]]))
    assert reached.gain.item() >= 9
    assert reached.changes.item() == changes[files.table.gain >= 9].min()
    missed = command("counterfactual MODEL --json --at-most -50", code=3)
    assert missed["status"] == "infeasible"
    assert missed["prediction"] == pytest.approx(files.table.gain.min(), rel=1e-5)


def test_a_missing_value_is_locked_by_name_and_printed_as_null(command):
    assert command("optimize MODEL --json --lock x=missing")["point"]["x"] is None


def test_a_demo_is_a_model_and_percentages_are_probabilities(command):
    found = command("counterfactual penguins --json --output Gentoo --at-least 90%")
    assert 0.9 <= found["prediction"] <= 1


def test_answers_are_added_to_a_scenario_file_and_used_from_it(command):
    first = command("optimize MODEL --json --lock x=1 --save-scenario plans.json")
    command("optimize MODEL --lock x=2 --save-scenario plans.json")
    again = command("optimize MODEL --json --scenario plans.json --scenario-name Highest")
    assert again["point"] == first["point"]
    assert "Highest (2)" in command("compare MODEL --scenario plans.json")
    assert "Highest (2)" in command("compare MODEL --scenario plans.json --csv")
    command("report MODEL --scenario plans.json --max-rules 3")
    assert "Highest (2)" in Path("report.html").read_text(encoding="utf-8")
    assert "exists" in command("report MODEL", code=2)


def test_contributions_lead_from_one_row_to_another(command, files):
    facts = command("explain MODEL --json --row 300 --against 2")
    assert facts["baseline"] == pytest.approx(files.table.gain[1], rel=1e-5)
    total = facts["baseline"] + sum(facts["contributions"].values())
    assert total == pytest.approx(files.table.gain[299], rel=1e-5) == facts["prediction"]
    assert facts["similar_rows"][0] == 300


def test_dependence_is_csv(command, files):
    table = pd.read_csv(io.StringIO(command("dependence MODEL --partial")))
    averages = files.table.groupby("kind", observed=True).gain.mean()
    found = table[table.feature == "kind"].set_index("value").prediction
    assert list(found[list(averages.index)]) == pytest.approx(list(averages), rel=1e-5)
    assert "x_low" in command("dependence MODEL --pair x y")


def test_rules_come_as_sentences_csv_or_json(command):
    assert "x" in command("rules MODEL --max-rules 5")
    command("rules MODEL --max-rules 5 --out rules.csv")
    assert Path("rules.csv").read_bytes().decode() == command("rules MODEL --max-rules 5 --csv")
    sizes = [
        len(command(f"rules MODEL --json {n}")["rules"]) for n in ("", "--impact .05", "--all")
    ]
    assert sizes[0] <= 25 < sizes[1] < sizes[2]


def test_a_trained_model_reopens_with_its_table(command):
    assert "serve table.json --data table.csv" in command("train table.csv --target gain")
    assert command("optimize table.json --data table.csv --json")["status"] == "optimal"
    assert "exists" in command("train --data table.csv --target cost", code=2)


@pytest.mark.parametrize("line", ["optimize MODEL --row 1", "rules MODEL --all", "explain MODEL"])
def test_control_characters_in_names_never_reach_the_terminal(command, line):
    printed = command(line)
    assert "\x1b" not in printed
    assert "a=b\\x1b" in printed


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("optimise MODEL", "invalid choice"),
        ("optimize", "MODEL"),
        ("optimize absent.json", "absent.json"),
        ("optimize table.csv", "table.csv"),
        ("optimize gain.json --data absent.csv", "absent.csv"),
        ("optimize concrete --data table.csv", "cement"),
        ("optimize MODEL --lock kinds=top", "did you mean 'kind'"),
        ("optimize MODEL --lock x=abc", "needs a number"),
        ("optimize MODEL --lock kind=topp", "did you mean 'top'"),
        ("optimize MODEL --lock x=1 --lock x=2", "both '1' and '2'"),
        ("optimize MODEL --lock x=1 --range x=2:3", "locked at 1"),
        ("optimize MODEL --range x", "no value"),
        ("optimize MODEL --range x=1-3", "LOW:HIGH"),
        ("optimize MODEL --range x=3:1", "lower end first"),
        ("optimize MODEL --range x=1,5:3", "not a number"),
        ("optimize MODEL --relation x*y<=3", "by numbers only"),
        ("optimize MODEL --row 9999", "from 1 to 648"),
        ("optimize MODEL --time-limit -1", "limit"),
        ("optimize MODEL --time-limit nan", "limit"),
        ("optimize MODEL --threads 0", "--threads"),
        ("optimize MODEL --checkpoint table.csv", "not a checkpoint"),
        ("optimize MODEL --save-scenario gain.json", "gain.json"),
        ("optimize MODEL --scheduler nonsense://", "No Dask scheduler"),
        ("optimize penguins", "'Adelie'"),
        ("optimize gain.json --realistic", "data"),
        ("counterfactual MODEL", "--at-least"),
        ("counterfactual MODEL --at-least lots", "not a number"),
        ("rules MODEL --out ./gain.json", "is an input"),
        ("rules MODEL --all --entropy 0.1", "--all"),
        ("train table.csv --target gian", "did you mean 'gain'"),
        ("demo concret", "did you mean 'concrete'"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(command, files, line, cause):
    assert cause in command(line, code=2)
    kept = {path.name: path.read_bytes() for path in Path().iterdir()}
    assert kept == {path.name: path.read_bytes() for path in files.folder.iterdir()}


@pytest.mark.parametrize("wish", ["--at-most 6", "--at-least 7 --at-most 8 --price x,y=2"])
def test_a_saved_target_runs_again_from_the_file_alone(command, wish):
    first = command(f"counterfactual MODEL --row 600 {wish} --save-scenario s.json --json")
    again = command("counterfactual MODEL --scenario s.json --json")
    assert first["changes"] and first | {"seconds": 0} == again | {"seconds": 0}


def test_the_cheapest_setting_in_steps_is_that_of_the_table(command, files):
    line = "optimize MODEL --min --objective cost=2*x+y --at-least 14 --step x,y=2 --row 1 --json"
    table = files.table.query("gain >= 14 and x % 2 == 0 and y % 2 == 0")
    assert command(line)["objective"] == (2 * table.x + table.y).min()


def test_a_trade_off_lists_the_best_for_each_budget(command, files):
    front = pd.read_csv(io.StringIO(command("trade-off MODEL --min x+y --max gain --csv")))
    best = files.table.groupby(files.table.x + files.table.y).gain.max().cummax().drop_duplicates()
    assert front["x+y"].tolist() == best.index.tolist()
    assert front["gain"].tolist() == pytest.approx(best.tolist())


def test_a_spread_gives_the_extremes_of_the_neighbouring_rows(command, files):
    seen = command("spread MODEL --row 1 --set x=2 --tolerance x=1 --json")
    rows = files.table[
        (changes_from(files.table.assign(x=0), 1) == 0) & files.table.x.between(1, 3)
    ]
    assert [seen["low"], seen["high"]] == pytest.approx([rows.gain.min(), rows.gain.max()])


def test_a_recommendation_expects_what_estimate_gives_there(command):
    found = command("recommend concrete --lock age=28 --save-scenario s.json --json")
    there = command("estimate concrete --scenario s.json --json")
    assert there["low"] < found["expected"]["value"] < there["high"]


def test_ctrl_c_prints_the_best_so_far_and_leaves_a_checkpoint(tmp_path):
    rng = np.random.default_rng(0)
    noise = xgboost.DMatrix(rng.random((1000, 40)), rng.random(1000))
    xgboost.train({"eta": 0.02, "max_bin": 16}, noise, 300).save_model(tmp_path / "hard.ubj")
    checkpoint = tmp_path / "search.npz"
    line = ["optimize", tmp_path / "hard.ubj", "--json", "--checkpoint", checkpoint]
    with subprocess.Popen(
        [sys.executable, "-m", "ensemble_explorer", *line, "--time-limit", "120"],
        stdout=subprocess.PIPE,
        cwd=ROOT,
        # A shell makes its background jobs, and so their children, ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not checkpoint.exists() and process.poll() is None:
            time.sleep(0.05)
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        found = json.loads(process.communicate()[0])
    assert process.returncode == 130
    assert found["status"] == "cancelled"
    # On a busy machine the signal may come before the first bound does.
    assert (found["bound"] or np.inf) > found["prediction"] > 0.5


def test_a_reader_that_leaves_early_and_an_ascii_terminal_cause_no_traceback():
    line = [sys.executable, "-m", "ensemble_explorer", "explain", "concrete"]
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(line, stdout=writer, stderr=subprocess.PIPE, cwd=ROOT, env=environment)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
