import openpyxl
import pytest

import ensemble_explorer as ee


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return ee.read_table(path, **options)

    return read


@pytest.fixture
def read_book(tmp_path):
    def read_book(rows, merge=(), cells=(), **options):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for span in merge:
            book.active.merge_cells(span)
        for cell in cells:
            book.active[cell] = "x"
        book.save(tmp_path / "book.xlsx")
        return ee.read_table(tmp_path / "book.xlsx", **options)

    return read_book
