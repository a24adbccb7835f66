"""Losses, as pure functions of a whole batch."""

import chex
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from gaitjax.layers.normalisation import EXACT, unit_length

Scalar = Float[Array, ""]
People = Int[Array, " batch"]
Parts = Float[Array, "batch parts features"]


def supervised_contrastive(
    embeddings: Float[Array, "batch features"],
    people: People,
    temperature: float,
    base_temperature: float = 0.07,
) -> Scalar:
    """SupCon (Khosla et al., 2020; the paper's equation 2) on unit vectors.

    As in GaitGraph, it is the mean over anchors, scaled by `temperature / base_temperature`.
    """
    chex.assert_shape(embeddings, (len(people), None))
    others = ~jnp.eye(len(people), dtype=bool)
    positives = (people[:, None] == people) & others
    logits = jnp.matmul(embeddings, embeddings.T, precision=EXACT) / temperature
    log_likelihood = logits - jax.nn.logsumexp(logits, axis=1, where=others, keepdims=True)
    per_anchor = (log_likelihood * positives).sum(1) / jnp.maximum(positives.sum(1), 1)
    return -temperature / base_temperature * per_anchor.mean()


def triplet(embeddings: Parts, people: People, margin: float, own_positive: bool = False) -> Scalar:
    """Batch-all triplet loss on Euclidean distances: per part, the mean over violating triplets.

    In OpenGait, an anchor is also its `own_positive`.
    """
    chex.assert_shape(embeddings, (len(people), None, None))
    by_part = embeddings.swapaxes(0, 1)
    products = jnp.matmul(by_part, by_part.swapaxes(1, 2), precision=EXACT)
    squares = jnp.square(by_part).sum(-1)
    distance = jnp.sqrt(jnp.maximum(squares[:, :, None] + squares[:, None] - 2 * products, 1e-6))
    same, itself = people[:, None] == people, jnp.eye(len(people), dtype=bool)
    distance = jnp.where(itself, 0, distance)
    # Pairs that are not (anchor, positive) or (anchor, negative) can never violate the margin.
    near = jnp.where(same & (own_positive | ~itself), distance + margin, -1e9)
    far = jnp.where(same, 1e9, distance)
    # The loss is linear in the distances once it is known how often each is in a violation.
    violates = near[..., :, None] > far[..., None, :]
    as_positive, as_negative = (violates.sum(axis, dtype=jnp.float32) for axis in (-1, -2))
    total = (as_positive * (distance + margin) - as_negative * distance).sum((1, 2))
    return (total / jnp.maximum(as_positive.sum((1, 2)), 1)).mean()


def cosine_softmax(
    embeddings: Parts,
    centres: Float[Array, "parts classes features"],
    people: People,
    scale: float,
    smoothing: float = 0.1,
) -> Scalar:
    """Cross-entropy on `scale` × the cosine between each part and each person's learned centre."""
    logits = scale * jnp.einsum("bpf,pcf->pbc", unit_length(embeddings), unit_length(centres))
    targets = optax.smooth_labels(jax.nn.one_hot(people, centres.shape[1]), smoothing)
    return -(targets * jax.nn.log_softmax(logits)).sum(-1).mean()


def pair_softmax(logits: Float[Array, "*parts batch batch"], people: People) -> Scalar:
    """Cross-entropy of each pair of one person's walks against the first one's other people."""
    same = people[:, None] == people
    others = jax.nn.logsumexp(jnp.where(same, -1e4, logits), -1, keepdims=True)
    return jax.nn.softplus(others - logits).mean(where=same & ~jnp.eye(len(people), dtype=bool))


def judged(logits: Float[Array, " batch"], *, as_true: bool) -> Scalar:
    """Binary cross-entropy of a discriminator's logits against one answer."""
    return jax.nn.softplus(-logits if as_true else logits).mean()
