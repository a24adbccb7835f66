"""`gei_best` at a size for two CPU cores. The shipped model was trained with it.

    gaitjax train --config=gei_best_cpu --workdir=runs/gei_best_cpu

docs/results.md has its scores and run time.
"""

from gaitjax.configs import gei_best
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = gei_best.get_config()
    config.model.width = 24
    config.model.depth = 1
    config.steps = 5000
    config.batch_size = 64
    return config
