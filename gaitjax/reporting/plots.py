"""A study's plots. Lines and bars are means over seeds."""

import operator
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gaitjax.evaluation.scoring import RANK_1, probe_sets, view_name
from gaitjax.evaluation.text import METHOD_NAMES
from gaitjax.reporting.collecting import Study, describe
from gaitjax.reporting.grid import RATES
from gaitjax.reporting.verdicts import matcher_of
from gaitjax.runs.folder import RunFolder

Plots = Iterator[tuple[str, Figure]]
# Each probe set's scores from each seed, by run label.
Scores = dict[str, dict[str, list[dict[str, Any]]]]
_CURVE_POINTS = 200
RANK_1_LABEL = "Rank-1 (%)"


def panels(
    titles: list[str], x_label: str, y_label: str, most: int = 3, **options: Any
) -> tuple[Figure, list[Axes]]:
    columns = min(len(titles), most)
    rows = -(-len(titles) // columns)
    figure = Figure(figsize=(max(3.8 * columns, 6.5), 3.2 * rows + 0.7), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for axis, title in zip(axes, titles, strict=False):
        axis.set(title=short(title), xlabel=x_label, ylabel=y_label)
    for unused in axes[len(titles) :]:
        unused.remove()
    return figure, axes[: len(titles)]


def short(label: str, width: int = 36) -> str:
    # Matplotlib leaves labels that start with an underscore out of a legend.
    return textwrap.fill(
        label if label[:1] != "_" else f" {label}", width, max_lines=4, placeholder="…"
    )


def with_legend(figure: Figure) -> Figure:
    entries: dict[str, Any] = {}
    for axis in figure.axes:
        handles, labels = axis.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    columns = min(len(entries), int(figure.get_figwidth() / 2.8))
    figure.set_figheight(figure.get_figheight() + 0.25 * (len(entries) // columns))
    figure.legend(
        list(entries.values()),
        list(entries),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
    )
    return figure


def _style(study: Study, label: str) -> dict[str, Any]:
    """A run has the same colour in every plot."""
    return line_style([study.label(run.name) for run in study.plan.runs].index(label), label)


def line_style(index: int, label: str) -> dict[str, Any]:
    return {
        "label": short(label),
        "color": f"C{index}",
        "linestyle": ("-", "--", ":")[index // 10 % 3],
    }


def _alike(study: Study) -> dict[str, Scores]:
    """Runs share a plot only if they were scored on the same people."""
    groups: dict[str, Scores] = defaultdict(dict)
    for run in study.plan.runs:
        if seeds := study.results(run.name):
            by_probes = {
                probes: [seed[probes] for seed in seeds] for probes in probe_sets(seeds[0])
            }
            groups[describe(seeds[0])][run.label] = by_probes
    return groups


def _lines(
    study: Study, x_label: str, y_label: str, points: Callable[[dict[str, Any]], Any], **axis: Any
) -> Plots:
    """One panel per probe set, for the runs on the first one's data."""
    for data, scores in list(_alike(study).items())[:1]:
        sets = list(next(iter(scores.values())))
        figure, axes = panels([probes.upper() for probes in sets], x_label, y_label, sharey=True)
        for label, by_probes in scores.items():
            for panel, probes in zip(axes, sets, strict=True):
                x, y = np.array([points(seed) for seed in by_probes[probes]], float).mean(0)
                panel.plot(x, y, marker=".", markersize=4, **_style(study, label))
                panel.set(**axis)
        yield data, with_legend(figure)


def _has_views(scores: Scores) -> bool:
    """Not under a pooled protocol."""
    return all(seeds[0]["table"] for by_probes in scores.values() for seeds in by_probes.values())


def _view_ticks(study: Study, data: str, views: list[int]) -> tuple[list[int], list[str]]:
    """The places of up to 15 of these views, and their names. Not every view is an angle."""
    scored = (seed for run in study.plan.runs for seed in study.results(run.name))
    results = next(seed for seed in scored if describe(seed) == data)
    places = list(range(0, len(views), 1 + len(views) // 15))
    return places, [view_name(results, views[place]) for place in places]


def per_view(study: Study) -> Plots:
    def points(scores: dict[str, Any]) -> Any:
        return scores["probe_views"], scores["per_view"]

    for data, scores in list(_alike(study).items())[:1]:
        if _has_views(scores):
            ((_, figure),) = _lines(study, "Probe view", RANK_1_LABEL, points)
            for axis, seeds in zip(figure.axes, next(iter(scores.values())).values(), strict=True):
                places, names = _view_ticks(study, data, views := seeds[0]["probe_views"])
                axis.set_xticks(np.take(views, places), names, fontsize=7, rotation=90)
            yield data, figure


def cmc(study: Study) -> Plots:
    def points(scores: dict[str, Any]) -> Any:
        return range(1, len(scores["cmc"]) + 1), scores["cmc"]

    return _lines(study, "Rank", "Identified (%)", points, xticks=[1, 5, 10, 15, 20])


def roc(study: Study) -> Plots:
    def points(scores: dict[str, Any]) -> Any:
        return (
            (scores["roc"]["false_accept"], scores["roc"]["accept"])
            if scores["roc"]
            else ([1], [None])
        )

    ticks = {"xticks": [0.01, 0.1, 1, 10, 100], "xticklabels": ["0.01", "0.1", "1", "10", "100"]}
    return _lines(study, "False accepts (%)", "True accepts (%)", points, xscale="log", **ticks)


def gallery_views(study: Study) -> Plots:
    for data, scores in _alike(study).items():
        first = next(iter(scores.values())).get("nm")
        views = [view for view in (54, 90, 126) if first and view in first[0]["probe_views"]]
        if not views or "gallery_views" not in study.plan.figures:
            continue
        figure, axes = panels(
            [f"NM probes at {v}°" for v in views], "Gallery view (°)", RANK_1_LABEL
        )
        for label, by_probes in scores.items():
            seeds = by_probes["nm"]
            table = np.mean([seed["table"] for seed in seeds], axis=0)
            for axis, view in zip(axes, views, strict=True):
                column = table[:, seeds[0]["probe_views"].index(view)]
                axis.plot(seeds[0]["gallery_views"], column, marker=".", **_style(study, label))
                axis.set_ylim(0, 100)
        yield data, with_legend(figure)


def heat_maps(study: Study) -> Plots:
    for data, scores in _alike(study).items():
        for label, by_probes in scores.items() if _has_views(scores) else ():
            titles = [probes.upper() for probes in by_probes]
            figure, axes = panels(titles, "Probe view", "Gallery view")
            for axis, seeds in zip(axes, by_probes.values(), strict=True):
                table = np.mean([seed["table"] for seed in seeds], axis=0)
                image = axis.imshow(table, vmin=0, vmax=100, cmap="viridis")
                across, down = (seeds[0][key] for key in ("probe_views", "gallery_views"))
                axis.set_xticks(*_view_ticks(study, data, across), fontsize=7, rotation=90)
                axis.set_yticks(*_view_ticks(study, data, down), fontsize=7)
                axis.grid(False)
            figure.colorbar(image, ax=axes, label=RANK_1_LABEL, shrink=0.8)
            yield f"{label}; {data}", figure


def bars(study: Study) -> Plots:
    """GANs and the controls, at both rates."""
    gans = {run.label: study.results(run.name) for run in study.plan.runs}
    gans = {label: seeds for label, seeds in gans.items() if seeds and "controls" in seeds[0]}
    for first, *_ in list(gans.values())[:1]:
        methods = {
            label: seeds for label, seeds in gans.items() if describe(seeds[0]) == describe(first)
        }
        controls = first["controls"][matcher_of(first)]
        methods |= {METHOD_NAMES[name]: [controls[name]] for name in controls if name != "model"}
        sets = list(probe_sets(first))
        figure, axes = panels(list(RATES.values()), "Probes", RANK_1_LABEL, sharey=True)
        figure.set_figwidth(11)
        for axis, rate in zip(axes, RATES, strict=True):
            for index, (label, seeds) in enumerate(methods.items()):
                rates = np.array([[seed[probes][rate] for probes in sets] for seed in seeds], float)
                places = np.arange(len(sets)) + 0.8 * ((index + 0.5) / len(methods) - 0.5)
                grey = str(0.8 - 0.25 * (len(methods) - 1 - index))
                colour = _style(study, label)["color"] if label in gans else grey
                error = rates.std(0, ddof=1) if len(rates) > 1 else None
                axis.bar(
                    places,
                    rates.mean(0),
                    0.8 / len(methods),
                    yerr=error,
                    color=colour,
                    label=short(label),
                )
            axis.set_xticks(range(len(sets)), [probes.upper() for probes in sets])
        yield describe(first), with_legend(figure)


def _curves(study: Study, wanted: Callable[[str], bool], y_label: str) -> Plots:
    series: dict[str, list[tuple[str, np.ndarray]]] = defaultdict(list)
    for run, seeds in study.runs.items():
        for seed in seeds:
            points: dict[str, list[tuple[float, float]]] = defaultdict(list)
            for line in RunFolder(seed.path).read_metrics():
                for name in filter(wanted, line):
                    points[name].append((line["step"], line[name]))
            for name, values in points.items():
                parts = np.array_split(values, min(len(values), _CURVE_POINTS))
                series[name].append((study.label(run), np.array([part.mean(0) for part in parts])))
    if series:
        titles = [name.replace("_", " ").replace("/", " ") for name in series]
        figure, axes = panels(titles, "Step", y_label)
        for axis, curves in zip(axes, series.values(), strict=True):
            for label, curve in curves:
                marker = "." if len(curve) < 30 else ""
                axis.plot(*curve.T, linewidth=1, marker=marker, **_style(study, label))
            axis.locator_params(axis="x", nbins=5, integer=True)
        yield "one line per seed", with_legend(figure)


def losses(study: Study) -> Plots:
    return _curves(study, lambda name: name.endswith("loss"), "Loss")


def accuracy(study: Study) -> Plots:
    """Of the first kind of rank-1 that the runs have."""
    for rate in RANK_1:
        if plots := list(
            _curves(study, operator.methodcaller("endswith", f"/{rate}"), RANK_1_LABEL)
        ):
            return iter(plots)
    return iter(())


def generated(study: Study) -> Plots:
    for run, seeds in study.runs.items():
        for file in sorted(RunFolder(seeds[0].path).pictures.glob("*.png"))[-1:]:
            image = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
            if image is None:
                continue
            figure = Figure(figsize=(9, 2.7), layout="constrained")
            axis = figure.subplots()
            axis.imshow(image, cmap="gray", vmin=0, vmax=255)
            axis.set(xticks=[], yticks=np.array([1, 3, 5]) * len(image) / 6)
            axis.set_yticklabels(["Input", "Generated", "Target"])
            axis.grid(False)
            yield f"{study.label(run)}; training subjects", figure


PLOTS: dict[Callable[[Study], Plots], str] = {
    bars: "Rank-1 beside the controls; error bars are the deviation over seeds",
    per_view: "Rank-1 by probe view, without the identical view",
    gallery_views: "Rank-1 by gallery view",
    losses: "Training losses",
    accuracy: "Rank-1 on held-out training subjects",
    cmc: "Cumulative match characteristic",
    roc: "Receiver operating characteristic",
    generated: "Generated GEIs",
    heat_maps: "Rank-1 for each pair of views",
}
