"""``python -m ensemble_explorer.data.demos.rebuild``, which release 0.1 documents."""

import runpy

if __name__ == "__main__":
    runpy.run_module("ensemble_explorer.training.demos.rebuild", run_name="__main__")
