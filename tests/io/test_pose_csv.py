import csv
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitjax.data.walk import PoseWalk
from gaitjax.errors import GaitjaxError
from gaitjax.io import pose_csv
from gaitjax.io.pose_csv import COLUMNS, read_pose_csv, write_pose_csv

VALUES = (np.arange(2 * 12 * 51).reshape(2, 12, 17, 3) / 4 + 0.125).astype(np.float32)
NAMES = ["001-nm-01-090", "Zoé/park 2"]
HEADER = list(COLUMNS)
ROWS = [
    [f"./{name}/{frame}.jpg", *map(str, pose.ravel())]
    for name, walk in zip(NAMES, VALUES, strict=True)
    for frame, pose in enumerate(walk, 1)
]


def text(rows=ROWS, header=HEADER, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in [header, *rows])


def read(folder, content):
    path = folder / "poses.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_pose_csv(path)


def with_values(change):
    return [[row[0], *map(change, row[1:])] for row in ROWS]


def with_cell(row, column, value):
    rows = [list(cells) for cells in ROWS]
    rows[row][HEADER.index(column)] = value
    return rows


SAVED = {
    "clean": text(),
    "bom and crlf": "\ufeff" + text().replace("\n", "\r\n"),
    "old mac lines": text().replace("\n", "\r"),
    "no last newline": text().rstrip(),
    "semicolons": text(delimiter=";"),
    "decimal commas": text(with_values(lambda v: v.replace(".", ",")), delimiter=";"),
    "quoted decimal commas": text(with_values(lambda v: f'"{v}"'.replace(".", ","))),
    "tabs": text(delimiter="\t"),
    "spaces after commas": text(delimiter=", "),
    "title": "Poses, week 3\n\n" + text(),
    "blank rows": text([*ROWS[:3], [""], [""] * 52, ["  "], *ROWS[3:], [""]]),
    "upper case": text(header=[column.upper() for column in HEADER]),
    "reordered": text([row[::-1] for row in ROWS], HEADER[::-1]),
    "extra columns": text([["7", *row, "ok"] for row in ROWS], ["", *HEADER, "note"]),
    "shuffled": text(random.Random(0).sample(ROWS, len(ROWS))),
    "backslashes": text().replace("/", "\\"),
    "absolute casia path": text().replace("./001-nm-01-090", "/data/001/NM-01/090"),
    "decomposed accents": text().replace("é", "e\u0301"),
    "repeated row": text([*ROWS, ROWS[4]]),
    "two files joined": text(ROWS[:7]) + text(ROWS[7:]),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(tmp_path, way):
    walks, skipped = read(tmp_path, SAVED[way])
    assert [walk.name for walk in walks] == NAMES
    np.testing.assert_array_equal([walk.keypoints for walk in walks], VALUES)
    assert [walk.frames.tolist() for walk in walks] == [list(range(1, 13))] * 2
    assert skipped == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (text([]), "no rows"),
        (text()[:-100], "cut off"),
        (text(header=[*HEADER[:-1], "other"]), "no column right_ankle_conf"),
        (text([[*row, "1"] for row in ROWS], [*HEADER, "nose_x"]), "nose_x twice"),
        (text([[*row, "1", "2", "3"] for row in ROWS]), "has 55 cells"),
        (text(with_values(lambda v: v.replace(".", ","))), "decimal marks"),
        (text(with_cell(3, "nose_y", "twelve")), "line 5: nose_y is 'twelve'"),
        (text(with_cell(3, "nose_y", "1,5"), delimiter=";"), "nose_y is '1,5'"),
        (text() + "0" * 6_000_000, "line of over 1 MB"),
        (text().encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: "" if len(value) > 40 else value,
)
def test_a_faulty_file_names_its_fault(tmp_path, content, message):
    with pytest.raises(GaitjaxError, match=f"poses.csv.*{message}"):
        read(tmp_path, content)


@pytest.mark.parametrize("mark", ["", "nan", "NaN", "None", "inf", "1e30"])
def test_a_missing_joint_is_interpolated_and_spoils_nothing_else(tmp_path, mark):
    (walk, _), _ = read(tmp_path, text(with_cell(3, "left_knee_x", mark)))
    expected = VALUES[0].copy()  # Values are linear in time, so interpolation restores them.
    expected[3, 13, 2] = 0
    np.testing.assert_array_equal(walk.keypoints, expected)


def test_unusable_rows_and_walks_are_listed_and_the_rest_is_kept(tmp_path):
    rival = [ROWS[12][0], *ROWS[13][1:]]
    rows = [ROWS[0], ROWS[1][:1], ["./001-nm-01-090/last.jpg", *ROWS[2][1:]], *ROWS[3:], rival]
    walks, skipped = read(tmp_path, text(rows))
    assert [walk.frames.tolist() for walk in walks] == [[1, *range(4, 13)]]
    reasons = " ".join(map(str, skipped))
    assert len(skipped) == 3
    assert all(part in reasons for part in ("line 3", "last.jpg", "different poses for frame 1"))


def test_a_walk_may_span_blocks_and_files(tmp_path, monkeypatch):
    monkeypatch.setattr(pose_csv, "_BLOCK_CHARACTERS", 2000)
    (tmp_path / "a.csv").write_text(text(ROWS[5:]), "utf-8")
    (tmp_path / "b.csv").write_text(text(ROWS[:5]), "utf-8")
    walks, _ = read_pose_csv(tmp_path / "a.csv", tmp_path / "b.csv")
    np.testing.assert_array_equal([walk.keypoints for walk in walks], VALUES)


@pytest.mark.parametrize("pattern", ["{}", "{}.png", "cam2_frame{}.jp2", "{:06d}_rgb.jpg"])
def test_rows_without_a_folder_are_one_walk_named_by_the_file(tmp_path, pattern):
    rows = [[pattern.format(frame), *row[1:]] for frame, row in enumerate(ROWS[:12], 95)]
    (walk,), _ = read(tmp_path, text(rows))
    assert (walk.name, walk.frames.tolist()) == ("poses", list(range(95, 107)))


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def walks():
        yield PoseWalk("a", VALUES[0], np.arange(12))
        raise OSError("disk full")

    path = tmp_path / "poses.csv"
    path.write_text("old")
    with pytest.raises(OSError, match="disk full"):
        write_pose_csv(path, walks())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@given(
    name=st.from_regex(r'[=+@a-zé][a-z0-9,;" -]{0,8}[a-z]', fullmatch=True),
    frames=st.sets(st.integers(0, 10**7), min_size=1, max_size=6),
    seed=st.integers(0, 99),
)
def test_what_is_written_reads_back_exactly_and_is_no_formula(tmp_path_factory, name, frames, seed):
    path = tmp_path_factory.mktemp("csv") / "poses.csv"
    keypoints = np.random.default_rng(seed).normal(0, 500, (len(frames), 17, 3)).astype(np.float32)
    write_pose_csv(path, [PoseWalk(name, keypoints, np.array(sorted(frames)))])
    (walk,), _ = read_pose_csv(path)
    assert (walk.name, walk.frames.tolist()) == (name, sorted(frames))
    np.testing.assert_array_equal(walk.keypoints, keypoints)
    first = list(csv.reader(path.read_text("utf-8").splitlines()))[1]
    assert first[0] == f"./{name}/{min(frames):06d}.jpg"
