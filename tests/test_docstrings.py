"""The Examples in the source's docstrings run, and every public name has some."""

import doctest
import importlib
import inspect
from pathlib import Path

import pandas as pd
import pytest

import ensemble_explorer as ee

ROOT = Path(ee.__file__).parent.parent
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "ensemble_explorer").rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_a_modules_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = importlib.import_module(name)
    results = doctest.testmod(module, globs={"ee": ee, "pd": pd}, optionflags=doctest.ELLIPSIS)
    assert results.attempted and not results.failed


def test_every_public_name_shows_its_use():
    public = {name: getattr(ee, name) for name in ee.__all__}
    errors = [one for one in public.values() if inspect.isclass(one) and issubclass(one, Exception)]
    assert not [
        name for name, one in public.items() if one not in errors and ">>> " not in one.__doc__
    ]
