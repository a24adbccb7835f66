"""Training a network whose embeddings of one person lie close together."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from gaitjax import devices
from gaitjax.data.dataset import Dataset
from gaitjax.layers import background
from gaitjax.runs.networks import Variables, build_network, example_input
from gaitjax.training.heads import ContrastiveHead, TripletHead, spread
from gaitjax.training.inputs import TrainingWalks
from gaitjax.training.optimizers import OneCycleAdam
from gaitjax.training.task import Draw, Metrics, State, Task, apply_training


class EmbeddingTask(Task):
    """ "supcon" takes two views of each walk of a shuffled batch; "triplet" takes P × K batches."""

    def __init__(self, config: ConfigDict, dataset: Dataset) -> None:
        self.config = config
        self.walks = TrainingWalks(config, dataset)
        self.store = self.walks.store
        self.network = build_network(config)
        self.optimizer = OneCycleAdam(config.optimizer, config.steps)
        settings = config.loss.to_dict()
        self.per_person = settings.pop("walks_per_person", None)
        self.head: nn.Module
        if config.task == "supcon":
            self.views, self.head = 2, ContrastiveHead(**settings)
        else:
            self.views, self.head = 1, TripletHead(self.walks.people_count, **settings)

    def init(self, key: PRNGKeyArray) -> State:
        network_key, head_key = jax.random.split(key)
        embeddings, network = self.network.init_with_output(network_key, example_input(self.config))
        head = self.head.init(head_key, embeddings, jnp.zeros(len(embeddings), int))
        optimizer = self.optimizer.init((network["params"], head))
        return {"network": network, "trainer": {"head": head, "optimizer": optimizer}}

    def draw(self, key: PRNGKeyArray, step: Array) -> Draw:
        walk_key, frame_key = jax.random.split(key)
        walks = jnp.repeat(self.walks.choose(walk_key, step, self.per_person), self.views)
        rows = self.walks.rows(jax.random.fold_in(frame_key, step), walks)
        return Draw(rows, jnp.asarray(self.walks.people)[walks])

    def gradients(self, state: State, examples: Array, people: Array) -> tuple[Any, Any]:
        """Those of the network and the head, and with them the new variables and the metrics."""

        def loss(params: tuple[Any, Any]) -> tuple[Array, tuple[Variables, Metrics]]:
            embeddings, network = apply_training(
                self.network, state["network"], params[0], examples
            )
            embeddings = devices.gather(embeddings)
            metrics: Any = self.head.apply(params[1], embeddings, people)
            return metrics["loss"], (network, metrics | {"spread": spread(embeddings)})

        params = (state["network"]["params"], state["trainer"]["head"])
        gradients, rest = background.overlapping(lambda: jax.grad(loss, has_aux=True)(params))
        return devices.mean(gradients), rest

    def update(
        self, state: State, values: Array, people: Array, key: PRNGKeyArray, step: Array
    ) -> tuple[State, Metrics]:
        examples = devices.kept(self.walks.augmented(key, values))
        gradients, (network, metrics) = self.gradients(state, examples, people)
        trainer = state["trainer"]
        (params, head), optimizer = self.optimizer.update(
            (network["params"], trainer["head"]), gradients, trainer["optimizer"], step
        )
        state = {
            "network": network | {"params": params},
            "trainer": {"head": head, "optimizer": optimizer},
        }
        return state, metrics | {"learning_rate": self.optimizer.learning_rate(step)}
