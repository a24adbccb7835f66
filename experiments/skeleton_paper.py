""" "Research Method of Discontinuous-Gait Image Recognition Based on Human Skeleton Keypoint
Extraction": its runs, and the figures that it publishes.
"""

from gaitjax.experiments.spec import (
    Claim,
    Contrast,
    Costs,
    Evaluation,
    Experiment,
    Means,
    Overrides,
    PerView,
    Published,
    Quoted,
    Run,
    verdicts,
)

SIZES: dict[str, Overrides] = {
    "quick": {
        "dataset": "synthetic",
        "steps": 12,
        "batch_size": 8,
        "checkpoint_every": 4,
        "model.width": 8,
        "model.reduction": 4,
        "clips.frames": 12,
        "test.frames": 12,
    },
    # The temperature and the rate were chosen for GaitGraph, on held-out training subjects.
    "cpu": {
        "steps": 1500,
        "batch_size": 32,
        "checkpoint_every": 500,
        "model.width": 16,
        "model.reduction": 2,
        "clips.frames": 12,
        "test.frames": 12,
        "loss.temperature": 0.05,
        "optimizer.learning_rate": 0.03,
        "optimizer.second_phase_share": 0.0,
    },
    "full": {},
}
BASE, CSP, XBN = "gaitgraph", "gaitgraph_csp", "gaitgraph_csp_xbn"
GAPS, XBN_GAPS = "gaitgraph_discontinuous", "gaitgraph_csp_xbn_discontinuous"
BLOCK = "gaitgraph_csp_xbn_block"
# At any size, a discontinuous clip has half the frames, as in the configs of these names.
_SCATTERED = {"clips.sampling": "scattered", "test.sampling": "scattered"}
_HALVED = {"clips.frames": 0.5, "test.frames": 0.5}
_ELSEWHERE = (Evaluation("casia_a", "casia_a"), Evaluation("own", "custom"))
# Accuracy during training is that of held-out training subjects, so it takes runs of its own.
_HELD_OUT = {"validation_people": 8}
RUNS = (
    Run(BASE, "GaitGraph", BASE, evaluations=_ELSEWHERE),
    Run(CSP, "+ CSP", CSP),
    Run(BLOCK, "+ CSP + XBNBlock", CSP, {"model.norm.middle": "group"}),
    Run(XBN, "+ CSP + XBNBlock + Block 0", XBN, evaluations=_ELSEWHERE),
    Run(XBN_GAPS, "All three, discontinuous", XBN, _SCATTERED, _ELSEWHERE, _HALVED),
    Run(GAPS, "GaitGraph, discontinuous", BASE, _SCATTERED, scaled=_HALVED),
    Run("curve_gaitgraph", "GaitGraph, 8 held out", BASE, _HELD_OUT),
    Run("curve_csp_xbn", "All three, 8 held out", XBN, _HELD_OUT),
)

TABLE_3 = {
    BASE: {
        "nm": (85.3, 88.5, 91.0, 92.5, 87.2, 86.5, 88.4, 89.2, 87.9, 85.9, 81.9, 87.7),
        "bg": (75.8, 76.7, 75.9, 76.1, 71.4, 73.9, 78.0, 74.7, 75.4, 75.4, 69.2, 74.8),
        "cl": (69.6, 66.1, 68.8, 67.2, 64.5, 62.0, 69.5, 65.6, 65.7, 66.1, 64.3, 66.3),
    },
    XBN: {
        "nm": (87.2, 91.0, 90.8, 92.8, 91.5, 91.3, 90.2, 90.5, 89.7, 88.2, 86.4, 90.0),
        "bg": (77.5, 81.0, 79.6, 80.3, 78.4, 77.1, 77.7, 78.3, 77.6, 78.4, 71.6, 77.9),
        "cl": (67.0, 64.5, 69.5, 69.6, 71.4, 70.0, 73.2, 69.6, 71.8, 74.4, 74.8, 70.5),
    },
    XBN_GAPS: {
        "nm": (83.1, 89.5, 89.6, 89.5, 89.4, 88.6, 88.2, 88.6, 90.5, 86.8, 86.0, 88.2),
        "bg": (74.3, 77.9, 79.1, 81.4, 75.5, 77.5, 77.2, 77.5, 77.4, 74.8, 70.6, 76.6),
        "cl": (63.6, 69.0, 72.4, 69.6, 72.5, 73.1, 71.2, 70.6, 71.0, 68.2, 64.6, 69.6),
    },
}
TABLE_4 = {
    BASE: {"nm": 87.7, "bg": 74.8, "cl": 66.3},
    CSP: {"nm": 88.3, "bg": 76.7, "cl": 68.9},
    XBN: {"nm": 90.0, "bg": 77.9, "cl": 70.5},
    GAPS: {"nm": 73.9, "bg": 62.0, "cl": 54.1},
    XBN_GAPS: {"nm": 88.2, "bg": 76.6, "cl": 69.6},
}
TABLE_5 = (
    ("Method", "Input", "NM", "BG", "CL", "Mean"),
    ("GaitNet", "appearance", 91.6, 85.7, 58.9, 78.7),
    ("GaitSet", "appearance", 95.0, 87.2, 70.4, 84.2),
    ("GaitPart", "appearance", 96.2, 91.5, 78.7, 88.8),
    ("3DLocal", "appearance", 97.5, 94.3, 83.7, 91.8),
    ("PoseGait", "keypoints", 60.5, 39.6, 29.8, 43.3),
    ("GaitGraph", "keypoints", 87.7, 74.8, 66.3, 76.3),
    ("+ CSP + XBN", "keypoints", 90.0, 77.9, 70.5, 79.5),
)
TABLE_6 = (
    ("Model", "ms per frame", "File, MB"),
    ("GaitGraph", "0.0996", 4.1),
    ("+ CSP", "0.0650", 3.8),
    ("+ CSP + XBN", "0.0650", 3.8),
    ("+ CSP + XBN, discontinuous", "0.0660", 3.9),
)
TABLE_7 = (
    ("Model", "0°", "45°", "90°", "Mean"),
    ("GaitGraph", 88.8, 87.1, 84.2, 86.7),
    ("+ CSP + XBN", 95.4, 92.9, 89.6, 92.6),
    ("+ CSP + XBN, discontinuous", 91.2, 89.2, 86.5, 89.0),
)
TABLE_8 = (
    ("Model", "Probes", "36°", "108°", "162°", "Mean"),
    ("+ CSP + XBN", "BG", 89.2, 87.9, 85.8, 87.6),
    ("+ CSP + XBN", "CL", 78.7, 76.2, 75.8, 76.9),
    ("+ CSP + XBN, discontinuous", "BG", 85.4, 83.8, 82.9, 84.0),
    ("+ CSP + XBN, discontinuous", "CL", 75.4, 73.7, 72.9, 74.0),
)

# The paper builds on GaitGraph's code, which leaves out short walks, and does not say if it does.
_PROTOCOLS = ("74/50", "74/50-gaitgraph")
_CROSS_VIEW = {run: {k: (v, None) for k, v in row.items()} for run, row in TABLE_4.items()}


def _claim(title: str, better: str, worse: str) -> Claim:
    gains = {probes: TABLE_4[better][probes] - TABLE_4[worse][probes] for probes in TABLE_4[BASE]}
    return Claim(
        title, (better, worse), published=Published("casia_b", _PROTOCOLS, {}), gains=gains
    )


EXPERIMENT = Experiment(
    title="The skeleton paper",
    dataset="casia_b",
    runs=RUNS,
    sizes=SIZES,
    tables=(
        PerView(
            "Table 3: cross-view rank-1 by probe view",
            [*TABLE_3],
            published=Published("casia_b", _PROTOCOLS, TABLE_3),
        ),
        verdicts(
            "Verdicts: one change a row",
            Contrast("CSP helps", CSP, BASE),
            Contrast("XBNBlock helps", BLOCK, CSP),
            Contrast("Block 0 helps", XBN, BLOCK),
            Contrast("Continuous frames beat discontinuous ones", BASE, GAPS),
            Contrast("All three help on discontinuous frames", XBN_GAPS, GAPS),
            headlines=True,
        ),
        Means(
            "Table 4: ablation",
            [BASE, CSP, BLOCK, XBN, XBN_GAPS, GAPS],
            published=Published("casia_b", _PROTOCOLS, _CROSS_VIEW),
        ),
        _claim("Claim: CSP helps", CSP, BASE),
        _claim("Claim: all three help", XBN, BASE),
        _claim("Claim: all three help on discontinuous frames", XBN_GAPS, GAPS),
        Quoted("Table 5: other methods", TABLE_5, "Published on CASIA-B, cross-view, 74/50."),
        Costs("Table 6: time and size", (BASE, CSP, XBN, XBN_GAPS)),
        Quoted("Table 6 as published", TABLE_6, "On an RTX 2080 Ti; files with optimiser state."),
        PerView("Table 7: CASIA-A", (BASE, XBN, XBN_GAPS), "casia_a"),
        Quoted("Table 7 as published", TABLE_7, "On CASIA-A, by a protocol that it does not give."),
        PerView("Table 8: your own walks", (XBN, XBN_GAPS), "own"),
        Quoted("Table 8 as published", TABLE_8, "On six volunteers whom its authors filmed."),
    ),
    figures={
        "keypoints": "Figure 2",
        "accuracy": "Figure 9 (a-c)",
        "losses": "Figure 9 (d)",
        "per_view": "Figure 10",
    },
)
