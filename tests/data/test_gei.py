import cv2
import numpy as np
import pytest

from gaitjax.data import synthetic
from gaitjax.data.cycles import cycle_length
from gaitjax.data.gei import gait_energy_image, ready_made_gei
from gaitjax.data.silhouettes import find_body
from gaitjax.data.synthetic.walker import take
from gaitjax.errors import GaitjaxError

FRAMES = synthetic.silhouettes(2, "nm", 1, 90)[8:38]
CLEAN = gait_energy_image("walk", FRAMES).gei


def block(left, width, top=40, height=128):
    frame = np.zeros((240, 320), np.uint8)
    frame[top : top + height, left : left + width] = 255
    return frame


def aligned(frames):
    return np.stack([find_body(frame).image for frame in frames])


def difference(a, b):
    return np.abs(a.astype(int) - b).mean()


def test_bodies_are_scaled_to_the_full_height_centred_and_averaged():
    walk = gait_energy_image("walk", [block(30, 40), block(200, 16, top=90)])
    expected = np.zeros((64, 64))
    expected[:, 22:42] = 128
    expected[:, 28:36] = 255
    np.testing.assert_array_equal(walk.gei, expected)
    assert walk.frame_count == 2


def test_the_centre_halves_the_mass_and_not_the_width():
    with_arm = np.maximum(block(100, 40), block(140, 40, top=80, height=2))
    body = gait_energy_image("walk", [with_arm]).gei
    assert np.flatnonzero(body[50]).tolist() == list(range(22, 42))


@pytest.mark.parametrize(
    "frames",
    [FRAMES > 0, FRAMES // 255, FRAMES / 255, FRAMES.astype(np.uint16) * 257, 255 - FRAMES],
    ids=["boolean", "0 and 1", "float", "16 bits", "black on white"],
)
def test_the_range_of_values_does_not_matter(frames):
    np.testing.assert_array_equal(gait_energy_image("walk", iter(frames)).gei, CLEAN)


def test_blank_frames_stray_blobs_and_cut_bodies_change_nothing():
    speckled = FRAMES.copy()
    speckled[:, 2:8, 150:160] = speckled[:, 100:120, 300:312] = 255
    blank, blob, at_edge = np.zeros_like(FRAMES[0]), block(9, 9, height=12), block(0, 20)
    walk = gait_energy_image("walk", [blank, blob, blob, *speckled, at_edge, at_edge, blank])
    np.testing.assert_array_equal(walk.gei, CLEAN)
    assert walk.frame_count == len(FRAMES)


def test_a_body_that_a_belt_splits_stays_whole():
    split = FRAMES.copy()
    split[:, 110:114] = 0
    found = gait_energy_image("walk", split).gei
    np.testing.assert_array_equal(found[:20].any(1) & found[-20:].any(1), True)
    assert difference(found, CLEAN) < 3


def test_a_walk_that_always_touches_the_edge_is_still_used():
    tight = [frame[frame.any(1)] for frame in FRAMES]
    np.testing.assert_array_equal(gait_energy_image("walk", tight).gei, CLEAN)


@pytest.mark.parametrize("columns", [slice(None), slice(10, 54)], ids=["64 wide", "44 wide"])
def test_aligned_silhouettes_are_not_cropped_again(columns):
    frames = aligned(FRAMES)
    frames[3, :20] = 0  # Aligning this one again would stretch it.
    expected = np.zeros((64, 64))
    expected[:, columns] = np.rint(frames.mean(0))[:, columns]
    np.testing.assert_array_equal(gait_energy_image("walk", frames[..., columns]).gei, expected)


def test_only_a_walk_without_any_body_is_refused():
    assert gait_energy_image("walk", FRAMES[:1]).frame_count == 1
    for frames in ([], np.zeros((3, 240, 320)), [block(5, 3, height=3)]):
        with pytest.raises(GaitjaxError, match="walk has no usable frame"):
            gait_energy_image("walk", frames)


def test_a_rightward_walk_is_mirrored_on_request():
    rightward = FRAMES[..., ::-1]
    assert difference(gait_energy_image("walk", rightward).gei, CLEAN) > 5
    assert difference(gait_energy_image("walk", rightward, leftward=True).gei, CLEAN) < 3
    np.testing.assert_array_equal(gait_energy_image("walk", FRAMES, leftward=True).gei, CLEAN)


@pytest.mark.parametrize("view", [0, 54, 90, 162])
@pytest.mark.parametrize("person", [1, 4])
def test_the_cycle_is_the_walkers_own_in_every_view(person, view):
    frames = aligned(f for f in synthetic.silhouettes(person, "nm", 1, view)[5:-5])
    numbers = np.arange(len(frames))
    seconds = 1 / take(person, "nm", 1).walker.cadence
    assert cycle_length(frames, numbers, 25) == pytest.approx(25 * seconds, abs=1.5)
    assert cycle_length(frames[::2], numbers[::2] // 2, 12.5) == pytest.approx(
        12.5 * seconds, abs=1
    )
    seen = numbers % 7 != 3
    assert cycle_length(frames[seen], numbers[seen], 25) == pytest.approx(25 * seconds, abs=1.5)


def test_whole_cycles_leave_out_the_rest_of_a_walk():
    cycle = aligned(FRAMES[:26])
    walk = gait_energy_image("walk", np.tile(cycle, (3, 1, 1))[:67], cycles=True)
    assert walk.frame_count == 52
    np.testing.assert_array_equal(walk.gei, np.rint(cycle.mean(0)))
    assert gait_energy_image("walk", cycle[:12], cycles=True).frame_count == 12
    one = gait_energy_image("walk", np.tile(cycle, (3, 1, 1))[:67], cycles="one")
    assert one.frame_count == len(cycle)
    np.testing.assert_array_equal(one.gei, gait_energy_image("cycle", cycle).gei)


def test_ready_made_geis_of_any_size():
    np.testing.assert_array_equal(ready_made_gei("walk", CLEAN).gei, CLEAN)
    doubled = cv2.resize(CLEAN, (128, 128), interpolation=cv2.INTER_NEAREST)
    for image in (doubled, doubled[:, 8:-8], np.pad(doubled, ((70, 42), (20, 92)))):
        assert difference(ready_made_gei("walk", image).gei, CLEAN) < 2


def test_a_silhouette_in_place_of_a_gei_is_a_walk_of_one_frame():
    walk = ready_made_gei("walk", FRAMES[0])
    np.testing.assert_array_equal(walk.gei, aligned(FRAMES[:1])[0])
    assert walk.frame_count == 1
