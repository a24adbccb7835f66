"""A setting takes effect or is an error."""

import dataclasses
import functools

import jax
import numpy as np
import pytest

import gaitjax
from gaitjax import GaitjaxError
from gaitjax.runs.code_digests import without_addresses
from gaitjax.runs.config import config_names, flatten, load_config
from gaitjax.training.gan_task import Batch
from gaitjax.workflows.planning import Planner, refuse_unused

OTHER_VALUES = {
    "task": ("supcon", "triplet"),
    "protocol": ("24/100",),
    "precision": ("bfloat16",),
    "min_training_frames": (60,),
    "model.name": ("part_cnn", "resgcn"),
    "model.graph": ("symmetric",),
    "model.groups": (2,),
    "model.heads": (2,),
    "optimizer.name": ("adam", "adamw"),
    "optimizer.schedule": ("one_cycle", "constant"),
    "loss.name": ("supcon", "triplet"),
    "clips.sampling": ("bursts",),
    "test.sampling": ("windowed",),
    "test.distance": ("euclidean", "parts"),
    "loss.walk_choice": ("any",),
    "model.strip_order": ("original",),
    "model.bands": ((1, 2, 8),),
    "optimizer.drops": ((0.1,),),
    "target.condition": ("bg",),
    "target.view": (72,),
    **{f"model.norm.{place}": ("layer",) for place in ("down", "middle", "up", "other")},
    "model.norm.input": ("instance",),
}
# These act on whole runs, which tests/workflows/test_checkpoints.py trains.
ON_WHOLE_RUNS = {"seed", "steps", "checkpoint_every", "keep.newest", "deterministic", "init_from"}
ON_WHOLE_RUNS |= {"matching.pca_components", "matching.l2_normalise", "test.unit_length"}
# These act on whole walks: see tests/models/test_silhouette_nets.py.
ON_WHOLE_WALKS = {"test.frames", "test.distance"}
KEY, STEP = jax.random.key(0), np.int32(0)


def other_value(path, fields):
    value = fields[path]
    if path == "optimizer.name" and not fields.get("optimizer.weight_decay", 1):
        return "sgd"  # Without decay, Adam and AdamW are one.
    if path in OTHER_VALUES or isinstance(value, str):
        others = OTHER_VALUES.get(path, ("unknown",))
        return next(other for other in others if other != (value or fields["task"]))
    if isinstance(value, int):
        return not value if isinstance(value, bool) else max(2 * value, 3)
    return 0.6 * value + 0.03


def traced(function, *arguments):
    program = jax.make_jaxpr(function)(*arguments)
    return without_addresses(program), [np.asarray(value).tobytes() for value in program.consts]


class Computation:
    """What a run computes, piece by piece: the operations themselves, with their constants."""

    def __init__(self, plan):
        self.plan, self.task = plan, plan.task

    @functools.cached_property
    def data(self):
        walks, task = self.task.walks, self.task
        rows = jax.eval_shape(task.draw, KEY, STEP).rows
        values = np.zeros(walks.example.shape, task.store.dtype)
        drawn = traced(task.draw, KEY, STEP), traced(walks.augmented, KEY, values), rows.shape
        return self.plan.training.labels.name.tolist(), self.plan.protocol, drawn

    @functools.cached_property
    def optimizer(self):
        optimizer, params = self.task.optimizer, np.ones(2, np.float32)
        return traced(lambda p, step: optimizer.update(p, p, optimizer.init(p), step), params, STEP)

    @functools.cached_property
    def model(self):
        return traced(self.task.network.init_with_output, KEY, self.task.walks.example)

    @functools.cached_property
    def loss(self):
        task = self.task
        if hasattr(task, "loss"):
            return traced(task.loss.init_with_output, KEY, np.ones((4, 3)), np.arange(4))

        def generator_loss(key, images, step):
            judges = task.init(key)["trainer"]
            batch = Batch(images, images, images, np.arange(2))
            return task.generator_loss(images, judges["head"], judges, batch, task.slack(step))

        return traced(generator_loss, KEY, task.walks.example, STEP)

    @functools.cached_property
    def test(self):
        modality, test = self.task.walks.modality, self.plan.config.get("test", {})
        inputs = modality.for_testing(self.plan.dataset.arrays[:2], test)
        return np.concatenate(modality.test_views(inputs, test)).tobytes()


PIECES = {"optimizer": "optimizer", "model": "model", "precision": "model"}
PIECES |= {"loss": "loss", "test": "test"}


@pytest.fixture(scope="module")
def planner(small_dataset):
    def load(name, kind):
        if not name.startswith("synthetic"):
            return gaitjax.load_dataset(name, kind=kind)
        labels = small_dataset(kind).labels
        few = small_dataset(kind).select(np.isin(labels.view, (72, 90)))
        lengths = np.resize([50, 70], len(few.labels))
        return dataclasses.replace(few, labels=dataclasses.replace(few.labels, frame_count=lengths))

    planner = Planner(None)
    planner.load = functools.cache(load)
    return planner


@pytest.mark.parametrize("name", config_names())
def test_each_field_of_each_shipped_config_takes_effect_or_is_refused(name, planner, monkeypatch):
    monkeypatch.setenv("GAITJAX_KERNELS", "off")
    fields = flatten(load_config(name).to_dict())
    before, ignored = Computation(planner.plan(name, {"dataset": "synthetic"})), []
    elsewhere = ON_WHOLE_RUNS | (
        ON_WHOLE_WALKS if fields.get("test.sampling") == "whole" else set()
    )
    for path in fields.keys() - elsewhere:
        try:
            plan = planner.plan(name, {"dataset": "synthetic", path: other_value(path, fields)})
            refuse_unused(plan.wasted)
        except GaitjaxError:
            continue
        after, pieces = Computation(plan), ["data", PIECES.get(path.partition(".")[0], "data")]
        # Tracing a whole network is slow, so a family's first config does it for all.
        if pieces[1] == "model" and name not in (
            "gaitgraph_csp_xbn",
            "gaitgan",
            "gei_best_cpu",
            "skeleton_best",
        ):
            changed = without_addresses(plan.task.network) != without_addresses(before.task.network)
        else:
            changed = any(getattr(after, piece) != getattr(before, piece) for piece in pieces)
        ignored += [] if changed else [path]
    assert ignored == []


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("gaitgraph", "model.rmax", 3.0),
        ("gaitgraph", "test.mirror", True),
        ("gaitgraph", "optimizer.beta1", 0.5),
        ("gaitgraph", "model.groups", 4),
        ("gaitgraph", "clips.stride", 2),
        ("gaitgraph", "epochs", 10),
        ("gei_best", "augment.point_noise", 0.05),
        ("gei_best", "optimizer.momentum", 0.9),
        ("gaitgan", "loss.slack_gamma", 5.0),
        ("gaitgan", "loss.name", "triplet"),
    ],
)
def test_a_field_that_nothing_reads_is_refused_by_name(name, path, value, tmp_path):
    config = load_config(name, {"dataset": "synthetic"}).unlock()
    *sections, field = path.split(".")
    functools.reduce(getattr, sections, config)[field] = value
    with pytest.raises(GaitjaxError, match=f"Nothing in this run reads config.{path},"):
        gaitjax.train(config, tmp_path / "run")
    assert not (tmp_path / "run").exists()
