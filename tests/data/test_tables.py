import datetime
import decimal
import gzip

import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from ensemble_explorer.data import cells
from ensemble_explorer.model.features import Feature

CLEAN = """\
day,city,temp,sales
2024-01-02,São Paulo,27.3,1234.5
2024-01-15,Köln,-3.25,25461
2024-02-03,Köln,,987
2024-03-28,New York,12,1500000.75
2024-11-05,São Paulo,0.5,45
2024-12-31,New York,8,3000
"""
EXPECTED = pd.DataFrame(
    {
        "day": pd.to_datetime(
            ["2024-01-02", "2024-01-15", "2024-02-03", "2024-03-28", "2024-11-05", "2024-12-31"]
        ),
        "city": ["São Paulo", "Köln", "Köln", "New York", "São Paulo", "New York"],
        "temp": [27.3, -3.25, np.nan, 12, 0.5, 8],
        "sales": [1234.5, 25461, 987, 1500000.75, 45, 3000],
    }
)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


pytestmark = pytest.mark.filterwarnings("ignore:.*(not Unicode|read as labels)")


def assert_same(table, expected=EXPECTED):
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, check_exact=True)


def quoted(line):
    return '"' + line.rstrip().replace('"', '""') + '"\n'


SAVED = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("25461", "25.461").replace("1500000", "1.500.000"),
    "thousands spaces": GERMAN.replace("1234", "1\xa0234").replace("25461", "25 461"),
    "thousands commas": CLEAN.replace("25461", '"25,461"').replace("1500000.75", '"15,00,000.75"'),
    "quoted decimal commas": EXPECTED.to_csv(index=False, decimal=","),
    "currency": CLEAN.replace("25461", "$25461").replace(",45\n", ",$ 45\n"),
    "accountants' minus": CLEAN.replace("-3.25", "(3.25)"),
    "typographic minus": CLEAN.replace("-3.25", "−3.25"),
    "trailing minus": CLEAN.replace("-3.25", "3.25-"),
    "bom": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "title": "Sales, by day\n\n" + GERMAN,
    "title from a spreadsheet": "Sales,,,\nExported,today,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "group names": "Where,,What,\n" + CLEAN,
    "units": HEADER + ",,°C,litres\n" + BODY,
    "empty rows": HEADER + "\n" + BODY.replace("\n", "\n   \n", 1) + ",,,\n,,,\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "totals and source": CLEAN + "Total,,44.55,1530728.25\n\nSource: the shop\n",
    "joined files": HEADER + "".join(ROWS[:3]) + HEADER + "".join(ROWS[3:]),
    "stray spaces": CLEAN.replace(",", " , "),
    "space before quotes": CLEAN.replace("Köln", ' "Köln"'),
    "rows quoted whole": HEADER + "".join(map(quoted, ROWS)),
    "all lines quoted whole": "".join(map(quoted, [HEADER, *ROWS])),
    **{
        f"missing as {marker!r}": CLEAN.replace(",,987", f",{marker},987")
        for marker in ("?", "NA", " ", "#DIV/0!", "-", "unknown")
    },
    **{
        f"dates as {spelling}": EXPECTED.to_csv(index=False, date_format=spelling)
        for spelling in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%Y/%m/%d")
    },
    "dates with a zone": EXPECTED.to_csv(index=False, date_format="%Y-%m-%dT%H:%M:%S+02:00"),
    "dates in two spellings": CLEAN.replace("2024-01-15", "15/01/2024"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    assert_same(read(SAVED[form]))


def test_a_file_has_one_decimal_mark(read):
    assert read('t,litres\n"27,3",25.461\n28,9.500\n').litres[0] == 25461
    assert read("t;litres\n27.3;25.461\n28;9.500\n").litres[0] == 25.461


def test_the_decimal_mark_may_show_only_far_down(read):
    table = read("a;b\n" + "1.250;3\n" * 5_000 + "2.500;0,5\n")
    assert (table.a.sum(), table.b.iloc[-1]) == (5_000 * 1250 + 2500, 0.5)


def test_an_accent_may_come_only_far_down(read):
    text = "city,n\n" + "Bonn,1\n" * 40_000 + "Köln,2\n"
    assert {read(text.encode(code)).city.iloc[-1] for code in ("utf-8", "cp1252")} == {"Köln"}


@pytest.mark.parametrize(
    ("content", "hint", "options", "first"),
    [
        ("a;b\n1.234;5\n2.500;6\n", "--decimal", {"decimal": ","}, 1234),
        ("a;b\n1,234;5\n2,500;6\n", "--decimal", {"decimal": ","}, 1.234),
        ("a;b\n1,5;1.2\n2,5;1.10\n", "decimal comma", {"decimal": ","}, 1.5),
        ("a,b\n01/02/2024,5\n03/04/2024,6\n", "--day-first", {"day_first": True}, "2024-02-01"),
        ("1.5,2,x\n3,4,y\n", "--header 0", {"header": 0}, 1.5),
        ("land,2019,2020\nPeru,4,5\nChad,6,7\n", "--header 1", {"header": 1}, "Peru"),
        ("a,b\n" + "".join(f"{n},1\n" for n in "9x2345"), "'x' .row 3", {"missing": "x"}, 9),
        ("kg, net;m, net\n1,5;2,5\n3,5;4,5\n", "--separator", {"separator": ";"}, 1.5),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, content, hint, options, first):
    with pytest.raises(ee.ExplorerError, match=hint):
        read(content)
    assert str(read(content, **options).iat[0, 0]).startswith(str(first))


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "t.csv", "empty"),
        (HEADER, "t.csv", "no rows"),
        (CLEAN.replace("New York,12", "York, New,12"), "t.csv", "row 5 has 5 cells"),
        ("a,b\nr1,1,2\nr2,3,4\n", "t.csv", "row 2 has 3 cells"),
        (CLEAN.replace("New York,12", '"New York,12'), "t.csv", "quotes"),
        ('n,text\n1,a\n2,"b\n3,c\n4,d\n', "t.csv", "quotes"),
        (CLEAN.replace("2024-02-03", "2024-02-31"), "t.csv", "'2024-02-31' .row 4"),
        (bytes(range(256)) * 9, "t.csv", "not text"),
        (b"PK\x03\x04 cut short", "t.xlsx", "workbook"),
        (b"PAR1 cut short", "t.parquet", "Parquet"),
    ],
)
def test_a_damaged_file_gets_one_line_with_the_cause(read, content, name, cause):
    with pytest.raises(ee.ExplorerError, match=cause) as error:
        read(content, name)
    assert name in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("name", ["absent.csv", "absent.xlsx", "absent.parquet", "."])
def test_a_path_that_is_no_file_is_named(tmp_path, name):
    with pytest.raises(ee.ExplorerError, match="Cannot open"):
        ee.read_table(tmp_path / name)


def test_labels_stay_labels(read):
    table = read(
        "doors,pool,version,ok\n2,None,1.2.10,TRUE\n4,-,1.3.0,false\n5more,Big,2.0.1,True\n"
    )
    assert table.iloc[:2].to_numpy().tolist() == [
        ["2", "None", "1.2.10", True],
        ["4", "-", "1.3.0", False],
    ]


def test_rows_with_few_values_are_neither_units_nor_remarks(read):
    table = read("name,a,b\nAnn,NA,?\nBob,1,2\nCy,3,4\nDi,,\n")
    assert table.name.tolist() == ["Ann", "Bob", "Cy", "Di"]


def test_a_title_may_be_as_wide_as_the_table(read):
    assert read("Sales, north\n\nx,y\n1,2\n3,4\n").to_dict("list") == {"x": [1, 3], "y": [2, 4]}


def test_short_rows_and_odd_names_read_as_in_pandas(read, tmp_path):
    table = read(",a,a,b\n0,1,2\n1,3,4,5\n2,6\n")
    assert_same(table, pd.read_csv(tmp_path / "table.csv"))


@pytest.mark.parametrize("written", ["20240131", "45322"])
def test_a_column_called_date_may_hold_figures(read, written):
    table = read(f"order date,n\n{written},{written}\n,1\n")
    assert table.iloc[0].tolist() == [pd.Timestamp("2024-01-31"), int(written)]


def test_a_models_spelling_of_names_and_labels_wins(read):
    features = [
        Feature("zip_code", levels=("01234", "99999")),
        Feature("job", levels=(" ?", " Private")),
        Feature("pool", levels=("Big",)),
    ]
    table = read("Zip Code,job,pool\n01234,?,None\n99999,Private,Big\n", features=features)
    assert table.fillna("missing").to_dict("list") == {
        "zip_code": ["01234", "99999"],
        "job": [" ?", " Private"],
        "pool": ["missing", "Big"],
    }


def test_other_scripts(read):
    russian = "город;цена\n" + "Пермь;2\n"
    with pytest.warns(UserWarning, match="--encoding"):
        read(russian.encode("cp1251"))
    assert read(russian.encode("cp1251"), encoding="cp1251").iat[0, 0] == "Пермь"
    assert read("都市,n\n東京,2\n".encode("cp932"), encoding="shift_jis").iat[0, 0] == "東京"


def test_a_workbook_with_a_cover_sheet_a_title_and_numbers_as_text(tmp_path):
    path = tmp_path / "book.xlsx"
    typed = EXPECTED.assign(temp=["27,3", -3.25, "?", 12, "0,5", 8])
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="Cover", header=False, index=False)
        typed.to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)
        book.sheets["Data"]["B1"] = "Sales"
    assert_same(ee.read_table(path))


def test_equal_sheets_need_a_choice(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        EXPECTED.assign(temp=1).to_excel(book, sheet_name="2023", index=False)
        EXPECTED.to_excel(book, sheet_name="2024", index=False)
    with pytest.raises(ee.ExplorerError, match="--sheet"):
        ee.read_table(path)
    assert_same(ee.read_table(path, sheet="2024"))


def test_parquet_keeps_its_index_dates_and_decimals(tmp_path):
    stored = pd.DataFrame(
        {"day": [datetime.date(2024, 1, 2)], "price": [decimal.Decimal("1.25")], "id": ["a"]}
    )
    stored.set_index("id").to_parquet(tmp_path / "t.parquet")
    assert ee.read_table(tmp_path / "t.parquet").to_dict("list") == {
        "id": ["a"],
        "day": [pd.Timestamp("2024-01-02")],
        "price": [1.25],
    }


def test_limits_apply_to_the_unpacked_size_and_the_width(read, monkeypatch):
    assert_same(read(gzip.compress(CLEAN.encode()), "t.csv.gz"))
    with pytest.raises(ee.ExplorerError, match="limit"):
        read("a," * (cells.MAX_COLUMNS + 1) + "\n" + "1," * (cells.MAX_COLUMNS + 1))
    monkeypatch.setattr(cells, "MAX_BYTES", 1_000)
    with pytest.raises(ee.ExplorerError, match="limit"):
        read(gzip.compress((CLEAN * 100).encode()), "t.csv.gz")


@pytest.mark.parametrize("seed", range(40))
def test_random_tables_survive_random_ways_of_saving(read, seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(8, 90)
    table = pd.DataFrame(
        {
            "Größe (m³)": rng.normal(0, 10.0 ** rng.integers(-3, 7), rows),
            "count": rng.integers(-5, 5_000, rows),
            "año": rng.choice(["a, b", 'say "hi"', "O'Neil", "x;y", "two\nlines", "é"], rows),
            "share": np.where(rng.random(rows) < 0.2, np.nan, rng.random(rows).round(2)),
        }
    ).iloc[:, rng.permutation(4)]
    text = table.to_csv(
        index=False,
        sep=rng.choice(list(",;\t|")),
        decimal=rng.choice(list(".,")),
        na_rep=rng.choice(["", "NA", "?"]),
        quoting=int(rng.choice([0, 1])),
    )
    assert_same(read(text.encode(rng.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"]))), table)


def test_damaged_bytes_give_a_table_or_our_error(read):
    rng, outcomes = np.random.default_rng(0), set()
    sources = [form if isinstance(form, bytes) else form.encode() for form in SAVED.values()]
    for _ in range(150):
        content = bytearray(sources[rng.integers(len(sources))])
        for place in rng.integers(len(content), size=rng.integers(1, 6)):
            content[place] = rng.choice(list(b'",;.\n\r\t 0-(e\x00\xff'))
        try:
            outcomes.add(type(read(bytes(content[: rng.integers(1, 2 * len(content))]))))
        except ee.ExplorerError:
            outcomes.add(ee.ExplorerError)
    assert outcomes == {pd.DataFrame, ee.ExplorerError}
