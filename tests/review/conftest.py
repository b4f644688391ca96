import threading
from contextlib import closing

import geopandas as gpd
import numpy as np
import pytest
import shapely
from toposhape.pipeline.inputs import rings_in

from toposhape.files import open_map, read_labels, text_array
from toposhape.reviewing.advisers import Advice
from toposhape.reviewing.coding import Coding
from toposhape.reviewing.journal import journal_path, open_journal
from toposhape.reviewing.server import listen, serve
from toposhape.reviewing.session import Session


class Conformist:
    """An adviser whose advice can be foreseen: the commonest code, for its rows in order. `gate` holds it up."""

    def __init__(self, name, rows, audits):
        self.name, self.rows, self.audits = name, rows, audits
        self.gate = threading.Event()
        self.gate.set()

    def advise(self, classes, codes, visible):
        self.gate.wait()
        counts = np.bincount(codes[codes >= 0], minlength=len(classes))
        probabilities = np.tile(counts / counts.sum(), (len(codes), 1))
        queue = np.flatnonzero(self.rows)
        if not self.audits:
            return Advice(classes, probabilities, queue)
        return Advice(classes, probabilities, queue, np.full(len(codes), 0.5), text_array(["odd"] * len(codes)))


@pytest.fixture
def street():
    """Seven squares of one size, so that the page keeps their order, and a row with no polygon."""
    squares = [*shapely.box(np.arange(7) * 10, 0, np.arange(7) * 10 + 10, 10), None]
    codes = ["building", "building", "road", None, None, None, None, None]
    return gpd.GeoDataFrame({"id": list("abcdefgh"), "code": codes}, geometry=squares)


@pytest.fixture
def advisers(street):
    coded = street.code.notna().to_numpy()
    return [
        Conformist("Uncoded", ~coded & street.geometry.notna().to_numpy(), False),
        Conformist("Suspect", coded, True),
    ]


@pytest.fixture
def session(street, advisers, tmp_path):
    source, out = open_map(street), tmp_path / "out.parquet"
    labels = read_labels([source], "code")
    with open_journal(journal_path(out), "street") as journal:
        coding = Coding(labels.classes, labels.codes[0], journal)
        with closing(Session(source, rings_in(source), None, coding, advisers, out)) as session:
            yield session


@pytest.fixture
def finished():
    return threading.Event()


@pytest.fixture
def address(session, finished):
    with listen(0) as listener, serve(session, listener, finished.set) as address:
        yield address
