"""GaitSet (Chao et al., 2019), with OpenGait's recipe for CASIA-B.

    gaitjax train --config=gaitset --workdir=runs/gaitset

Published by OpenGait on CASIA-B, cross-view NM / BG / CL: 95.8 / 90.0 / 75.4.
"""

from gaitjax.configs._common import opengait_config, part
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = opengait_config(steps=40_000, norm="none", sampling="scattered")
    config.model.name = part("gaitset")
    config.model.update(width=32, embedding_size=256, strip_order="opengait")
    config.optimizer.drops = (1 / 4, 2 / 4, 3 / 4)  # The rate falls tenfold at these shares.
    return config.lock()
