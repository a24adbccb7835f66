import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitjax.data.walk import Camera
from gaitjax.tracking import track

HEIGHTS = np.array([0, -1, -1, 0, 0, 12, 12, 28, 28, 42, 42, 45, 45, 70, 70, 95, 95]) / 95
SWING = np.array([0, 0, 0, 0, 0, 0, 0, 5, -5, 12, -12, 0, 0, -10, 10, -20, 20]) / 95


def walker(frames, start, speed, *, height=130, confidence=0.9, phase=0.0):
    """A stick figure per frame. Its confidence tells whose skeleton it is."""
    return {
        frame: np.stack(
            [
                start + speed * frame + height * SWING * np.sin(frame / 4 + phase),
                50 + height * HEIGHTS,
                np.full(17, confidence),
            ],
            axis=1,
        )
        for frame in frames
    }


def film(*people, seed=0):
    random = np.random.default_rng(seed)
    for frame in sorted(set().union(*people)):
        found = np.stack([person[frame] for person in people if frame in person])
        found[..., :2] += random.normal(0, 1, found[..., :2].shape)
        yield frame, random.permutation(found)


def owners(walk):
    return set(walk.keypoints[:, 0, 2].astype(float).round(2))


def test_a_single_walker_keeps_the_name_and_the_gaps():
    frames = [*range(20), *range(50, 70), 75]
    camera = Camera(640, 480, 25)
    (walk,) = track("clip", film(walker(frames, 0, 4)), camera)
    assert (walk.name, walk.camera, walk.frames.tolist()) == ("clip", camera, frames)


@given(
    seed=st.integers(0, 1000),
    speed=st.floats(2.5, 7),
    height=st.floats(110, 150),
    hidden=st.integers(0, 5),
)
def test_crossing_walkers_stay_apart(seed, speed, height, hidden):
    front = walker(range(60), -30 * 4, 4)
    visible = [frame for frame in range(60) if abs(frame - 30) >= hidden]
    behind = walker(visible, 30 * speed, -speed, height=height, confidence=0.8, phase=seed)
    walks = track("clip", film(front, behind, seed=seed))
    assert [walk.name for walk in walks] == ["clip-walker1", "clip-walker2"]
    assert sorted(map(owners, walks), key=min) == [{0.8}, {0.9}]
    assert min(len(walk.frames) for walk in walks) >= 48


def test_walkers_side_by_side_keep_every_frame():
    pair = walker(range(50), 0, 4), walker(range(50), 35, 4, confidence=0.8, phase=2)
    walks = track("clip", film(*pair))
    assert [(len(walk.frames), len(owners(walk))) for walk in walks] == [(50, 1), (50, 1)]


@pytest.mark.parametrize(
    "second",
    [
        walker(range(42, 80), 320, -4, confidence=0.8),
        walker(range(40, 80), -160, 4, confidence=0.8),
        walker(range(200, 240), 0, 4, confidence=0.8),
    ],
    ids=["enters where the first left", "enters at the other edge", "comes much later"],
)
def test_the_next_person_is_another_walk(second):
    walks = track("clip", film(walker(range(40), 0, 4), second))
    assert [owners(walk) for walk in walks] == [{0.9}, {0.8}]


def test_spurious_and_doubled_detections_are_no_walkers():
    real = walker(range(60), 0, 4)
    doubled = walker(range(10, 50), 1, 4, confidence=0.7)
    coat_stand = walker(range(60), 500, 0, height=60, confidence=0.2)
    flicker = walker([7, 8, 30], 900, 0)
    (walk,) = track("clip", film(real, doubled, coat_stand, flicker))
    assert (len(walk.frames), owners(walk)) == (60, {0.9})


def test_missing_joints_neither_poison_nor_break_a_walk():
    person = walker(range(30), 1000, 4)
    person[10][3] = np.nan
    person[11][:5] = 0
    person[12][:] = np.nan
    (walk,) = track("clip", film(person))
    assert walk.frames.tolist() == [frame for frame in range(30) if frame != 12]
    assert np.isfinite(walk.keypoints).all()


def test_nobody_and_one_frame():
    assert track("clip", [(0, np.zeros((0, 17, 3)))]) == []
    assert track("clip", film(walker([3], 0, 4)))[0].frames.tolist() == [3]


def test_a_walker_who_steps_into_the_picture_head_first_is_one_walk():
    heights = np.r_[np.linspace(130, 500, 15), np.linspace(500, 300, 45)]
    person = {n: walker([n], 700, 0, height=height)[n] for n, height in enumerate(heights)}
    (walk,) = track("clip", film(person))
    assert len(walk.frames) >= 55
