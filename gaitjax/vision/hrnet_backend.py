"""The paper's front end: YOLOv3 finds the people, and HRNet their joints."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from gaitjax.errors import GaitjaxError
from gaitjax.passes import whole_bodies
from gaitjax.vision import hrnet, yolo
from gaitjax.vision.scene import View
from gaitjax.vision.sightings import Seen, Sighting

Network = Callable[[Float[np.ndarray, "batch height width 3"]], Any]

WEIGHTS_VARIABLE = "GAITJAX_POSE_WEIGHTS"
_BATCH_SIZE = 8


class HRNetBackend:
    def __init__(self, detector: Network, estimator: Network) -> None:
        self._detector, self._estimator = detector, estimator

    def sightings(self, views: Iterator[View], fps: float) -> Iterator[Seen]:
        while batch := list(islice(views, _BATCH_SIZE)):
            images = [view.image for view in batch]
            height, width = images[0].shape[:2]
            boxes = [
                yolo.person_boxes(yolo.decode(heads), height, width)
                for heads in _in_batches(self._detector, map(yolo.letterbox, images))
            ]
            crops = (
                hrnet.crop(image, box)
                for image, people in zip(images, boxes, strict=True)
                for box in people
            )
            heatmaps = _in_batches(self._estimator, crops)
            for view, people in zip(batch, boxes, strict=True):
                poses = [hrnet.decode(next(heatmaps), box) for box in people]
                yield view, [_sighting(pose, width, height) for pose in poses]


def _sighting(pose: Float[np.ndarray, "17 3"], width: int, height: int) -> Sighting:
    """A heatmap has no peak outside the picture, so a joint that is cut off lies on its edge."""
    margin = max(0.03 * float(np.ptp(pose[:, 1])), 1)
    inner = round(width - 2 * margin), round(height - 2 * margin)
    return Sighting(pose, bool(whole_bodies(pose[None] - (margin, margin, 0), inner)[0]))


def load_backend(width: int) -> HRNetBackend:
    """From the official files, in the folder that GAITJAX_POSE_WEIGHTS names."""
    names = ("yolov3.weights", f"pose_hrnet_w{width}_384x288.pth")
    folder = Path(os.environ.get(WEIGHTS_VARIABLE, ".")).expanduser()
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise GaitjaxError(
            f"{folder.resolve()} lacks {' and '.join(missing)}. Get the weights from YOLOv3's and "
            f"HRNet's authors, and set {WEIGHTS_VARIABLE} to the folder that holds both files."
        )
    return _load(folder / names[0], folder / names[1], width)


@functools.lru_cache(maxsize=1)
def _load(detector: Path, estimator: Path, width: int) -> HRNetBackend:
    return HRNetBackend(
        _compiled(yolo.YoloV3().apply, yolo.load_yolo(detector)),
        _compiled(hrnet.HRNet(width).apply, hrnet.load_hrnet(estimator, width)),
    )


def _compiled(apply: Callable[..., Any], variables: Any) -> Network:
    return jax.tree_util.Partial(jax.jit(apply), jax.device_put(variables))


def _in_batches(network: Network, images: Iterable[np.ndarray]) -> Iterator[Any]:
    """One output per image. The last batch is padded, so that the network compiles once."""
    images = iter(images)
    while batch := list(islice(images, _BATCH_SIZE)):
        outputs = jax.device_get(network(np.stack(batch + batch[:1] * (_BATCH_SIZE - len(batch)))))
        for index in range(len(batch)):
            yield jax.tree.map(itemgetter(index), outputs)
