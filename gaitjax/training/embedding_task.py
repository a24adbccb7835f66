"""Training a network whose embeddings of one person lie close together."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from gaitjax import devices, kernels
from gaitjax.errors import GaitjaxError
from gaitjax.kernels import background
from gaitjax.runs.networks import Variables
from gaitjax.training.heads import spread
from gaitjax.training.inputs import TrainingWalks
from gaitjax.training.optimizers import Optimizer
from gaitjax.training.task import (
    Draw,
    Metrics,
    State,
    Task,
    apply_training,
    call_in_training,
    initialised,
    layer_key,
    take_losses,
)

# The network's weights, and the loss's.
Params = tuple[Any, Variables]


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
        embeddings, network = initialised(self.network, network_key, self.walks.example)
        _, head = initialised(self.loss, head_key, embeddings, jnp.zeros(len(embeddings), int))
        state = {"network": network, "trainer": {"head": head}}
        state["trainer"]["optimizer"] = self.optimizer.init(_params(state))
        return state

    def draw(self, key: PRNGKeyArray, step: Array) -> Draw:
        walk_key, frame_key = jax.random.split(key)
        walks = jnp.repeat(self.walks.choose(walk_key, step), self.views)
        rows = self.walks.rows(jax.random.fold_in(frame_key, step), walks)
        return Draw(rows, jnp.asarray(self.walks.people)[walks])

    def objective(
        self, params: Params, state: State, examples: Array, people: Array, key: PRNGKeyArray
    ) -> tuple[Array, tuple[Variables, Variables, Metrics]]:
        """The loss; and with it the network's and the loss's new variables, and the metrics."""
        network_key, head_key = jax.random.split(key)
        embeddings, network = apply_training(
            self.network, state["network"], params[0], examples, key=network_key, with_losses=True
        )
        embeddings, head = devices.gather(embeddings), state["trainer"]["head"] | params[1]
        result, head = call_in_training(self.loss, head, embeddings, people, key=head_key)
        metrics = result if isinstance(result, dict) else {"loss": result}
        if "loss" not in metrics or any(map(jnp.ndim, metrics.values())):
            raise GaitjaxError('A loss returns one number, or a dict of numbers with a "loss".')
        network, sown = take_losses(network)
        total = sum(sown.values(), metrics["loss"])
        metrics = metrics | sown | {"loss": total, "spread": spread(embeddings)}
        return total, (network, head, metrics)

    def gradients(self, state: State, examples: Array, people: Array, key: PRNGKeyArray) -> Any:
        """Those of `objective`, over all devices, and the rest of what it returns."""
        differentiated = jax.grad(self.objective, has_aux=True)
        gradients, rest = background.overlapping(
            lambda: differentiated(_params(state), state, examples, people, key)
        )
        return devices.mean(gradients), rest

    def update(
        self, state: State, values: Array, people: Array, key: PRNGKeyArray, step: Array
    ) -> tuple[State, Metrics]:
        examples = kernels.kept(self.walks.augmented(key, values, people))
        batch = state, examples, people, layer_key(key)
        gradients, (network, head, metrics) = self.gradients(*batch)
        params, optimizer = self.optimizer.update(
            _params(state),
            gradients,
            state["trainer"]["optimizer"],
            step,
            value=metrics["loss"],
            value_fn=lambda params: self.objective(params, *batch)[0],
        )
        state = {
            "network": network | {"params": params[0]},
            "trainer": state["trainer"] | {"head": head | params[1], "optimizer": optimizer},
        }
        return state, metrics | {"learning_rate": self.optimizer.learning_rate(step)}


def _params(state: State) -> Params:
    head = state["trainer"]["head"]
    return state["network"]["params"], {name: head[name] for name in head.keys() & {"params"}}
