"""The tables of docs/results.md, from the files in experiments/results.

    python -m gaitjax.reporting.results_page docs/results.md [NAME=WORKDIR ...]

stores what the runs below each WORKDIR measured as NAME.json, and then rewrites the page between
each `<!-- NAME -->` and `<!-- end -->`.
"""

import json
import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gaitjax.experiments import spec
from gaitjax.io.storage import atomic_write, read_json
from gaitjax.reporting import formats
from gaitjax.reporting.collecting import Study, collect
from gaitjax.reporting.rows import Outcome
from gaitjax.reporting.tables import fill, size_note

RESULTS = Path(spec.__file__).parent / "results"
# The report has these too. They would make the page long, or repeat its controls.
_LEFT_OUT = (spec.Quoted, spec.Matrices, spec.Controls)


def _without(value: Any, keys: set[str]) -> Any:
    if isinstance(value, list):
        return [_without(entry, keys) for entry in value]
    if isinstance(value, dict):
        return {key: _without(entry, keys) for key, entry in value.items() if key not in keys}
    return value


def store(name: str, workdir: str) -> None:
    """Keeps no paths of this machine, which the reasons for missing runs also hold."""
    studies = _without(
        [asdict(study) for study in collect([workdir])], {"path", "not_run", "roc", "trained_on"}
    )
    with atomic_write(RESULTS / f"{name}.json") as file:
        file.write(json.dumps(studies, separators=(",", ":")).encode() + b"\n")


def _tables(name: str) -> str:
    parts = []
    for stored in read_json(RESULTS / f"{name}.json"):
        runs = {run: [Outcome(**seed) for seed in seeds] for run, seeds in stored["runs"].items()}
        study = Study(runs, stored["manifest"])
        left_out = _LEFT_OUT if study.manifest else (spec.PerView,)
        tables = [table for table in study.plan.tables if not isinstance(table, left_out)]
        parts += [formats.markdown_text(size_note(study)) + "\n"] if study.manifest else []
        parts += [formats.markdown(fill(study, table)) for table in tables]
    return "\n".join(parts)


def filled(page: str) -> str:
    return re.sub(
        r"<!-- (\w+) -->\n.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n{_tables(found[1])}<!-- end -->",
        page,
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    for assignment in sys.argv[2:]:
        store(*assignment.split("=", 1))
    text = filled(Path(sys.argv[1]).read_text(encoding="utf-8"))
    Path(sys.argv[1]).write_text(text, encoding="utf-8")
