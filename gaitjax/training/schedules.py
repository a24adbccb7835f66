"""Optax schedules: functions of the step, counted from 0."""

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


def one_cycle(peak: float, steps: int, warmup_share: float = 0.3) -> optax.Schedule:
    """The learning rate: from peak / 25 up to `peak`, then down to peak / 250,000."""
    return _cycle(steps, warmup_share, peak / 25, peak, peak / 25e4)


def one_cycle_beta1(steps: int, warmup_share: float = 0.3) -> optax.Schedule:
    """Adam's β1, which moves against the learning rate."""
    return _cycle(steps, warmup_share, 0.95, 0.85, 0.95)


def slack_factor(steps: int, gamma: float = 10.0) -> optax.Schedule:
    """λ(p) = 2 / (1 + exp(−γp)) − 1, for progress p from 0 to 1. Inferred: see docs/papers.md."""
    return lambda step: 2 / (1 + jnp.exp(-gamma * jnp.asarray(step) / steps)) - 1


def decaying_rate(
    initial: float, steps: int, alpha: float = 10.0, beta: float = 0.75
) -> optax.Schedule:
    """μ(p) = μ0 / (1 + αp)^β. Inferred: see docs/papers.md."""
    return lambda step: initial / (1 + alpha * jnp.asarray(step) / steps) ** beta
