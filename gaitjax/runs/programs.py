"""A network's compiled programs for embedding, with the config's test-time settings."""

from functools import cached_property, partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from gaitjax import kernels
from gaitjax.errors import GaitjaxError
from gaitjax.kernels import device, traces
from gaitjax.modalities import MODALITIES
from gaitjax.models.frame_sets import FrameSet
from gaitjax.runs.networks import Variables, generates_images, in_mode, input_kind
from gaitjax.runs.whole_walks import Function, WholeWalks


def check_can_embed(network: nn.Module, config: ConfigDict) -> None:
    if config.get("test", {}).get("sampling") == "whole" and not isinstance(network, FrameSet):
        raise GaitjaxError(
            "config.test.sampling=whole needs a model that is a gaitjax.models.frame_sets."
            "FrameSet. For another, use sliding, with test.frames as in training."
        )


class Programs:
    def __init__(self, network: nn.Module, config: ConfigDict, precision: str) -> None:
        check_can_embed(network, config)
        self._network, self._config, self._precision = network, config, precision
        self._modality, self._test = MODALITIES[input_kind(config)], config.get("test", {})
        self.batch = self._compiled("batch", self._exact(self._batch))

    @cached_property
    def whole(self) -> WholeWalks:
        assert isinstance(self._network, FrameSet)
        steps = self._exact, partial(self._compiled, one_core=True), self._finish
        return WholeWalks(self._network, self._modality, self._test, *steps)

    def _batch(self, variables: Variables, batch: Array) -> Array:
        views = jnp.concatenate(self._modality.test_views(batch, self._test))
        mode = in_mode(self._network, training=False)
        outputs: Any = self._network.apply(variables, views, **mode)
        return self._finish(outputs, len(batch))

    def _finish(self, outputs: Array, walks: int) -> Float[Array, "walks *parts features"]:
        if generates_images(self._config):  # Nothing is matched that the saved image does not show.
            outputs = jnp.clip(outputs, 0, 1)
        by_parts = self._test.get("distance") == "parts" and outputs.ndim > 2
        shape = (walks, -1, outputs.shape[-1]) if by_parts else (walks, -1)
        return outputs.astype(jnp.float32).reshape(len(outputs) // walks, *shape).mean(0)

    def _exact(self, function: Function) -> Function:
        # A GPU's default keeps only 10 bits of a float32 in a product.
        products = "highest" if device.compute_dtype(self._precision) == "float32" else None

        def exactly(*arguments: Any) -> Any:
            with jax.default_matmul_precision(products):
                return kernels.fast(function)(*arguments)

        return exactly

    def _compiled(self, name: str, function: Function, one_core: bool = False) -> Function:
        about = repr((name, self._precision, self._config.to_dict()))
        deterministic = self._config.get("deterministic", False)
        return kernels.compiled(traces.remembered(function, about), deterministic, one_core)
