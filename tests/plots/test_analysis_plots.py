from dataclasses import replace

import holoviews as hv
import numpy as np
import pandas as pd
import pytest
from bokeh.models import Axis as BokehAxis

import ensemble_explorer as ee
from ensemble_explorer.analysis.shapley import prediction_shares
from ensemble_explorer.model.outputs import Output
from ensemble_explorer.plots.axis import axis_of
from ensemble_explorer.plots.heatmap import PALETTE, Side, heat_map, picture
from ensemble_explorer.plots.shapes import HIGHER
from ensemble_explorer.plots.waterfall import MOST_STEPS, falls
from tests.random_models import every_point, random_model


@pytest.fixture(scope="module")
def concrete():
    return ee.demo()


def test_the_maps_pixels_show_the_prediction_and_realism_at_their_place(concrete):
    point = concrete.typical_point()
    across, up = axis_of(concrete, 0), axis_of(concrete, 3)
    found = heat_map(concrete, point, Side(0, across), Side(3, up), 0)
    now = concrete.predict(point).item()
    colours = np.array(PALETTE)[picture(found.inks(now)).data]
    hatched = colours == PALETTE[-1]
    for x, y in np.random.default_rng(0).integers(len(colours) - 6, size=(60, 2)):
        moved = dict(point)
        for side, pixel in (found.across, x), (found.up, len(colours) - 1 - y):
            feature = side.axis.feature
            moved[feature.name] = feature.values[side.choice[1][side.bars[pixel]]]
            edges = side.axis.edges[feature.segment(moved[feature.name]) :][:2] * len(colours)
            assert edges[0] - 1.5 <= pixel <= edges[1] + 1.5
        if hatched[y, x]:
            assert not ee.realism_of(concrete).accepts(moved)
            continue
        sign = 1 if colours[y, x].startswith(HIGHER) else -1
        change = (concrete.predict(moved).item() - now) / found.reach(now)
        assert sign * int(colours[y, x][7:], 16) / 255 == pytest.approx(change, abs=0.03)
    assert hatched.any() and not found.realistic.all()


@pytest.mark.parametrize(
    ("outputs", "link"),
    [(1, "sigmoid"), (1, "exp"), (1, "step"), (2, "softmax"), (4, "softmax"), (3, "sorted")],
)
def test_a_waterfall_leads_from_the_true_average_to_the_prediction(outputs, link):
    for seed in range(3):
        model = random_model(seed, numeric=15, trees=24, outputs=outputs, link=link)
        rng = np.random.default_rng(seed)
        cells = np.array([rng.integers(f.n_values, size=40) for f in model.features]).T
        start, shares = prediction_shares(model, cells[0], cells, 0)
        predictions = model.apply_link(model.margins(cells))[:, 0]
        assert start == pytest.approx(predictions.mean())
        steps = falls(model.output_info[0], start, shares)
        assert 0 < len(steps) <= MOST_STEPS
        assert steps[-1].end == pytest.approx(predictions[0], abs=1e-9)


def test_a_classifiers_shares_are_each_rows_own_rescaled_and_averaged():
    model = random_model(1, link="sigmoid")
    point, rows = model.typical_point(), every_point(model).sample(12, random_state=0)
    expected = []
    for _, row in rows.iterrows():
        margins = ee.contributions(model, point, row).contribution.to_numpy()
        change = model.predict(point)[0] - model.predict(row)[0]
        expected.append(margins * change / (margins.sum() or 1))
    _, shares = prediction_shares(model, model.cell(point), model.cells(rows), 0)
    assert shares == pytest.approx(np.mean(expected, axis=0))


def test_a_forests_steps_are_in_percentage_points():
    (step,) = falls(Output("yes", probability=True), 0.1, np.array([0.125, 0]))
    assert step.text == "+12.50 points"


def test_plain_plots_hold_the_models_predictions(concrete):
    point = concrete.typical_point()
    now = concrete.predict(point).item()
    (chart,) = ee.plot_dependence(concrete, point, "age")
    left, bottom, right, top = chart.Rectangles.I.array([0, 1, 2, 3]).T
    rows = pd.DataFrame(point | {"age": (left + right) / 2})
    assert bottom + top - now == pytest.approx(concrete.predict(rows))

    mesh = ee.plot_heat_map(concrete, point, "age", "water").QuadMesh.I
    age, water, predictions = mesh.array().T
    rows = pd.DataFrame(point | {"age": age, "water": water})
    assert predictions == pytest.approx(concrete.predict(rows))

    ends = ee.plot_waterfall(concrete, point, concrete.row(0)).Points.I.dimension_values(0)
    assert ends == pytest.approx(concrete.predict([concrete.row(0), point]))


@pytest.mark.parametrize("depth", [0, 3])
def test_plain_plots_draw_odd_names_missing_values_and_flat_models(depth, caplog):
    model, odd = random_model(0, depth=depth), r"$$x$$ \(y\) @{z}"
    features = tuple(replace(f, name=f.name + odd) for f in model.features)
    model = replace(model, features=features)
    point = model.typical_point() | {model.names[0]: None}
    for plot in (
        ee.plot_dependence(model, point),
        ee.plot_heat_map(model, point, model.names[0], model.names[-1]),
        ee.plot_waterfall(model, point, model.typical_point()),
    ):
        axes = list(hv.render(plot, backend="bokeh").select({"type": BokehAxis}))
        texts = [
            t for axis in axes for t in (axis.axis_label, *axis.major_label_overrides.values())
        ]
        assert not any("$$" in text or "\\(" in text for text in texts if text)
    assert not caplog.records
