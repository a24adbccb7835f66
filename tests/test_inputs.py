import pickle
import shutil

import numpy as np
import pytest
from PIL import Image

from gaitjax.data import synthetic
from gaitjax.data.gei import gait_energy_image
from gaitjax.errors import GaitjaxError
from gaitjax.inputs import read_walks
from gaitjax.io.pose_csv import write_pose_csv

POSES = synthetic.keypoint_walk(1, "nm", 1, 90)
FRAMES = synthetic.silhouettes(1, "nm", 1, 90)[25:37]
GEI = gait_energy_image("walk", FRAMES).gei


def indexed(pixels):
    """A palette image in which the index of a grey is not its value."""
    image = Image.fromarray(255 - pixels).convert("P")
    image.putpalette([255 - index for index in range(256) for _ in "rgb"])
    return image


MODES = {
    "grey": Image.fromarray,
    "rgb": lambda pixels: Image.fromarray(pixels).convert("RGB"),
    "palette": indexed,
    "16 bits": lambda pixels: Image.fromarray(pixels.astype(np.uint16) * 257),
    "transparent": lambda pixels: Image.fromarray(np.dstack([np.full_like(pixels, 255), pixels])),
}
MASK_MODES = MODES | {
    "1 bit": lambda pixels: Image.fromarray(pixels > 0),
    "0 and 1": lambda pixels: Image.fromarray(pixels // 255),
    "red": lambda pixels: Image.fromarray(pixels[..., None] // np.uint8([2, 255, 255])),
}


def save_frames(folder, pattern="{}.png", frames=FRAMES, mode=Image.fromarray):
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, 1):
        mode(frame).save(folder / pattern.format(number))
    return folder


def only_walk(inputs, kind):
    (walk,), skipped = read_walks(inputs, kind)
    assert skipped == []
    return walk


@pytest.mark.parametrize("mode", MASK_MODES)
def test_silhouettes_in_any_image_mode(tmp_path, mode):
    walk = only_walk([save_frames(tmp_path / "anna", mode=MASK_MODES[mode])], "gei")
    np.testing.assert_array_equal(walk.gei, GEI)
    assert (walk.name, walk.frame_count) == ("anna", 12)


@pytest.mark.parametrize("mode", MODES)
def test_numbered_geis_in_any_image_mode_are_walks_of_their_own(tmp_path, mode):
    walks, _ = read_walks([save_frames(tmp_path, "anna{}.png", [GEI] * 2, MODES[mode])], "gei")
    assert [walk.name for walk in walks] == ["anna1", "anna2"]
    np.testing.assert_array_equal(walks[1].gei, GEI)


def test_lossy_silhouettes_are_still_silhouettes(tmp_path):
    walk = only_walk([save_frames(tmp_path, "{}.jpg")], "gei")
    assert np.abs(walk.gei.astype(int) - GEI).mean() < 0.5


def test_frames_are_ordered_by_number_without_padding(tmp_path):
    frames = np.tile(synthetic.silhouettes(1, "nm", 1, 0)[:27], (3, 1, 1))[:70]
    (walk,), _ = read_walks([save_frames(tmp_path, frames=frames)], "gei", cycles=True)
    assert walk.frame_count == 54


@pytest.mark.parametrize(
    ("folder", "pattern"),
    [
        ("extra/075/nm-01/090", "075-nm-01-090-{:03d}.png"),
        ("075/nm-01/090", "{}.png"),
        ("075-NM-01-090", "frame_{}_mask.PNG"),
        ("flat", "075-nm-01-090-{:03d}.png"),
    ],
)
def test_layouts_name_a_walk_and_clutter_is_passed_over(tmp_path, folder, pattern):
    frames = save_frames(tmp_path / folder, pattern)
    for clutter in (".DS_Store", "._1.png", "Thumbs.db", "notes.txt"):
        (frames / clutter).write_bytes(b"\0\1")
    shutil.copytree(frames, tmp_path / "__MACOSX" / folder)
    (frames / "loop").symlink_to(tmp_path)
    assert only_walk([tmp_path], "gei").name == "075-nm-01-090"


def test_frames_named_one_by_one_are_one_walk(tmp_path):
    files = sorted(save_frames(tmp_path).iterdir())
    np.testing.assert_array_equal(only_walk(files, "gei").gei, GEI)


def test_a_damaged_frame_is_listed_and_its_walk_kept(tmp_path):
    frame = save_frames(tmp_path) / "1.png"
    frame.write_bytes(frame.read_bytes()[:100])
    (walk,), (skipped,) = read_walks([tmp_path], "gei")
    assert (walk.frame_count, skipped.name) == (11, str(frame))


def test_a_walk_of_one_frame_is_kept_with_a_warning(tmp_path, caplog):
    assert only_walk([save_frames(tmp_path, frames=FRAMES[:1])], "gei").frame_count == 1
    assert "too few to show a gait" in caplog.text


def test_pose_files_of_every_format_and_a_bad_one(tmp_path):
    write_pose_csv(tmp_path / "a.csv", [POSES])
    np.save(tmp_path / "b.npy", POSES.keypoints.astype(float))
    np.savez(tmp_path / "c.npz", POSES.keypoints.reshape(-1, 51))
    (tmp_path / "d.pkl").write_bytes(pickle.dumps(list(POSES.keypoints)))
    (tmp_path / "e.pkl").write_bytes(pickle.dumps(POSES.keypoints)[:-50])
    walks, (skipped,) = read_walks([tmp_path], "keypoints")
    assert [walk.name for walk in walks] == ["001-nm-01-090", "b", "c", "d"]
    assert all(np.array_equal(w.keypoints, POSES.keypoints) and w.camera is None for w in walks)
    assert "e.pkl is cut off" in skipped.reason


def test_the_wrong_kind_of_input_says_what_is_needed(tmp_path):
    np.save(tmp_path / "poses.npy", POSES.keypoints)
    np.save(tmp_path / "silhouettes.npy", FRAMES)
    save_frames(tmp_path / "frames")
    walks, skipped = read_walks([tmp_path], "keypoints")
    assert [walk.name for walk in walks] == ["poses"]
    assert len(skipped) == 2 and all("give pose files" in reason for _, reason in skipped)
    walks, (skipped,) = read_walks([tmp_path], "gei")
    np.testing.assert_array_equal([walk.gei for walk in walks], [GEI, GEI])
    assert "poses.npy holds keypoints" in skipped.reason


def test_a_missing_path_and_an_empty_folder_are_errors(tmp_path):
    with pytest.raises(GaitjaxError, match="nowhere does not exist"):
        read_walks([tmp_path / "nowhere"], "gei")
    with pytest.raises(GaitjaxError, match="holds no walks"):
        read_walks([tmp_path], "gei")


@pytest.mark.extra("ai_edge_litert")
def test_a_folder_of_video_frames_is_not_taken_for_silhouettes(tmp_path, shared, monkeypatch):
    monkeypatch.setenv("GAITJAX_POSE_MODEL", str(shared / "data/pose_landmarker_full.task"))
    masks = synthetic.silhouettes(1, "nm", 1, 90)
    scene = np.linspace([90, 140, 110], [200, 180, 150], 320).astype(np.uint8)
    frames = np.where(masks[..., None] > 0, np.uint8([30, 20, 60]), scene)
    walk = only_walk([save_frames(tmp_path / "clip", "{}.bmp", frames)], "gei")
    assert np.corrcoef(walk.gei.ravel(), gait_energy_image("", masks).gei.ravel())[0, 1] > 0.98
