"""Pictures of synthetic walkers: what each method sees."""

import io

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from gaitjax.data import synthetic
from gaitjax.data.gei import gait_energy_image
from gaitjax.data.skeleton import EDGES

_FRAMES = range(20, 44, 3)


def as_png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()


def _draw_skeletons(axes: np.ndarray) -> None:
    keypoints = synthetic.keypoint_walk(1, "nm", 1, 90).keypoints[..., :2]
    top, bottom = keypoints[..., 1].min() - 6, keypoints[..., 1].max() + 4
    for axis, frame in zip(axes, _FRAMES, strict=True):
        points = keypoints[frame]
        for edge in EDGES:
            side = "tab:blue" if edge[1] % 2 else "tab:orange"
            axis.plot(*points[list(edge)].T, color=side, marker=".", markersize=4, linewidth=1.5)
        middle, half = points[11:13, 0].mean(), (bottom - top) * 0.35
        axis.set(xlim=(middle - half, middle + half), ylim=(bottom, top), aspect="equal")
        axis.set_title(f"frame {frame}", fontsize=9)


def _draw_silhouettes(axes: np.ndarray) -> None:
    frames = synthetic.silhouettes(1, "nm", 1, 90)
    shown = [(f"frame {frame}", frames[frame : frame + 1]) for frame in _FRAMES[:-1]]
    for axis, (title, averaged) in zip(axes, [*shown, ("GEI", frames)], strict=True):
        axis.imshow(
            gait_energy_image(title, averaged).gei[:, 10:-10], cmap="gray", vmin=0, vmax=255
        )
        axis.set_title(title, fontsize=9)


def walker(*rows: str) -> Figure:
    """A strip for each of `rows`: "skeletons", or "silhouettes" and their mean."""
    with matplotlib.rc_context({"axes.grid": False}):
        figure = Figure(figsize=(9, 1.8 * len(rows)), layout="constrained")
        for row, axes in zip(
            rows, figure.subplots(len(rows), len(_FRAMES), squeeze=False), strict=True
        ):
            {"skeletons": _draw_skeletons, "silhouettes": _draw_silhouettes}[row](axes)
            for axis in axes:
                axis.set_axis_off()
    return figure
