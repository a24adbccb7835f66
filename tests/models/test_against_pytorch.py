"""The released GaitGraph checkpoint, against what the original code computes in float64."""

import subprocess
import sys

import jax
import numpy as np
import pytest
from flax import traverse_util

import gaitjax
from gaitjax import kernels
from gaitjax.data import skeleton
from gaitjax.data.walk import PoseWalk
from gaitjax.io.torch_tensors import from_torch
from gaitjax.runs.torch_layouts import hops_apart, torch_name
from gaitjax.training.objectives import make_task

CHECKPOINT = "data/gaitgraph_resgcn-n39-r8_coco_seq_60.pth"


@pytest.fixture(scope="module")
def reference(shared):
    return dict(np.load(shared / "reference/resgcn_pytorch.npz"))


@pytest.fixture(scope="module")
def released(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    script = (
        "import sys; sys.modules['torch'] = None; import gaitjax; "
        "gaitjax.import_torch(sys.argv[1], sys.argv[2])"
    )
    subprocess.run([sys.executable, "-c", script, shared / CHECKPOINT, folder], check=True)
    return folder


@pytest.fixture(scope="module")
def training(reference, released, small_dataset):
    """The task's own gradients and optimiser on the reference batch: each step's outputs."""
    changes = {"steps": 20, "optimizer.learning_rate": 1e-3, "optimizer.second_phase_share": 0.0}
    task = make_task(gaitjax.load_config("gaitgraph", changes), small_dataset("keypoints"))
    network = gaitjax.load_model(released).variables
    optimizer = task.optimizer.init((network["params"], {}))

    @kernels.compiled
    def step(network, optimizer, number):
        state = {"network": network, "trainer": {"head": {}}}
        batch = reference["clips"], reference["labels"], jax.random.key(0)
        gradients, (moved, _, metrics) = task.gradients(state, *batch)
        params, optimizer = task.optimizer.update(
            (moved["params"], {}), gradients, optimizer, number
        )
        return moved | {"params": params[0]}, optimizer, gradients[0], metrics["loss"]

    steps = []
    for number in range(20):
        network, optimizer, gradients, loss = step(network, optimizer, number)
        steps.append({"grad": gradients, "after_one_forward": network["batch_stats"], "loss": loss})
    return task, steps


def paired(reference, training, prefix):
    paths = traverse_util.flatten_dict(training[1][0][prefix])
    ours = {torch_name(path): value for path, value in paths.items()}
    names = [key.split("/")[1] for key in reference if key.startswith(f"{prefix}/")]
    assert len(names) > 10
    for name in names:
        path = next(path for path in paths if torch_name(path) == name)
        theirs = {name: hops_apart(name, reference[f"{prefix}/{name}"])}
        like = traverse_util.unflatten_dict({(prefix, *path): ours[name]})
        yield name, ours[name], *jax.tree.leaves(from_torch(theirs, like, torch_name))


def test_adjacency(reference):
    np.testing.assert_allclose(skeleton.adjacency(), reference["adjacency"], atol=1e-7)


def test_embeddings(reference, released):
    walks = [PoseWalk(str(i), clip, np.arange(60)) for i, clip in enumerate(reference["clips"])]
    forward = gaitjax.load_model(released, overrides={"test.reversal": False}).embed(walks)
    np.testing.assert_allclose(forward, reference["embedding"], atol=1e-5, rtol=0)
    both = (reference["embedding"] + reference["embedding_reversed"]) / 2
    np.testing.assert_allclose(gaitjax.load_model(released).embed(walks), both, atol=1e-5, rtol=0)


def test_running_statistics(reference, training):
    for name, ours, theirs in paired(reference, training, "after_one_forward"):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, err_msg=name)


def test_gradients(reference, training):
    for name, ours, theirs in paired(reference, training, "grad"):
        assert np.linalg.norm(ours - theirs) < 1e-2 * np.linalg.norm(theirs), name


def test_loss_curve_and_schedules(reference, training):
    task, steps = training
    np.testing.assert_allclose([step["loss"] for step in steps], reference["loss"], rtol=0.01)
    cycle = task.optimizer.cycle
    for name, schedule in (("learning_rate", cycle), ("beta1", cycle.beta1)):
        values = schedule(np.arange(20))
        np.testing.assert_allclose(values, reference[name], rtol=1e-4)


def test_importing_again_changes_nothing_and_a_cut_off_file_is_refused(shared, released, tmp_path):
    before = gaitjax.load_model(released).fingerprint
    gaitjax.import_torch(shared / CHECKPOINT, released)
    assert gaitjax.load_model(released).fingerprint == before

    (tmp_path / "cut.pth").write_bytes((shared / CHECKPOINT).read_bytes()[:2_000_000])
    with pytest.raises(gaitjax.GaitjaxError, match=r"cut\.pth"):
        gaitjax.import_torch(tmp_path / "cut.pth", tmp_path / "run")
    assert not (tmp_path / "run").exists()
