"""Results as text."""

from collections.abc import Sequence
from typing import Any

from gaitjax.evaluation.scoring import Results, probe_sets, view_name

METHOD_NAMES = {
    "model": "This model",
    "pixels": "Pixels, no GAN",
    "pca": "PCA, no GAN",
    "pca_lda": "PCA + LDA, no GAN",
}
SUMMARY_COLUMNS = {
    "cross_view": "Cross-view",
    "same_view": "Identical view",
    "all_views": "All views",
    "rank5": "Rank-5",
    "map": "mAP",
    "eer": "EER",
    "probes": "Walks",
}
POOLED_COLUMNS = {
    **{f"pooled_rank{rank}": f"Rank-{rank}" for rank in (1, 5, 10, 20)},
    "pooled_map": "mAP",
    "pooled_minp": "mINP",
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
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)])
        for row in cells
    ]
    return "\n".join([title, *lines])


def _view_table(results: Results, name: str) -> str:
    scores = results[name]
    rows = zip(scores["gallery_views"], scores["table"], strict=True)
    return text_table(
        f"{name.upper()}: rank-1, gallery view (rows) × probe view",
        [
            ["", *(view_name(results, view) for view in scores["probe_views"])],
            *([view_name(results, view), *row] for view, row in rows),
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
    where = f"{about['dataset']}, protocol {about['protocol']}"
    title = f"Measured on {where}, {about['test_people']} {people} people; in percent"
    first = next(iter(sets.values()))

    def summary(title: str, all_columns: dict[str, str]) -> str:
        columns = {key: label for key, label in all_columns.items() if key in first}
        rows = ([name.upper(), *(scores[key] for key in columns)] for name, scores in sets.items())
        return text_table(title, [["Probes", *columns.values()], *rows])

    summaries = [summary(title, SUMMARY_COLUMNS)] if first["table"] else []
    if "pooled_rank1" in first:
        summaries.append(summary(f"{title}; pooled, against one gallery", POOLED_COLUMNS))
    return "\n\n".join(
        [
            *(_view_table(results, name) for name in sets if view_tables and first["table"]),
            *summaries,
            *(_controls_table(*control) for control in results.get("controls", {}).items()),
            *(f"Note: {note}" for note in results["notes"]),
        ]
    )
