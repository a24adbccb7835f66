"""The examples in the README and in docs/.

Blocks marked `python` or `bash` are run, in order; one that starts with `# NAME.py` is saved as
that file. Blocks marked `sh` need a user's data or hours, so their commands are only checked.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import gaitjax
from gaitjax.cli import build_parser
from gaitjax.cli.arguments import parse_overrides
from gaitjax.runs.config import config_names

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^ *```(\w+)\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, text) for language, text in found if language in languages]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.stem == "extending"))
        for page in PAGES
        if blocks(page, "python", "bash")
    ],
)
def test_the_examples_run(page, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, text in blocks(page, "python", "bash"):
        if saved := re.match(r"# (\w+\.py)\n", text):
            (tmp_path / saved[1]).write_text(text)
            continue
        command = [sys.executable, "-c", text] if language == "python" else ["bash", "-ec", text]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, text + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_links_exist(page):
    for _, text in blocks(page, "sh"):
        for line in re.findall(r"^ *gaitjax (.*)", text.replace("\\\n", ""), re.MULTILINE):
            words, overrides = parse_overrides(shlex.split(line, comments=True))
            arguments = build_parser().parse_args(words)
            if getattr(arguments, "config", None) in config_names():
                gaitjax.load_config(arguments.config, overrides)
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
