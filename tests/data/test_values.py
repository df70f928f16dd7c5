import datetime

import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from ensemble_explorer.model.features import Feature

AMOUNTS = [12, 47, 33, 21, 58, 40, 19, 26, 51, 35, 44, 29]


def column(cells, separator="|"):
    return f"v{separator}other\n" + "".join(f"{cell}{separator}x\n" for cell in cells)


@pytest.mark.parametrize(
    "form",
    [
        "{} zł",
        "EUR {}",
        "{}€",
        "R$ {}",
        "₩{}",
        "kr {}",
        "{} kr.",
        "CHF {}.00",
        "{} kg",
        "{}mm",
        "{} °C",
        "{} kg/m³",
        "{} %",
        "{}円",
    ],
)
def test_a_currency_or_unit_is_dropped(read, form):
    table = read(column(map(form.format, AMOUNTS)))
    assert table.v.tolist() == AMOUNTS
    assert "was dropped" in table.attrs["notes"][0]


@pytest.mark.parametrize(
    "cells",
    [
        ["Q1", "Q2", "Q3", "Q4"],
        ["Line 1", "Line 2", "Line 7"],
        ["LOT 001", "LOT 017", "LOT 230"],
        ["2WD", "4WD", "4WD"],
        [f"{year} Q{quarter}" for year in (1998, 1999, 2000) for quarter in (1, 2, 3, 4)],
        ["10-19", "20-29", "30-39"],
        ["<=50K", ">50K"],
        ["1:5", "1:10", "1:20"],
        ["12 Main St", "7 High Rd", "130 Elm Way"],
    ],
)
def test_names_with_figures_in_them_stay_labels(read, cells):
    assert read(column(cells * 3)).v.tolist() == cells * 3


@pytest.mark.parametrize(
    "cells",
    [
        [*AMOUNTS, "tbd", "offen", "tbd"],
        [*AMOUNTS, *["<0.5"] * 20],
        [*(f"${n}" for n in AMOUNTS), *(f"€{n}" for n in AMOUNTS)],
        [*(f"{n} kg" for n in AMOUNTS), "300 g", "450 g"],
        [0.5, 1.5, 0.5, 1.5, "n.b."],
        [*(f"00:{n}:00" for n in AMOUNTS), "overnight"],
    ],
)
def test_strays_among_numbers_are_asked_about(read, cells):
    with pytest.raises(ee.ExplorerError, match=r"row \d+, column 'v'.*--missing.*--labels"):
        read(column(cells))
    assert read(column(cells), labels="v").v.tolist() == [*map(str, cells)]


@pytest.mark.parametrize(
    "cells", [["0", "1", "2", "3+"] * 9, [*range(536_365, 536_390), "C536379"]]
)
def test_numbers_that_name_things_become_labels_but_not_in_silence(read, cells):
    with pytest.warns(UserWarning, match="read as labels"):
        assert read(column(cells)).v.tolist() == [*map(str, cells)]


def test_only_a_models_own_columns_must_be_clean(read):
    text = column([*AMOUNTS, "tbd"])
    assert read(text, features=[Feature("other", levels=("x",))]).v.iloc[-1] == "tbd"
    with pytest.raises(ee.ExplorerError, match="tbd"):
        read(text, features=[Feature("v")])


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["01:25:00", "0:00:07", "36:00:00"], [5_100, 7, 129_600]),
        (["18.00.00", "09.30.00", "00.00.00"], [64_800, 34_200, 0]),
        (["6:30 pm", "12:15 AM", "7:05"], [66_600, 900, 25_500]),
        (["1:23.5", "12:03.25"], [83.5, 723.25]),
        (["1h 25min", "45 mins", "2d 1h", "PT1M30S"], [5_100, 2_700, 176_400, 90]),
        (["1 day, 2:00:00", "0 days 00:10:00", "-0:01:00"], [93_600, 600, -60]),
    ],
)
def test_durations_and_times_of_day_are_seconds(read, cells, seconds):
    assert read(column(cells)).v.tolist() == seconds


def test_a_workbooks_times_are_seconds_too(read_book):
    rows = [["v", "n"], [datetime.time(1, 25), 1], [datetime.timedelta(hours=26), 5]]
    assert read_book(rows).v.tolist() == [5_100, 93_600]


def test_a_percentage_typed_among_fractions_is_one(read_book):
    assert read_book([["v"], [0.04], ["5%"], [0.06]]).v.tolist() == [0.04, 0.05, 0.06]
    assert read_book([["v"], [4], ["5%"], [6]]).v.tolist() == [4, 5, 6]


def test_a_lone_thousands_point_is_asked_about(read):
    text = column([937, 974, "1.011"], "\t")
    with pytest.raises(ee.ExplorerError, match="--decimal"):
        read(text)
    assert read(text, decimal=",").v.max() == 1_011
    assert read(column([1, 2, "1.011"], "\t")).v.tolist() == [1, 2, 1.011]


@pytest.mark.parametrize(
    ("written", "code"), [("-999,0", -999), ("-999", "-999.0"), ("-99,90", -99.9), ("-9,9", "-9,9")]
)
def test_a_code_for_missing_matches_by_value(read, written, code):
    assert read(column(["1,5", written, "2,5"]), missing=code).v.isna().tolist() == [0, 1, 0]


def test_parquet_has_codes_too(tmp_path):
    pd.DataFrame({"v": np.float32([*AMOUNTS, -99.9, -99.9])}).to_parquet(path := tmp_path / "t.pq")
    with pytest.raises(ee.ExplorerError, match=r"--missing=-99\.9"):
        ee.read_table(path)
    assert ee.read_table(path, missing=-99.9).v.count() == len(AMOUNTS)


@pytest.mark.parametrize(
    "codes", [[-999], [9999], [-200], [888], [-99.9], [-999, -888], [998, 999]]
)
def test_an_undeclared_code_is_asked_about(read, codes):
    text = column([*AMOUNTS, *codes * 3])
    with pytest.raises(ee.ExplorerError, match=r"--missing=.*--real="):
        read(text)
    assert read(text, missing=codes).v.count() == len(AMOUNTS)
    assert read(text, real=codes).v.isin(codes).sum() == 3 * len(codes)


@pytest.mark.parametrize(
    "values",
    [
        [0, 0, 0, *(1_000 + n for n in AMOUNTS)],
        [0.001, 0.01, 0.1, 1, 10, 100] * 3,
        [-1, -1, *AMOUNTS],
        [-1, 0, 1] * 4,
        [1, 3, 7, 14, 28, 90, 365] * 2,
        [*AMOUNTS, 5_000],
    ],
)
def test_real_extremes_are_not_doubted(read, values):
    assert read(column(values)).v.tolist() == values


def test_a_code_that_the_model_splits_off_is_its_value(read):
    text = column([*AMOUNTS, -999, -999])
    assert read(text, features=[Feature("v", np.array([12.0]))]).v.min() == -999
    with pytest.raises(ee.ExplorerError, match="-999"):
        read(text, features=[Feature("v", np.array([30.0]))])


def test_na_is_a_label_among_codes(read):
    assert read(column(["NA", "EU", "APAC"] * 3)).v.notna().all()
    assert read(column(["NA", "EU", "APAC"] * 3), missing="NA").v.count() == 6
    among_words = read(column(["NA", "male", "female"] * 3))
    assert (among_words.v.count(), "--labels" in among_words.attrs["notes"][0]) == (6, True)
    assert read(column(["NA", "Europe"]), labels="v").v.tolist() == ["NA", "Europe"]


@pytest.mark.parametrize("ages", [[69, 55, 36], [68, 67, 60], [97, 52, 36, 3], [1, 0], [2, -1, -6]])
def test_two_digit_years_are_past_unless_they_run_on_from_now(read, ages):
    years = [datetime.date.today().year - age for age in ages]
    assert read(column(f"25/3/{year % 100:02}" for year in years)).v.dt.year.tolist() == years


def test_a_code_page_is_never_guessed_in_silence(read):
    content = column(["Łódź", "Poznań"]).encode("cp1250")
    with pytest.warns(UserWarning, match=r"cp1252.*£ódŸ.*--encoding"):
        assert read(content).attrs["guessed_encoding"] == "cp1252"
    assert read(content, encoding="cp1250").attrs == read(column(["Łódź"])).attrs == {}
    with pytest.raises(ee.ExplorerError, match=r"Poznañ.*Poznań.*--encoding"):
        read(content, features=[Feature("v", levels=("Łódź", "Poznań"), accepts_unseen=True)])


def test_full_width_figures_are_numbers(read):
    wide = "".join(chr(ord(sign) + 0xFEE0) for sign in "-12.5")
    assert read(column([wide, 3, 4])).v.tolist() == [-12.5, 3, 4]


def test_what_may_be_a_spreadsheets_days_is_pointed_out(read):
    assert "day numbers" in read(column(range(45_300, 45_320))).attrs["notes"][0]
