import numpy as np
import pytest

from gaitjax.data import synthetic
from gaitjax.data.gei import gait_energy_image
from gaitjax.data.synthetic.walker import take


def test_a_walk_depends_on_its_arguments_alone():
    first = synthetic.keypoint_walk(3, "bg", 1, 54)
    take.cache_clear()
    np.testing.assert_array_equal(
        synthetic.keypoint_walk(3, "bg", 1, 54).keypoints, first.keypoints
    )
    assert first.name == "003-bg-01-054"
    assert not np.array_equal(synthetic.keypoint_walk(3, "bg", 2, 54).keypoints, first.keypoints)


def test_bones_keep_their_length_and_walks_vary_in_theirs():
    motion = take(5, "nm", 1)
    thighs = np.linalg.norm(motion.joints[:, 11] - motion.joints[:, 13], axis=-1)
    np.testing.assert_allclose(thighs, motion.walker.thigh)
    lengths = [len(take(person, "nm", 1).joints) for person in range(1, 41)]
    assert min(lengths) < 60 < max(lengths)


def test_views_are_those_of_casia_b():
    front, side, back = (synthetic.keypoint_walk(1, "nm", 1, v).keypoints for v in (0, 90, 180))
    assert side[-1, 0, 0] < side[0, 0, 0] - 100
    assert np.ptp(front[-1, :, 1]) > 1.2 * np.ptp(front[0, :, 1])
    # Seen from the front, a person's left shoulder is on the picture's right.
    assert (front[:, 5, 0] > front[:, 6, 0]).all() and (back[:, 5, 0] < back[:, 6, 0]).all()


def test_keypoints_lie_on_the_silhouettes():
    x, y, _ = np.rint(synthetic.keypoint_walk(2, "cl", 1, 36).keypoints).astype(int).T
    frames = synthetic.silhouettes(2, "cl", 1, 36)
    assert (frames[np.arange(len(frames)), y, x] > 0).mean() > 0.9


@pytest.mark.parametrize("walk", [(1, "nm", 1, 90), (2, "bg", 1, 18), (3, "cl", 1, 144)])
def test_the_quick_gei_is_that_of_the_silhouettes(walk):
    slow = gait_energy_image("walk", synthetic.silhouettes(*walk), cycles=True).gei
    assert np.corrcoef(slow.ravel(), synthetic.gei_walk(*walk).gei.ravel())[0, 1] > 0.97


def test_people_are_neither_trivial_nor_hopeless_to_tell_apart():
    def geis(condition, walk, view):
        walks = [synthetic.gei_walk(person, condition, walk, view) for person in range(1, 41)]
        return np.array([walk.gei.ravel() for walk in walks], np.float32)

    def rank1(probes):
        nearest = np.linalg.norm(probes[:, None] - gallery, axis=-1).argmin(1)
        return (nearest == np.arange(40)).mean()

    gallery = geis("nm", 1, 90)
    assert rank1(geis("nm", 2, 90)) > 0.5
    assert rank1(geis("cl", 1, 36)) < 0.3
