"""The number of devices and hosts changes the speed, not the results."""

import json
import os
import pickle
import re
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest

import gaitjax
from gaitjax.devices import slurm_gpus
from gaitjax.runs.folder import RunFolder
from gaitjax.runs.networks import input_kind
from gaitjax.training.objectives import make_task
from gaitjax.training.steps import Stepper, initial_state


def first_steps(name, overrides, resident):
    """The optimiser's momenta after one step, which are the gradients scaled; and the metrics."""
    config = gaitjax.load_config(name, overrides)
    task = make_task(config, gaitjax.load_dataset("synthetic", kind=input_kind(config)))
    state = initial_state(task, 0)
    # Residual branches start at 0, which would leave most gradients 0.
    state["network"]["params"] = jax.tree.map(
        lambda x: np.where(x == 0, 0.3, x), state["network"]["params"]
    )
    stepper = Stepper(task, state, 0, resident and isinstance(task.store, np.ndarray))
    first = stepper.run(0, 1)
    after = stepper.state()
    leaves = jax.tree.leaves_with_path(after["trainer"]["optimizer"])
    moments = np.concatenate(
        [
            leaf.ravel()
            for path, leaf in leaves
            if re.search(r"\.mu|\.trace", jax.tree_util.keystr(path))
        ]
    )
    statistics = np.concatenate(
        [leaf.ravel() for leaf in jax.tree.leaves(after["network"]["batch_stats"])]
    )
    return moments, statistics, first, stepper.run(1, 2)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("gaitgraph_csp_xbn_discontinuous", marks=pytest.mark.slow),
        "slack_gan_plus",
        "skeleton_best",
        "gaitbase",
    ],
)
def test_four_devices_that_hold_the_data_equal_one_that_streams_it(name, tiny, tmp_path):
    overrides = tiny(name, steps=1000)
    arguments = [sys.executable, __file__, name, json.dumps(overrides), tmp_path / "four"]
    subprocess.run(arguments, env=os.environ | {"JAX_NUM_CPU_DEVICES": "4"}, check=True)
    four, one = pickle.loads((tmp_path / "four").read_bytes()), first_steps(name, overrides, False)
    for a, b in zip(four[:2], one[:2], strict=True):
        assert np.linalg.norm(a - b) < 1e-3 * np.linalg.norm(b)
    for metric in one[2]:
        np.testing.assert_allclose(four[2][metric], one[2][metric], rtol=1e-3, err_msg=metric)
        np.testing.assert_allclose(four[3][metric], one[3][metric], rtol=0.03, err_msg=metric)


@pytest.mark.parametrize("resident", [False, True])
def test_only_the_first_step_compiles(resident, tiny, small_dataset, caplog):
    task = make_task(gaitjax.load_config("gei_best", tiny("gei_best")), small_dataset("gei"))
    stepper = Stepper(task, initial_state(task, 0), 0, resident)
    for first, count, compiles in ((0, 1, True), (1, 3, False)):
        caplog.clear()
        with jax.log_compiles():
            stepper.run(first, count)
        assert ("Compiling" in caplog.text) == compiles


def test_a_long_call_is_its_steps_one_by_one(tiny, small_dataset, monkeypatch):
    monkeypatch.setattr("gaitjax.training.steps._STEPS_PER_LOOP", 3)
    task = make_task(gaitjax.load_config("gei_best", tiny("gei_best")), small_dataset("gei"))
    stepper = Stepper(task, state := initial_state(task, 0), 0, resident=True)
    at_once = stepper.run(0, 5)["loss"]
    stepper = Stepper(task, state, 0, resident=False)
    np.testing.assert_allclose(at_once, [stepper.run(n, 1)["loss"][0] for n in range(5)], rtol=1e-4)


SRUN = """#!/usr/bin/env bash
export SLURM_JOB_ID=1 SLURM_STEP_NODELIST=127.0.0.1 SLURM_NTASKS=2 SLURM_LOCALID=0
SLURM_PROCID=1 "$@" &
SLURM_PROCID=0 "$@" && wait $!
"""


def test_two_processes_train_like_one_and_restore_its_checkpoints(
    trained, tiny, tmp_path, tmp_path_factory, pytestconfig
):
    options = ["--config=gei_best", f"--workdir={tmp_path}"]
    options += [f"--config.{k}={v}" for k, v in tiny("gei_best", checkpoint_every=3).items()]

    def free_port():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return probe.getsockname()[1]

    def by_hand():
        command = [sys.executable, "-m", "gaitjax", "train", *options, "--processes=2"]
        command.append(f"--coordinator=127.0.0.1:{free_port()}")
        hosts = [
            subprocess.Popen([*command, f"--process-id={i}"], stderr=subprocess.PIPE, text=True)
            for i in range(2)
        ]
        errors = [host.communicate(timeout=300)[1] for host in hosts]
        assert [host.returncode for host in hosts] == [0, 0], errors

    def by_the_job_script():
        srun = tmp_path_factory.mktemp("slurm") / "srun"
        srun.write_text(SRUN)
        srun.chmod(0o755)
        path = os.pathsep.join([str(srun.parent), os.path.dirname(sys.executable), os.defpath])
        done = subprocess.run(
            ["bash", pytestconfig.rootpath / "experiments/slurm_job.sh", *options],
            env=os.environ | {"PATH": path, "JAX_COORDINATOR_PORT": str(free_port())},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stderr

    def assert_like_one_process(workdir):
        losses = [
            [m["loss"] for m in RunFolder(w).read_metrics()] for w in (workdir, trained("gei_best"))
        ]
        np.testing.assert_allclose(*losses, rtol=1e-3)

    def back_to_step_3(workdir):
        (workdir / "checkpoints/6").rename(workdir / f"was-6-{len(list(workdir.iterdir()))}")

    by_hand()
    assert_like_one_process(tmp_path)
    back_to_step_3(tmp_path)
    gaitjax.train("gei_best", tmp_path, tiny("gei_best", checkpoint_every=1))
    assert_like_one_process(tmp_path)
    back_to_step_3(tmp_path)
    assert by_the_job_script().count("Resuming from step 5") == 2
    assert_like_one_process(tmp_path)


@pytest.mark.parametrize(
    ("layout", "visible", "more", "ids"),
    [
        ("1(x2)", "0,1,2,3", {"SLURM_LOCALID": "0"}, [0, 1, 2, 3]),
        ("4,2", "4,5,6,7", {}, [2, 3]),
        ("4(x2)", "0,1,2,3", {}, [1]),
        ("4(x2)", "0", {}, [0]),
        ("2(x2)", "2,3", {"SLURM_GPUS_ON_NODE": "4"}, [0, 1]),
        ("1(x2)", "", {}, None),
    ],
)
def test_a_slurm_task_takes_its_share_of_the_nodes_gpus(layout, visible, more, ids):
    slurm = {"SLURM_STEP_TASKS_PER_NODE": layout, "SLURM_NODEID": "1", "SLURM_LOCALID": "1"}
    assert slurm_gpus(slurm | {"CUDA_VISIBLE_DEVICES": visible} | more) == ids


if __name__ == "__main__":
    assert jax.device_count() == 4
    with open(sys.argv[3], "wb") as file:
        pickle.dump(first_steps(sys.argv[1], json.loads(sys.argv[2]), True), file)
