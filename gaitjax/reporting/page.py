"""`gaitjax report`: one self-contained HTML page, and its tables in other formats."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib
from matplotlib.figure import Figure

from gaitjax.errors import GaitjaxError
from gaitjax.io.recordings import Inputs, as_paths
from gaitjax.io.storage import atomic_write, check_replaceable, read_json, write_json
from gaitjax.modalities import MODALITIES
from gaitjax.reporting import diagnosis_plots, formats, pictures
from gaitjax.reporting.collecting import Study, collect, find_baseline
from gaitjax.reporting.diagnoses import Group, diagnosis_grids, grouped, stored_diagnoses
from gaitjax.reporting.grid import Grid
from gaitjax.reporting.plots import PLOTS
from gaitjax.reporting.tables import grids, size_note
from gaitjax.runs.networks import input_kind

# Without `parse_math`, a name with two dollar signs would be read as a formula.
_STYLE: Any = {
    "text.parse_math": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "axes.axisbelow": True,
}
_TITLE = b"<title>gaitjax report</title>"
# In the tables' folder: the files that a report has written there.
_CONTENTS = ".contents.json"


class _Section(NamedTuple):
    title: str
    size: str
    tables: list[Grid]
    figures: Iterable[tuple[str, str]]
    study: Study | None = None


def _numbered(studies: Sequence[Study], kind: str, text: str) -> str:
    numbers = [study.plan.figures[kind] for study in studies if kind in study.plan.figures]
    return ". ".join([*numbers, text])


def _figures(study: Study) -> Iterator[tuple[str, str]]:
    for plot, text in PLOTS.items():
        for detail, figure in plot(study):
            yield _numbered([study], plot.__name__, f"{text} ({detail})"), _encoded(figure)


def _diagnosis_figures(group: Group) -> Iterator[tuple[str, str]]:
    return ((text, _encoded(figure)) for text, figure in diagnosis_plots.figures(group))


def _illustrations(studies: Sequence[Study]) -> Iterator[tuple[str, str]]:
    seeds = [seed for study in studies for run in study.runs.values() for seed in run]
    kinds = {input_kind(seed.record["config"]) for seed in seeds}
    for kind, modality in MODALITIES.items():
        if kind in kinds.union(*(study.plan.figures for study in studies)):
            yield _numbered(studies, kind, modality.shows), _encoded(pictures.walker(kind))


def _encoded(figure: Figure) -> str:
    return base64.b64encode(pictures.as_png(figure)).decode()


def report(
    workdirs: Inputs, out: str | Path = "report.html", *, baseline: str | Path | None = None
) -> Path:
    """Reports on all runs and diagnoses below these folders, and returns the page's path.

    Beside `NAME.html`, the folder `NAME_tables` gets the tables as Markdown, CSV and LaTeX.
    `baseline` is a row's name, or a folder of its runs: each other row's gain over it is judged.
    """
    out = Path(out).expanduser()
    earlier = check_can_write(out)
    beside = [baseline] if baseline and Path(baseline).expanduser().is_dir() else []
    diagnoses = grouped(stored_diagnoses(workdirs))
    studies = collect([*as_paths(workdirs), *beside], may_be_empty=bool(diagnoses))
    if baseline is not None:
        find_baseline(studies, baseline)
    sections = [
        *(_Section(s.plan.title, size_note(s), grids(s), _figures(s), s) for s in studies),
        *(
            _Section(
                f"Robustness and failures: {data}",
                "",
                diagnosis_grids(data, group),
                _diagnosis_figures(group),
            )
            for data, group in diagnoses.items()
        ),
    ]
    files = _as_files(sections)
    folder = tables_folder(out)
    for name in files.keys() - earlier:
        check_replaceable(folder / name, "report")
    with matplotlib.rc_context(_STYLE):
        drawn = [section._replace(figures=[*section.figures]) for section in sections]
        content = {"sections": drawn, "illustrations": [*_illustrations(studies)]}
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    write_json(folder / _CONTENTS, sorted(earlier | files.keys()))
    _write(out, templates.get_template("page.html").render(**content, dumps=json.dumps))
    for name, text in files.items():
        _write(folder / name, text)
    for name in earlier - files.keys():
        (folder / name).unlink(missing_ok=True)
    write_json(folder / _CONTENTS, sorted(files))
    return out


def tables_folder(page: Path) -> Path:
    return page.with_name(f"{page.stem}_tables")


def check_can_write(page: Path) -> set[str]:
    """Returns the names of the tables that an earlier report of this name has left."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise GaitjaxError(f"The report is a web page, so {page} needs the ending .html.")
    check_replaceable(page, "report", _TITLE)
    folder = tables_folder(page)
    if folder.exists() and not folder.is_dir():
        raise GaitjaxError(f"The tables go in {folder}, which is a file. Choose another name.")
    there = {path.name for path in folder.glob("*") if not path.is_symlink()}
    if (folder / _CONTENTS).is_file():
        return there.intersection(read_json(folder / _CONTENTS))
    # A report of format 1 left no list.
    return {
        n for n in there if page.is_file() and re.fullmatch(r"tables\.md|\d+_\w+\.(csv|tex)", n)
    }


def _as_files(sections: list[_Section]) -> dict[str, str]:
    files, text = dict[str, str](), []
    for number, (title, size, filled, *_) in enumerate(sections, 1):
        text += [f"## {formats.markdown_text(title)}\n", formats.markdown_text(size) + "\n"]
        text += map(formats.markdown, filled)
        for grid in (grid for grid in filled if grid.rows):
            stem = f"{number}_{re.sub('[^a-z0-9]+', '_', grid.title.lower())}"
            files |= {
                f"{stem}.csv": formats.comma_separated(grid),
                f"{stem}.tex": formats.latex(grid),
            }
    return files | {"tables.md": "\n".join(text)}


def _write(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))
