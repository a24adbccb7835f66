"""The robustness curves and the failure view."""

import base64
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from gaitjax.reporting.diagnoses import Diagnosis, Group, lost_without
from gaitjax.reporting.plots import RANK_1_LABEL, line_style, panels, short, with_legend

# Each curve's title, its axis, and the amount that is no damage.
_CURVES = {
    "scattered": ("Scattered frames", "Frames kept (%)", 100),
    "bursts": ("Frames in bursts", "Frames kept (%)", 100),
    "noise": ("Keypoint noise", "Deviation (% of the body's height)", 0),
    "hidden": ("A third of the body hidden", "", "none"),
}
_ROLES = {"probe": "Probe", "true": "Nearest true", "wrong": "Nearest wrong"}


def figures(group: Group) -> Iterator[tuple[str, Figure]]:
    yield "Rank-1 of damaged probes, against a whole gallery; means over seeds", _curves(group)
    yield "Rank-1 by person and by walk length; what the matches rest on", _breakdown(group)
    for model, (first, *_) in group.items():
        if first["worst"]:
            text = "The margin is below 0 for a miss. Bars: what it gains when a part is hidden"
            yield (
                f"{model}: the worst miss of each of {len(first['worst'])} people. {text}",
                _misses(first),
            )


def _mean(seeds: list[dict[str, float]]) -> dict[str, float]:
    return {key: float(np.mean([seed[key] for seed in seeds])) for key in seeds[0]}


def _curves(group: Group) -> Figure:
    firsts = [seeds[0]["robustness"] for seeds in group.values()]
    kinds = [kind for kind in _CURVES if any(kind in first for first in firsts)] or ["hidden"]
    figure, axes = panels([_CURVES[kind][0] for kind in kinds], "", RANK_1_LABEL, 4, sharey=True)
    for axis, kind in zip(axes, kinds, strict=True):
        _, x_label, intact = _CURVES[kind]
        for index, (model, seeds) in enumerate(group.items()):
            curves = [seed["robustness"] for seed in seeds]
            rates = _mean(
                [{str(intact): each["none"][""], **each.get(kind, {})} for each in curves]
            )
            style: Any = line_style(index, model) | {"marker": "o", "markersize": 4}
            if kind == "hidden":
                axis.plot(list(rates), list(rates.values()), **style | {"linestyle": ""})
            else:
                axis.plot(list(map(float, rates)), list(rates.values()), **style)
        axis.set(xlabel=x_label)
    axes[0].set_ylim(bottom=0)
    return with_legend(figure)


def _breakdown(group: Group) -> Figure:
    titles = ["By person", "By walk length", "Without one part"]
    figure, (people, lengths, parts) = panels(titles, "", RANK_1_LABEL)
    for index, (model, seeds) in enumerate(group.items()):
        style: Any = line_style(index, model) | {"marker": ".", "markersize": 4}
        rates = sorted(_mean([seed["by_person"] for seed in seeds]).values())
        people.plot(range(1, len(rates) + 1), rates, **style)
        middles = [(one["shortest"] + one["longest"]) / 2 for one in seeds[0]["by_length"]]
        by_length = np.mean([[one["rank1"] for one in seed["by_length"]] for seed in seeds], axis=0)
        lengths.plot(middles, by_length, **style)
        lost = _mean([lost_without(seed) for seed in seeds])
        parts.plot(list(lost.values()), list(lost), **style)
    people.set(xlabel="People, from the hardest", ylim=(0, 102))
    lengths.set(xlabel="Frames", ylim=(0, 102))
    parts.set(xlabel="Points of rank-1 lost", ylabel="")
    parts.invert_yaxis()
    return with_legend(figure)


def _misses(diagnosis: Diagnosis) -> Figure:
    worst = diagnosis["worst"]
    figure = Figure(figsize=(max(1.4 * len(worst), 4), 6.4), layout="constrained")
    axes = figure.subplots(4, len(worst), squeeze=False, sharey="row")
    for miss, (*pictures, bars) in zip(worst, axes.T, strict=True):
        for axis, role in zip(pictures, _ROLES, strict=True):
            if png := base64.b64decode(miss[role]["png"]):
                image = np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))
                axis.imshow(image, cmap="gray", vmin=0, vmax=255)
            axis.set(xticks=[], yticks=[])
            axis.set_title(short(miss[role]["name"], 18), fontsize=8)
        gains = {part: margin - miss["margin"] for part, margin in miss["margin_without"].items()}
        bars.barh(list(gains), list(gains.values()))
        bars.set_title(f"margin {miss['margin']:.2f}", fontsize=8)
        bars.tick_params(labelsize=7)
        bars.sharex(axes[-1, 0])
    axes[-1, 0].invert_yaxis()
    for axis, label in zip(axes[:, 0], _ROLES.values(), strict=False):
        axis.set_ylabel(label)
    return figure
