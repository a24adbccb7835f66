"""The tables of docs/results.md, from the files in experiments/results.

    python -m gaitjax.reporting.results_page docs/results.md [NAME=WORKDIR ...]

stores the runs and diagnoses below each WORKDIR as NAME.json, and then rewrites the page between
each `<!-- NAME -->` and `<!-- end -->`. `<!-- NAME+NAME -->` gets those files' headline verdicts.
"""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gaitjax.experiments import spec
from gaitjax.io.storage import atomic_write, read_json
from gaitjax.reporting import formats
from gaitjax.reporting.collecting import Study, collect
from gaitjax.reporting.diagnoses import diagnosis_grids, grouped, stored_diagnoses
from gaitjax.reporting.grid import Grid
from gaitjax.reporting.rows import Outcome
from gaitjax.reporting.tables import fill, size_note

RESULTS = Path(spec.__file__).parent / "results"
# The report has these too. They would make the page long, or repeat its controls.
_LEFT_OUT = (spec.Quoted, spec.Matrices, spec.Controls, spec.Claim)


def _without(value: Any, keys: set[str]) -> Any:
    if isinstance(value, list):
        return [_without(entry, keys) for entry in value]
    if isinstance(value, dict):
        return {key: _without(entry, keys) for key, entry in value.items() if key not in keys}
    return value


def store(name: str, workdir: str) -> None:
    """Keeps no pictures, and no paths of this machine, which the reasons for missing runs hold."""
    diagnoses = stored_diagnoses(workdir)
    studies = [asdict(study) for study in collect([workdir], may_be_empty=bool(diagnoses))]
    # The page shows neither an experiment's matrices, nor more than one of its controls.
    unshown = {"table", "no_l2", "pixels", "pca"}
    studies = [_without(study, unshown) if study["manifest"] else study for study in studies]
    kept = _without([*studies, *diagnoses], {"path", "not_run", "roc", "cmc", "trained_on", "png"})
    with atomic_write(RESULTS / f"{name}.json") as file:
        file.write(json.dumps(kept, separators=(",", ":")).encode() + b"\n")


def _studies(name: str) -> Iterator[Study]:
    for stored in read_json(RESULTS / f"{name}.json"):
        if "runs" in stored:
            runs = {
                run: [Outcome(**seed) for seed in seeds] for run, seeds in stored["runs"].items()
            }
            yield Study(runs, stored["manifest"])


def _is_headline(table: Any) -> bool:
    return getattr(table, "headlines", False)


def _headlines(names: str) -> str:
    studies = [study for name in names.split("+") for study in _studies(name)]
    grids = [fill(s, table) for s in studies for table in filter(_is_headline, s.plan.tables)]
    rows = [grids[0].rows[0], *(row for grid in grids for row in grid.rows[1:])]
    return formats.markdown(Grid("", rows, ""))


def _tables(name: str) -> str:
    grids, parts = list[Grid](), []
    for study in _studies(name):
        left_out = _LEFT_OUT if study.manifest else (spec.PerView,)
        tables = [t for t in study.plan.tables if not (isinstance(t, left_out) or _is_headline(t))]
        parts += [formats.markdown_text(size_note(study)) + "\n"] if study.manifest else []
        grids += [fill(study, table) for table in tables]
    diagnoses = [stored for stored in read_json(RESULTS / f"{name}.json") if "runs" not in stored]
    for data, group in grouped(diagnoses).items():
        grids += diagnosis_grids(data, group)[:1]
    return "\n".join([*parts, *(formats.markdown(grid) for grid in grids if grid.rows)])


def filled(page: str) -> str:
    def between_marks(found: re.Match[str]) -> str:
        content = _headlines(found[1]) if "+" in found[1] else _tables(found[1])
        return f"<!-- {found[1]} -->\n{content}<!-- end -->"

    return re.sub(r"<!-- ([\w+]+) -->\n.*?<!-- end -->", between_marks, page, flags=re.DOTALL)


if __name__ == "__main__":
    for assignment in sys.argv[2:]:
        store(*assignment.split("=", 1))
    text = filled(Path(sys.argv[1]).read_text(encoding="utf-8"))
    Path(sys.argv[1]).write_text(text, encoding="utf-8")
