"""A field accepts whatever the page prints."""

from dataclasses import replace

import numpy as np
import pytest

import ensemble_explorer as ee
from ensemble_explorer.model.features import Feature
from ensemble_explorer.model.outputs import Output
from ensemble_explorer.plots.axis import short_number
from ensemble_explorer.wording.typed import read_formula, read_number, read_prediction, read_value
from tests.random_models import random_model


def test_every_printed_value_reads_back():
    feature = Feature("price", unit="$", value_labels={-1: "Not for sale"})
    for value in [
        -1,
        *(np.random.default_rng(0).integers(-999, 999, 15) * 10.0 ** np.arange(-6, 9)),
    ]:
        for text in feature.format(value), feature.with_unit(value).replace("-", "−"):
            assert read_value(feature, text) == pytest.approx(value)
        assert read_number(short_number(value)) == pytest.approx(value)
        for output in Output("y", unit="k$"), Output("y", unit="k"):
            assert read_prediction(output, output.format(value)) == pytest.approx(value)
    assert read_value(feature, feature.format(None)) is None
    assert read_prediction(Output("y", probability=True), "11.5%") == 0.115


@pytest.mark.parametrize("text", ["1,5", "0,125", "12,34,567", "1.234,5", "much"])
def test_a_comma_that_may_be_a_decimal_mark_is_refused(text):
    with pytest.raises(ee.DataError, match="needs a number"):
        read_number(text)


def test_titles_stand_for_names_in_a_relation_however_odd():
    model, titles = random_model(0), ["Price (net)", "Price", "x0", "Pay-plan"]
    features = (replace(f, label=title) for f, title in zip(model.features, titles, strict=True))
    model = replace(model, features=tuple(features))
    text = 'price (net) + 2 * Price + x0 + (Pay-plan == "Price") <= 19,598'
    assert read_formula(model, text) == 'x0 + 2 * x1 + x0 + (c0 == "Price") <= 19598'
