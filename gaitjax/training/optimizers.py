"""Any Optax optimiser on any schedule, and GaitGraph's Adam."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array
from optax.contrib import MuonDimensionNumbers

from gaitjax import devices
from gaitjax.training.schedules import OneCycle


class Optimizer:
    """`rule_at(step)` is the Optax optimiser with that step's learning rate."""

    def __init__(
        self, rule_at: Callable[[Any], optax.GradientTransformation], learning_rate: optax.Schedule
    ) -> None:
        self.rule_at, self.learning_rate = rule_at, learning_rate

    def init(self, params: Any) -> Any:
        return _storable(self.rule_at(0).init(params))

    def update(
        self, params: Any, gradients: Any, state: Any, step: Array, **objective: Any
    ) -> tuple[Any, Any]:
        """`objective` is the loss as `value` and `value_fn`, for a line search."""
        rule = optax.with_extra_args_support(self.rule_at(step))
        if devices.sharing_the_batch() > 1:  # Its gradient would be that of one device's part.
            objective.pop("value_fn", None)
        state = jax.tree.map(_as_before, state, jax.eval_shape(rule.init, params))
        updates, state = rule.update(gradients, state, params, grad=gradients, **objective)
        return optax.apply_updates(params, updates), _storable(state)


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _storable(state: Any) -> Any:
    """A noisy optimiser holds a random key, which a checkpoint stores as plain numbers."""
    return jax.tree.map(lambda leaf: jax.random.key_data(leaf) if _is_key(leaf) else leaf, state)


def _as_before(leaf: Array, before: Any) -> Array:
    return jax.random.wrap_key_data(leaf) if _is_key(before) else leaf


def with_weight_decay(
    rule: optax.GradientTransformation, decay: float
) -> optax.GradientTransformation:
    """Added to the gradient, as in PyTorch's SGD and Adam."""
    return optax.chain(optax.add_decayed_weights(decay), rule) if decay else rule


def muon(learning_rate: Any, weight_decay: float = 0.0) -> optax.GradientTransformation:
    """Orthogonal steps for kernels and strips' matrices; AdamW at half the rate for the rest."""

    def axes(path: Any, leaf: Array) -> MuonDimensionNumbers | None:
        name, last = getattr(path[-1], "key", "") if path else "", leaf.ndim - 1
        if name == "kernel" and last > 0:
            return MuonDimensionNumbers(tuple(range(last)), last)
        return MuonDimensionNumbers(1, 2) if name == "matrices" else None

    decay = optax.add_decayed_weights(
        -learning_rate * weight_decay,
        lambda params: jax.tree.map(lambda leaf: leaf.ndim > 1, params),
    )
    steps = optax.contrib.muon(
        learning_rate,
        adam_learning_rate=learning_rate / 2,
        adam_b2=0.99,
        muon_weight_dimension_numbers=partial(jax.tree.map_with_path, axes),
    )
    return optax.chain(steps, decay)


class OneCycleAdam(Optimizer):
    """As in PyTorch, β1 cycles too. As in GaitGraph, the second phase starts Adam afresh.

    Unless it is `decoupled`, the weight decay is added to the gradient.
    """

    def __init__(self, cycle: OneCycle, decoupled: bool, weight_decay: float) -> None:
        def rule_at(step: Array | int) -> optax.GradientTransformation:
            decay = optax.add_decayed_weights(weight_decay)
            adam = optax.scale_by_adam(b1=cycle.beta1(step))
            order = (adam, decay) if decoupled else (decay, adam)
            return optax.chain(*order, optax.scale(-cycle(step)))

        super().__init__(rule_at, cycle)
        self.cycle = cycle

    def init(self, params: Any) -> Any:
        return super().init(ravel_pytree(params)[0])

    def update(
        self, params: Any, gradients: Any, state: Any, step: Array, **_: Any
    ) -> tuple[Any, Any]:
        state = jax.tree.map(lambda leaf: jnp.where(step == self.cycle.boundary, 0, leaf), state)
        # As one vector, the update is one kernel instead of hundreds.
        vector, unravel = ravel_pytree(params)
        vector, state = super().update(vector, ravel_pytree(gradients)[0], state, step)
        return unravel(vector), state
