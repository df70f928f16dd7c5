import base64
import json
import os
import threading
from argparse import Namespace

import pytest

import ensemble_explorer as ee
from ensemble_explorer.server.logins import Logins
from ensemble_explorer.server.site import Site
from ensemble_explorer.server.store import Shelf
from ensemble_explorer.ui.start.draft import Draft
from ensemble_explorer.ui.start.reading import parsed

from .visiting import SALES


def piece(content):
    return base64.b64encode(content).decode()


@pytest.fixture
def shelf(tmp_path):
    """Each call stands for another process on the same store."""
    return lambda owner="owner", **args: Shelf(Site(Namespace(store=tmp_path, **args)).store, owner)


def uploaded(shelf, name="model.json", content=b"{}"):
    draft = Draft(shelf)
    draft.receive(name, len(content), 0, piece(content))
    draft.close()
    return draft.upload


def test_a_file_stays_in_its_folder_whatever_it_is_called(shelf, tmp_path):
    upload = uploaded(shelf(), "../../a/b.json")
    assert upload.files["model"].resolve().parents[1] == tmp_path / "uploads/owner" / upload.id
    assert (tmp_path / "uploads").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("size", "offset", "content"),
    [(11, 0, b"x"), (5, 0, b"x" * 50), (5, 3, b"x"), (50, 1, b"x" * 9)],
)
def test_the_limit_holds_whatever_size_the_browser_claims(shelf, size, offset, content):
    draft = Draft(shelf(upload_limit=1e-5))
    draft.receive("t.csv", 5, 0, piece(b"x"))
    with pytest.raises(ee.ExplorerError):
        draft.receive("t.csv", size, offset, piece(content))
    assert not shelf().uploads()


def test_a_text_file_is_a_model_only_if_lightgbm_wrote_it(shelf):
    assert list(uploaded(shelf(), "a.txt", b"tree\nv").files) == ["model"]
    assert list(uploaded(shelf(), "b.txt", b"tree\tage").files) == ["table"]


def test_only_a_shared_upload_opens_for_others_and_only_by_its_id(shelf):
    upload, other = uploaded(shelf()), shelf("other")
    with pytest.raises(ee.ExplorerError, match="not shared"):
        other.find(upload.id)
    upload.change(is_shared=True)
    assert other.find(upload.id).folder == upload.folder
    assert not other.uploads()
    for attempt, name in (other.own, upload.id), (other.copy, upload.id), (other.find, "*"):
        with pytest.raises(ee.ExplorerError):
            attempt(name)


def test_a_full_store_refuses_and_deletes_nothing(shelf):
    limits, content = {"visitor_limit": 0.5, "store_limit": 0.7}, bytes(300_000)
    first = uploaded(shelf(**limits), content=content)
    with pytest.raises(ee.ExplorerError, match=r"0\.5 MB together"):
        uploaded(shelf(**limits), content=content)
    Draft(shelf("other", **limits)).receive("begun.json", len(content), 0, piece(b"{"))
    with pytest.raises(ee.ExplorerError, match="--store-limit"):
        uploaded(shelf("third", **limits), content=content)
    assert first.files["model"].read_bytes() == content


def test_an_upload_goes_its_own_number_of_days_after_it_was_last_opened(shelf):
    upload = uploaded(shelf(keep_days=10), "sales.csv", SALES)
    shelf().store.finish(upload, threading.Event(), target="sold")

    def sweep_after(days):
        record = upload.folder / "upload.json"
        os.utime(record, (record.stat().st_mtime - days * 86_400,) * 2)
        shelf(keep_days=1).store.sweep()
        return upload.folder.exists()

    assert sweep_after(9)
    assert shelf().store.open(shelf().find(upload.id)).target == "sold"
    assert sweep_after(9)
    assert not sweep_after(1)


def test_another_tab_cannot_change_the_files_of_an_opened_model(shelf):
    upload = uploaded(shelf(), "sales.csv", SALES)
    stale = Draft(shelf(), shelf().find(upload.id))
    shelf().store.finish(upload, threading.Event(), target="sold")
    for change in lambda: stale.remove("table"), lambda: stale.set_reading("header", "None"):
        with pytest.raises(ee.ExplorerError, match="another tab"):
            change()
    assert len(shelf().find(upload.id).load().data) == 70


def test_an_upload_in_format_1_opens(shelf, models, tmp_path):
    folder = tmp_path / "uploads" / "owner" / ("0" * 32)
    for kind, name in ("model", "concrete.json"), ("table", "concrete.csv"):
        (folder / kind).mkdir(parents=True)
        (models / name).copy_into(folder / kind)
    (folder / "upload.json").write_text(
        '{"version": 1, "made": 0, "days": 30, "is_ready": true, "is_shared": true, '
        '"reading": {"decimal": "."}, "outcomes": "strength", "targets": [], "excluded": [], '
        '"directions": {}, "keeps_all": false, "task": ""}'
    )
    model = shelf("other").find(folder.name).load()
    assert (model.name, model.target, len(model.data)) == ("concrete", "strength", 1030)


def test_a_message_does_not_say_where_the_store_is(shelf):
    draft = Draft(shelf())
    draft.fail(f"{uploaded(shelf(), 'my model.json').files['model']} is damaged.")
    assert draft.problem == "my model.json is damaged."


def test_a_record_of_a_later_release_is_left_alone(shelf):
    record = uploaded(shelf()).folder / "upload.json"
    record.write_text(json.dumps({"version": 2}))
    assert not shelf().uploads()
    assert record.exists()


def test_servers_with_other_users_keep_apart_by_default():
    lists = "a/users.json", "b/users.json", None
    assert len({Site(Namespace(basic_auth=users)).store.folder for users in lists}) == 3


def test_a_new_password_or_a_removed_user_ends_a_login(tmp_path):
    key = Logins(tmp_path, 3600, {"a": "old", "b": "old"}).begin("a")
    assert Logins(tmp_path, 3600, {"a": "old"}).holds("a", key)
    assert not Logins(tmp_path, 3600, {"a": "new"}).holds("a", key)
    assert not Logins(tmp_path, 3600, {"b": "old"}).holds("a", key)
    assert not Logins(tmp_path, 3600, {"b": "old"}).holds("b", key)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("-999, not known,?", ["-999", "not known", "?"]),
        ("-999,-99", ["-999", "-99"]),
        ("-999,0", ["-999,0"]),
        ("no, never; 9", ["no, never", "9"]),
        (" , ", None),
    ],
)
def test_the_missing_field_takes_several_values(text, values):
    assert parsed("missing", text) == values
