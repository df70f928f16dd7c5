"""The commands for whole tables, checked against LightGBM."""

import json
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest

from ensemble_explorer.cli import main

STORED = Path(__file__).parents[1] / "search" / "fixtures" / "release-0.1"
INPUTS = pd.read_csv(STORED / "rows.csv").head(20)
OTHERS = {"id": [f"{n:04}" for n in range(20)], "Cost": "=1+1", "phone": "+4420", "region": "NA"}
TABLE = pd.DataFrame(OTHERS).join(INPUTS).assign(value=np.arange(1, 21))


def predict(rows):
    rows = rows[list(INPUTS)].astype({"a": float, "g": pd.CategoricalDtype(list("xyz"))})
    return lightgbm.Booster(model_file=STORED / "one.txt").predict(rows)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("rows.csv", index=False)

    def run(name, options, code=0):
        assert main([name, str(STORED / "one.txt"), *options.split()]) == code
        printed = capsys.readouterr()
        return printed.err if code else printed.out

    return run


def test_a_priced_call_list_keeps_the_table_and_the_budget(command):
    limits = "--free a,g --relative a=-20%:+3 --price a=1 --price g=2"
    text = command(
        "advise", f"--rows rows.csv --at-least 1 {limits} --budget 5 --worth value -o o.xlsx"
    )
    sheets = pd.read_excel(
        "o.xlsx", None, dtype=object, keep_default_na=False, na_values="", engine="openpyxl"
    )
    sheet = sheets["Advice"]
    assert sheet[list(TABLE)].to_numpy().tolist() == TABLE.to_numpy().tolist()
    advised = sheet.assign(
        **{n: sheet[f"Advised {n}"].fillna(sheet[n]) for n in "ag"}
    ).infer_objects()
    np.testing.assert_allclose(advised["Predicted with advice"], predict(advised))
    assert advised["a"].between(0.8 * TABLE["a"] - 1e-9, TABLE["a"] + 3 + 1e-9).all()
    assert ((predict(advised) >= 1) == (sheet["Verdict"] != "out of reach")).all()
    cost = (advised["a"] - TABLE["a"]).abs() + 2 * (advised["g"] != TABLE["g"])
    np.testing.assert_allclose(advised["Cost (2)"], cost, atol=1e-9)
    calls = sheets["To treat"]
    assert 0 < calls["Cost (2)"].sum() <= 5
    assert calls["id"].tolist() == advised[advised["Treat"]].sort_values("Priority")["id"].tolist()
    assert f"Treating the best {len(calls)} of" in text


def test_a_word_among_decimal_commas_spoils_one_row(command):
    TABLE.to_csv("comma.csv", sep=";", decimal=",", index=False)
    lines = Path("comma.csv").read_text().splitlines()
    cells = lines[3].split(";")
    lines[3] = ";".join([*cells[:4], "ask Sam", *cells[5:]])
    Path("comma.csv").write_text("\n".join(lines))
    command("advise", "--rows comma.csv --at-least 1 -o o.parquet")
    sheet = pd.read_parquet("o.parquet")
    assert (sheet.loc[2, "Verdict"], sheet.loc[2, "a"]) == ("unreadable", "ask Sam")
    np.testing.assert_allclose(sheet["Predicted now"].drop(2), np.delete(predict(TABLE), 2))


def test_a_label_in_another_case_is_the_models_and_an_unknown_one_is_noted(command):
    TABLE.assign(g=["new", *TABLE["g"][1:].str.upper()]).to_csv("loud.csv", index=False)
    command("advise", "--rows loud.csv --at-least 1 -o o.csv")
    sheet = pd.read_csv("o.csv")
    np.testing.assert_allclose(sheet["Predicted now"][1:], predict(TABLE)[1:])
    assert sheet["Note"].dropna().tolist() == ["The model never saw 'new' as g."]


def test_a_lock_keeps_each_rows_own_value_unless_it_names_one(command):
    TABLE.to_parquet("rows.parquet")
    command("advise", "--rows rows.parquet --max --lock a,b,c,d --lock f=3 -o o.csv")
    sheet = pd.read_csv("o.csv")
    assert [name for name in sheet if name.startswith("Advised")] == [f"Advised {n}" for n in "efg"]
    assert (sheet["Advised f"].fillna(sheet["f"]) == 3).all()


def test_a_policy_is_the_best_of_all_settings(command):
    found = json.loads(
        command("policy", "--rows rows.csv --min --free f,g --range f=0:8 --json -o o.csv")
    )
    means = [predict(TABLE.assign(f=f, g=g)).mean() for f in range(9) for g in "xyz"]
    assert (found["status"], found["prediction"]) == ("optimal", pytest.approx(min(means)))
    effects = pd.read_csv("o.csv")["Predicted with policy"]
    np.testing.assert_allclose(effects, predict(TABLE.assign(**found["point"])))
    assert "A setting for each g (3 groups)" in command("policy", "--rows rows.csv --free f --by g")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("advise", "--at-least 1", "--rows"),
        ("advise", "--rows rows.csv -o rows.csv", "is an input"),
        ("advise", "--rows rows.csv -o o.txt", ".xlsx, .csv or .parquet"),
        ("advise", "--rows rows.csv -o absent/o.csv", "Cannot write"),
        ("advise", "--rows rows.csv --worth spend", "no column 'spend'"),
        ("advise", "--rows rows.csv --budget=-1", "from 0 up"),
        ("advise", "--rows rows.csv --relative a=5", "LOW:HIGH"),
        ("advise", "--rows .", "as Parquet"),
        ("policy", "--rows rows.csv --price a=1", "leave out"),
    ],
)
def test_a_mistake_is_named_before_any_search(command, name, options, cause):
    assert cause in command(name, options, code=2)
