"""What `gaitjax diagnose` has found: its files, and their tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from gaitjax.io.recordings import Inputs, as_paths
from gaitjax.io.storage import check_format, read_json
from gaitjax.reporting.collecting import describe
from gaitjax.reporting.grid import Grid, spread

FORMAT = 1
SUFFIX = "diagnosis.json"
Diagnosis = dict[str, Any]
# The seeds of each model, of one data set and protocol.
Group = dict[str, list[Diagnosis]]
_DAMAGE = {
    "none": "Undamaged",
    "scattered": "{}% scattered",
    "bursts": "{}% in bursts",
    "hidden": "No {} body",
    "noise": "{}% noise",
}


def stored_diagnoses(workdirs: Inputs) -> list[Diagnosis]:
    files = {file.resolve() for root in as_paths(workdirs) for file in root.rglob(f"*.{SUFFIX}")}
    found = {file: read_json(file) for file in sorted(files)}
    for file, stored in found.items():
        check_format(file, stored.get("format") if isinstance(stored, dict) else None, FORMAT)
    return list(found.values())


def grouped(diagnoses: Iterable[Diagnosis]) -> dict[str, Group]:
    """By what they were measured on."""
    groups: dict[str, Group] = defaultdict(lambda: defaultdict(list))
    for diagnosis in diagnoses:
        about = diagnosis["about"]
        # Silhouettes and their GEIs are the same walks.
        data = describe({"about": about | {"dataset": about["dataset"].split("/")[0]}})
        groups[f"{data}; {about['damaged']} probes damaged"][diagnosis["model"]].append(diagnosis)
    return groups


def _grid(
    title: str, group: Group, cells: Callable[[Diagnosis], dict[str, float]], note: str
) -> Grid:
    values = {model: [cells(seed) for seed in seeds] for model, seeds in group.items()}
    columns = list(dict.fromkeys(name for seeds in values.values() for name in seeds[0]))
    rows = [
        [model, str(len(seeds)), *(spread([seed.get(name) for seed in seeds]) for name in columns)]
        for model, seeds in values.items()
    ]
    return Grid(title, [["Model", "Seeds", *columns], *rows] if columns else [], note)


def lost_without(diagnosis: Diagnosis) -> dict[str, float]:
    whole = diagnosis["robustness"]["none"][""]
    return {part: whole - rate for part, rate in diagnosis["robustness"].get("parts", {}).items()}


def diagnosis_grids(data: str, group: Group) -> list[Grid]:
    def damaged(diagnosis: Diagnosis) -> dict[str, float]:
        curves = diagnosis["robustness"]
        return {
            label.format(amount): rate
            for kind, label in _DAMAGE.items()
            for amount, rate in curves.get(kind, {}).items()
        }

    def by_length(diagnosis: Diagnosis) -> dict[str, float]:
        return {
            f"{one['shortest']}-{one['longest']}": one["rank1"] for one in diagnosis["by_length"]
        }

    notes = [f"{model}: {note}" for model, seeds in group.items() for note in seeds[0]["notes"]]
    grids = [
        _grid(
            "Rank-1 of damaged probes", group, damaged, " ".join([f"Measured on {data}.", *notes])
        ),
        _grid("Points lost without a part", group, lost_without, "From the head down."),
        _grid("Rank-1 by the probe's number of frames", group, by_length, "Of all probes."),
    ]
    return [grid for grid in grids if grid.rows]
