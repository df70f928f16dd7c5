import zipfile

import pytest

import ensemble_explorer as ee

ROWS = [["east" if n < 4 else "west", 20 + n * n, 7.5 * n + 1] for n in range(8)]
NAMES = ["plant", "heat", "mass"]
BODY = "".join(f"{a},{b},{c}\n" for a, b, c in ROWS)


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("plant,Measured,\n,heat,mass\n", NAMES),
        ("plant,Measured,Measured\n,heat,mass\n", NAMES),
        ("plant,Before,After\n,heat,heat\n", None),
        ("Report\n\nplant,heat,mass\n[name],°C,kg/m³\n", NAMES),
        ("plant,heat,mass\n,K,kg\n", NAMES),
        ("plant,heat,mass\n-,-,-\n", NAMES),
    ],
)
def test_a_header_may_have_two_rows(read, top, names):
    table = read(top + BODY)
    assert table.to_numpy().tolist() == ROWS
    assert [*table] == (names or ["plant", "Before", "After"])


def test_headings_tell_equal_names_apart(read):
    table = read("run,Heat,,Mass,\n,min,max,min,max\n1,5,9,2,4\n2,6,8,1,7\n4,3,7,3,5\n")
    assert [*table] == ["run", "Heat min", "Heat max", "Mass min", "Mass max"]


def test_both_rows_of_a_header_may_be_sparse(read):
    table = read("a,b,c,Out,,,\n,,,w,x,y,z\n" + "1,2,3,4,5,6,7\n" * 3)
    assert [*table] == [*"abcwxyz"]


def test_a_title_that_could_be_the_header_is_asked_about(read):
    text = "Printed by,Quality,Works\nplant,heat,mass\n" + BODY
    with pytest.raises(ee.ExplorerError, match="--header 1 or --header 2"):
        read(text)
    assert [*read(text, header=2)] == NAMES


def test_merged_cells_hold_what_they_show(read_book):
    rows = [["Trials"], ["plant", "Measured"], [None, "heat", "mass"], *ROWS]
    table = read_book(rows, merge=["A1:C1", "A2:A3", "B2:C2", "A4:A7", "A8:A11"])
    assert ([*table], table.to_numpy().tolist()) == (NAMES, ROWS)


@pytest.mark.parametrize("cell", ["XFD1048576", "AZ1048576", "H4", "H40", "B500", "XFD2"])
def test_a_stray_cell_is_left_out(read_book, cell):
    table = read_book([NAMES, *ROWS], cells=[cell])
    assert ([*table], table.to_numpy().tolist()) == (NAMES, ROWS)
    assert "left out" in table.attrs["notes"][0]


def test_many_far_cells_are_refused_before_they_fill_the_memory(read_book):
    with pytest.raises(ee.ExplorerError, match="far outside"):
        read_book([NAMES, *ROWS], cells=[f"XFD{1_048_576 - n}" for n in range(21)])


def test_a_run_of_spaces_is_one_separator(read):
    text = "".join(f" {a:<6} {b:>4} {c:<6}\n" for a, b, c in [NAMES, *ROWS])
    assert read(text, separator=" ").to_numpy().tolist() == ROWS
    with pytest.raises(ee.ExplorerError, match="--separator ' '"):
        read(text)
    with pytest.raises(ee.ExplorerError, match="row 4 has 2 cells"):
        read(text.replace("24", "  "), separator=" ")


def test_spaces_keep_quoted_text_and_empty_cells(read):
    table = read('a b c\n"x  y"  3\nz 1 2\n', separator=" ")
    assert table.fillna(0).to_numpy().tolist() == [["x  y", 0, 3], ["z", 1, 2]]


def test_without_a_header_a_long_row_is_refused(read):
    with pytest.raises(ee.ExplorerError, match="row 9 has 4 cells"):
        read(BODY + "north,east,5,6\n", header=0)


@pytest.mark.parametrize("closing", ['"west', 'west 12"'])
def test_stray_quotes_swallow_no_rows(read, closing):
    body = BODY.replace("east,21", '"east,21').replace("west,36", closing + ",36")
    with pytest.raises(ee.ExplorerError, match=r"quotes.*row 3"):
        read("plant,heat,mass\n" + body)


def test_an_address_may_have_lines_and_commas(read):
    assert len(read("n,address\n" + '4,"1 Elm St\nSpringfield, IL\nUSA"\n' * 3)) == 3


def test_an_opendocument_sheet_is_read(tmp_path):
    cell = '<table:table-cell office:value-type="string" office:string-value="{}"/>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>"
        for row in [NAMES, *ROWS]
    )
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="runs">{rows}</table:table>')
    assert ee.read_table(tmp_path / "t.ods").to_numpy().tolist() == ROWS
