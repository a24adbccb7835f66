import jax
import numpy as np
import pytest
from ml_collections import ConfigDict

import gaitjax
from gaitjax.training.objectives import make_task
from gaitjax.training.steps import initial_state

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.extra("torch")

from gaitjax.experiments.pytorch import objectives, twins, weights  # noqa: E402
from gaitjax.experiments.pytorch.comparison import relative_difference  # noqa: E402


def test_csp_and_xbn_equal_their_twin(tmp_path):
    changes = {"model.width": 32, "model.groups": 2, "clips.frames": 13, "model.graph": "symmetric"}
    comparison = gaitjax.compare_torch("gaitgraph_csp_xbn", changes, export=tmp_path / "twin.pth")
    assert comparison.agrees, comparison.summary()
    twin = twins.ResGCN(gaitjax.load_config("gaitgraph_csp_xbn", changes).model)
    assert not twin.load_state_dict(torch.load(tmp_path / "twin.pth")).missing_keys


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("gaitset", {"model.strip_order": "original"}),
        ("gaitpart", {"model.bands": (1, 2, 8, 8), "model.norm.up": "batch"}),
        ("gaitbase", {"model.norm.middle": "group"}),
    ],
)
def test_the_silhouette_models_equal_their_twins(name, changes):
    comparison = gaitjax.compare_torch(
        name, {"model.width": 3, "model.embedding_size": 4} | changes
    )
    assert comparison.agrees and "gradients" in comparison.differences, comparison.summary()


def test_rounding_in_the_full_size_network_is_not_reported_as_a_difference():
    comparison = gaitjax.compare_torch("gaitgraph_csp_xbn")
    assert comparison.agrees and comparison.limits["gradients"] < 0.1, comparison.summary()


def test_the_twin_is_gaitgraph_and_weights_convert_both_ways(shared, tmp_path):
    gaitjax.import_torch(shared / "data/gaitgraph_resgcn-n39-r8_coco_seq_60.pth", tmp_path)
    model, reference = (
        gaitjax.load_model(tmp_path),
        np.load(shared / "reference/resgcn_pytorch.npz"),
    )
    twin = weights.load_into(twins.ResGCN(model.config.model), model.variables)
    back = weights.to_flax(twin.state_dict(), model.variables)
    jax.tree.map(np.testing.assert_array_equal, back, model.variables)

    clips, people = torch.tensor(reference["clips"]), torch.tensor(reference["labels"])
    np.testing.assert_allclose(twin.eval()(clips).detach(), reference["embedding"], atol=1e-5)
    loss = objectives.supcon(twin.train()(clips), people, model.config.loss)
    assert loss.item() == pytest.approx(reference["loss"][0], rel=1e-3)


def test_three_steps_of_the_gan_equal_pytorchs(small_dataset, tiny):
    config, key = gaitjax.load_config("gaitgan", tiny("slack_gan")), jax.random.key(0)
    task = make_task(config, small_dataset("gei"))
    start = state = initial_state(task, 0)
    players = {
        "generator": weights.load_into(twins.Generator(ConfigDict({"width": 2})), state["network"]),
        "real_fake": weights.load_into(twins.Discriminator(1, 2), state["trainer"]["real_fake"]),
        "identity": weights.load_into(twins.Discriminator(2, 2), state["trainer"]["identity"]),
    }
    optimizers = {
        name: objectives.optimizer(player, config.optimizer) for name, player in players.items()
    }
    update = jax.jit(task.update)
    for step in range(3):
        rows, people = task.draw(key, step)
        state, ours = update(state, task.store[rows], people, key, step)
        images = (torch.tensor(task.store[rows]) / 255).unbind(1)
        for name, loss in objectives.gan_step(players, optimizers, images, slack=1).items():
            assert ours[name] == pytest.approx(loss.item(), rel=1e-3), (step, name)
    theirs = weights.to_flax(players["generator"].state_dict(), state["network"])
    moves = [
        jax.tree.map(np.subtract, v["params"], start["network"]["params"])
        for v in (state["network"], theirs)
    ]
    assert relative_difference(*moves) < 0.05


def test_the_benchmark_sets_contenders_side_by_side(monkeypatch):
    monkeypatch.setattr("gaitjax.experiments.pytorch.benchmark.ROUNDS", 3)
    timings = gaitjax.benchmark(["embed"], ["gaitjax", "eager"], batch_sizes=[2], frames=[4])
    ours, eager = timings.rows
    assert (ours["ratio"], eager["ratio"]) == (1, eager["ms"] / ours["ms"])
    assert "eager" in timings.summary()
    assert ours["precision"] == eager["precision"] == "float32"


def test_a_contender_that_dies_is_left_out_with_its_reason(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr("gaitjax.experiments.pytorch.benchmark.ROUNDS", 2)
    (tmp_path / "torch.py").write_text("raise MemoryError('too large')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (row,) = gaitjax.benchmark(["embed"], ["eager"], batch_sizes=[2], frames=[4]).rows
    assert row["ms"] is None and row["ratio"] is None
    assert "MemoryError: too large" in caplog.text


def test_a_gpu_is_not_compared_with_a_cpu(monkeypatch, tmp_path):
    (tmp_path / "torch.py").write_text("class cuda:\n    is_available = lambda: True")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(gaitjax.GaitjaxError, match="JAX would run on a CPU and PyTorch on a GPU"):
        gaitjax.benchmark(["embed"])
