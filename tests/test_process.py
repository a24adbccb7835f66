"""Only `tune_process`, and the command, change the process. Our flags leave absl's alone."""

import json
import os
import subprocess
import sys
from pathlib import Path

from gaitjax.configs import gaitgraph

SCRIPT = """
import sys, warnings
import jax
import gaitjax
from gaitjax.data.synthetic import gei_walk
from gaitjax.kernels import process
from unittest.mock import Mock

process._GLIBC = Mock()
before = dict(jax.config.values), list(sys.path)
gaitjax.load_model("gei_best").embed([gei_walk(1, "nm", 1, 90)])
assert "multiprocessing.resource_tracker" not in sys.modules  # It starts a process.
gaitjax.train("gei_best", "run", {overrides})
assert before == (dict(jax.config.values), sys.path) and not process._GLIBC.mock_calls

gaitjax.tune_process()
assert process._GLIBC.mallopt.called and jax.config.values["jax_compilation_cache_dir"]
assert 0 < jax.config.values["jax_compilation_cache_max_size"] <= 2**30
"""

ABSL_SCRIPT = """
import json
from absl import app
from ml_collections import config_flags
import gaitjax

CONFIG = config_flags.DEFINE_config_file("config")
app.run(lambda _: print(gaitjax.load_config(CONFIG.value, {"seed": "7"}).to_json()))
"""


def python(script, *arguments, cwd):
    command = [sys.executable, "-c", script, *arguments]
    environment = {name: value for name, value in os.environ.items() if name != "GLIBC_TUNABLES"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_loading_embedding_and_training_leave_the_process_as_it_was(tiny, tmp_path):
    python(SCRIPT.format(overrides=tiny("gei_best", steps=1)), cwd=tmp_path)


def test_a_users_absl_script_loads_our_configs(tmp_path):
    flags = [f"--config={Path(gaitgraph.__file__)}", "--config.model.csp", "--config.steps", "9"]
    config = json.loads(python(ABSL_SCRIPT, *flags, cwd=tmp_path))
    assert (config["model"]["csp"], config["steps"], config["seed"]) == (True, 9, 7)


def test_prepare_does_without_jax(tmp_path):
    script = "import sys, gaitjax; gaitjax.prepare('synthetic/gei', people=1, data_dir='.')"
    assert python(script + "; print('jax' in sys.modules)", cwd=tmp_path) == "False\n"


def test_score_does_without_jax(tmp_path):
    names = "['075-nm-01-090', '075-nm-05-090']"
    script = f"import sys, numpy, gaitjax; numpy.savez('e', name={names}, embedding=[[1], [2]])"
    script += "; print(gaitjax.score('e.npz')['nm']['same_view'], 'jax' in sys.modules)"
    assert python(script, cwd=tmp_path).split() == ["100.0", "False"]
