"""Cells and layouts as they are written in other places, and by other programs."""

import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from ensemble_explorer.data import cells

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SIZES = np.random.default_rng(0).permutation(np.arange(11, 59))[:30].tolist()


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


@pytest.mark.parametrize(
    ("columns", "is_label"),
    [
        ({"region": ["Europe", "NA", "Asia"] * 9}, True),
        ({"region": ["欧洲", "NA", "亚洲"] * 9}, True),
        ({"region": ["Europe", "Asia"] * 13 + ["NA"], "x": [""] + [1] * 26}, True),
        ({"region": ["Europe", "Asia"] * 13 + ["NA"]}, False),
        ({"region": ["north", "NA", "south"] * 9}, False),
        ({"region": ["Europe", "NA", "Asia"] * 9, "tier": ["Gold", "Tin", "NA"] * 9}, False),
    ],
)
def test_na_among_names_is_settled_by_the_rest_of_the_file(read, columns, is_label):
    table = read(csv(**columns))
    assert ("NA" in {*table.region}, table.region.hasnans) == (is_label, not is_label)
    assert "'NA' in 'region'" in table.attrs["notes"][0]


def test_na_is_missing_where_numbers_have_it_too(read):
    table = read(csv(alley=["Paved", "NA", "Gravel"] * 9, front=["NA", 60, 70] * 9))
    assert table.alley.isna().sum() == 9


@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("kr {},-", lambda n: n),
        ("2h{}", lambda n: 7200 + 60 * n),
        ("{} hours, 5 minutes", lambda n: 3600 * n + 300),
        ("1H {}M 3S", lambda n: 3603 + 60 * n),
        ("PT{}.5S", lambda n: n + 0.5),
        ("1d 02:{}:00", lambda n: 93_600 + 60 * n),
        ("1.02:{}:00", lambda n: 93_600 + 60 * n),
    ],
)
def test_amounts_and_durations(read, form, value):
    assert read(csv(x=[*map(form.format, SIZES)])).x.tolist() == [*map(value, SIZES)]


@pytest.mark.parametrize("zero", [0x660, 0x966], ids=["Arabic", "Devanagari"])
def test_figures_of_other_scripts(read, zero):
    figures = {ord("0") + n: zero + n for n in range(10)}
    assert read(csv(x=[str(n).translate(figures) for n in SIZES])).x.tolist() == SIZES


@pytest.mark.parametrize("form", ["{} Std. 5 Min.", "{}分30秒", "{} Mio. €", "S/ {}.50"])
def test_amounts_that_cannot_be_read_are_pointed_out(read, form):
    text = csv(x=[*map(form.format, SIZES)])
    with pytest.warns(UserWarning, match="looks like an amount"):
        read(text)
    assert read(text, labels="x").x[0] == form.format(SIZES[0])


def test_a_word_in_most_rows_is_still_a_stray(read):
    text = csv(x=[*SIZES, *["n.b."] * 90])
    with pytest.raises(ee.ExplorerError, match="stands among numbers"):
        read(text)
    assert read(text, missing="n.b.").x.dropna().tolist() == SIZES


@pytest.mark.parametrize("code", [-99.9, 1e30, 9.96921e36])
def test_fill_values_are_asked_about(read, code):
    with pytest.raises(ee.ExplorerError, match="recurs"):
        read(csv(heat=[code, *(n - 30 for n in SIZES), code]))


def test_a_code_matches_by_value_among_labels(read):
    assert read(csv(x=["a", "-999.0", "b", "c", "d"]), missing=-999).x.isna().sum() == 1


@pytest.mark.parametrize(("name", "span"), [("Geburtstag", 36), ("day", 70)])
def test_old_peoples_years_stay_together(read, name, span):
    first = pd.Timestamp.now().year - 105
    years = [*range(first, first + span)]
    table = read(csv(**{name: [f"15.03.{year % 100:02}" for year in years]}))
    assert table[name].dt.year.tolist() == years


def test_a_title_with_more_commas_than_the_table(read):
    table = read("Report,2024,Plant 3,final,v2\nx,y\n1,2\n4,5\n7,1\n")
    assert table.to_dict("list") == {"x": [1, 4, 7], "y": [2, 5, 1]}


def test_tabs_that_line_cells_up_shift_nothing(read):
    with pytest.raises(ee.ExplorerError, match="slips into another column"):
        read("a\t\tb\tc\n1\t\t2\t3\n1000000000\t5\t6\n4\t\t5\t7\n")


def test_the_index_of_a_pandas_summary_keeps_its_name(read):
    rows = pd.DataFrame({"shop": [*"abc"] * 10, "x": SIZES, "y": SIZES[::-1]})
    summary = rows.groupby("shop").agg(["min", "max"])
    table = read(summary.to_csv())
    assert [*table] == ["shop", "x min", "x max", "y min", "y max"]
    assert (table.set_index("shop").to_numpy() == summary.to_numpy()).all()


@pytest.mark.parametrize("title", ["", "A title\n"])
def test_a_file_of_many_blocks_reads_as_a_small_one(read, monkeypatch, title):
    text = title + csv(x=SIZES * 9, y=["two\nlines", "one, two", " é "] * 90, z=SIZES[::-1] * 9)
    expected = read(text)
    monkeypatch.setattr(cells, "_BLOCK_BYTES", 500)
    monkeypatch.setattr(cells, "_ROWS_FOR_THREADS", 1)
    pd.testing.assert_frame_equal(read(text), expected)
