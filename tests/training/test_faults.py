"""Whatever stops a training, nothing is lost."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import gaitjax
from gaitjax.errors import GaitjaxError, TrainingFailed
from gaitjax.runs import checkpoints
from gaitjax.runs.folder import RunFolder
from gaitjax.training.embedding_task import EmbeddingTask


def command(name, workdir, overrides):
    flags = [f"--config.{path}={value}" for path, value in overrides.items()]
    return ["train", f"--config={name}", f"--workdir={workdir}", *flags]


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def outcome(workdir):
    folder = RunFolder(workdir)
    items = checkpoints.restore(folder.checkpoints, ["network", "trainer"]).items
    return checkpoints.digest(items), folder.metrics.read_bytes(), folder.results.read_bytes()


@pytest.mark.slow
def test_a_run_that_is_killed_and_interrupted_ends_bit_for_bit_the_same(tiny, tmp_path):
    overrides = tiny("gaitgraph", steps=60, checkpoint_every=7)
    gaitjax.train("gaitgraph", tmp_path / "unbroken", overrides | {"checkpoint_every": 100})
    folder = RunFolder(tmp_path / "broken")
    arguments = [sys.executable, "-m", "gaitjax", *command("gaitgraph", folder.path, overrides)]

    for number, after_step in ((signal.SIGKILL, 10), (signal.SIGTERM, 25), (signal.SIGINT, 46)):
        process = subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True)
        wait_for(lambda step=after_step: len(folder.read_metrics()) > step)
        process.send_signal(number)
        said = process.communicate()[1]
        if number != signal.SIGKILL:
            saved = checkpoints.steps(folder.checkpoints)[-1]
            assert saved == len(folder.read_metrics())
            assert f"checkpoint at step {saved}" in said and "Traceback" not in said
            assert process.returncode == 128 + number
    last = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert f"Resuming from step {saved}" in last.stderr and "Cross-view" in last.stdout
    assert outcome(folder.path) == outcome(tmp_path / "unbroken")


def test_ten_kills_and_ten_full_disks(tiny, tmp_path):
    overrides = tiny("gei_best", steps=60, checkpoint_every=1)
    gaitjax.train("gei_best", tmp_path / "unbroken", overrides | {"checkpoint_every": 100})
    arguments = json.dumps(command("gei_best", tmp_path / "broken", overrides))
    done = subprocess.run(
        [sys.executable, __file__, tmp_path / "broken", arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert json.loads(done.stdout.splitlines()[-1]) == [-signal.SIGKILL] * 10 + [1] * 10 + [0]
    assert "damaged" not in done.stderr and "Traceback" not in done.stderr
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "unbroken")


def torment(workdir, arguments):
    """Forks each attempt from a process that has the imports done, to keep 21 of them quick."""
    import orbax.checkpoint  # noqa: F401
    import tensorflow_datasets.proto  # noqa: F401

    import gaitjax.workflows.training  # noqa: F401
    from gaitjax.cli import main

    folder, chance, statuses = RunFolder(workdir), random.Random(0), []
    for attempt in range(21):
        started = time.time()
        if not (child := os.fork()):
            if 10 <= attempt < 20:
                resource.setrlimit(resource.RLIMIT_FSIZE, (chance.randrange(attempt * 300),) * 2)
            status = main(arguments)
            sys.stdout.flush()
            os._exit(status)
        if attempt < 10:
            wait_for(
                lambda t=started: (
                    folder.metrics.exists()
                    and folder.metrics.stat().st_mtime > t
                    and folder.read_metrics()
                )
            )
            time.sleep(chance.uniform(0, 0.25))
            os.kill(child, signal.SIGKILL)
        chance.random()
        statuses.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    print(json.dumps(statuses))


@pytest.fixture
def copied(trained, tmp_path):
    return RunFolder(shutil.copytree(trained("gei_best"), tmp_path / "run"))


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_newest_checkpoint_falls_back_and_says_so(copied, trained, tiny, damage, caplog):
    files = [path for path in (copied.checkpoints / "6/network").rglob("*") if path.is_file()]
    for file in (path for path in files if path.parent.name == "d"):
        content = np.frombuffer(file.read_bytes(), np.uint8)
        file.write_bytes((content[:20] if damage == "cut" else content ^ 1).tobytes())
    assert gaitjax.load_model(copied.path).step == 3
    assert "6 is damaged" in caplog.text and "checkpoint of step 3" in caplog.text
    gaitjax.train("gei_best", copied.path, tiny("gei_best"))
    assert outcome(copied.path) == outcome(trained("gei_best"))


def test_two_trainings_cannot_share_a_workdir(copied, tiny):
    with copied.locked(), pytest.raises(GaitjaxError, match="Another process is training"):
        gaitjax.train("gei_best", copied.path, tiny("gei_best"))


@pytest.mark.parametrize(("factor", "reason"), [(np.nan, "NaN or infinite"), (0, "collapsed")])
def test_a_failure_stops_the_run_and_keeps_the_last_good_checkpoint(
    tiny, tmp_path, monkeypatch, factor, reason
):
    update = EmbeddingTask.update

    def spoiled_from_step_5(self, state, values, people, key, step):
        params = state["network"]["params"]
        params = params | {"strips": params["strips"] * jnp.where(step >= 4, factor, 1)}
        return update(
            self,
            state | {"network": state["network"] | {"params": params}},
            values,
            people,
            key,
            step,
        )

    monkeypatch.setattr(EmbeddingTask, "update", spoiled_from_step_5)
    with pytest.raises(
        TrainingFailed, match=f"{reason}.* at step 5. The checkpoint of step 3 is kept"
    ):
        gaitjax.train("gei_best", tmp_path, tiny("gei_best", checkpoint_every=3))
    assert gaitjax.load_model(tmp_path).step == 3
    assert not (tmp_path / "results.json").exists()


if __name__ == "__main__":
    torment(Path(sys.argv[1]), json.loads(sys.argv[2]))
