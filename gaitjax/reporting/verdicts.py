"""The tables that judge one method's gain over another."""

from typing import Any

import numpy as np

from gaitjax.evaluation.scoring import Results, main_rate, probe_sets
from gaitjax.experiments import spec
from gaitjax.reporting.collecting import Study, describe
from gaitjax.reporting.grid import RATES, Grid, Rows, comparable, ends, spread
from gaitjax.reporting.uncertainty import Gain, Interval, gain_of, paired_gain

WANTED_MARGIN = 4  # points


def verdict(gain: Interval, claimed: float) -> str:
    if gain.low is None or gain.high is None:
        return "one seed cannot tell"
    found = "gain" if gain.low > 0 else "loss" if gain.high < 0 else "within noise"
    return found + ("; less than claimed" if gain.high < claimed else "")


def claim(study: Study, table: Any) -> Rows:
    yield ["Probes", "Rate", "Published gain", "Measured gain", "95% interval", "Verdict"]
    better, worse = (study.results(run) for run in table.runs)
    for rate in table.rates if better and worse else ():
        for probes, claimed in table.gains.items():
            if better[0].get(probes, {}).get(rate) is None:
                continue
            gain = paired_gain([s[probes] for s in better], [s[probes] for s in worse], rate)
            # The size of a published gain says nothing about other data.
            same_data = comparable(table, better[0])
            published = f"{claimed:.3g}" if same_data else "-"
            finding = verdict(gain, claimed if same_data else -np.inf)
            yield [
                probes.upper(),
                RATES[rate],
                published,
                f"{gain.value:.1f}",
                ends(gain),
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
    between = "" if gain.low is None else f" {ends(gain)}"
    return f"{round(gain.value, 1) + 0:+.1f}{between} {verdict(gain, -np.inf)}"


def verdicts(study: Study, table: Any) -> Rows:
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


def gains_over_baseline(study: Study) -> Grid | None:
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
                cells = [f"{gain.value:.1f}", ends(gain), verdict(gain, -np.inf)]
            rates = spread([seed[rate] for seed in own])
            rows.append([study.label(run), probes.upper(), str(len(own)), rates, *cells])
    pooled = any("pooled_rank1" in scores for scores in probe_sets(baseline[0]).values())
    how = "pooled" if pooled else "across views where there are several"
    note = f"Measured on {describe(baseline[0])}; {how}."
    note += f" Not scored on these people: {'; '.join(apart)}." if apart else ""
    return Grid("Gains over the baseline", rows, note)
