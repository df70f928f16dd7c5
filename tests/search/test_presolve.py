"""What the table of single moves settles, against the full search without it."""

import numpy as np
import pytest

import ensemble_explorer as ee
from ensemble_explorer.search import solving
from tests.random_models import every_point, random_model

C = ee.Constraints
LIMITS = [
    C(),
    C(free=["x0", "c0"], steps={"x0": 2}, locked={"x1": 3}),
    C(ranges={"x0": (1, 4)}, levels={"x1": [0, 2, 5], "c0": ["a", "c"]}, fall_only=["x2"]),
    C(relations=["x0 + x1 = 5"]),
    C(relations=["x0 <= 2 * x2"], max_changes=2),
]


def distance(found, costs):
    total = 0.0
    for name, before, after in found.changes:
        feature = found.model.feature(name)
        share = 1 if feature.levels or np.isnan(before) else abs(after - before) / feature.width
        total += share * costs.get(name, 1)
    return total


@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize(("link", "outputs"), [("identity", 1), ("softmax", 3)])
def test_the_answer_is_as_good_as_the_full_searchs(link, outputs, limits, monkeypatch):
    model, real, settled = random_model(5, link=link, outputs=outputs), solving.presolved, []
    rows = every_point(model, missing=limits == C()).sample(12, random_state=0)
    low, high = np.quantile(model.predict(rows).reshape(len(rows), -1)[:, 0], [0.6, 0.9])
    costs = {"x0": 2.0, "c0": 0.3}

    def noted(*arguments):
        settled.append(real(*arguments))
        return settled[-1]

    for number, start in enumerate(rows.to_dict("records")):
        target = [{"at_least": high}, {"at_most": low}, {"at_least": low, "at_most": high}]
        answers = []
        for presolved in noted, lambda *_: 0:
            monkeypatch.setattr(solving, "presolved", presolved)
            asked = {"output": 0, "costs": costs, **target[number % 3]}
            answers.append(ee.counterfactual(model, start, limits, **asked))
        quick, full = answers
        assert (quick.status, len(quick.changes)) == (full.status, len(full.changes))
        assert quick.fewest_changes == full.fewest_changes
        assert distance(quick, costs) == pytest.approx(distance(full, costs), abs=1e-3)
    assert any(isinstance(one, ee.SearchResult) for one in settled)
