"""GaitPart (Fan et al., 2020), with OpenGait's recipe for CASIA-B.

    gaitjax train --config=gaitpart --workdir=runs/gaitpart

Published by OpenGait on CASIA-B, cross-view NM / BG / CL: 96.1 / 90.7 / 78.7.
"""

from gaitjax.configs._common import opengait_config, part
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = opengait_config(steps=120_000, norm="none", sampling="windowed")
    config.model.name = part("gaitpart")
    config.model.update(width=32, bands=(1, 4, 8), embedding_size=128)
    config.optimizer.update(name="adam", learning_rate=1e-4, weight_decay=0.0)
    del config.optimizer.momentum
    config.optimizer.drops = (5 / 6,)  # The rate falls tenfold at this share of the steps.
    return config.lock()
