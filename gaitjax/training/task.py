"""What the loop needs from an objective."""

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from gaitjax import kernels
from gaitjax.runs.networks import Variables

# {"network": the Flax variables that embed a walk, "trainer": everything else}
State = dict[str, Any]
Metrics = dict[str, Array]
History = Mapping[str, Float[np.ndarray, " steps"]]


class Draw(NamedTuple):
    """A batch for all devices: rows of the task's `store`, and whose they are."""

    rows: Int[Array, "batch ..."]
    people: Int[Array, " batch"]


class Task(abc.ABC):
    """`init`, `draw` and `update` are pure, so the same seed gives the same run."""

    store: np.ndarray

    @abc.abstractmethod
    def init(self, key: PRNGKeyArray) -> State: ...

    @abc.abstractmethod
    def draw(self, key: PRNGKeyArray, step: Array) -> Draw:
        """`key` is the same in every step."""

    @abc.abstractmethod
    def update(
        self, state: State, values: Array, people: Array, key: PRNGKeyArray, step: Array
    ) -> tuple[State, Metrics]:
        """`values` is this device's part of the drawn rows; `people` is for the whole batch.

        Among the metrics, `spread` says how much the network's outputs differ within the batch.
        """

    def warning(self, history: History) -> str | None:
        """What the recent steps show that the user should know."""
        return None

    def picture(self, state: State) -> np.ndarray | None:
        """A grey uint8 image that shows how training is going."""
        return None


def apply_training(
    module: nn.Module, variables: Variables, params: Any, *inputs: Array
) -> tuple[Any, Variables]:
    """The module's output in training mode, and its variables with the statistics moved on."""
    variables = variables | {"params": params}
    output, moved = kernels.fast(module.apply, training=True)(
        variables, *inputs, mutable=["batch_stats"]
    )
    return output, variables | {name: tree for name, tree in moved.items() if name in variables}
