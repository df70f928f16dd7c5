import csv
import io
import os

import pandas as pd
import pytest

from ensemble_explorer import ExplorerError
from ensemble_explorer.support.files import csv_text, write_atomically


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ExplorerError, match="No space left"):
        write_atomically(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    (tmp_path / "file").touch(0o600)
    (tmp_path / "link").symlink_to("file")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "file").read_bytes() == b"new"
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600


def test_text_is_no_formula_and_numbers_stay_numbers():
    frame = pd.DataFrame({"=1+1": ["@{x}", " +1", "a\r=1", "-x"], "n": [-1, 2, 3, 4]})
    assert list(csv.reader(io.StringIO(csv_text(frame), newline=""))) == [
        ["'=1+1", "n"],
        ["'@{x}", "-1"],
        ["' +1", "2"],
        ["a\r=1", "3"],
        ["'-x", "4"],
    ]
