import base64
import json
import math
import random
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ensemble_explorer as ee
from ensemble_explorer.model import scenario_files as files
from ensemble_explorer.model.scenarios import fitted, pick, unused_name
from tests.damage import with_odd_entry
from tests.random_models import random_model

MODEL = random_model(0, outputs=2)
FIXTURE = Path(__file__).with_name("scenarios_v1.json")
PLAN = ee.Scenario(
    "Gündüz's plan",
    {"x0": np.float32(1.25), "x1": None, "x2": 3, "c0": "b"},
    ee.Constraints(
        locked={"x1": None},
        ranges={"x0": (None, 4), "x2": (1, math.inf)},
        levels={"c0": ["a", "b"]},
        relations=["x0 <= 2 * x2"],
        rise_only=["x0"],
        fall_only=["x2"],
        max_changes=np.int64(2),
        outputs={"y1": (None, 9)},
        allow_missing=["c0"],
    ),
    output="y0",
    goal="min",
).checked(MODEL)
PLAIN = ee.Scenario("Plain", {"x0": 0, "x1": 5, "x2": 2, "c0": "d"})
LINK_V1 = (
    "eJwNjLEKwzAMRP_lZg1JoIu-onvpYFJTBLIUYrsYjP-9mu543LuJX76ruIF3Qj2zpVu8gl8TlkoG46lJ"
    "DITLxRp4YmzgjTB28CPiAB-EMyA-WASVIi0eZnTv7eohWVclfD1prEoaWO_1B04gJlw"
)


def test_a_file_of_format_1_still_reads():
    assert ee.load_scenarios(FIXTURE, MODEL) == [PLAN, PLAIN]


def test_a_link_of_format_1_still_reads():
    document = files.parse_link(LINK_V1)
    assert [one.checked(MODEL) for one in files.scenarios_in(document)] == [PLAIN]


def test_a_whole_query_survives_a_file_and_a_link(tmp_path):
    limits = ee.Constraints(steps={"x0": 0.5}, levels={"x2": [1, 2]}, free=[], lifted=["a law"])
    query = ee.Query(
        goal="min",
        objective="cost = x0 + 2 * (c0 == 'a')",
        output="y1",
        at_least=-1,
        at_most=2,
        limits=limits,
        start=PLAN.point,
        prices={"x0": {"up": 1, "fixed": 2}, "c0": {"a": 3}},
        tolerances={"x0": "2%", "x2": 0.5},
        against=("y0", "max"),
        basis="data",
    )
    saved = ee.Scenario("All", PLAIN.point, query=query).checked(MODEL)
    ee.save_scenarios(tmp_path / "all.json", MODEL, saved)
    assert ee.load_scenarios(tmp_path / "all.json", MODEL) == [saved]
    (linked,) = files.scenarios_in(files.parse_link(files.link_text([saved])))
    assert fitted(linked, MODEL)[0].checked(MODEL) == saved


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_file_is_strict_json_and_survives_an_editor(encoding, tmp_path):
    path = tmp_path / "scenarios.json"
    ee.save_scenarios(path, MODEL, [PLAN, PLAIN])
    text = path.read_text("utf-8")
    json.loads(text, parse_constant=pytest.fail)
    path.write_text(text, encoding, newline="\r\n")
    assert ee.load_scenarios(path, MODEL) == [PLAN, PLAIN]


def test_a_link_holds_scenarios_and_notices_being_cut_short():
    text = files.link_text([PLAN], view="rules")
    document = files.parse_link(text)
    assert [one.checked(MODEL) for one in files.scenarios_in(document)] == [PLAN]
    assert document["view"] == "rules"
    for length in range(len(text) - 1):
        with pytest.raises(ee.ExplorerError, match="cut short"):
            files.parse_link(text[:length])


def test_a_link_may_not_unpack_beyond_the_limit():
    bomb = base64.urlsafe_b64encode(zlib.compress(b" " * 2 * files.MAX_BYTES)).decode()
    with pytest.raises(ee.ExplorerError, match="over 5 MB"):
        files.parse_link(bomb)


def test_another_model_is_told_everything_that_does_not_fit():
    renamed = replace(MODEL.features[0], name="width")
    relabelled = replace(MODEL.features[3], levels=tuple("acde"))
    other = replace(MODEL, features=(renamed, *MODEL.features[1:3], relabelled))
    with pytest.raises(ee.ExplorerError, match=r"no 'x0'.*no value for 'width'.*no category 'b'"):
        ee.load_scenarios(FIXTURE, other)
    rest, _ = fitted(PLAN, other)
    assert rest.checked(other).point["x2"] == 3
    assert (rest.limits.ranges, rest.limits.relations) == ({"x2": (1, math.inf)}, ())
    assert rest.limits.max_changes == 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 3', "format version 3"),
        ('"ranges"', '"range"', "did you mean 'ranges'"),
        ('"Plain"', '"Gündüz\'s plan"', "Several scenarios are named"),
        ("ensemble-explorer", "other", "not a scenario file"),
        ("]\n}", "", "not valid JSON"),
    ],
)
def test_a_faulty_file_gets_its_cause(old, new, cause, tmp_path):
    (tmp_path / "s.json").write_text(FIXTURE.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(ee.ExplorerError, match=cause):
        ee.load_scenarios(tmp_path / "s.json", MODEL)


def test_fuzzed_files_are_refused_or_usable():
    chance, document, refused = random.Random(0), json.loads(FIXTURE.read_bytes()), 0
    for _ in range(600):
        try:
            found = files.scenarios_in(files.parse_file(with_odd_entry(document, chance), "It"))
        except ee.ExplorerError:
            refused += 1
            continue
        for scenario in found:
            assert np.isfinite(MODEL.predict(fitted(scenario, MODEL)[0].checked(MODEL).point)).all()
    assert 0 < refused < 600


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "scenarios.json"
    ee.save_scenarios(path, MODEL, PLAIN)
    with pytest.raises(ee.ExplorerError, match="no value for 'x1'"):
        ee.save_scenarios(path, MODEL, [PLAN, ee.Scenario("Half", {"x0": 1})])
    assert ee.load_scenarios(path, MODEL) == [PLAIN]


def test_the_comparison_has_predictions_and_then_values():
    table = ee.compare_scenarios(MODEL, [PLAN, PLAIN])
    assert list(table.index) == ["predicted y0", "predicted y1", *MODEL.names]
    assert table["Plain"].tolist() == [*MODEL.predict(PLAIN.point)[0], 0, 5, 2, "d"]


def test_scenarios_are_picked_and_named_apart():
    assert pick([PLAIN], None) is pick([PLAN, PLAIN], "Plain")
    with pytest.raises(ee.ExplorerError, match="name one of"):
        pick([PLAN, PLAIN], None)
    assert unused_name("A", ["A", "A (2)"]) == "A (3)"
