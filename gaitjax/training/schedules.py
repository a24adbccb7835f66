"""Optax schedules: functions of the step, counted from 0."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import optax
from jax.typing import ArrayLike
from jaxtyping import Array


def _cycle(
    steps: int, warmup_share: float, start: float, peak: float, end: float
) -> optax.Schedule:
    """Two half cosines, with the turning points of PyTorch's OneCycleLR."""
    turn = warmup_share * steps - 1

    def between(first: float, last: float, done: Array, length: float) -> Array:
        share = jnp.clip(done / length, 0, 1) if length > 0 else 1.0
        return last + (first - last) * jnp.cos(jnp.pi / 2 * share) ** 2

    def schedule(count: ArrayLike) -> Array:
        step = jnp.asarray(count)
        rising = between(start, peak, step, turn)
        return jnp.where(step <= turn, rising, between(peak, end, step - turn, steps - 1 - turn))

    return schedule


class OneCycle:
    """The learning rate: from a peak / 25 up to the peak, then down to the peak / 250,000.

    From `boundary` on, the second phase does the same with a peak of its own.
    """

    def __init__(
        self,
        steps: int,
        learning_rate: float,
        warmup_share: float = 0.3,
        second_phase_share: float = 0.0,
        second_phase_learning_rate: float = 0.0,
    ) -> None:
        second = int(steps * second_phase_share)
        self.boundary = steps - second
        phases = (self.boundary, learning_rate), (second, second_phase_learning_rate)
        rates = [_cycle(n, warmup_share, peak / 25, peak, peak / 25e4) for n, peak in phases]
        self._rate = optax.join_schedules(rates, [self.boundary])
        # Adam's β1 moves against the learning rate.
        betas = [_cycle(n, warmup_share, 0.95, 0.85, 0.95) for n, _ in phases]
        self.beta1 = optax.join_schedules(betas, [self.boundary])

    def __call__(self, step: ArrayLike) -> Any:
        return self._rate(step)


def linear_rate(steps: int, learning_rate: float, warmup_share: float = 0.01) -> optax.Schedule:
    """Straight up to `learning_rate`, and straight down to 0."""
    up = warmup_share * steps + 1
    return lambda step: (
        learning_rate * jnp.minimum((step + 1) / up, (steps - step) / max(steps + 1 - up, 1))
    )


def stepped_rate(steps: int, learning_rate: float, drops: Sequence[float] = ()) -> optax.Schedule:
    """A tenth as large after each of these shares of the training."""
    if not all(0 < share < 1 for share in drops):
        raise ValueError(f"optimizer.drops are shares of the steps, between 0 and 1, not {drops}")
    places = jnp.array([round(share * steps) for share in drops])
    return lambda step: learning_rate * 0.1 ** (jnp.asarray(step)[..., None] >= places).sum(-1)


def slack_factor(steps: int, gamma: float = 10.0) -> optax.Schedule:
    """λ(p) = 2 / (1 + exp(−γp)) − 1, for progress p from 0 to 1. Inferred: see docs/papers.md."""
    return lambda step: 2 / (1 + jnp.exp(-gamma * jnp.asarray(step) / steps)) - 1


def decaying_rate(
    steps: int,
    learning_rate: float,
    decay: bool = True,
    decay_alpha: float = 10.0,
    decay_beta: float = 0.75,
) -> optax.Schedule:
    """μ(p) = μ0 / (1 + αp)^β, or μ0 without `decay`. Inferred: see docs/papers.md."""
    if not decay:
        return optax.constant_schedule(learning_rate)
    return lambda step: learning_rate / (1 + decay_alpha * jnp.asarray(step) / steps) ** decay_beta
