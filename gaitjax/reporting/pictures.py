"""Pictures of synthetic walkers: what each method sees."""

import io

import matplotlib
from matplotlib.figure import Figure

from gaitjax.modalities import MODALITIES

_FRAMES = range(20, 44, 3)


def as_png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()


def walker(*rows: str) -> Figure:
    """A strip for each of these kinds of walk."""
    with matplotlib.rc_context({"axes.grid": False}):
        figure = Figure(figsize=(9, 1.8 * len(rows)), layout="constrained")
        for row, axes in zip(
            rows, figure.subplots(len(rows), len(_FRAMES), squeeze=False), strict=True
        ):
            MODALITIES[row].draw(axes, _FRAMES)
            for axis in axes:
                axis.set_axis_off()
    return figure
