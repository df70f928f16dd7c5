"""Checkpoints that release 0.1.0 wrote in mid-search, with the optima that it went on to prove."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import ensemble_explorer as ee

STORED = Path(__file__).parent / "fixtures" / "release-0.1"
LIMITS = ee.Constraints(locked={"f": 3}, ranges={"a": (1, 15)}, levels={"g": ["x", "y"]})
RELATION = ee.Constraints(relations=["a + 2 * b <= 30"])
RIVAL = ee.Constraints(outputs={"0": (None, 0.2)})


@pytest.mark.parametrize(
    ("name", "model", "question", "optimum"),
    [
        ("plain", "one", {}, 8.166455597741077),
        ("limits", "one", {"limits": LIMITS, "goal": "min"}, -4.252396082788245),
        ("relation", "one", {"limits": RELATION}, 6.328715870640976),
        ("changes", "one", {"limits": ee.Constraints(max_changes=4)}, 6.225725636950325),
        ("class", "classes", {"limits": RIVAL, "output": 1}, 0.9954875791775596),
    ],
)
def test_a_stored_checkpoint_resumes_to_the_same_optimum(name, model, question, optimum, tmp_path):
    model = ee.load(STORED / f"{model}.txt", None if name == "plain" else STORED / "rows.csv")
    path = shutil.copy(STORED / f"{name}.npz", tmp_path)
    assert len(np.load(path)["bounds"]), "It holds unfinished work."
    found = ee.optimize(model, checkpoint=path, **question)
    assert found.status == "optimal"
    assert found.prediction == pytest.approx(optimum, rel=1e-12)


def test_a_stored_checkpoint_makes_way_for_a_realistic_search_and_is_kept(tmp_path):
    model = ee.load(STORED / "one.txt", STORED / "rows.csv")
    path = shutil.copy(STORED / "plain.npz", tmp_path)
    ee.optimize(model, ee.Constraints(realistic=True), checkpoint=path, time_limit=0)
    assert (tmp_path / "plain.npz.v1").read_bytes() == (STORED / "plain.npz").read_bytes()
