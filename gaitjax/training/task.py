"""What the loop needs from an objective."""

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
from flax import traverse_util
from jaxtyping import Array, Float, Int, PRNGKeyArray

from gaitjax import devices, kernels
from gaitjax.errors import GaitjaxError
from gaitjax.runs.networks import Variables, in_mode
from gaitjax.sampling.frame_store import Store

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

    store: Store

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

        A metric `spread` says how much the network's outputs differ within the batch. The run
        stops if that collapses.
        """

    def warning(self, history: History) -> str | None:
        """What the recent steps show that the user should know."""
        return None

    def picture(self, state: State) -> np.ndarray | None:
        """A grey uint8 image that shows how training is going."""
        return None


def call_in_training(
    module: nn.Module,
    variables: Variables,
    *inputs: Array,
    key: PRNGKeyArray | None = None,
    with_losses: bool = False,
) -> tuple[Any, Variables]:
    """The module's output in training mode, and its variables with the statistics moved on.

    `with_losses`, they also hold what it sows as `losses`, until `take_losses` takes that out.
    """
    # Flax draws for any stream that it is not given, such as "dropout", from "params".
    rngs = None if key is None else {"params": key}
    mode, mutable = in_mode(module, training=True), ["batch_stats", "losses"]
    output, moved = module.apply(variables, *inputs, **mode, mutable=mutable, rngs=rngs)
    if moved.get("losses") and not with_losses:
        raise GaitjaxError(f"{type(module).__name__} sows losses, which this task would ignore.")
    kept = variables.keys() | ({"losses"} if with_losses else set())
    return output, variables | {name: tree for name, tree in moved.items() if name in kept}


def take_losses(variables: Variables) -> tuple[Variables, Metrics]:
    """The other variables; and each sown loss by its name, as a mean over all devices."""
    losses: dict[str, Any] = {}
    for (*_, name), sown in traverse_util.flatten_dict(variables.get("losses", {})).items():
        losses[name] = losses.get(name, 0) + devices.mean(sum(jax.tree.leaves(sown)))
    return {name: tree for name, tree in variables.items() if name != "losses"}, losses


def apply_training(
    module: nn.Module,
    variables: Variables,
    params: Any,
    *inputs: Array,
    key: PRNGKeyArray | None = None,
    with_losses: bool = False,
) -> tuple[Any, Variables]:
    """The same, by the fast paths, on this device's part of a batch. `key` is for random layers."""
    key = None if key is None else devices.own_key(key)
    fast = kernels.fast(call_in_training, training=True)
    return fast(module, variables | {"params": params}, *inputs, key=key, with_losses=with_losses)


def initialised(module: nn.Module, key: PRNGKeyArray, *inputs: Any) -> tuple[Any, Variables]:
    output, variables = module.init_with_output(key, *inputs, **in_mode(module, training=False))
    return output, take_losses(dict(variables))[0]


def layer_key(key: PRNGKeyArray) -> PRNGKeyArray:
    """For random layers, from a step's key. Splitting that for the examples never gives this."""
    return jax.random.fold_in(key, 2**31 - 1)
