import os
import shutil
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor

import pytest

import ensemble_explorer as ee
from ensemble_explorer.server.catalogue import Catalogue
from ensemble_explorer.server.options import add_catalogue_arguments
from ensemble_explorer.server.site import Site


def parsed(*arguments):
    parser = ArgumentParser()
    add_catalogue_arguments(parser)
    return parser.parse_args(list(map(str, arguments)))


def test_each_model_finds_its_table_and_description(models, tmp_path):
    shutil.copytree(models, tmp_path, dirs_exist_ok=True)
    (tmp_path / "old").mkdir()
    shutil.copy(models / "concrete.json", tmp_path / "old" / "2023.json")
    shutil.copy(models / "concrete.csv", tmp_path / "old" / "data.csv")
    for ignored in "README.txt", "model.pkl", ".hidden.json":
        (tmp_path / ignored).touch()
    catalogue = Catalogue(parsed(tmp_path))
    assert list(catalogue.entries()) == ["broken", "concrete", "penguins", "old/2023"]
    assert catalogue.open(["concrete"]).feature("age").unit == "days"
    assert len(catalogue.open(["old/2023"]).data) == 1030
    assert "model" in Catalogue(parsed(tmp_path, "--allow-pickle")).entries()


def test_visitors_who_come_at_once_get_the_same_model(models):
    catalogue = Catalogue(parsed(models))
    with ThreadPoolExecutor(4) as pool:
        for names in ["penguins"], ["concrete", "penguins"]:
            assert len(set(pool.map(catalogue.open, [names] * 4))) == 1


def test_a_mended_file_opens_without_a_restart(models, tmp_path):
    shutil.copy(models / "broken.json", tmp_path / "model.json")
    catalogue = Catalogue(parsed(tmp_path))
    with pytest.raises(ee.ExplorerError, match=r"model\.json"):
        catalogue.open(["model"])
    assert catalogue.problem("model")
    shutil.copy(models / "penguins.json", tmp_path / "model.json")
    assert len(catalogue.open(["model"]).outputs) == 3
    assert not catalogue.problem("model")


def test_a_name_is_never_a_path(models, tmp_path):
    shutil.copy(models / "broken.json", tmp_path)
    outside = os.path.relpath(models / "concrete", tmp_path)
    for name in outside, f"{outside}.json", str(models / "concrete.json"):
        with pytest.raises(ee.ExplorerError, match="There is no model"):
            Catalogue(parsed(tmp_path)).open([name])


def test_files_named_together_open_as_one_model(models):
    model = Site(parsed(models / "concrete.json", "penguins")).only_model()
    assert model.outputs == ("strength", "Adelie", "Chinstrap", "Gentoo")


def test_an_mlflow_folder_is_one_model(models, tmp_path):
    (folder := tmp_path / "mix").mkdir()
    shutil.copy(models / "concrete.json", folder / "model.json")
    (folder / "MLmodel").write_text("flavors:\n  xgboost:\n    data: model.json\n")
    shutil.copy(models / "concrete.csv", tmp_path / "mix.csv")
    catalogue = Catalogue(parsed(tmp_path))
    assert list(catalogue.entries()) == ["mix"]
    assert len(catalogue.open(["mix"]).data) == 1030
    assert Site(parsed(folder)).only_model().name == "mix"
