"""Small drawn clips, and a back end that finds their figures without a network."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from gaitjax.data.synthetic import keypoint_walk
from gaitjax.vision import front_end
from gaitjax.vision.sightings import Sighting, Window


class BrightFigures:
    """Hangs a walking skeleton by its nose from the top left of whatever is bright."""

    def __init__(self):
        self.calls = 0
        poses = keypoint_walk(1, "nm", 1, 90).keypoints
        self._poses = (poses - poses[:, :1] * (1, 1, 0)) * (0.4, 0.4, 1)

    def sightings(self, views, fps):
        self.calls += 1
        for view in views:
            bright = view.image[..., 0] > 128
            x, y, _, height = cv2.boundingRect(bright.view(np.uint8))
            pose = self._poses[round(view.number * 25 / fps) % len(self._poses)]
            side = max(bright.shape)
            odds = np.pad(bright, [(0, side - n) for n in bright.shape]) * np.float32(20) - 10
            window = Window(side / 2, side / 2, side)
            yield (
                view,
                [Sighting(pose + np.array([x, y, 0]), True, window, odds)][: int(height > 0)],
            )


def write_video(path, images, fps=25, codec="mpeg4", times=None, prepare=None, **options):
    """`times` are in milliseconds. `prepare` gets the stream before its first frame."""
    path.parent.mkdir(parents=True, exist_ok=True)
    tick = Fraction(1, fps if times is None else 1000)
    with av.open(path, "w") as video:
        stream = video.add_stream(codec, fps, {"b": "4M", **options})
        encoder = stream.codec_context
        encoder.time_base, encoder.thread_count = tick, 1
        for index, image in enumerate(images):
            if not index:
                encoder.height, encoder.width = image.shape[:2]
                prepare and prepare(stream)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts, frame.time_base = index if times is None else int(times[index]), tick
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


def drawn_frames(count=30, top=20, visible=True):
    """A red bar, 10 x 50, whose left edge is at twice the frame's index."""
    for index in range(count):
        image = np.full((96, 128, 3), 60, np.uint8)
        left = 2 * (index % 55)
        if visible:
            image[top : top + 50, left : left + 10] = 255, 60, 60
        yield image


@pytest.fixture(scope="session")
def video():
    return write_video


@pytest.fixture(scope="session")
def drawn():
    return drawn_frames


@pytest.fixture
def figures(monkeypatch):
    backend = BrightFigures()
    monkeypatch.setattr(front_end, "open_backend", lambda name: backend)
    return backend
