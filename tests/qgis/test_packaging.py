"""The zip, and the events that the plugin listens to. Neither needs QGIS."""

import ast
import configparser
import json
from zipfile import ZipFile

import pytest
from click.testing import CliRunner

import toposhape
from tests.jobs.plots import plots
from toposhape.cli import main


def test_the_zip_is_a_plugin_for_an_old_python_that_lacks_toposhape(tmp_path):
    assert CliRunner().invoke(main, ["qgis-plugin", "-o", str(tmp_path / "a.zip")]).exit_code == 0
    with ZipFile(tmp_path / "a.zip") as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    metadata = configparser.ConfigParser()
    metadata.read_string(files["toposhape_qgis/metadata.txt"])
    assert metadata["general"]["qgisMinimumVersion"] == "3.22"
    trees = [ast.parse(text, feature_version=(3, 8)) for name, text in files.items() if name.endswith(".py")]
    imports = [
        ast.unparse(node) for tree in trees for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    assert imports
    assert [line for line in imports if " toposhape" in line] == []


def test_the_zip_is_not_written_over_anything(tmp_path):
    with pytest.raises(toposhape.OutputError, match=r"\.zip"):
        toposhape.qgis_plugin(tmp_path / "map.gpkg")
    with pytest.raises(toposhape.OutputError, match="exists"):
        toposhape.qgis_plugin(toposhape.qgis_plugin(tmp_path / "a.zip"))


def events(*words):
    ran = CliRunner().invoke(main, ["--log-json", *map(str, words)], catch_exceptions=False)
    return ran.exit_code, [json.loads(line) for line in ran.stderr.splitlines()]


def test_progress_and_warnings_are_lines_of_json(tmp_path):
    plots(crs=None).to_parquet(tmp_path / "map.parquet")
    status, said = events("describe", tmp_path / "map.parquet", "-o", tmp_path / "out.parquet")
    assert status == 0
    assert {"event": "progress", "stage": "Writing", "done": 1, "total": 1} in said
    assert ["no CRS" in event["message"] for event in said if event["event"] == "warning"] == [True]


@pytest.mark.parametrize("words", [["describe", "absent.gpkg", "-o", "out.gpkg"], ["describe", "--absent"]])
def test_an_error_is_a_line_of_json(words):
    status, [event] = events(*words)
    assert (status, event["event"]) == (2, "error")
    assert "absent" in event["message"]
