"""Random use of every control, on awkward models, without a browser."""

import json
import logging
import random
from dataclasses import replace

import numpy as np
import pytest

import ensemble_explorer as ee
from ensemble_explorer.ui.toolkit.surface import Surface
from tests.random_models import every_point, random_model

TEXTS = ["", " ", "0", "2", "3.5", "-1e9", "1e999", "nan", "50%", "1,5", "b", "missing", "x0 <= x1"]
KEYS = ["ArrowLeft", "ArrowRight", "PageUp", "PageDown", "Home", "End"]


def with_rows(model, count=None, **options):
    rows = every_point(model, **options)
    return model.with_data(rows.sample(count, random_state=0) if count else rows)


def coded():
    model = with_rows(random_model(2, link="exp"))
    first = replace(model.features[0], value_labels=dict(enumerate("uvwxyz")))
    last = replace(model.features[-1], accepts_missing=False, accepts_unseen=True)
    return replace(model, features=(first, *model.features[1:-1], last))


MODELS = {
    "no data": lambda: random_model(0, outputs=2),
    "gaps": lambda: with_rows(random_model(1, link="sigmoid"), missing=True),
    "one row": lambda: with_rows(random_model(1), 1),
    "one feature": lambda: with_rows(random_model(1, numeric=0)),
    "constant": lambda: random_model(1, leaf=lambda _, width: np.zeros(width)),
    "many classes": lambda: with_rows(random_model(1, outputs=7, link="softmax"), 200),
    "coded values": coded,
}


def controls(nodes):
    for node in nodes:
        if not isinstance(node, str):
            if not node[1].get("disabled"):
                yield from ((name[3:], node) for name in node[1] if name.startswith("on-"))
            yield from controls(node[2])


def arguments(rng, event, node):
    tag, attributes, children = node
    if event == "slide":
        at, key = rng.choice([(rng.random(), None), (1, None), (None, rng.choice(KEYS))])
        return [{"at": at, "key": key, "gesture": rng.randrange(3), "done": rng.random() < 0.5}]
    if event == "hover":
        return [[rng.choice([0, 1, rng.random()]), 0.5]]
    if event == "resize":
        return [rng.choice([300, 900])]
    if event == "submit":
        return [{"goal": "min", "value": rng.choice(TEXTS), "text": rng.choice(TEXTS)}]
    if event not in ("change", "input"):
        return []
    if tag == "select":
        return [rng.choice(children)[1]["value"]]
    return [rng.random() < 0.5 if attributes.get("type") == "checkbox" else rng.choice(TEXTS)]


@pytest.mark.parametrize("name", MODELS)
def test_no_input_crashes_a_view_or_misleads(name, caplog, seed=0, steps=120):
    model, rng = MODELS[name](), random.Random(seed)
    state = ee.ExplorerState(model)
    features, prediction = ee.FeatureView(state), ee.PredictionView(state)
    surfaces = [*features.body.select(Surface), prediction.body, ee.SearchPanel(state).body]
    surfaces[1]._handle_msg({"event": "viewport", "call": ["viewport", 1000, 700, 0]})
    for _ in range(steps):
        assert state.jobs.wait(120)
        surface = rng.choice([*surfaces, surfaces[1], surfaces[-1]])
        if not (usable := list(controls(json.loads(surface.tree)))):
            continue
        event, node = rng.choice(usable)
        call = [*node[1][f"on-{event}"], *arguments(rng, event, node)]
        surface._handle_msg({"event": event, "call": call})
        assert "\n" not in state.message
        assert "nan" not in surfaces[1].tree
        truth = np.ravel(model.predict(state.point))[state.output_index]
        assert model.output_info[state.output_index].format(truth) in prediction.body.tree
    assert state.jobs.wait(120)
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]
