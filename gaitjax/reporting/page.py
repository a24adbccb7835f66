"""`gaitjax report`: one self-contained HTML page, and its tables in other formats."""

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from gaitjax.errors import GaitjaxError
from gaitjax.io.recordings import Inputs
from gaitjax.io.storage import atomic_write
from gaitjax.modalities import MODALITIES
from gaitjax.reporting import formats, pictures
from gaitjax.reporting.collecting import Study, collect
from gaitjax.reporting.plots import PLOTS
from gaitjax.reporting.tables import Grid, grids, size_note
from gaitjax.runs.networks import input_kind

# Without `parse_math`, a name with two dollar signs would be read as a formula.
_STYLE: Any = {
    "text.parse_math": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "axes.axisbelow": True,
}


def _figures(study: Study) -> Iterator[tuple[str, Figure]]:
    numbers = study.plan.figures

    def caption(kind: str, text: str) -> str:
        return f"{numbers[kind]}. {text}" if kind in numbers else text

    kinds = {input_kind(seed.record["config"]) for seeds in study.runs.values() for seed in seeds}
    for kind, modality in MODALITIES.items():
        if kind in kinds or kind in numbers:
            yield caption(kind, modality.shows), pictures.walker(kind)
    for plot, text in PLOTS.items():
        for detail, figure in plot(study):
            yield caption(plot.__name__, f"{text} ({detail})"), figure


def report(workdirs: Inputs, out: str | Path = "report.html") -> Path:
    """Reports on all runs below these folders, and returns the page's path.

    Beside `NAME.html`, the folder `NAME_tables` gets the tables as Markdown, CSV and LaTeX.
    """
    out = Path(out).expanduser()
    if out.suffix.lower() not in (".html", ".htm"):
        raise GaitjaxError(f"The report is a web page, so {out} needs the ending .html.")
    studies = collect(workdirs)
    tables = [grids(study) for study in studies]
    with matplotlib.rc_context(_STYLE):
        sections = [
            {
                "study": study,
                "size": size_note(study),
                "tables": filled,
                "figures": [
                    (caption, base64.b64encode(pictures.as_png(figure)).decode())
                    for caption, figure in _figures(study)
                ],
            }
            for study, filled in zip(studies, tables, strict=True)
        ]
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    _write(out, templates.get_template("page.html").render(sections=sections, dumps=json.dumps))
    _write_tables(out.with_name(f"{out.stem}_tables"), studies, tables)
    return out


def _write_tables(folder: Path, studies: list[Study], tables: list[list[Grid]]) -> None:
    text = []
    for number, (study, filled) in enumerate(zip(studies, tables, strict=True), 1):
        text += [
            f"## {formats.markdown_text(study.plan.title)}\n",
            formats.markdown_text(size_note(study)) + "\n",
        ]
        text += map(formats.markdown, filled)
        for grid in filled:
            stem = f"{number}_{re.sub('[^a-z0-9]+', '_', grid.title.lower())}"
            for suffix, write in ((".csv", formats.comma_separated), (".tex", formats.latex)):
                if grid.rows:
                    _write(folder / (stem + suffix), write(grid))
    _write(folder / "tables.md", "\n".join(text))


def _write(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))
