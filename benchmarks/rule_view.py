"""Input to paint in the rule view, in Chromium, with a short list and with every rule."""

import pickle
import shutil
import statistics

import numpy as np
from playwright.sync_api import Page, expect, sync_playwright

import ensemble_explorer as ee

from . import suite, tables
from .page import STEPS, open_page, serving

MODEL = "diamonds-1000x8"

# Times each drag step or scroll from its event to the end of the frame that repaints the rules.
PROBE = """() => {
  const plot = [...Bokeh.index.all_views()].find((view) => view.repainted && view.el.offsetParent)
  window.ruleLatencies = []
  addEventListener("pointermove", (e) => (window.began = e.buttons ? e.timeStamp : null), true)
  plot.repainted.connect(() => {
    const start = window.began
    window.began = null
    if (start) setTimeout(() => ruleLatencies.push(performance.now() - start))
  })
}"""
SCROLL = "(e, top) => { window.began = performance.now(); e.scrollTo(0, top * e.scrollHeight) }"


def taken(page: Page) -> list[str]:
    times = page.evaluate("ruleLatencies.splice(0)")
    return [f"{statistics.median(times):.0f}", f"{np.percentile(times, 95):.0f}"]


def drag(page: Page) -> list[str]:
    area = page.locator(".rule").get_by_role("slider", name="carat").first.bounding_box()
    y = area["y"] + area["height"] / 2
    page.mouse.move(area["x"] + 1, y)
    page.mouse.down()
    page.wait_for_timeout(300)
    page.evaluate("ruleLatencies.length = 0")
    for step in range(STEPS):
        # From end to end, so that every step turns rules on and off.
        page.mouse.move(area["x"] + (0.9 if step % 2 == 0 else 0.01) * area["width"], y)
        page.wait_for_timeout(150)
    page.mouse.up()
    return taken(page)


def scroll(page: Page) -> list[str]:
    scroller = page.locator(".scroller:has(.rule)")
    for step in reversed(range(STEPS)):
        scroller.evaluate(SCROLL, (step * 7 % STEPS) / STEPS * 0.6)
        page.wait_for_timeout(150)
    return taken(page)


def main() -> None:
    model, path = (
        ee.load(suite.model_file(MODEL), suite.table(MODEL)[0]),
        suite.CACHE / "rules.pickle",
    )
    path.write_bytes(pickle.dumps(model))
    print(f"Milliseconds on {MODEL} at 1440×900; the target is 50 with 50,000 rules.")
    tables.header("Rules", "Drag, median", "95th percentile", "Scroll, median", "95th percentile")
    with sync_playwright() as playwright, serving(path) as url:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, _ = open_page(browser, url)
        page.get_by_role("button", name="Rules", exact=True).click()
        for size, count in ("25", 25), ("All", len(ee.extract_rules(model))):
            page.get_by_role("button", name=size, exact=True).click()
            expect(page.get_by_text(f"{count:,} rules,")).to_be_visible(timeout=120_000)
            expect(page.locator("[data-busy=true]")).to_have_count(0)
            page.wait_for_timeout(1000)  # The summary arrives before the cards.
            if size == "25":
                page.evaluate(PROBE)
            tables.row(f"{count:,}", *drag(page), *scroll(page))


if __name__ == "__main__":
    main()
