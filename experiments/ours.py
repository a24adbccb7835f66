"""Experiments that are in neither paper."""

from gaitjax.experiments import skeleton_paper
from gaitjax.experiments.spec import (
    Contrast,
    Evaluation,
    Evaluations,
    Experiment,
    Means,
    Run,
    verdicts,
)

_PLACES = {"input": "Input", "middle": "Bottleneck"}
_NORMALISATIONS = (
    Run("batch", "BatchNorm throughout", "gaitgraph_csp"),
    *(
        Run(f"{place}_{norm}", f"{label}: {norm}", "gaitgraph_csp", {f"model.norm.{place}": norm})
        for place, label in _PLACES.items()
        for norm in ("layer", "instance")
    ),
    *(
        Run(
            f"middle_{groups}_groups",
            f"Bottleneck: {groups} groups",
            "gaitgraph_csp",
            {"model.norm.middle": "group", "model.groups": groups},
        )
        for groups in (2, 4, 8)
    ),
)
NORMALISATION = Experiment(
    title="Normalisations, at the input and in the bottleneck",
    dataset="casia_b",
    runs=_NORMALISATIONS,
    sizes=skeleton_paper.SIZES,
    tables=[
        Means(
            "Rank-1 by normalisation",
            [run.name for run in _NORMALISATIONS],
            note="Layer is one group. Instance is the paper's 32 groups, and 3 at the input.",
        )
    ],
)

_KEPT = [
    Evaluation(f"{count} {sampling}", overrides={"test.frames": count, "test.sampling": sampling})
    for sampling, counts in (("scattered", (10, 20, 30, 60)), ("bursts", (30,)))
    for count in counts
]
_FRAMES = [
    run._replace(evaluations=_KEPT)
    for run in skeleton_paper.RUNS
    if run.name in (skeleton_paper.BASE, skeleton_paper.GAPS, skeleton_paper.XBN_GAPS)
]
FRAMES = Experiment(
    title="Accuracy against the number of frames kept",
    dataset="casia_b",
    runs=_FRAMES,
    sizes=skeleton_paper.SIZES,
    tables=[Evaluations("Cross-view rank-1 by test frames", [run.name for run in _FRAMES])],
)

_GROUPED = {
    "batch": ("BatchNorm", ()),
    "xbn": ("XBN", ("middle",)),
    "group": ("GroupNorm", ("down", "middle", "other")),
}
# The small batch is two walks each of two people. It gets four times the steps.
_BATCHES = {"usual": {}, "small": {"batch_size": 1 / 16, "steps": 4}}
_XBN_RUNS = [
    Run(
        f"{norm}_{batch}",
        f"{label}, {batch} batch",
        "gei_best",
        {f"model.norm.{place}": "group" for place in places}
        | ({"model.groups": 4} if places else {})
        | ({"loss.walks_per_person": 2} if scaled else {}),
        [Evaluation("casia_a", "casia_a")],
        scaled,
    )
    for batch, scaled in _BATCHES.items()
    for norm, (label, places) in _GROUPED.items()
]


def _over_batch_norm(norm: str) -> list[Contrast]:
    start = f"{_GROUPED[norm][0]} beats BatchNorm"
    return [
        Contrast(f"{start} at a usual batch", f"{norm}_usual", "batch_usual"),
        Contrast(f"{start} at a very small batch", f"{norm}_small", "batch_small"),
        Contrast(f"{start} on other data", f"{norm}_usual", "batch_usual", "casia_a"),
    ]


_SMALL_CNN = {"model.width": 8, "model.depth": 1, "batch_size": 64}
XBN = Experiment(
    title="XBNBlock's own claim: small batches, and test data that shifts",
    dataset="casia_b",
    runs=_XBN_RUNS,
    sizes={
        "quick": _SMALL_CNN | {"dataset": "synthetic", "steps": 4},
        "cpu": _SMALL_CNN | {"steps": 600},
        "full": {"batch_size": 64},
    },
    tables=[
        verdicts("Verdicts", *_over_batch_norm("xbn"), headlines=True),
        verdicts("GroupNorm throughout", *_over_batch_norm("group")),
        Evaluations("Cross-view rank-1", [run.name for run in _XBN_RUNS]),
    ],
)
