import numpy as np
import pytest

import ensemble_explorer as ee
from ensemble_explorer.model.expressions import quote_name
from ensemble_explorer.model.relations import parse_relation


@pytest.mark.parametrize(
    "text",
    [
        "a <= 0.5 * b",
        "2*(a - b/4) + 1e1 >= -(3 - c) * 2",
        "a <= b <= c + .5",
        "a - -b <= 3 - a * 2 / 5",
    ],
)
def test_a_relation_means_what_python_makes_of_it(text):
    for values in np.random.default_rng(0).normal(scale=5, size=(200, 3)):
        point = dict(zip("abc", values, strict=True))
        assert all(r.holds(point) for r in parse_relation(text)) == eval(text, {}, point)


@pytest.mark.parametrize("name", ["fly ash (kg/m³)", "a`b", "2nd", "größe", "<b>", "a.b"])
def test_any_name_can_be_written(name):
    assert parse_relation(f"{quote_name(name)} ≤ 3")[0].weights == {name: 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a * b <= 1", "numbers only"),
        ("a / b <= 2", "a <= 2 \\* b"),
        ("a < 1", "write <="),
        ("a + b", "nothing is compared"),
        ("a <= 0,5", "decimals with a point"),
        ("2 ash <= 3", "backticks"),
        ("a <= 1 / 0", "zero"),
        ("a - a <= 1", "no feature"),
        ("(a <= 1", "bracket"),
        ("__import__('os') <= 1", "did not expect"),
        ("(" * 500 + "a", "nested"),
        ("a <= 1e99 * 1e99", "too large"),
    ],
)
def test_a_bad_relation_names_its_fault(text, message):
    with pytest.raises(ee.ExplorerError, match=message):
        ee.Constraints(relations=[text])
