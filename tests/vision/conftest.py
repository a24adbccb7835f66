"""Small drawn clips, and a back end that finds their figures without a network."""

import cv2
import numpy as np
import pytest

from gaitjax.vision import extract


class BrightFigures:
    """Spreads 17 joints from the top left to the bottom right of whatever is bright."""

    def __init__(self):
        self.clips = []

    def poses(self, clip):
        self.clips.append(clip.name)
        for number, image in clip.frames():
            x, y, width, height = cv2.boundingRect((image[..., 0] > 128).view(np.uint8))
            joints = np.linspace((x, y, 1), (x + width, y + height, 1), 17)
            yield number, joints[None][: int(height > 0)]

    def close(self):
        pass


def write_video(path, images, fps=25):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer, codec = None, cv2.VideoWriter.fourcc(*"mp4v")
    for image in images:
        writer = writer or cv2.VideoWriter(str(path), codec, fps, image.shape[1::-1])
        writer.write(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    writer.release()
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
    monkeypatch.setattr(extract, "open_backend", lambda name: backend)
    return backend
