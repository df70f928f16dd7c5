"""Relations over whole and decimal numbers, against a linear program for every cell."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import ensemble_explorer as ee
from ensemble_explorer.wording.searches import change_rows
from tests.random_models import random_model

NAMES = ["x0", "x1", "x2"]


def mixed_model(seed, scale=1.0):
    """x0 is whole, and all three run from 0 to 5 times the scale."""
    model = random_model(seed, categorical=0, trees=6, depth=2)
    features = [
        replace(f, cuts=f.cuts * scale, limits=(0.0, 5 * scale), whole=f.name == "x0")
        for f in model.features
    ]
    return replace(model, features=tuple(features))


def random_relations(rng):
    """Rows (weights, sign, limit) that some point obeys."""
    inside = np.array([rng.integers(6), *rng.uniform(0, 5, 2)])
    rows = []
    for sign in rng.choice(["==", "<=", ">="], rng.integers(1, 3), p=[0.6, 0.2, 0.2]):
        weights = rng.choice([-1.7, -0.3, 0, 0.3, 0.7, 1, 1 / 3], 3)
        weights[rng.integers(1, 3)] = rng.choice([0.3, -0.7, 1.1])
        rows.append((weights, sign, round(weights @ inside, 3)))
    return rows


def best_by_cells(model, rows, rates):
    """The highest prediction less ``rates @ x``, by trying every cell and every whole x0."""
    pieces = [
        [(low, high - 1e-9) for low, high in itertools.pairwise([0, *f.cuts, 5 + 1e-9])]
        for f in model.features[1:]
    ]
    signed = [
        (s * w, s * b)
        for w, sign, b in rows
        for s in {"==": (1, -1), "<=": (1,), ">=": (-1,)}[sign]
    ]
    matrix, limits = map(np.array, zip(*signed, strict=True))
    boxes = np.array(list(itertools.product([(x, x) for x in range(6)], *pieces)))
    values = model.predict(pd.DataFrame(boxes.mean(axis=2), columns=NAMES))
    best = -np.inf
    for box, value in zip(boxes, values, strict=True):
        hopeful = value - (rates[:, None] * box).min(axis=1).sum() > best
        if hopeful and ((matrix[:, :, None] * box).min(axis=2).sum(axis=1) <= limits + 1e-12).all():
            solved = linprog(
                rates, matrix, limits, bounds=box, options={"primal_feasibility_tolerance": 1e-10}
            )
            best = max(best, value - solved.fun) if solved.success else best
    return best


@pytest.mark.parametrize("priced", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_the_optimum_under_relations_is_that_of_every_cell(seed, priced):
    model, rng = mixed_model(seed), np.random.default_rng(seed)
    rows, rates = random_relations(rng), rng.normal(size=3).round(2) * priced
    texts = [
        " + ".join(f"{w} * {n}" for w, n in zip(ws, NAMES, strict=True)) + f" {s} {b}"
        for ws, s, b in rows
    ]
    formula = "y0" + "".join(f" - {rate} * {name}" for rate, name in zip(rates, NAMES, strict=True))
    best, limits = best_by_cells(model, rows, rates), ee.Constraints(relations=texts)
    if best == -np.inf:
        with pytest.raises(ee.ConstraintError):
            ee.optimize(model, limits)
        return
    found = ee.optimize(model, limits, objective=formula if priced else None)
    assert (found.status, found.bound) == ("optimal", pytest.approx(best, abs=1e-6))
    assert found.objective == pytest.approx(best, abs=2e-5)
    printed = [float(row.after) for row in change_rows(found, with_unchanged=True)]
    assert printed == list(found.point.values()) and printed[0] % 1 == 0
    for weights, sign, limit in rows:
        excess = weights @ printed - limit
        assert {"==": abs(excess), "<=": excess, ">=": -excess}[sign] < 1e-12


@pytest.mark.parametrize("scale", [1e3, 2e9, 1e13])
def test_huge_whole_numbers_are_placed(scale):
    model = mixed_model(3, scale)
    small = replace(model.features[1], cuts=model.features[1].cuts / scale, limits=(0.0, 5.0))
    model = replace(model, features=(model.features[0], small, model.features[2]))
    limits, start = (
        ee.Constraints(relations=[f"x1 = x0 / {scale:.0f}"]),
        {"x0": 7, "x1": 1.3, "x2": 0},
    )
    best = ee.optimize(model, limits).prediction
    found = ee.counterfactual(model, start, limits, at_least=best)
    assert (found.status, model.predict(found.point)[0]) == ("optimal", pytest.approx(best))
    assert found.point["x1"] == pytest.approx(found.point["x0"] / scale, rel=1e-13)


def test_a_value_that_is_not_round_does_not_hide_a_cell():
    model = ee.demo()
    limits = ee.Constraints(
        free=["age", "superplasticizer"], relations=["age + 0.3 * Superplasticizer = 30"]
    )
    allowed = [
        model.typical_point() | {"age": age, "superplasticizer": (30 - age) / 0.3}
        for age in range(21, 31)
    ]
    assert ee.optimize(model, limits).prediction == model.predict(allowed).max()


def test_the_datas_steps_give_way_to_a_users_equality():
    limits = ee.Constraints(
        relations=["3 * cement = 7 * water"], locked={"water": 185}, lawful=True
    )
    assert ee.optimize(ee.demo(), limits).point["cement"] == pytest.approx(7 * 185 / 3)
