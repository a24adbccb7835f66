"""Objectives on a whole batch of embeddings, with the weights that only training needs."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from gaitjax.layers.normalisation import EXACT, BatchNorm, near_one, unit_length
from gaitjax.layers.strips import xavier_as_one_tensor
from gaitjax.training import losses
from gaitjax.training.task import Metrics


class ContrastiveHead(nn.Module):
    """SupCon, on the embeddings or on a projection of them."""

    temperature: float
    base_temperature: float
    projection_size: int

    @nn.compact
    def __call__(self, embeddings: Float[Array, "batch ..."], people: losses.People) -> Metrics:
        x = embeddings.reshape(len(people), -1)
        if self.projection_size:
            x = nn.Dense(self.projection_size)(nn.relu(nn.Dense(x.shape[-1])(x)))
            x = unit_length(x)
        loss = losses.supervised_contrastive(x, people, self.temperature, self.base_temperature)
        return {"loss": loss}


class TripletHead(nn.Module):
    """Triplet and cosine-softmax losses, on each part of an embedding by itself."""

    classes: int
    margin: float = 0.2
    softmax_scale: float = 16.0
    softmax_weight: float = 1.0

    @nn.compact
    def __call__(self, embeddings: Float[Array, "batch ..."], people: losses.People) -> Metrics:
        parts = unit_length(embeddings.reshape(len(people), -1, embeddings.shape[-1]))
        shape = (parts.shape[1], self.classes, parts.shape[2])
        centres = self.param("centres", nn.initializers.normal(parts.shape[2] ** -0.5), shape)
        triplet = losses.triplet(parts, people, self.margin)
        softmax = losses.cosine_softmax(parts, centres, people, self.softmax_scale)
        return {
            "loss": triplet + self.softmax_weight * softmax,
            "triplet_loss": triplet,
            "softmax_loss": softmax,
        }


class StripHead(TripletHead):
    """OpenGait's: a triplet loss on each strip as it is, and a cosine softmax after BatchNorm."""

    @nn.compact
    def __call__(self, embeddings: Float[Array, "batch ..."], people: losses.People) -> Metrics:
        parts = embeddings.reshape(len(people), -1, embeddings.shape[-1])
        triplet = losses.triplet(parts, people, self.margin, own_positive=True)
        if not self.softmax_weight:
            return {"loss": triplet}
        neck = BatchNorm(scale_init=near_one, name="neck")(parts.reshape(len(people), -1))
        _, strips, features = parts.shape
        centres = self.param("centres", xavier_as_one_tensor, (strips, features, self.classes))
        softmax = losses.cosine_softmax(
            neck.reshape(parts.shape), centres.swapaxes(1, 2), people, self.softmax_scale
        )
        return {
            "loss": triplet + self.softmax_weight * softmax,
            "triplet_loss": triplet,
            "softmax_loss": softmax,
        }


class JointHead(nn.Module):
    """Softmaxes of cosines, with people's centres and within the batch: by part, and of the whole.

    The parts' terms keep each part useful alone. Those of the whole train what a test compares.
    """

    classes: int
    softmax_weight: float = 1.0

    @nn.compact
    def __call__(self, embeddings: Float[Array, "batch ..."], people: losses.People) -> Metrics:
        parts = unit_length(embeddings.reshape(len(people), -1, embeddings.shape[-1]))
        shape = (parts.shape[1], self.classes, parts.shape[2])
        centres = self.param("centres", nn.initializers.normal(parts.shape[2] ** -0.5), shape)
        own = nn.one_hot(people, self.classes)
        to_centres = jnp.einsum("bpf,pcf->pbc", parts, unit_length(centres)).mean(0)
        to_walks = jnp.einsum("apf,bpf->pab", parts, parts, precision=EXACT)

        pairs = 3 * losses.pair_softmax(10 * to_walks, people)
        pairs += losses.pair_softmax(20 * to_walks.mean(0), people)
        softmax = losses.cosine_softmax(parts, centres, people, 16)
        softmax += 0.3 * optax.softmax_cross_entropy(24 * (to_centres - 0.1 * own), own).mean()
        return {
            "loss": pairs + self.softmax_weight * softmax,
            "pair_loss": pairs,
            "softmax_loss": softmax,
        }


class FunctionHead(nn.Module):
    """A loss without weights."""

    function: Callable[[Array, losses.People], Array | Metrics]

    def __call__(self, embeddings: Float[Array, "batch ..."], people: losses.People) -> Any:
        return self.function(embeddings, people)


class PixelRecognitionHead(nn.Module):
    """How well a linear map of an image's strips tells people apart, as PCA + LDA must."""

    classes: int
    strips: int = 8
    features: int = 32

    @nn.compact
    def __call__(self, images: Float[Array, "batch 64 64"], people: losses.People) -> Metrics:
        strips = (images - images.mean(0)).reshape(len(images), self.strips, -1)
        shape = (self.strips, strips.shape[-1], self.features)
        kernel = self.param("kernel", nn.initializers.normal(0.02), shape)
        return TripletHead(self.classes)(jnp.einsum("bsp,spf->bsf", strips, kernel), people)


def spread(outputs: Float[Array, "batch ..."]) -> losses.Scalar:
    """The root mean square distance of a batch's outputs from their mean."""
    return jnp.sqrt(outputs.reshape(len(outputs), -1).var(0).sum())
