"""An experiment's declared tables, filled with what was measured."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gaitjax.evaluation.scoring import RANK_1, Results, main_rate, probe_sets, view_name
from gaitjax.evaluation.text import METHOD_NAMES, POOLED_COLUMNS
from gaitjax.experiments import spec
from gaitjax.reporting.collecting import Study, describe
from gaitjax.reporting.rows import MAX_FIELDS_IN_A_NAME, differences, shown
from gaitjax.reporting.uncertainty import Gain, Interval, gain_of, over_people, paired_gain

RATES = {rate: RANK_1[rate] for rate in ("cross_view", "same_view")}
WANTED_MARGIN = 4  # points
Rows = Iterator[list[Any]]


class Grid(NamedTuple):
    """A table as text. Its first row is the header; one that was not run has no rows."""

    title: str
    rows: list[list[str]]
    note: str


def spread(values: Sequence[float | None]) -> str:
    """The mean over seeds ± their standard deviation."""
    known = np.array([value for value in values if value is not None])
    if not len(known):
        return "-"
    return f"{known.mean():.1f}" + (f" ± {known.std(ddof=1):.1f}" if len(known) > 1 else "")


def _ends(interval: Interval) -> str:
    return "-" if interval.low is None else f"[{interval.low:.1f}, {interval.high:.1f}]"


def _by_probes(study: Study, table: spec.Table) -> Iterator[tuple[str, str, list[dict[str, Any]]]]:
    for run in table.runs:
        results = study.results(run, table.evaluation)
        for probes in probe_sets(results[0]) if results else ():
            yield run, probes, [seed[probes] for seed in results]


def _comparable(table: spec.Table, results: Results) -> bool:
    """Whether these results are on the whole data set and the protocol of the published ones."""
    about, published = results["about"], table.published
    return (
        published is not None
        and about["dataset"].split("/")[0] == published.dataset
        and about["protocol"] in published.protocols
        and about["all_people"]
    )


def _published(study: Study, table: spec.Table, run: str, probes: str) -> Any:
    if table.published and _comparable(table, study.results(run, table.evaluation)[0]):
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
        interval = "-" if cross[0] is None else _ends(over_people(seeds, "cross_view"))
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
            _ends(over_people(seeds, "pooled_rank1")),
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
    yield ["Model", "Probes", "Gallery view", *(f"{view}°" for view in views)]
    for run, probes, seeds in measured:
        means = np.mean([seed["table"] for seed in seeds], axis=0)
        for gallery_view, row in zip(seeds[0]["gallery_views"], means, strict=True):
            cells = {v: f"{rate:.1f}" for v, rate in zip(seeds[0]["probe_views"], row, strict=True)}
            yield [
                study.label(run),
                probes.upper(),
                f"{gallery_view}°",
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


def verdict(gain: Interval, claimed: float) -> str:
    if gain.low is None or gain.high is None:
        return "one seed cannot tell"
    found = "gain" if gain.low > 0 else "loss" if gain.high < 0 else "within noise"
    return found + ("; less than claimed" if gain.high < claimed else "")


def _claim(study: Study, table: Any) -> Rows:
    yield ["Probes", "Rate", "Published gain", "Measured gain", "95% interval", "Verdict"]
    better, worse = (study.results(run) for run in table.runs)
    for rate in table.rates if better and worse else ():
        for probes, claimed in table.gains.items():
            if better[0].get(probes, {}).get(rate) is None:
                continue
            gain = paired_gain([s[probes] for s in better], [s[probes] for s in worse], rate)
            # The size of a published gain says nothing about other data.
            same_data = _comparable(table, better[0])
            published = f"{claimed:.3g}" if same_data else "-"
            finding = verdict(gain, claimed if same_data else -np.inf)
            yield [
                probes.upper(),
                RATES[rate],
                published,
                f"{gain.value:.1f}",
                _ends(gain),
                finding,
            ]


def _gains_by_probes(study: Study, contrast: spec.Contrast) -> dict[str, Gain]:
    better = study.results(contrast.better, contrast.evaluation)
    worse = study.results(contrast.worse, contrast.evaluation)
    if contrast.worse == spec.NO_GAN:
        controls = (seed["controls"][matcher_of(seed)]["pca_lda"] for seed in better)
        # Format 1 kept only the controls' means.
        worse = [one for one in controls if all("per_person" in scores for scores in one.values())]
    return {
        probes: gain_of([s[probes] for s in better], [s[probes] for s in worse], contrast.rate)
        for probes, scores in (probe_sets(better[0]) if better and worse else {}).items()
        if scores.get(contrast.rate) is not None
    }


def matcher_of(results: Results) -> str:
    return "l2" if results["about"]["test_settings"]["l2_normalise"] else "no_l2"


def _judged(gain: Interval) -> str:
    ends = "" if gain.low is None else f" {_ends(gain)}"
    return f"{round(gain.value, 1) + 0:+.1f}{ends} {verdict(gain, -np.inf)}"


def _verdicts(study: Study, table: Any) -> Rows:
    yield ["Claim", "Data", "Seeds", "Probes: gain [95% interval] verdict", f"For ±{WANTED_MARGIN}"]
    for contrast in table.contrasts:
        if not (gains := _gains_by_probes(study, contrast)):
            continue
        found = [f"{probes.upper()} {_judged(gain.interval)}" for probes, gain in gains.items()]
        have, cost = next(iter(gains.values())).counts, "-"
        if have.min() > 1:
            people, seeds = np.max([gain.needs(WANTED_MARGIN) for gain in gains.values()], axis=0)
            more = [f"{seeds} seeds"] * int(seeds > have[1:].min()) + [f"{people} people"] * int(
                people > have[0]
            )
            cost = ", ".join(more) or "met"
        data = study.results(contrast.better, contrast.evaluation)[0]["about"]["dataset"]
        yield [
            contrast.claim,
            f"{data.split('/')[0]}, {have[0]} people",
            have[1:].min(),
            "; ".join(found),
            cost,
        ]


_FILLERS: dict[type, Callable[[Study, Any], Rows]] = {
    spec.Means: _means,
    spec.Pooled: _pooled,
    spec.PerView: _per_view,
    spec.Matrices: _matrices,
    spec.Controls: _controls,
    spec.Costs: _costs,
    spec.Evaluations: _evaluations,
    spec.Claim: _claim,
    spec.Verdicts: _verdicts,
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
    if table.published and not _comparable(table, scored[0]):
        notes.append("The published figures are for other data, and are left out.")
    return Grid(table.title, rows, " ".join(filter(None, dict.fromkeys(notes))))


def _gains(study: Study) -> Grid | None:
    if not study.baseline:
        return None
    baseline, apart = study.results(study.baseline), []
    rows = [["Model", "Probes", "Seeds", "Rank-1", "Gain", "95% interval", "Verdict"]]
    for run in dict.fromkeys([study.baseline, *study.runs]):
        seeds = study.results(run)
        if not seeds or describe(seeds[0]) != describe(baseline[0]):
            apart.append(study.label(run))
            continue
        for probes, scores in probe_sets(seeds[0]).items():
            rate = main_rate(scores)
            own, other = ([seed[probes] for seed in side] for side in (seeds, baseline))
            cells = ["-", "-", "baseline"]
            if run != study.baseline:
                gain = paired_gain(own, other, rate)
                cells = [f"{gain.value:.1f}", _ends(gain), verdict(gain, -np.inf)]
            rates = spread([seed[rate] for seed in own])
            rows.append([study.label(run), probes.upper(), str(len(own)), rates, *cells])
    pooled = any("pooled_rank1" in scores for scores in probe_sets(baseline[0]).values())
    how = "pooled" if pooled else "across views where there are several"
    note = f"Measured on {describe(baseline[0])}; {how}."
    note += f" Not scored on these people: {'; '.join(apart)}." if apart else ""
    return Grid("Gains over the baseline", rows, note)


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
    further = [_gains(study), _differences(study), _other_evaluations(study)]
    return [grid for grid in (further[0], *declared, *further[1:]) if grid]


def size_note(study: Study) -> str:
    if not study.manifest:
        return ""
    changes = ", ".join(f"{path}={value}" for path, value in study.manifest["changes"].items())
    seeds = max((len(study.results(run)) for run in study.runs), default=0)
    return f"Size: {study.manifest['size']} ({changes}). Seeds: {seeds}."
