"""The second opinion's pieces against plain NumPy and their libraries."""

import numpy as np
import pytest
import xgboost
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.ensemble import RandomForestRegressor

import ensemble_explorer as ee
from ensemble_explorer.advice.opinion.axes import Axis, Rows
from ensemble_explorer.advice.opinion.boosting import matrix_of, model_of
from ensemble_explorer.advice.opinion.design import Design
from ensemble_explorer.advice.opinion.experience import times_the_table
from ensemble_explorer.advice.opinion.jumps import Jump, Side
from ensemble_explorer.advice.opinion.posterior import Moments, Posterior
from ensemble_explorer.advice.opinion.surface import Evidence, Surface
from ensemble_explorer.advice.opinion.terms import Basis, Term
from ensemble_explorer.advice.opinion.tracing import additive_model
from ensemble_explorer.model.features import Feature
from ensemble_explorer.model.outputs import Output
from tests.advice.worlds import table


def evidence_on(anchors):
    rng = np.random.default_rng(0)
    places, columns = rng.normal(size=(30, 3)), rng.normal(size=(30, 4))
    given = columns, np.array([0, 0, 1, 1]), np.ones(30), rng.normal(size=30), 30
    return Evidence(places, np.array([0, 1, 1]), np.arange(anchors), *given), rng.normal(size=6) / 2


def test_with_every_row_an_anchor_the_evidence_is_the_exact_likelihood():
    evidence, logs = evidence_on(30)
    size, noise, *rest = np.exp(logs)
    places = evidence.places * np.sqrt(rest[:2])[evidence.owners]
    kernel = size * np.exp(-((places[:, None] - places) ** 2).sum(axis=2) / 2)
    linear = evidence.columns * np.repeat(rest[2:], 2) @ evidence.columns.T
    exact = multivariate_normal(cov=kernel + linear + noise * np.eye(30)).logpdf(evidence.responses)
    assert evidence(logs)[0] + 15 * np.log(2 * np.pi) == pytest.approx(-exact, abs=1e-2)


def test_the_evidences_gradient_matches_finite_differences():
    evidence, logs = evidence_on(8)
    slopes = approx_fprime(logs, lambda logs: evidence(logs)[0], 1e-6)
    assert evidence(logs)[1] == pytest.approx(slopes, abs=1e-3)


def test_the_posterior_is_that_of_weighted_ridge_regression():
    rng = np.random.default_rng(0)
    x, y, weights, priors = (
        rng.normal(size=(20, 3)),
        rng.normal(size=20),
        rng.random(20),
        rng.random(3),
    )
    found = Posterior.given(Moments.of(x, weights, y, 20), priors, 0.5)
    covariance = np.linalg.inv(x.T * weights @ x / 0.5 + np.diag(1 / priors))
    assert found.mean == pytest.approx(covariance @ (x.T * weights @ y) / 0.5)
    assert found.variances(x) == pytest.approx(np.diag(x @ covariance @ x.T))


def test_a_booster_on_bins_predicts_as_xgboost_does():
    rng, sizes = np.random.default_rng(0), [5, 9, 2]
    bins = rng.integers(np.add(sizes, 1), size=(200, 3))
    matrix = matrix_of(bins, sizes, rng.normal(size=200))
    booster = xgboost.train({"max_depth": 3, "base_score": 0}, matrix, 5)
    margins = model_of([booster], sizes, 0.0).margins(bins)[:, 0]
    assert margins == pytest.approx(booster.predict(matrix), abs=1e-6)


def test_an_additive_model_adds_each_segments_effect():
    rng = np.random.default_rng(0)
    features = [Feature("a", np.arange(6.0)), Feature("b", levels=("x", "y", "z")), Feature("c")]
    effects = {index: rng.normal(size=(f.n_segments, 2)) for index, f in enumerate(features)}
    model = additive_model(features, effects, np.ones(2), [Output("p"), Output("q")])
    cells = rng.integers([f.n_segments for f in features], size=(100, 3))
    assert model.margins(cells) == pytest.approx(1 + sum(effects[i][cells[:, i]] for i in range(3)))


@pytest.mark.parametrize("weight", [1, 500])
def test_a_sample_is_told_from_the_training_table_whatever_the_weights(weight):
    rows = table(1_000)[["heat", "time", "salt", "taste"]]
    inputs, weights = rows.drop(columns="taste"), np.full(len(rows), weight)
    for learner in (
        xgboost.XGBRegressor(n_estimators=30, n_jobs=1),
        RandomForestRegressor(5, max_depth=7, random_state=0, bootstrap=False),
    ):
        learner.fit(inputs, rows.taste, sample_weight=weights)
        assert times_the_table(ee.load(learner, rows, target="taste"), 0) < 1.5
        assert times_the_table(ee.load(learner, rows.head(100), target="taste"), 0) > 5


def test_a_design_has_each_parts_own_columns():
    rng, feature = np.random.default_rng(0), Feature("b", levels=("x", "y", "z"))
    numbers = np.column_stack([rng.random(50), rng.integers(3, size=50)])
    numbers[:5, 0] = np.nan
    axes = [
        Axis.fitted(i, f, numbers[:, i], rng.random(50))
        for i, f in enumerate([Feature("a"), feature])
    ]
    rows = Rows.of(axes, numbers)
    bend, gap, level = (
        Basis.fitted(axes, *pair, rows) for pair in [(0, "bend"), (0, "gap"), (1, "level")]
    )
    box = Jump(tuple(Side(i, rng.random(axis.size + 1), True) for i, axis in enumerate(axes)))
    surface = Surface((bend, level), np.ones(7), rng.normal(size=(5, 7)))
    parts = [Jump(()), Term((gap,)), surface, Term((bend, level)), box]
    design = Design(parts, 2)
    assert design.columns(rows) == pytest.approx(np.hstack([part.columns(rows) for part in parts]))
    assert (design.jumps.tolist(), design.surface) == ([0, 19], slice(2, 7))
