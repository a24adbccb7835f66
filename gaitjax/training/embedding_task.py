"""Training a network whose embeddings of one person lie close together."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from gaitjax import devices, kernels
from gaitjax.kernels import background
from gaitjax.runs.networks import Variables
from gaitjax.training.heads import spread
from gaitjax.training.inputs import TrainingWalks
from gaitjax.training.optimizers import Optimizer
from gaitjax.training.task import Draw, Metrics, State, Task, apply_training


@dataclass(eq=False)
class EmbeddingTask(Task):
    """A batch holds `views` examples of each of its walks."""

    walks: TrainingWalks
    network: nn.Module
    loss: nn.Module
    optimizer: Optimizer
    views: int

    def __post_init__(self) -> None:
        self.store = self.walks.store

    def init(self, key: PRNGKeyArray) -> State:
        network_key, head_key = jax.random.split(key)
        embeddings, network = self.network.init_with_output(network_key, self.walks.example)
        head = self.loss.init(head_key, embeddings, jnp.zeros(len(embeddings), int))
        optimizer = self.optimizer.init((network["params"], head))
        return {"network": network, "trainer": {"head": head, "optimizer": optimizer}}

    def draw(self, key: PRNGKeyArray, step: Array) -> Draw:
        walk_key, frame_key = jax.random.split(key)
        walks = jnp.repeat(self.walks.choose(walk_key, step), self.views)
        rows = self.walks.rows(jax.random.fold_in(frame_key, step), walks)
        return Draw(rows, jnp.asarray(self.walks.people)[walks])

    def gradients(self, state: State, examples: Array, people: Array) -> tuple[Any, Any]:
        """Those of the network and the head, and with them the new variables and the metrics."""

        def loss(params: tuple[Any, Any]) -> tuple[Array, tuple[Variables, Metrics]]:
            embeddings, network = apply_training(
                self.network, state["network"], params[0], examples
            )
            embeddings = devices.gather(embeddings)
            metrics: Any = self.loss.apply(params[1], embeddings, people)
            return metrics["loss"], (network, metrics | {"spread": spread(embeddings)})

        params = (state["network"]["params"], state["trainer"]["head"])
        gradients, rest = background.overlapping(lambda: jax.grad(loss, has_aux=True)(params))
        return devices.mean(gradients), rest

    def update(
        self, state: State, values: Array, people: Array, key: PRNGKeyArray, step: Array
    ) -> tuple[State, Metrics]:
        examples = kernels.kept(self.walks.augmented(key, values))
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
