"""Tables as Markdown, CSV and LaTeX. Whatever a cell holds stays text."""

import csv
import io
import re

from gaitjax.reporting.grid import Grid

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "°": r"$^\circ$",
    "×": r"$\times$",
    **{character: "\\" + character for character in "&%$#_{}"},
}


def _one_line(text: str) -> str:
    return " ".join(text.split())


def markdown_text(text: str) -> str:
    # An underscore inside a word, and a bracket that opens no link, mean nothing in Markdown.
    special = r"[\\`*<>|&~$!]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, lambda match: "\\" + match[0], _one_line(text))


def markdown(grid: Grid, level: int = 3) -> str:
    lines = ["| " + " | ".join(map(markdown_text, row)) + " |" for row in grid.rows]
    if lines:
        lines.insert(1, "|" + "---|" * len(grid.rows[0]))
    parts = [
        grid.title and "#" * level + " " + markdown_text(grid.title),
        markdown_text(grid.note),
        "\n".join(lines),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def comma_separated(grid: Grid) -> str:
    def inert(cell: str) -> str:
        formula = re.match(r"\s*[=+@-]", cell) and not re.fullmatch(r"-[\d.]*", cell)
        return "'" + cell if formula else cell

    text = io.StringIO()
    csv.writer(text).writerows([inert(cell) for cell in row] for row in grid.rows)
    return text.getvalue()


def latex(grid: Grid) -> str:
    def escaped(text: str) -> str:
        return _one_line(text).translate(str.maketrans(_LATEX))

    header, *body = (" & ".join(map(escaped, row)) + r" \\" for row in grid.rows)
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{escaped(grid.title)}. {escaped(grid.note)}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(grid.rows[0]) - 1)}}}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    )
