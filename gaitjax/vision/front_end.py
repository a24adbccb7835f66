"""The one path from a clip to its walks: find people, follow them, and cut their passes."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float
from scipy import ndimage

from gaitjax.data.camera import Numbers
from gaitjax.data.skeleton import JOINTS
from gaitjax.data.walk import PoseWalk
from gaitjax.errors import GaitjaxError
from gaitjax.passes import path_of
from gaitjax.tracking import Track, follow
from gaitjax.vision.clips import Clip
from gaitjax.vision.matting import Mask, Method, with_masks
from gaitjax.vision.mediapipe_backend import MediaPipeBackend
from gaitjax.vision.scene import Transform, View, views
from gaitjax.vision.sightings import PoseBackend, Sighting
from gaitjax.walkers import Figure, named_passes

BACKENDS = ("mediapipe", "hrnet_w48", "hrnet_w32")
# A detector that sees a person for fewer frames has more likely seen a shadow or a chair.
_FEWEST_FRAMES = 5
_SHAKE_SECONDS = 1.0
_AIMED_SECONDS = 3.0
_SHAKE = 0.05  # of the picture's height


class Found(NamedTuple):
    """One pass. Its masks are kept as PNG, a few hundred bytes each."""

    skeletons: PoseWalk
    goes_right: bool
    pngs: list[np.ndarray | None]

    def masks(self, leftward: bool) -> Iterator[Mask]:
        """A gap is blank, so that the other frames keep their times."""
        numbers = self.skeletons.frames
        pngs = dict(zip(numbers.tolist(), self.pngs, strict=True))
        for number in range(numbers[0], numbers[-1] + 1):
            png = pngs.get(number)
            mask = np.zeros((1, 1), np.uint8) if png is None else cv2.imdecode(png, 0)
            yield np.ascontiguousarray(mask)[:, :: -1 if leftward and self.goes_right else 1]


class _Kept(NamedTuple):
    """What outlasts a frame, of one person in it."""

    is_whole: bool
    clothes: Float[np.ndarray, "2 3"]
    png: np.ndarray | None


def open_backend(name: str) -> PoseBackend:
    if name not in BACKENDS:
        raise GaitjaxError(f"There is no back end {name!r}. Choose {', '.join(BACKENDS)}.")
    if name == "mediapipe":
        return MediaPipeBackend()
    from gaitjax.vision.hrnet_backend import load_backend  # It imports JAX.

    return load_backend(int(name.removeprefix("hrnet_w")))


def walks_in(clip: Clip, backend: PoseBackend, masks: Method | None = None) -> list[Found]:
    """The passes depend on the keypoints alone, so they are the same with masks and without."""
    fps, kept, cameras = clip.camera.fps, dict[int, list[_Kept]](), dict[int, Transform]()

    def detections() -> Iterator[tuple[int, Float[np.ndarray, "people 17 3"]]]:
        seen = backend.sightings(views(clip.frames(), fps), fps)
        for (view, people), shapes in with_masks(seen, fps, masks):
            cameras[view.number] = view.to_scene
            if people:
                kept[view.number] = [_keep(view, *one) for one in zip(people, shapes, strict=True)]
            poses = np.reshape([person.keypoints for person in people], (-1, len(JOINTS), 3))
            # People are followed as a camera that stood still would see them.
            yield view.number, _moved(poses, view.to_scene)

    def sightings_of(track: Track) -> list[_Kept]:
        return [kept[n][member] for n, member in zip(track.frames, track.members, strict=True)]

    tracks = [track for track in follow(detections(), fps) if len(track) >= _FEWEST_FRAMES]
    if not tracks:
        raise GaitjaxError(
            f"{clip.path}: no person was found. Give a clip that shows a walker from head to foot."
        )
    own = [sightings_of(track) for track in tracks]
    figures = [
        Figure(
            np.stack(track.points),
            np.array(track.frames),
            np.array([one.is_whole for one in its]),
            np.median([one.clothes for one in its], axis=0),
        )
        for track, its in zip(tracks, own, strict=True)
    ]
    found = []
    for name, index, frames in named_passes(clip.name, clip.path, figures, fps):
        figure, chosen = figures[index], [own[index][frame] for frame in frames]
        to_picture = _without_shake(cameras, figure.numbers[frames], clip)
        keypoints = _moved(figure.keypoints[frames], to_picture / clip.scale).astype(np.float32)
        skeletons = PoseWalk(name, keypoints, figure.numbers[frames], clip.camera)
        across = path_of(figure.keypoints[frames], fps)[:, 0]
        found.append(Found(skeletons, across[-1] - across[0] > 0.5, [one.png for one in chosen]))
    return found


def _moved(
    poses: Float[np.ndarray, "poses 17 3"], by: Float[np.ndarray, "*poses 3 3"]
) -> np.ndarray:
    places = poses[..., :2] @ by[..., :2, :2].swapaxes(-1, -2) + by[..., None, :2, 2]
    return np.concatenate([places, poses[..., 2:]], -1)


def _without_shake(to_scene: dict[int, Transform], numbers: Numbers, clip: Clip) -> np.ndarray:
    """From the scene to the picture as it was aimed before the pass, or else to a smooth pan."""
    (width, height), fps = np.multiply(clip.camera[:2], clip.scale), clip.camera.fps
    earlier = range(numbers[0] - round(_AIMED_SECONDS * fps), numbers[0] + 1)
    aimed = to_scene[next(number for number in earlier if number in to_scene)]
    own, centre = np.stack([to_scene[number] for number in numbers]), (width / 2, height / 2, 1)
    if np.abs((own - aimed) @ centre).max() < _SHAKE * height:
        return np.linalg.inv(aimed)
    times, rows = np.vander(numbers - numbers[0], 2), own.reshape(-1, 9)
    trend = times @ np.linalg.lstsq(times, rows)[0]
    smooth = trend + ndimage.gaussian_filter1d(rows - trend, _SHAKE_SECONDS * fps, axis=0)
    return np.linalg.inv(smooth.reshape(-1, 3, 3))


def _keep(view: View, person: Sighting, mask: Mask | None) -> _Kept:
    shoulders, hips, knees = (person.keypoints[first : first + 2, :2] for first in (5, 11, 13))
    trunk = np.linspace(shoulders.mean(0), hips.mean(0), 5)[1:4]
    places = np.stack([trunk, [*(hips + knees) / 2, knees[0]]]).astype(int)
    x, y = np.moveaxis(places.clip(0, np.subtract(view.image.shape[1::-1], 1)), -1, 0)
    png = None if mask is None else cv2.imencode(".png", mask, (cv2.IMWRITE_PNG_BILEVEL, 1))[1]
    return _Kept(person.is_whole, view.image[y, x].mean(1), png)
