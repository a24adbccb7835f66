"""Finding runs, and grouping them into experiments and seeds."""

import json
import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.scoring import Results, probe_sets
from gaitjax.experiments.catalogue import EXPERIMENTS
from gaitjax.experiments.spec import MAIN, Controls, Experiment, Means, PerView, Pooled, Run, Table
from gaitjax.io.recordings import Inputs, as_paths
from gaitjax.io.storage import read_json
from gaitjax.reporting.rows import Outcome, named_rows
from gaitjax.runs.folder import RunFolder

MANIFEST = "experiment.json"


@dataclass
class Study:
    """The seeds of each run, by the run's name. `manifest` is there if `reproduce` made them."""

    runs: dict[str, list[Outcome]]
    manifest: dict[str, Any] = field(default_factory=dict)
    # The run that the others are compared with.
    baseline: str = ""

    @property
    def plan(self) -> Experiment:
        if self.manifest:
            return EXPERIMENTS[self.manifest["name"]]
        names = list(self.runs)
        scored = [results for name in names for results in self.results(name)]
        sets = [scores for results in scored for scores in probe_sets(results).values()]
        tables: list[Table] = []
        if any("pooled_rank1" in scores for scores in sets):
            tables.append(Pooled("Pooled: against one gallery", names))
        if not sets or any(scores["table"] for scores in sets):
            tables += [Means("Rank-1", names), PerView("Cross-view rank-1 by probe view", names)]
        if any("controls" in results for results in scored):
            tables.append(Controls("With and without a GAN", names))
        title = describe(scored[0]) if scored else "Not scored yet"
        return Experiment(title, "", [Run(name, name, "") for name in names], {}, tables)

    def label(self, name: str) -> str:
        if not self.manifest:
            return name
        return next(run.label for run in self.plan.runs if run.name == name)

    def results(self, name: str, evaluation: str = MAIN) -> list[Results]:
        seeds = self.runs.get(name, [])
        return [seed.evaluations[evaluation] for seed in seeds if evaluation in seed.evaluations]

    def why_missing(self, name: str, evaluation: str = MAIN) -> list[str]:
        return [
            reason
            for place, reason in self.manifest.get("not_run", {}).items()
            if place.startswith(f"{name}/") and place.partition(":")[2] in ("", evaluation)
        ]


def describe(results: Results) -> str:
    about = results["about"]
    return f"{about['dataset']}, protocol {about['protocol']}, {about['test_people']} test people"


def collect(workdirs: Inputs, may_be_empty: bool = False) -> list[Study]:
    """Each experiment below these folders; then the other runs, by what they were scored on."""
    roots = [workdir.resolve() for workdir in as_paths(workdirs)]
    if absent := [root for root in roots if not root.is_dir()]:
        raise GaitjaxError(f"{absent[0]} is not a folder. Name a run folder, or one above some.")
    found = [
        f for root in roots for name in (MANIFEST, "run.json") for f in sorted(root.rglob(name))
    ]
    manifests = {file.parent: read_json(file) for file in sorted(found) if file.name == MANIFEST}
    experiments = {
        folder: Study({}, manifest)
        for folder, manifest in manifests.items()
        if isinstance(manifest, dict) and manifest.get("name") in EXPERIMENTS
    }
    others: dict[str, list[Outcome]] = defaultdict(list)
    # In the order that they were named, as a sweep names its runs.
    for folder in dict.fromkeys(file.parent for file in found if file.name != MANIFEST):
        outcome = Outcome.read(RunFolder(folder))
        study = experiments.get(folder.parent.parent)
        if study and folder.parent.name in [run.name for run in study.plan.runs]:
            study.runs.setdefault(folder.parent.name, []).append(outcome)
        else:
            others[_scored_on(outcome)].append(outcome)
    if not (experiments or others or may_be_empty):
        raise GaitjaxError(f"There is no run folder in {', '.join(map(str, roots))}.")
    top = Path(os.path.commonpath(roots))
    return [*experiments.values(), *(Study(named_rows(alike, top)) for alike in others.values())]


def _scored_on(outcome: Outcome) -> str:
    """Equal for runs whose rates can be compared."""
    if not (results := outcome.evaluations.get(MAIN)):
        return ""
    trials = {
        name: [scores["probes"], scores["gallery_views"], scores["per_person"]["people"]]
        for name, scores in probe_sets(results).items()
    }
    return json.dumps([describe(results), results["about"]["fingerprint"], trials])


def find_baseline(studies: list[Study], baseline: str | Path) -> None:
    """Marks the row that has this name, or whose seeds are in this folder."""
    folder = Path(baseline).expanduser().resolve()
    rows = [(study, name) for study in studies for name in study.runs if study.results(name)]
    found = [(study, name) for study, name in rows if name == str(baseline)] or [
        (study, name)
        for study, name in rows
        if any(Path(seed.path).is_relative_to(folder) for seed in study.runs[name])
    ]
    if len(found) != 1:
        raise GaitjaxError(
            f"The baseline {baseline} is {len(found)} of the scored rows, not one. Give the folder "
            f"of one of its runs, or its name: {'; '.join(name for _, name in found or rows)}."
        )
    found[0][0].baseline = found[0][1]
