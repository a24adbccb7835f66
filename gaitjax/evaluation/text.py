"""Results as text."""

from collections.abc import Sequence
from typing import Any

from gaitjax.evaluation.scoring import Results, probe_sets

METHOD_NAMES = {
    "model": "This model",
    "pixels": "Pixels, no GAN",
    "pca": "PCA, no GAN",
    "pca_lda": "PCA + LDA, no GAN",
}
SUMMARY_COLUMNS = {
    "cross_view": "Cross-view",
    "same_view": "Identical view",
    "rank5": "Rank-5",
    "map": "mAP",
    "eer": "EER",
    "probes": "Walks",
}


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    return f"{value:.1f}" if isinstance(value, float) else str(value)


def text_table(title: str, rows: Sequence[Sequence[Any]]) -> str:
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    ]
    return "\n".join([title, *lines])


def _view_table(name: str, scores: dict[str, Any]) -> str:
    rows = zip(scores["gallery_views"], scores["table"], strict=True)
    return text_table(
        f"{name.upper()}: rank-1, gallery view (rows) × probe view",
        [
            ["", *(f"{view}°" for view in scores["probe_views"])],
            *([f"{view}°", *row] for view, row in rows),
            ["Cross-view" if scores["cross_view"] is not None else "Mean", *scores["per_view"]],
        ],
    )


def _controls_table(matcher: str, methods: dict[str, Any]) -> str:
    def joined(means: dict[str, Any], key: str) -> str:
        return " / ".join(_cell(scores[key]) for scores in means.values())

    sets = " / ".join(methods["model"]).upper()
    return text_table(
        f"Rank-1 {'with' if matcher == 'l2' else 'without'} L2 normalisation ({sets})",
        [
            ["", "Cross-view", "Identical view"],
            *(
                [METHOD_NAMES[method], joined(means, "cross_view"), joined(means, "same_view")]
                for method, means in methods.items()
            ),
        ],
    )


def format_results(results: Results, *, view_tables: bool = True) -> str:
    about, sets = results["about"], probe_sets(results)
    # Of another program's embeddings, nobody knows whom the model has seen.
    people = "unseen" if "step" in about else "test"
    summary = text_table(
        f"Measured on {about['dataset']}, protocol {about['protocol']}, "
        f"{about['test_people']} {people} people; in percent",
        [
            ["Probes", *SUMMARY_COLUMNS.values()],
            *([name.upper(), *(s[key] for key in SUMMARY_COLUMNS)] for name, s in sets.items()),
        ],
    )
    return "\n\n".join(
        [
            *(_view_table(name, scores) for name, scores in sets.items() if view_tables),
            summary,
            *(_controls_table(*control) for control in results.get("controls", {}).items()),
            *(f"Note: {note}" for note in results["notes"]),
        ]
    )
