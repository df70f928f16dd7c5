"""A reader who follows a classifier's rules as they are worded arrives at its chance."""

import re

import numpy as np
import pytest

import ensemble_explorer as ee
from tests.random_models import random_model


def test_the_odds_multiply_to_the_prediction():
    model = random_model(0, link="sigmoid", trees=4)
    rules, point = ee.extract_rules(model), model.typical_point()
    start = float(re.search(r"start from ([\d.]+)%", rules.summary())[1]) / 100
    odds = start / (1 - start)
    true = rules.boxes.all_of(rules.boxes.holding(model.cell(point)))
    for sentence in np.array(rules.sentences())[true]:
        verb, factor = re.search(r"(multiply|divide) the odds by ([\d.]+)", sentence).groups()
        odds *= float(factor) ** (1 if verb == "multiply" else -1)
    assert true.any()
    assert odds / (1 + odds) == pytest.approx(model.predict(point)[0], abs=0.01)


def test_one_class_of_several_is_told_in_its_own_chance():
    rules = ee.extract_rules(random_model(0, outputs=3, link="softmax", trees=6))
    rule = np.flatnonzero(rules.values[:, 1])[0]
    weights = np.exp(rules.base + rules.values[rule])
    assert rules.sentences("y1")[0].endswith(f"to {weights[1] / weights.sum():.1%}.")
    assert "Weight" not in rules.to_html("y1")
