"""An experiment's declared tables, filled with what was measured."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gaitjax.evaluation.scoring import RANK_1, probe_sets, view_name
from gaitjax.evaluation.text import METHOD_NAMES, POOLED_COLUMNS
from gaitjax.experiments import spec
from gaitjax.reporting.collecting import Study, describe
from gaitjax.reporting.grid import RATES, Grid, Rows, comparable, ends, spread
from gaitjax.reporting.rows import MAX_FIELDS_IN_A_NAME, differences, shown
from gaitjax.reporting.uncertainty import over_people
from gaitjax.reporting.verdicts import claim, gains_over_baseline, verdicts


def _by_probes(study: Study, table: spec.Table) -> Iterator[tuple[str, str, list[dict[str, Any]]]]:
    for run in table.runs:
        results = study.results(run, table.evaluation)
        for probes in probe_sets(results[0]) if results else ():
            yield run, probes, [seed[probes] for seed in results]


def _published(study: Study, table: spec.Table, run: str, probes: str) -> Any:
    if table.published and comparable(table, study.results(run, table.evaluation)[0]):
        return table.published.figures.get(run, {}).get(probes)
    return None


def _means(study: Study, table: spec.Table) -> Rows:
    yield [
        "Model",
        "Probes",
        "Source",
        "Cross-view",
        "95% over people",
        "Identical view",
        "By seed",
    ]
    for run, probes, seeds in _by_probes(study, table):
        start = [study.label(run), probes.upper()]
        cross, same = ([seed[rate] for seed in seeds] for rate in RATES)
        interval = "-" if cross[0] is None else ends(over_people(seeds, "cross_view"))
        each = ", ".join(spread([value]) for value in (same if cross[0] is None else cross))
        yield [*start, "measured", spread(cross), interval, spread(same), each]
        if published := _published(study, table, run, probes):
            yield [*start, "published", published[0] or "-", "", published[1] or "-", ""]


def _pooled(study: Study, table: spec.Table) -> Rows:
    yield ["Model", "Probes", "Rank-1", "95% over people", *list(POOLED_COLUMNS.values())[1:-1]]
    for run, probes, seeds in _by_probes(study, table):
        first, *rest = (spread([seed[key] for seed in seeds]) for key in [*POOLED_COLUMNS][:-1])
        yield [
            study.label(run),
            probes.upper(),
            first,
            ends(over_people(seeds, "pooled_rank1")),
            *rest,
        ]


def _per_view(study: Study, table: spec.Table) -> Rows:
    measured = list(_by_probes(study, table))
    views = sorted({view for *_, seeds in measured for view in seeds[0]["probe_views"]})
    results = study.results(measured[0][0], table.evaluation)[0]
    yield ["Model", "Probes", "Source", *(view_name(results, view) for view in views), "Mean"]
    for run, probes, seeds in measured:
        start = [study.label(run), probes.upper()]
        means = np.array([seed["per_view"] for seed in seeds], float).mean(0)
        cells = {
            v: f"{m:.1f}" for v, m in zip(seeds[0]["probe_views"], means, strict=True) if m >= 0
        }
        mean = spread([seed["cross_view"] for seed in seeds])
        if mean != "-":
            yield [*start, "measured", *(cells.get(view, "-") for view in views), mean]
        if (published := _published(study, table, run, probes)) and len(views) == len(
            published
        ) - 1:
            yield [*start, "published", *published]


def _matrices(study: Study, table: spec.Table) -> Rows:
    measured = list(_by_probes(study, table))
    views = sorted({view for *_, seeds in measured for view in seeds[0]["probe_views"]})
    results = study.results(measured[0][0], table.evaluation)[0]
    yield ["Model", "Probes", "Gallery view", *(view_name(results, view) for view in views)]
    for run, probes, seeds in measured:
        means = np.mean([seed["table"] for seed in seeds], axis=0)
        for gallery_view, row in zip(seeds[0]["gallery_views"], means, strict=True):
            cells = {v: f"{rate:.1f}" for v, rate in zip(seeds[0]["probe_views"], row, strict=True)}
            yield [
                study.label(run),
                probes.upper(),
                view_name(results, gallery_view),
                *(cells.get(v, "-") for v in views),
            ]


def _controls(study: Study, table: spec.Table) -> Rows:
    gans = {
        run: [results["controls"] for results in study.results(run) if "controls" in results]
        for run in table.runs
    }
    gans = {run: seeds for run, seeds in gans.items() if seeds}
    first = next(iter(gans.values()))
    sets = list(first[0]["l2"]["model"])
    yield ["Method", "L2", *(f"{label} {s.upper()}" for label in RATES.values() for s in sets)]
    for matcher, answer in (("l2", "yes"), ("no_l2", "no")):
        methods = [(study.label(run), "model", seeds) for run, seeds in gans.items()]
        methods += [(METHOD_NAMES[m], m, first[:1]) for m in first[0][matcher] if m != "model"]
        for label, method, seeds in methods:
            scores = [seed[matcher][method] for seed in seeds]
            yield [
                label,
                answer,
                *(spread([x[s][rate] for x in scores]) for rate in RATES for s in sets),
            ]


def _costs(study: Study, table: spec.Table) -> Rows:
    yield ["Model", "Parameters", "Weights, MB", "Embedding, ms per walk", "Devices"]
    for run in table.runs:
        if costs := [seed.cost for seed in study.runs.get(run, []) if seed.cost]:
            count, hardware = (
                costs[0]["parameters"],
                study.runs[run][0].record["versions"]["devices"],
            )
            fastest = min(cost["ms_per_walk"] for cost in costs)
            yield [
                study.label(run),
                f"{count:,}",
                f"{4 * count / 1e6:.2f}",
                f"{fastest:.2f}",
                hardware,
            ]


def _evaluations(study: Study, table: spec.Table) -> Rows:
    declared = [run for run in study.plan.runs if run.name in table.runs]
    names = list(dict.fromkeys(each.name for run in declared for each in run.evaluations))
    yield ["Model", "Probes", "As configured", *names]
    for run, probes, _ in _by_probes(study, table):
        rates = (
            [r[probes]["cross_view"] for r in study.results(run, n) if probes in r]
            for n in [spec.MAIN, *names]
        )
        yield [study.label(run), probes.upper(), *map(spread, rates)]


_FILLERS: dict[type, Callable[[Study, Any], Rows]] = {
    spec.Means: _means,
    spec.Pooled: _pooled,
    spec.PerView: _per_view,
    spec.Matrices: _matrices,
    spec.Controls: _controls,
    spec.Costs: _costs,
    spec.Evaluations: _evaluations,
    spec.Claim: claim,
    spec.Verdicts: verdicts,
}


def fill(study: Study, table: spec.Table | spec.Quoted) -> Grid:
    if isinstance(table, spec.Quoted):
        return Grid(table.title, [list(map(str, row)) for row in table.rows], table.note)
    scored = [results for run in table.runs for results in study.results(run, table.evaluation)]
    reasons = [why for run in table.runs for why in study.why_missing(run, table.evaluation)]
    absent = [study.label(run) for run in table.runs if not study.results(run, table.evaluation)]
    rows = [list(map(str, row)) for row in _FILLERS[type(table)](study, table)] if scored else []
    if len(rows) < 2:
        return Grid(table.title, [], " ".join(["Not run.", *dict.fromkeys(reasons)]))
    notes = [f"Measured on {describe(results)}." for results in scored]
    notes += [table.note, *(note for results in scored for note in results["notes"])]
    notes += [f"Not run: {'; '.join(absent)}." if absent else "", *reasons]
    if table.published and not comparable(table, scored[0]):
        notes.append("The published figures are for other data, and are left out.")
    return Grid(table.title, rows, " ".join(filter(None, dict.fromkeys(notes))))


def _differences(study: Study) -> Grid | None:
    """For rows that differ in too much to be named by it."""
    recipes = [] if study.manifest else [seeds[0].recipe for seeds in study.runs.values()]
    if len(paths := differences(recipes)) <= MAX_FIELDS_IN_A_NAME:
        return None
    rows = [[path, *(shown(recipe.get(path, "-")) for recipe in recipes)] for path in paths]
    return Grid("What differs", [["Field", *study.runs], *rows], "")


def _other_evaluations(study: Study) -> Grid | None:
    """What `gaitjax evaluate` has saved in the runs."""
    rows = [["Model", "Evaluation", "Probes", "Seeds", *RATES.values(), RANK_1["pooled_rank1"]]]
    for run, outcomes in study.runs.items():
        for name in dict.fromkeys(name for outcome in outcomes for name in outcome.evaluations):
            seeds = study.results(run, name)
            label, step = (seeds[0]["about"].get(key) for key in ("label", "step"))
            # The run may have been trained further since.
            if label and step in outcomes[0].record["extended_at"] and f"step {step}" not in label:
                label += f", step {step}"
            for probes in probe_sets(seeds[0]) if label else ():
                start = [study.label(run), label, probes.upper()]
                rates = [
                    spread([s[probes].get(r) for s in seeds]) for r in (*RATES, "pooled_rank1")
                ]
                rows.append([*start, str(len(seeds)), *rates])
    if all(row[-1] == "-" for row in rows[1:]):
        rows = [row[:-1] for row in rows]
    note = "Each is named by how it differs from the evaluation at the end of the training."
    return Grid("Other evaluations", rows, note) if len(rows) > 1 else None


def grids(study: Study) -> list[Grid]:
    declared = [fill(study, table) for table in study.plan.tables]
    further = [gains_over_baseline(study), _differences(study), _other_evaluations(study)]
    return [grid for grid in (further[0], *declared, *further[1:]) if grid]


def size_note(study: Study) -> str:
    if not study.manifest:
        return ""
    changes = ", ".join(f"{path}={value}" for path, value in study.manifest["changes"].items())
    seeds = max((len(study.results(run)) for run in study.runs), default=0)
    return f"Size: {study.manifest['size']} ({changes}). Seeds: {seeds}."
