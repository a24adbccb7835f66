"""`slack_gan_plus` at a size for two CPU cores.

    gaitjax train --config=slack_gan_plus_cpu --workdir=runs/slack_gan_plus_cpu

docs/results.md has its scores and run time.
"""

from gaitjax.configs import slack_gan_plus
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = slack_gan_plus.get_config()
    config.model.width = 24
    config.loss.discriminator_width = 8
    config.steps = 3000
    config.batch_size = 32
    return config
