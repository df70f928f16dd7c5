"""Input to paint in a real JupyterLab, with two explorers in the notebook.

Run ``python -m benchmarks.notebook [MODEL...]``. It measures as `benchmarks.page` does.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import expect, sync_playwright

from tests.notebooks.lab import Notebook, jupyter_lab

from . import tables
from .page import PROBE, drag_latencies, model_file

MODELS = ("concrete-500x6", "ames-500x6", "wide-300x6")


def main() -> None:
    print("Milliseconds, in JupyterLab at 1440×1200 with realism shown.")
    tables.header("Model", "Input to paint, median", "95th percentile")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in sys.argv[1:] or MODELS:
            cells = [
                "import ensemble_explorer as ee\n"
                f"ee.explore(ee.load({str(model_file(name))!r}, allow_pickle=True))",
                "ee.explore(ee.demo('penguins'))",
            ]
            with tempfile.TemporaryDirectory() as folder, jupyter_lab(Path(folder)) as server:
                page = browser.new_page(viewport={"width": 1440, "height": 1200})
                page.add_init_script(PROBE)
                notebook = Notebook(page, Path(folder), server, cells)
                for index in range(len(cells)):
                    ready = notebook.run(index).get_by_role("button", name="See similar rows")
                    expect(ready).to_be_visible(timeout=120_000)
                page.get_by_role("slider").first.scroll_into_view_if_needed()
                page.wait_for_timeout(2_000)
                times = drag_latencies(page)
                page.close()
            tables.row(name, f"{statistics.median(times):.0f}", f"{np.percentile(times, 95):.0f}")


if __name__ == "__main__":
    main()
