"""Adam on one-cycle schedules, in one or two phases."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array
from ml_collections import ConfigDict

from gaitjax.training.schedules import one_cycle, one_cycle_beta1


class OneCycleAdam:
    """ "adam" adds the weight decay to the gradient, as GaitGraph does; "adamw" decouples it.

    The second phase starts Adam afresh, as GaitGraph's second run does.
    """

    def __init__(self, settings: ConfigDict, steps: int) -> None:
        self.settings = settings
        second = int(steps * settings.second_phase_share)
        self.boundary = steps - second
        phases = [(settings.learning_rate, self.boundary)]
        phases += [(settings.second_phase_learning_rate, second)]
        warmup = settings.warmup_share
        self.learning_rate, self.beta1 = (
            optax.join_schedules(cycles, [self.boundary])
            for cycles in (
                [one_cycle(peak, length, warmup) for peak, length in phases],
                [one_cycle_beta1(length, warmup) for _, length in phases],
            )
        )

    def _at(self, step: Array | int) -> optax.GradientTransformation:
        decay = optax.add_decayed_weights(self.settings.weight_decay)
        adam = optax.scale_by_adam(b1=self.beta1(step))
        order = (decay, adam) if self.settings.name == "adam" else (adam, decay)
        # As one vector, the update is one kernel instead of hundreds.
        return optax.flatten(optax.chain(*order, optax.scale(-self.learning_rate(step))))

    def init(self, params: Any) -> Any:
        return self._at(0).init(params)

    def update(self, params: Any, gradients: Any, state: Any, step: Array) -> tuple[Any, Any]:
        state = jax.tree.map(lambda leaf: jnp.where(step == self.boundary, 0, leaf), state)
        updates, state = self._at(step).update(gradients, state, params)
        return optax.apply_updates(params, updates), state
