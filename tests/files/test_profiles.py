import gzip

import geopandas as gpd
import numpy as np
import pytest
import shapely

from toposhape.errors import InputError
from toposhape.files import ReadOptions, Result, open_map


def chunk(*areas):
    """A MasterMap file of invented areas, each a number, a descriptive group and a make."""
    members = "".join(
        f"""<osgb:topographicMember><osgb:TopographicArea fid="osgb{number}">
        <osgb:descriptiveGroup>{group}</osgb:descriptiveGroup><osgb:make>{make}</osgb:make>
        <osgb:polygon><gml:Polygon srsName="osgb:BNG"><gml:outerBoundaryIs><gml:LinearRing>
        <gml:coordinates>{number},0 {number},9 {number + 1},9 {number},0</gml:coordinates>
        </gml:LinearRing></gml:outerBoundaryIs></gml:Polygon></osgb:polygon>
        </osgb:TopographicArea></osgb:topographicMember>"""
        for number, group, make in areas
    )
    return f"""<?xml version="1.0"?><osgb:FeatureCollection xmlns:gml="http://www.opengis.net/gml"
        xmlns:osgb="http://www.ordnancesurvey.co.uk/xml/namespaces/osgb">{members}</osgb:FeatureCollection>""".encode()


def test_a_feature_in_two_chunks_counts_once(tmp_path, read):
    (tmp_path / "a.gz").write_bytes(gzip.compress(chunk((1, "Path", "Manmade"), (2, "General Surface", "Manmade"))))
    (tmp_path / "b.gml").write_bytes(
        chunk((2, "General Surface", "Manmade"), (3, "Unclassified", ""), (4, "Landform", ""))
    )
    (tmp_path / "c.gml").write_bytes(chunk())
    table = read(tmp_path, profile="osmm")
    assert table.select(["fid", "class"]).to_pydict() == {
        "fid": ["osgb1", "osgb2", "osgb3"],
        "class": ["path", "paved", None],
    }
    assert read(tmp_path, profile="osmm", where="class = 'paved'")["fid"].to_pylist() == ["osgb2"]


@pytest.mark.parametrize(
    ("name", "pack"), [("a.gml", bytes), ("a.gml.gz", gzip.compress), ("a.gz", gzip.compress), ("a.gz", bytes)]
)
def test_mastermap(name, pack, corpus, tmp_path):
    (tmp_path / name).write_bytes(pack((corpus / "raw/osmm-example.gml").read_bytes()))
    frame = Result(open_map(tmp_path / name, ReadOptions(profile="osmm"))).to_frame()
    assert frame["class"].tolist() == ["road", "roadside", "garden", "building", "open_land"]
    assert frame.area.tolist() == [180, 60, 416, 64, 480]
    assert frame["fid"][0] == "osgb9000000000000001"
    assert frame.crs.to_epsg() == 27700
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_bgt_gives_the_published_map(corpus):
    frame = Result(open_map(corpus / "raw/nl-otterlo-bgt.zip", ReadOptions(profile="bgt"))).to_frame()
    published = gpd.read_parquet(corpus / "open/nl-otterlo.parquet")
    assert len(frame) == len(published) == frame["lokaalID"].nunique()
    assert frame.crs == published.crs
    ours, theirs = (
        each.iloc[np.lexsort(shapely.get_coordinates(each.centroid).round(3).T)] for each in (frame, published)
    )
    np.testing.assert_allclose(ours.area, theirs.area, rtol=1e-6)
    assert ours["class"].tolist() == theirs["general"].fillna("structure").tolist()


@pytest.mark.parametrize(
    ("name", "profile", "other"), [("osmm-example.gml", "osmm", "bgt"), ("nl-otterlo-bgt.zip", "bgt", "osmm")]
)
def test_a_national_file_needs_its_own_profile(name, profile, other, corpus):
    with pytest.raises(InputError, match=f"`profile='{profile}'"):
        open_map(corpus / "raw" / name)
    with pytest.raises(InputError, match="no polygons in the GML"):
        open_map(corpus / "raw" / name, ReadOptions(profile=other))


def test_a_truncated_chunk_is_refused(tmp_path):
    (tmp_path / "a.gml").write_bytes(chunk((1, "Path", ""), (2, "Path", ""))[:-200])
    with pytest.raises(InputError, match="cut short"):
        open_map(tmp_path, ReadOptions(profile="osmm"))
