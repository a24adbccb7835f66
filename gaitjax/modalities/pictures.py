"""What the kinds of walk share that are made of grey pictures."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from jaxtyping import Float, UInt8

from gaitjax.errors import GaitjaxError
from gaitjax.modalities.base import Modality, Reading, Settings

if TYPE_CHECKING:
    from jaxtyping import Array


def video_options(how: Reading) -> dict[str, Any]:
    if how.backend != "mediapipe":
        raise GaitjaxError(f"The back end {how.backend} gives no silhouettes. Leave out --backend.")
    return {"method": how.masks, "leftward": how.leftward, "fps": how.fps}


class Pictures(Modality):
    thirds: ClassVar = {"upper": slice(0, 21), "middle": slice(21, 43), "lower": slice(43, 64)}
    parts: ClassVar = {f"strip {n + 1}": slice(8 * n, 8 * n + 8) for n in range(8)}

    def hidden(self, values: np.ndarray, part: slice) -> np.ndarray:
        values = np.array(values)
        values[..., part, :] = 0
        return values

    def thumbnail(self, values: np.ndarray) -> UInt8[np.ndarray, "64 64"]:
        return np.rint(values.reshape(-1, *values.shape[-2:]).mean(0)).astype(np.uint8)

    def stacked(self, examples: Sequence[np.ndarray]) -> np.ndarray:
        """Each is checked by itself, if some may be grey levels and others not."""
        alike = len({(one.dtype, one.shape) for one in map(np.asarray, examples)}) == 1
        return (
            np.stack(examples) if alike else np.concatenate([self.checked([e]) for e in examples])
        )

    def as_input(self, examples: Array) -> Float[Array, "batch ... 64 64"]:
        return examples.astype(np.float32) / 255

    def checked(self, inputs: Any) -> Float[np.ndarray, "walks ... 64 64"]:
        """Whole numbers are grey levels up to 255. Others go from 0 to 1."""
        images = super().checked(inputs)
        if np.asarray(inputs).dtype.kind in "iu":
            if images.max() == 1:
                raise GaitjaxError("These images hold only 0 and 1. Give them as floats.")
            images /= np.float32(255)
        if images.min() < 0 or images.max() > 1:
            raise GaitjaxError(
                f"These images go from {np.min(inputs):g} to {np.max(inputs):g}. Give floats from "
                "0 to 1, or whole grey levels from 0 to 255."
            )
        return images

    def test_views(self, batch: Array, test: Settings) -> list[Array]:
        return [batch, batch[..., ::-1]] if test.get("mirror") else [batch]
