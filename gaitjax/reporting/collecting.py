"""Finding runs, and grouping them into experiments and seeds."""

import json
import os
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.scoring import Results
from gaitjax.experiments.catalogue import EXPERIMENTS
from gaitjax.experiments.spec import MAIN, Controls, Experiment, Means, PerView, Run, Table
from gaitjax.io.recordings import Inputs, as_paths
from gaitjax.io.storage import read_json
from gaitjax.runs.config import essential
from gaitjax.runs.folder import RunFolder

MANIFEST = "experiment.json"


@dataclass
class Outcome:
    """One run folder: its run.json, and its results by evaluation."""

    record: dict[str, Any]
    evaluations: dict[str, Results]
    cost: dict[str, float] | None = None
    path: str = ""

    @classmethod
    def read(cls, folder: RunFolder) -> "Outcome":
        files = {file.stem: file for file in sorted(folder.evaluations.glob("*.json"))}
        files |= {MAIN: folder.results} if folder.results.exists() else {}
        evaluations = {name: read_json(file) for name, file in files.items()}
        cost = read_json(folder.cost) if folder.cost.exists() else None
        return cls(asdict(folder.read()), evaluations, cost, str(folder.path))


@dataclass
class Study:
    """The seeds of each run, by the run's name. `manifest` is there if `reproduce` made them."""

    runs: dict[str, list[Outcome]]
    manifest: dict[str, Any] = field(default_factory=dict)

    @property
    def plan(self) -> Experiment:
        if self.manifest:
            return EXPERIMENTS[self.manifest["name"]]
        names = list(self.runs)
        scored = [results for name in names for results in self.results(name)]
        tables: list[Table] = [
            Means("Rank-1", names),
            PerView("Cross-view rank-1 by probe view", names),
        ]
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


def collect(workdirs: Inputs) -> list[Study]:
    """Each experiment below these folders; then the other runs, by what they were scored on."""
    roots = [workdir.resolve() for workdir in as_paths(workdirs)]
    if absent := [root for root in roots if not root.is_dir()]:
        raise GaitjaxError(f"{absent[0]} is not a folder. Name a run folder, or one above some.")
    found = {file for root in roots for name in (MANIFEST, "run.json") for file in root.rglob(name)}
    manifests = {file.parent: read_json(file) for file in sorted(found) if file.name == MANIFEST}
    experiments = {
        folder: Study({}, manifest)
        for folder, manifest in manifests.items()
        if isinstance(manifest, dict) and manifest.get("name") in EXPERIMENTS
    }
    others: dict[str, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for folder in sorted(file.parent for file in found if file.name != MANIFEST):
        outcome = Outcome.read(RunFolder(folder))
        study = experiments.get(folder.parent.parent)
        if study and folder.parent.name in [run.name for run in study.plan.runs]:
            study.runs.setdefault(folder.parent.name, []).append(outcome)
        else:
            others[_scored_on(outcome)][_recipe(outcome)].append(outcome)
    if not experiments and not others:
        raise GaitjaxError(f"There is no run folder in {', '.join(map(str, roots))}.")
    top = Path(os.path.commonpath(roots))
    return [*experiments.values(), *(_named(recipes, top) for recipes in others.values())]


def _scored_on(outcome: Outcome) -> str:
    results = outcome.evaluations.get(MAIN)
    return describe(results) + results["about"]["fingerprint"] if results else ""


def _recipe(outcome: Outcome) -> str:
    """Equal for runs that differ in their seed alone."""
    config = essential(outcome.record["config"]) | {"seed": 0, "checkpoint_every": 0}
    return json.dumps(config, sort_keys=True) if outcome.record["dataset"] else outcome.path


def _named(recipes: dict[str, list[Outcome]], top: Path) -> Study:
    runs = {}
    for seeds in recipes.values():
        path = Path(seeds[0].path)
        # A copy of a run is not a further seed.
        distinct = {seed.record["config"]["seed"]: seed for seed in reversed(seeds)}
        runs[path.name if path == top else path.relative_to(top).as_posix()] = [
            distinct[seed] for seed in sorted(distinct)
        ]
    return Study(runs)
