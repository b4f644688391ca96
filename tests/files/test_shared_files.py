"""Output beside other things: other layers of the same file, other runs, and the input's own folder."""

import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import geopandas as gpd
import pyarrow as pa
import pyogrio
import pytest

from toposhape.errors import InputError, OutputError
from toposhape.files import Output, ReadOptions, Result, atomic_path, open_map

CONTAINERS = ["project.gpkg", "project.gdb"]


def rows_by_layer(path):
    return {name: pyogrio.read_info(path, name)["features"] for name, _ in pyogrio.list_layers(path)}


def sql(path, query):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(query).fetchall()


@pytest.fixture
def project(tmp_path, squares):
    def make(name):
        driver = "GPKG" if name.endswith("gpkg") else "OpenFileGDB"
        for layer, count in {"parcels": 2, "Project": 5}.items():
            squares(count).to_file(tmp_path / name, driver, layer=layer)
        pyogrio.write_arrow(pa.table({"owner": ["a"]}), tmp_path / name, "owners", driver)
        return tmp_path / name

    return make


@pytest.mark.parametrize("name", CONTAINERS)
def test_only_our_layer_is_replaced(name, project, squares):
    path, result = project(name), Result(open_map(squares(3)))
    result.write(Output(path, overwrite=True))
    assert rows_by_layer(path) == {"parcels": 2, "Project": 3, "owners": 1}
    result.write(Output(path, out_layer="coded"), extra_layers={"dangles": open_map(squares(1))})
    assert rows_by_layer(path) == {"parcels": 2, "Project": 3, "owners": 1, "coded": 3, "coded_dangles": 1}
    for taken in (None, "PARCELS", "owners"):
        with pytest.raises(OutputError, match="already exists"):
            Output(path, out_layer=taken).check([result.source])
    assert [file.name for file in path.parent.iterdir()] == [name]


@pytest.mark.parametrize("name", CONTAINERS)
def test_the_file_that_is_read_gets_no_new_layer(name, project):
    source = open_map(path := project(name), ReadOptions(layer="parcels"))
    with pytest.raises(OutputError, match="is the input"):
        Output(path, True, "coded").check([source])


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_other_layers_survive_a_kill(project):
    before = (path := project("project.gpkg")).read_bytes()
    script = """import os, signal, sys, shapely
from toposhape.files import *
from toposhape.files.writing import geopackage
geopackage._restore = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
Result(open_map([shapely.box(0, 0, 1, 1)])).write(Output(sys.argv[1], overwrite=True))"""
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == -signal.SIGKILL
    assert path.read_bytes() == before


def test_styles_survive_and_ours_is_replaced(squares, tmp_path):
    path, result = tmp_path / "a.gpkg", Result(open_map(squares(kind=["x"])), class_column="kind")
    for layer in ("a", "b"):
        result.write(Output(path, out_layer=layer))
    sql(path, "INSERT INTO layer_styles (f_table_name, styleName, useAsDefault) VALUES ('a', 'mine', 1)")
    result.write(Output(path, overwrite=True))
    styles = sql(path, "SELECT f_table_name, styleName, useAsDefault FROM layer_styles ORDER BY 1, 2")
    assert styles == [("a", "classes", 0), ("a", "mine", 1), ("b", "classes", 1)]
    assert sql(path, "PRAGMA user_version") == [(10200,)]
    assert len(gpd.read_file(path, layer="layer_styles")) == 3


def test_a_geopackage_that_another_program_has_open_is_left_alone(project, squares):
    with closing(sqlite3.connect(path := project("project.gpkg"))) as qgis:
        qgis.executescript("PRAGMA journal_mode=WAL; SELECT * FROM parcels")
        with pytest.raises(OutputError, match="open in another program"):
            Result(open_map(squares(3))).write(Output(path, overwrite=True))


def test_a_file_that_is_no_geopackage_is_replaced_only_when_asked(squares, tmp_path):
    (path := tmp_path / "a.gpkg").write_text("notes")
    with pytest.raises(OutputError, match="already exists"):
        Result(open_map(squares(3))).write(Output(path, out_layer="b"))
    assert Result(open_map(squares(3))).write(Output(path, overwrite=True)) == open_map(path).row_count


def test_a_geodatabase_keeps_values_and_ids(squares, copy, read, notices):
    frame = squares(big=[2**53 + 1, 7], flag=[True, False], **{"a b": ["é", None], "a_b": ["x", "y"]})
    first = copy(frame, "2024 survey.gdb", pred_class=[10021, None])
    assert "ArcGIS Pro 3.2" in notices()
    assert "'a b'" in notices()
    second = copy(open_map(first, ReadOptions(where="big = 7")), "second.gdb")
    assert [list(row.values())[:-1] for row in read(first, layer="map_2024_survey").to_pylist()] == [
        [1, 2**53 + 1, 1, "é", "x", 10021],
        [2, 7, 0, None, "y", None],
    ]
    assert read(second)["OBJECTID"].to_pylist() == [2]
    assert read(second)["big"].type == pa.int32()  # which every version of ArcGIS reads
    assert Result(open_map(second)).to_frame().geometry[0].hausdorff_distance(frame.geometry[1]) < 1e-4


def test_the_second_run_is_told_of_the_first(squares, tmp_path):
    with atomic_path(tmp_path / "a.parquet", overwrite=True) as draft:
        draft.write_text("first")
        with pytest.raises(OutputError, match="Another run is writing"):
            Result(open_map(squares(1))).write(Output(tmp_path / "a.parquet", overwrite=True))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["first"]


@pytest.mark.parametrize("name", ["coded.gpkg", "inner/coded.parquet"])
def test_output_may_not_join_the_input_folder(name, squares, tmp_path):
    (tmp_path / "inner").mkdir()
    squares(1).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(OutputError, match="would become a part"):
        Output(tmp_path / name).check([open_map(tmp_path)])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_a_private_file_stays_private(squares, copy):
    (path := copy(squares(1), "a.parquet")).chmod(0o600)
    Result(open_map(squares(2))).write(Output(path, overwrite=True))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_an_interrupt_that_is_waiting_when_gdal_asks_for_rows(squares, tmp_path, monkeypatch):
    """A signal that arrives inside GDAL is raised in the next Python code to run."""
    from_batches = pa.RecordBatchReader.from_batches

    class Reader:
        @staticmethod
        def from_batches(schema, stream):
            return from_batches(schema, iter(lambda: stream.throw(KeyboardInterrupt), None))

    monkeypatch.setattr(pa, "RecordBatchReader", Reader)
    with pytest.raises(KeyboardInterrupt):
        Result(open_map(squares(1))).write(tmp_path / "a.gpkg")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "address",
    ["mysql://ann:s3cret@db/maps", "MSSQL:server=db;PWD=s3cret", "dbname=x password='s3cret'", "OCI:ann/s3cret@db"],
)
def test_an_address_is_never_repeated(address, squares):
    for attempt in (lambda: open_map(address), lambda: Result(open_map(squares(1))).write(address)):
        with pytest.raises((InputError, OutputError), match="address") as refusal:
            attempt()
        assert "s3cret" not in str(refusal.value)


def test_an_address_is_not_taken_for_a_class_map(squares):
    with pytest.raises(InputError, match="address") as refusal:
        open_map(squares(1), ReadOptions(class_map="postgresql://ann:s3cret@db/maps?table=names"))
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(("name", "part"), [("a.shp", "a.prj"), ("a.shp", "a.qix"), ("a.gpkg", "a.gpkg-wal")])
def test_a_part_that_a_deleted_map_left_behind_is_not_adopted(name, part, squares, tmp_path):
    (tmp_path / part).write_text(squares(1).crs.to_wkt())
    result = Result(open_map(squares(1, crs=None)))
    with pytest.raises(OutputError, match=f"{part} already exists"):
        Output(tmp_path / name).check([result.source])
    result.write(Output(tmp_path / name, overwrite=True))
    assert not (tmp_path / part).exists()
