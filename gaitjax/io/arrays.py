"""Walks saved as arrays: keypoints, silhouettes or a GEI in a .npy, .npz or .pkl file."""

import zipfile
from pathlib import Path

import numpy as np

from gaitjax.data.poses import checked_columns, pose_walk, to_coco
from gaitjax.data.walk import PoseWalk
from gaitjax.errors import GaitjaxError
from gaitjax.io.limits import MAX_ARRAY_BYTES, MAX_IMAGE_PIXELS, check_file, check_size
from gaitjax.io.pickles import read_pickle

ARRAY_SUFFIXES = (".npy", ".npz", ".pkl", ".pickle")


def read_array(path: Path) -> np.ndarray:
    """The one array of numbers in a file.

    A pickle may hold it as a list of frames, and an .npz file as keypoints beside their scores.
    """
    check_file(path, MAX_ARRAY_BYTES)
    suffix = path.suffix.lower()
    try:
        if suffix == ".npy":
            # Mapping checks the header's shape against the file's size before reserving memory.
            array = np.array(np.lib.format.open_memmap(path, mode="r"))
        else:
            array = _only_array(path) if suffix == ".npz" else _pickled_array(path)
    except GaitjaxError:
        raise
    except Exception as error:  # NumPy's header parser and zipfile raise many kinds.
        raise GaitjaxError(
            f"{path} is cut off or does not hold a plain array ({error}). Copy it again, or save "
            "one array of numbers with numpy.save."
        ) from error
    if array.dtype.kind not in "biuf" or not array.size:
        raise GaitjaxError(f"{path} holds no numbers. Save one array of them with numpy.save.")
    return array


def holds_poses(array: np.ndarray) -> bool:
    if array.ndim == 2:
        return array.shape[1] == 51 and array.dtype.kind == "f"
    one_person = array.ndim == 3 or (array.ndim == 4 and 1 in array.shape[:2])
    return one_person and array.shape[-1] in (2, 3) and array.shape[-2] <= 136


def poses_in(name: str, array: np.ndarray) -> PoseWalk:
    """A walk from (frames, joints, 3), (frames, joints, 2) or (frames, 51).

    The first two may have an axis of length 1 for the person.
    """
    keypoints = array.reshape(-1, *((17, 3) if array.ndim == 2 else array.shape[-2:]))
    if keypoints.shape[2] == 2:
        keypoints = np.dstack([keypoints, keypoints.any(2)])
    return checked_columns(pose_walk(name, to_coco(name, keypoints)))


def images_in(path: Path, array: np.ndarray) -> np.ndarray:
    """(frames, height, width) from that, from one image, or from either with a channel axis."""
    images = array.squeeze()
    if images.ndim not in (2, 3) or min(images.shape[-2:]) < 16:
        raise GaitjaxError(
            f"{path} holds an array of shape {array.shape}. Keypoints have (frames, joints, 3), "
            "silhouettes (frames, height, width), and a GEI (height, width)."
        )
    if images.shape[-2] * images.shape[-1] > MAX_IMAGE_PIXELS:
        raise GaitjaxError(
            f"{path} has images of over {MAX_IMAGE_PIXELS:,} pixels. Scale them down."
        )
    return images.reshape(-1, *images.shape[-2:])


def _only_array(path: Path) -> np.ndarray:
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
        check_size(path, sum(entry.file_size for entry in entries), MAX_ARRAY_BYTES)
        if len(entries) not in (1, 2):
            raise GaitjaxError(f"{path} holds {len(entries)} arrays. Save one walk per file.")
        arrays = [np.lib.format.read_array(archive.open(e), allow_pickle=False) for e in entries]
    if len(arrays) == 1:
        return arrays[0]
    scores, places = sorted(arrays, key=np.ndim)
    if places.shape != (*scores.shape, 2):
        raise GaitjaxError(
            f"{path} holds 2 arrays, which are not keypoints beside their scores. Save one walk "
            "per file."
        )
    return np.concatenate([places, scores[..., None]], -1)


def _pickled_array(path: Path) -> np.ndarray:
    value = read_pickle(path)
    # A small pickle can name one list many times over, so count before NumPy copies them all.
    level, size = [value], 0
    for _ in range(5):
        size += sum(getattr(item, "nbytes", 8) for item in level)
        lists = [item for item in level if isinstance(item, list | tuple)]
        check_size(path, size + 64 * sum(map(len, lists)), MAX_ARRAY_BYTES)
        if any(isinstance(item, str | bytes) for item in level):
            raise ValueError("it holds text")
        level = [item for items in lists for item in items]
    if level:
        raise ValueError("its lists are nested too deeply")
    return np.asarray(value)
