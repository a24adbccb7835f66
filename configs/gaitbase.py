"""GaitBase (Fan et al., 2023), with OpenGait's recipe for CASIA-B.

    gaitjax train --config=gaitbase --workdir=runs/gaitbase

Published by OpenGait on CASIA-B, cross-view NM / BG / CL: 97.6 / 94.0 / 77.4.
"""

from gaitjax.configs._common import opengait_config, part
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = opengait_config(steps=60_000, norm="batch", sampling="scattered")
    config.model.name = part("gaitbase")
    config.model.update(width=64, embedding_size=256)
    config.model.norm.other = "batch"  # After the first convolution, and in the shortcuts.
    config.test.frames = 720
    config.augment.rotation_probability = config.augment.erase_probability = 0.3
    config.loss.softmax_weight = 1.0
    config.optimizer.drops = (2 / 6, 4 / 6, 5 / 6)  # The rate falls tenfold at these shares.
    return config.lock()
