"""Experiments that are in neither paper."""

from gaitjax.experiments import skeleton_paper
from gaitjax.experiments.spec import Evaluation, Evaluations, Experiment, Means, Run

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
