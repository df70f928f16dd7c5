from dataclasses import replace
from html.parser import HTMLParser

import pytest

import ensemble_explorer as ee
from ensemble_explorer.wording.recommendations import expectation
from ensemble_explorer.wording.searches import amount
from tests.random_models import every_point, random_model

MODEL = random_model(3)
ROWS = every_point(MODEL)
START = {"x0": 0, "x1": 0, "x2": 0, "c0": "a"}
show = MODEL.output_info[0].format


class Read(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html.partition("</style>")[2])

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def written(tmp_path, monkeypatch):
    monkeypatch.setattr("ensemble_explorer.report.trust._SECONDS", 0.2)

    def write(model, *scenarios, rules=0, **more):
        path = ee.write_report(model, tmp_path / "report.html", scenarios, rules=rules, **more)
        return Read(path.read_text("utf-8")).text

    return write


def test_the_advice_is_the_brute_force_answer_to_each_scenarios_own_question(written):
    target = round(MODEL.predict(START)[0] - 0.1, 2)
    text = written(
        MODEL,
        ee.Scenario("Up", START, ee.Constraints(locked={"x0": 0})),
        ee.Scenario("Worst day", START, goal="min"),
        ee.Scenario("Lower", START, query=ee.Query(at_most=target)),
        ee.Scenario("Absurd", START, ee.Constraints(relations=["x0 + x1 >= 99", "x0 + x1 <= 9"])),
        rules=5,
    )
    assert f"{show(MODEL.predict(ROWS[ROWS.x0 == 0]).max())} is proved to be the highest" in text
    assert f"{show(MODEL.predict(ROWS).min())} is proved to be the lowest" in text
    assert f"meeting the target of at most {show(target)}" in text
    for words in ("Locked: x0 at 0", "Limits cannot be met", "not what causes what", "main rules"):
        assert words in text


def test_a_result_is_reported_from_where_it_started(written):
    model, limits = MODEL.with_data(ROWS), ee.Constraints(locked={"c0": "a"})
    target = MODEL.predict(START)[0] + 1
    results = [ee.counterfactual(model, START, limits, at_least=t) for t in (target, 999)]
    text = written(model, results=results)
    for words in ("Row 1", "Proved smallest change", "Out of reach", "Locked: c0 at a"):
        assert words in text
    assert "Proved highest" not in text and "main rules" not in text


def test_with_data_the_client_reads_the_question_the_real_outcome_its_cost_and_the_accuracy(
    written,
):
    model = ee.demo()
    limits = ee.Constraints(free=["cement", "water"], steps={"cement": 5})
    query = ee.Query(at_least=45, limits=limits, prices={"cement": 0.11, "water": 0.02})
    scenario = ee.Scenario("Today", model.row(7), query=query)
    text = written(model, scenario, title="A stronger mix")
    found = ee.answer(model, replace(scenario.question, basis="data"))
    proved = ee.solve(model, scenario.question)
    for words in (
        "A stronger mix",
        "Find the cheapest changes such that Strength is at least 45 MPa.",
        "Cement 0.11 per kg/m³ moved",
        expectation(model.output_info[0], found.expected).removeprefix("e"),
        f"cost {found.cost:.2f}".removesuffix(".00"),
        "most similar real rows",
        expectation(model.output_info[0], proved.expected),
        "How far to trust this",
    ):
        assert words in text


def test_a_trade_off_is_drawn_with_its_chosen_point(tmp_path):
    limits = ee.Constraints(ranges=dict.fromkeys(["x0", "x1", "x2"], (0, 5)))
    front = ee.trade_off(MODEL, {MODEL.outputs[0]: "max", "cost = 2 * x0 + x1 + x2": "min"}, limits)
    path = ee.write_report(MODEL, tmp_path / "report.html", results=[front, front[-1]], rules=0)
    html = path.read_text("utf-8")
    drawing = html.partition('<figure class="front">')[2].partition("</figure>")[0]
    assert drawing.count("<circle") == len(front) + 1 > 2
    assert front.summary() in Read(html).text and "Cost: 2 × x0 + x1 + x2." in Read(html).text
    assert "The chosen point" in html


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
    assert not Read(path.read_text("utf-8")).tags & {"img", "script", "link"}

    page, asked = browser.new_page(offline=True), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(path.as_uri())
    assert page.locator(".scenario h2").all_inner_texts() == names
    assert (page.title(), page.locator("figure svg").count()) == (names[3], 16)
    assert asked == [path.as_uri()]
    assert page.pdf().startswith(b"%PDF")
    page.close()


def test_a_kept_best_and_worst_case_are_not_advised_to_become_each_other():
    state = ee.ExplorerState(MODEL)
    view, files = ee.ScenarioView(state), []
    view._download = lambda *file: files.append(file[-1])
    for goal in ("max", "min"):
        state.search.ask(goal)
        assert state.jobs.wait(120)
        state.search.apply()
        view.keep(goal)
    view._start_report()
    assert state.jobs.wait(120)
    assert "Proved highest" in files[0] and "Proved lowest" in files[0]
    assert "Change to" not in files[0]


def test_an_applied_answer_that_was_kept_is_still_reported_with_its_changes_and_cost():
    state = ee.ExplorerState(MODEL)
    view, files = ee.ScenarioView(state), []
    view._download = lambda *file: files.append(file[-1])
    state.point = START
    state.search.ask(at_least=state.prediction + 1, prices=dict.fromkeys(START, 7))
    assert state.jobs.wait(120)
    cost = state.result.cost
    state.search.apply()
    view.keep("Cheap")
    state.point = START
    state.search.ask("min")
    assert state.jobs.wait(120)
    view._start_report()
    assert state.jobs.wait(120)
    assert f"at a cost of {amount(cost)}" in files[0] and "Proved lowest" in files[0]
