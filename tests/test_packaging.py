"""What the package declares, and what importing it costs."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

import ensemble_explorer as ee

ROOT = Path(__file__).parent.parent
HEAVY = {"bokeh", "dask", "distributed", "holoviews", "matplotlib", "panel", "sklearn", "xgboost"}


def packages_loaded_by(code):
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {code}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_importing_the_package_and_asking_for_help_load_no_library():
    loaded = packages_loaded_by("from ensemble_explorer.cli import main; main(['serve', '-h'])")
    assert not loaded & (HEAVY | {"numba", "numpy", "pandas"})


def test_a_search_on_the_demo_loads_no_plotting_or_cluster_library():
    code = "from ensemble_explorer.cli import main; sys.exit(main(['optimize', 'concrete']))"
    # XGBoost learns what real rows look like, for the summary.
    assert not packages_loaded_by(code) & (HEAVY - {"xgboost"} | {"scipy.optimize"})


@pytest.mark.parametrize("name", ee.__all__)
def test_every_public_name_is_documented(name):
    assert getattr(ee, name).__doc__


def test_type_checkers_see_every_public_name():
    tree = ast.parse(Path(ee.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
    assert set(ee.__all__) <= {node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}


def test_every_file_asks_for_the_same_python():
    version = (ROOT / ".python-version").read_text(encoding="utf-8").strip()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    listed = yaml.safe_load((ROOT / "environment.yml").read_text(encoding="utf-8"))["dependencies"]
    assert project["requires-python"] == f">={version}"
    assert listed[0].startswith(f"python>={version}")
