"""Slack-GAN at a size for two CPU cores: a third of the width, an eighth of the images.

    gaitjax train --config=slack_gan_cpu --workdir=runs/slack_gan_cpu

docs/results.md has its scores and run time.
"""

from gaitjax.configs import slack_gan
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = slack_gan.get_config()
    config.model.width = config.loss.discriminator_width = 32
    config.steps = 3000
    config.batch_size = 32
    config.checkpoint_every = 500
    return config
