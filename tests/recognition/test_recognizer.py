import json
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from gaitjax.cli import main
from gaitjax.data.dataset import Dataset, Labels
from gaitjax.data.walk import Footage, PoseWalk
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.protocols import Protocol, Selection
from gaitjax.io.pose_csv import write_pose_csv
from gaitjax.io.storage import read_arrays, write_arrays
from gaitjax.recognition import Recognizer, recognizer
from gaitjax.recognition.gallery import read_gallery

FIXTURES = Path(__file__).parents[1] / "fixtures"


def ruler(fingerprint="ruler"):
    """A model whose embedding is the walker's height in pixels, so distances are known."""
    return SimpleNamespace(
        kind="keypoints",
        camera=None,
        fingerprint=str(fingerprint),
        embed=lambda walks: np.array([[np.ptp(walk.keypoints[..., 1])] for walk in walks]),
        protocol_for=lambda dataset: Protocol("split", Selection(), {}, train=("0-59",)),
        people_trained_on=lambda dataset: {str(person) for person in range(20)},
    )


def walk(height, name="walk", camera=None):
    joints = np.linspace((50, 8, 1), (60, 8 + height, 1), 17, dtype=np.float32)
    return PoseWalk(
        name, joints + np.float32([[[n, 0, 0]] for n in range(10)]), np.arange(10), camera
    )


@pytest.fixture
def office(tmp_path, monkeypatch):
    monkeypatch.setattr(recognizer, "load_model", ruler)
    office = Recognizer("ruler", tmp_path / "new" / "office.gallery")
    office.enroll("Ann", [walk(100), walk(104)])
    office.enroll("Zoë", walk(130))
    return office


def test_people_are_ranked_by_their_nearest_walk(office):
    result = office.identify([walk(105, "a"), walk(125, "b")])
    assert result.walks == [
        ("a", "Ann", [("Ann", 1), ("Zoë", 25)]),
        ("b", "Zoë", [("Zoë", 5), ("Ann", 21)]),
    ]
    assert "only a ranking" in result.summary()


def test_a_walk_is_enrolled_once_and_for_one_person(office):
    assert office.enroll("Zoe\N{COMBINING DIAERESIS} ", walk(130, "renamed")).already == ["renamed"]
    with pytest.raises(GaitjaxError, match=r"already enrolled .* as Ann"):
        office.enroll("Bob", [walk(90), walk(100)])
    assert office.people == {"Ann": 2, "Zoë": 1}


def test_several_walkers_need_a_choice(office):
    pair = [walk(80, "hall-walker1"), walk(90, "hall-walker2")]
    result = office.enroll("Bob", [*pair, walk(81, "alone")])
    assert (result.added, [skipped.name for skipped in result.skipped]) == (["alone"], ["hall"])
    assert office.enroll("Bob", pair, only=["hall-walker1"]).added == ["hall-walker1"]
    with pytest.raises(GaitjaxError, match="They have: hall-walker1, hall-walker2"):
        office.enroll("Bob", pair, only=["hall"])


def test_forgetting_leaves_no_trace_in_a_private_file(office):
    draft = office.gallery.with_name(".office.gallery.0123abcd.tmp")
    draft.write_bytes(office.gallery.read_bytes())
    assert office.forget("Ann") == 2
    assert "Ann".encode("utf-32-le") not in office.gallery.read_bytes()
    assert not draft.exists()
    assert stat.S_IMODE(office.gallery.stat().st_mode) == 0o600
    with pytest.raises(GaitjaxError, match=r"no person 'Ann'\. It holds: Zoë"):
        office.forget("Ann")
    office.forget("Zoë")
    with pytest.raises(GaitjaxError, match="Nobody is enrolled"):
        office.identify(walk(100))


def test_writers_at_the_same_time_lose_nobody(office):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: office.enroll(f"person {n}", walk(n)), range(20, 44)))
    assert len(office.people) == 26


def test_another_model_a_newer_format_and_other_files_are_refused(office, tmp_path):
    with pytest.raises(GaitjaxError, match="another model"):
        Recognizer("other", office.gallery).identify(walk(100))
    write_arrays(office.gallery, read_arrays(office.gallery) | {"gallery_format": 3})
    with pytest.raises(GaitjaxError, match="Upgrade gaitjax"):
        office.identify(walk(100))
    office.gallery.write_text("my thesis")
    with pytest.raises(GaitjaxError, match=r"not a plain \.npz"):
        office.enroll("Ann", walk(100))
    assert office.gallery.read_text() == "my thesis"

    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with office.gallery.open("wb") as file:
        np.savez(file, gallery_format=1, person=np.array([Marker()]))
    with pytest.raises(GaitjaxError, match=r"not a plain \.npz"):
        office.identify(walk(100))
    assert not (tmp_path / "ran").exists()


def test_a_gallery_of_format_1_still_opens():
    gallery = read_gallery(FIXTURES / "format1/gallery.npz")
    assert gallery.people == {"Ann": 2, "Zoë": 1}
    assert [entry.embedding.item() for entry in gallery.entries] == [100, 104, 130]
    assert gallery.calibration.threshold([2, 1]) == (4, None)
    assert (gallery.calibration.target_rate, gallery.front_end) == (0.2, "")


def test_a_gallery_of_format_1_answers_and_takes_more_walks(tmp_path, monkeypatch):
    stored = read_gallery(path := Path(shutil.copy(FIXTURES / "format1/gallery.npz", tmp_path)))
    monkeypatch.setattr(recognizer, "load_model", ruler)
    office = Recognizer(stored.model, path)
    office.enroll("Zoë", replace(walk(131), footage=Footage("mediapipe")))
    result = office.identify([walk(101), walk(115)])
    assert [found.person for found in result.walks] == ["Ann", None]
    assert "an earlier gaitjax did not note" in result.note


def test_a_gallery_of_format_2_opens():
    gallery = read_gallery(FIXTURES / "format2/gallery.npz")
    assert [entry.front_end for entry in gallery.entries] == ["", "mediapipe"]
    assert (gallery.calibration.pairs, gallery.calibration.front_end) == (45, "mediapipe")
    assert gallery.calibration.threshold([1, 1]).false_accept_rate == 0.5


def test_a_calibration_uses_neither_test_nor_training_subjects(office, caplog):
    # Only people 20 to 59 differ in height: any other would bring the threshold to 0.
    heights = [50] * 20 + list(range(60, 140, 2)) + [50] * 20
    people, ones = np.arange(80).astype(str), np.ones(80, int)
    labels = Labels(people, people, np.full(80, "nm"), ones, ones, 10 * ones, people)
    arrays = [walk(height).keypoints for height in heights]
    dataset = Dataset("crowd", "custom", "keypoints", "", labels, arrays)
    with pytest.raises(GaitjaxError, match="too few to measure"):
        office.calibrate(dataset, 0.001)
    assert office.calibrate(dataset, 0.1) == (2, 0.1)
    assert [found.person for found in office.identify([walk(105), walk(115)]).walks] == [
        "Ann",
        None,
    ]
    assert not caplog.records

    office.enroll("Bob", [walk(height) for height in range(150, 250)])
    assert office.identify(walk(105)).threshold.false_accept_rate > 0.1
    with pytest.raises(GaitjaxError, match="not test subjects"):
        office.calibrate(dataset.select(np.arange(80) >= 59))


def test_no_rate_is_stated_for_training_subjects_or_another_source(office):
    people, ones = np.arange(20).astype(str), np.ones(20, int)
    labels = Labels(people, people, np.full(20, "nm"), ones, ones, 10 * ones, people)
    arrays = [walk(60 + 3 * n).keypoints for n in range(20)]
    assert office.calibrate(Dataset("a", "custom", "keypoints", "", labels, arrays), 0.2) == (
        3,
        None,
    )
    (found,) = Recognizer("ruler", office.gallery).identify(walk(101)).to_json()
    assert (found["person"], found["false_accept_rate"]) == ("Ann", None)
    assert "trained on the calibration's people" in found["note"]

    office.calibrate({str(n): walk(60 + 3 * n) for n in range(40)}, 0.2)
    assert office.identify(walk(101)).threshold == (6, 0.2)
    filmed = office.identify(replace(walk(101), footage=Footage("mediapipe")))
    assert filmed.threshold == (6, None)
    assert "another source" in filmed.note and "made in the same way" in filmed.note


def test_a_video_takes_the_gallerys_front_end_and_another_is_refused(office, tmp_path, monkeypatch):
    def found(path, backend, fps):
        return [replace(walk(150), footage=Footage(backend))]

    monkeypatch.setattr("gaitjax.vision.video_keypoints", found)
    (clip := tmp_path / "a.mp4").touch()
    Recognizer("ruler", office.gallery, backend="hrnet_w32").enroll("Cy", clip)
    assert read_gallery(office.gallery).entries[-1].front_end == "hrnet_w32"
    assert office.identify(clip).walks[0].person == "Cy"
    for attempt in (office.identify, lambda walk: office.enroll("Di", walk)):
        with pytest.raises(GaitjaxError, match=r"made with mediapipe.* with hrnet_w32"):
            attempt(replace(walk(90), footage=Footage("mediapipe")))


def test_one_walkers_passes_are_enrolled_together(office):
    passes = [walk(80, "hall-walker1-pass1"), walk(81, "hall-walker1-pass2")]
    both = [*passes, walk(90, "hall-walker2")]
    assert len(office.enroll("Bob", both, only=["hall-walker1"]).added) == 2
    assert len(office.enroll("Cy", [walk(60, "a-pass1"), walk(61, "a-pass2")]).added) == 2


def test_forgetting_does_not_wait_for_jax(office):
    code = "import sys, gaitjax; gaitjax.forget(sys.argv[1], 'Ann'); print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, office.gallery]).strip() == b"False"
    assert office.people == {"Zoë": 1}


def test_the_commands(office, tmp_path, capsys):
    def run(command, *arguments):
        status = main([command, "ruler", f"--gallery={office.gallery}", *map(str, arguments)])
        return status, *capsys.readouterr()

    def saved(height):
        write_pose_csv(tmp_path / f"{height}.csv", [walk(height, f"{height:03d}-nm-01-090")])
        return tmp_path / f"{height}.csv"

    (empty := tmp_path / "empty.csv").touch()
    status, out, err = run("enroll", "--person=Bob", saved(70), empty)
    assert (status, out) == (0, "070-nm-01-090: enrolled as Bob\n")
    assert "empty.csv is empty" in err
    crowd = map(saved, range(10, 250, 8))
    assert "distance of 8.000" in run("calibrate", "--false-accept-rate=0.1", "--people", *crowd)[1]
    bob, stranger = json.loads(run("identify", saved(71), saved(180), "--json")[1])
    assert (bob["name"], bob["person"], stranger["person"]) == ("071-nm-01-090", "Bob", None)
    assert bob["matches"][:2] == [
        {"person": "Bob", "distance": 1},
        {"person": "Ann", "distance": 29},
    ]
    assert run("forget", "--person=Bob")[0] == 0
    assert run("identify", saved(71))[1].startswith("071-nm-01-090: unknown\n  1. 29.000  Ann")
