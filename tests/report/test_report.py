from dataclasses import replace
from html.parser import HTMLParser

import pytest

import ensemble_explorer as ee
from tests.random_models import every_point, random_model

MODEL = random_model(3).with_data(every_point(random_model(3)))
START = {"x0": 0, "x1": 0, "x2": 0, "c0": "a"}


class Read(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_the_advice_is_the_brute_force_optimum_within_each_scenarios_limits(tmp_path):
    scenarios = [
        ee.Scenario("Up", START, ee.Constraints(locked={"x0": 0})),
        ee.Scenario("Down", START, goal="min"),
        ee.Scenario("Absurd", START, ee.Constraints(relations=["x0 + x1 >= 99"])),
    ]
    text = Read(ee.write_report(MODEL, tmp_path / "report.html", scenarios, rules=5)).text
    rows, output = MODEL.data, MODEL.output_info[0]
    assert (
        f"{output.format(MODEL.predict(rows[rows.x0 == 0]).max())} is proved to be the high" in text
    )
    assert f"{output.format(MODEL.predict(rows).min())} is proved to be the lowest" in text
    for words in ("Locked: x0 at 0", "Limits cannot be met", "not what causes what", "main rules"):
        assert words in text


def test_a_result_is_reported_from_where_it_started(tmp_path):
    limits = ee.Constraints(locked={"c0": "a"})
    target = MODEL.predict(START)[0] + 1
    results = [ee.counterfactual(MODEL, START, limits, at_least=t) for t in (target, 999)]
    text = Read(ee.write_report(MODEL, tmp_path / "report.html", results=results, rules=0)).text
    for words in ("Row 1", "Proven smallest change", "Out of reach", "Locked: c0 at a"):
        assert words in text
    assert "Proven best" not in text and "main rules" not in text


@pytest.mark.browser
def test_it_opens_offline_with_names_as_text_and_prints(browser, tmp_path):
    names = ["<img src=x onerror=alert(1)>", "$$x$$", "@{x}", '"></title><script>=1+1']
    plain = random_model(3, outputs=3, link="softmax")
    features = [replace(f, name=name) for f, name in zip(plain.features, names, strict=True)]
    features[3] = replace(features[3], levels=tuple(names))
    outputs = tuple(replace(o, name=n) for o, n in zip(plain.output_info, names, strict=False))
    model = replace(
        plain, features=tuple(features), output_info=outputs, name=names[3], notes=names
    )
    scenarios = [ee.Scenario(name, model.typical_point()) for name in names]
    path = ee.write_report(model, tmp_path / "report.html", scenarios, rules=5)
    assert not Read(path).tags & {"img", "script", "link"}

    page, asked = browser.new_page(offline=True), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(path.as_uri())
    assert page.locator(".scenario h2").all_inner_texts() == names
    assert (page.title(), page.locator("figure svg").count()) == (names[3], 16)
    assert asked == [path.as_uri()]
    assert page.pdf().startswith(b"%PDF")
    page.close()


def test_the_summary_names_the_row_its_changes_and_an_unheard_of_outcome(tmp_path):
    model = ee.demo()
    start = model.row(7)
    few = ee.Constraints(locked={name: start[name] for name in model.names if name != "cement"})
    results = [ee.optimize(model, limits, start=start) for limits in (few, None)]
    assert results[1].prediction > model.data.strength.max() > results[0].prediction
    text = ee.write_report(model, tmp_path / "r.html", results=results, rules=0).read_text("utf-8")
    for words in ("Row 8", "the highest; Cement to", "every input but Cement"):
        assert words in text
    assert text.count("Beyond every real outcome") == 1


def test_a_kept_best_and_worst_case_are_not_advised_to_become_each_other():
    state = ee.ExplorerState(MODEL)
    view, files = ee.ScenarioView(state), []
    view._download = lambda *file: files.append(file[-1])
    for goal in ("max", "min"):
        state.result = ee.optimize(MODEL, state.constraints, goal=goal, start=state.point)
        state.point = state.result.point
        view.keep(goal)
    view._start_report()
    assert state.jobs.wait(120)
    assert "the highest; already there" in files[0]
    assert "the lowest; already there" in files[0]
