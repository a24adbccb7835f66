"""Any Optax optimiser on any schedule, and GaitGraph's Adam."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from gaitjax.training.schedules import OneCycle


class Optimizer:
    def __init__(self, rule: optax.GradientTransformation, learning_rate: optax.Schedule) -> None:
        self.rule, self.learning_rate = rule, learning_rate

    def init(self, params: Any) -> Any:
        return self.rule.init(params)

    def update(self, params: Any, gradients: Any, state: Any, step: Array) -> tuple[Any, Any]:
        updates, state = self.rule.update(gradients, state, params)
        return optax.apply_updates(params, updates), state


class OneCycleAdam(Optimizer):
    """As in PyTorch, β1 cycles too. As in GaitGraph, the second phase starts Adam afresh.

    Unless it is `decoupled`, the weight decay is added to the gradient.
    """

    def __init__(self, cycle: OneCycle, decoupled: bool, weight_decay: float = 0.0) -> None:
        def at(step: Array | int) -> optax.GradientTransformation:
            decay = optax.add_decayed_weights(weight_decay)
            adam = optax.scale_by_adam(b1=cycle.beta1(step))
            order = (adam, decay) if decoupled else (decay, adam)
            # As one vector, the update is one kernel instead of hundreds.
            return optax.flatten(optax.chain(*order, optax.scale(-cycle(step))))

        super().__init__(at(0), cycle)
        self.cycle = cycle
        self._at: Callable[[Array], optax.GradientTransformation] = at

    def update(self, params: Any, gradients: Any, state: Any, step: Array) -> tuple[Any, Any]:
        state = jax.tree.map(lambda leaf: jnp.where(step == self.cycle.boundary, 0, leaf), state)
        return Optimizer(self._at(step), self.cycle).update(params, gradients, state, step)
