import base64

import pytest

import ensemble_explorer as ee
from ensemble_explorer.ui.start.uploads import Uploads


def piece(content):
    return base64.b64encode(content).decode()


@pytest.fixture
def uploads():
    uploads = Uploads(limit=10)
    yield uploads
    uploads.close()


def test_a_file_stays_in_its_folder_whatever_it_is_called_and_goes_with_the_tab(uploads):
    assert uploads.receive("../../a/b.csv", 4, 0, piece(b"a,")) is None
    assert uploads.receive("../../a/b.csv", 4, 2, piece(b"b\n")) == "table"
    path = uploads.files["table"]
    assert path.read_bytes() == b"a,b\n"
    assert path.resolve().parents[1].name.startswith("ensemble-explorer-")
    uploads.close()
    assert not path.parents[1].exists()


@pytest.mark.parametrize(
    ("size", "offset", "content"),
    [(11, 0, b"x"), (5, 0, b"x" * 50), (5, 3, b"x"), (5, 1, b"x" * 9)],
)
def test_the_limit_holds_whatever_size_the_browser_claims(uploads, size, offset, content):
    uploads.receive("t.csv", 5, 0, piece(b"x"))
    with pytest.raises(ee.ExplorerError):
        uploads.receive("t.csv", size, offset, piece(content))
    assert not uploads.files


def test_a_text_file_is_a_model_only_if_lightgbm_wrote_it(uploads):
    assert uploads.receive("a.txt", 6, 0, piece(b"tree\nv")) == "model"
    assert uploads.receive("b.txt", 8, 0, piece(b"tree\tage")) == "table"
