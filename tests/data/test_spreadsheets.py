"""Written tables, read back by other libraries."""

import csv
import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ensemble_explorer import DataError
from ensemble_explorer.data import spreadsheets
from ensemble_explorer.data.spreadsheets import Sheet, save_sheets

TEXTS = ["=1+1", "+44 20", "@sum", "{=A1}", "007", "http://a.test", "<r>&</r>", "1e5", "é\n日本"]


def test_a_workbook_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    when = datetime.datetime(2024, 2, 29, 13, 5)
    odd = [2**60, 1.5, np.nan, np.inf, True, when, pd.Timestamp(when, tz="UTC"), None, pd.NA]
    table = pd.DataFrame({"=name": TEXTS, "odd": odd})
    save_sheets(tmp_path / "t.xlsx", [Sheet("One", [table[:4], table[4:]])])
    names, values = openpyxl.load_workbook(tmp_path / "t.xlsx")["One"].columns
    assert [(cell.value, cell.data_type) for cell in names] == [(t, "s") for t in ["=name", *TEXTS]]
    assert not any(cell.hyperlink for cell in names)
    written = [str(2**60), 1.5, None, "inf", True, when, "2024-02-29 13:05:00+00:00", None, None]
    assert [cell.value for cell in values[1:]] == written


def test_csv_has_one_header_and_no_formula(tmp_path):
    table = pd.DataFrame({"name": TEXTS, "n": -1})
    save_sheets(tmp_path / "t.CSV", [Sheet("One", [table[:4], table[4:]]), Sheet("Two", [table])])
    with (tmp_path / "t.CSV").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["name", "n"]
    assert rows == [[f"'{text}" if text[0] in "=+@" else text, "-1"] for text in TEXTS]


def test_parquet_takes_blocks_whose_kinds_differ(tmp_path):
    first = pd.DataFrame({"label": pd.Categorical(["a"]), "note": [None]})
    second = pd.DataFrame({"label": pd.Categorical(map(str, range(300))), "note": [1, "x"] * 150})
    save_sheets(tmp_path / "t.parquet", [Sheet("One", [first, second])])
    table = pd.read_parquet(tmp_path / "t.parquet")
    assert table["label"].tolist() == ["a", *map(str, range(300))]
    assert table["note"].fillna("").tolist() == ["", *["1", "x"] * 150]


@pytest.mark.parametrize(
    ("name", "cells", "cause"),
    [
        ("t.xlsx", [1] * 4, "holds 3 rows"),
        ("t.xlsx", ["x" * 40_000], "Row 1"),
        ("t.xls", [1], "end it"),
    ],
)
def test_what_does_not_fit_is_refused_and_the_old_file_stays(
    name, cells, cause, tmp_path, monkeypatch
):
    monkeypatch.setattr(spreadsheets, "MOST_XLSX_ROWS", 3)
    (tmp_path / name).write_text("old")
    with pytest.raises(DataError, match=cause):
        save_sheets(tmp_path / name, [Sheet("One", [pd.DataFrame({"a": cells})])])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
