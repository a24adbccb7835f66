import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitjax.data.names import Label
from gaitjax.data.walk import Camera
from gaitjax.errors import GaitjaxError
from gaitjax.io.manifest import Entry, read_manifest

CLEAN = """path,person,condition,walk,view,width,height,fps
clips/é.npy,Zoé,nm,1,90,1920,1080,29.97
clips/b.npy,007,bg,2,-45,,,
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manifest")
    (folder / "clips").mkdir()
    for name in ("é.npy", "b.npy"):
        (folder / "clips" / name).touch()
    return folder


def read(folder, content):
    (folder / "m.csv").write_bytes(content.encode())
    return read_manifest(folder / "m.csv")


SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "decimal commas": CLEAN.replace(",", ";").replace("29.97", "29,97"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "title and blank rows": "My walks\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "letter case": CLEAN.replace("path,person", "Path,PERSON").replace("nm", "NM"),
    "reordered": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
    "extra column": CLEAN.replace("\n", ",note\n"),
    "backslashes": CLEAN.replace("/", "\\"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "numbers as floats": CLEAN.replace(",1,90,", ",1.0,090°,"),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(folder, way):
    assert read(folder, SAVED[way]) == [
        Entry(folder / "clips/é.npy", Label("Zoé", "nm", 1, 90), Camera(1920, 1080, 29.97)),
        Entry(folder / "clips/b.npy", Label("007", "bg", 2, -45)),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("view", "angle", "no column view"),
        ("b.npy", "c.npy", "line 3: .*c.npy does not exist"),
        ("007", "", "line 3: person is empty"),
        ("-45", "side", "line 3: view is 'side'"),
        ("-45", "22.5", "whole number"),
        ("1920", "1.920", "line 2: width is '1.920'"),
        ("1080", "", "line 2: height is empty"),
        ("29.97", "29,97", "line 2 has more cells"),
        ("007,bg,2,-45", "Zoé,nm,1,90", "lines 2 and 3 are both Zoé-nm-01-090"),
    ],
)
def test_a_faulty_row_is_named(folder, old, new, message):
    with pytest.raises(GaitjaxError, match=message):
        read(folder, CLEAN.replace(old, new))


@given(
    person=st.from_regex(r'[A-Zé0-9][a-z,;"|\'-]{0,9}', fullmatch=True),
    walk=st.integers(0, 999),
    view=st.integers(-360, 360),
    delimiter=st.sampled_from(",;\t"),
)
def test_any_labels_that_a_spreadsheet_writes_come_back(folder, person, walk, view, delimiter):
    rows = [["view", "walk", "condition", "person", "path"], [view, walk, "nm", person, "clips"]]
    with open(folder / "m.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert read_manifest(folder / "m.csv")[0].label == (person, "nm", walk, view)
