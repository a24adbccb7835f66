"""Slack-GAN with pixel and recognition losses on the generator. They are not from the paper.

    gaitjax train --config=slack_gan_plus --workdir=runs/slack_gan_plus

It is matched like Slack-GAN, on the images that it generates. This size is for a GPU;
docs/results.md has the scores of `slack_gan_plus_cpu`.
"""

from gaitjax.configs import slack_gan
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = slack_gan.get_config()
    config.loss.pixel_weight = 50.0
    config.loss.recognition_weight = 20.0
    config.augment.update(rotation=2.0, scale=0.02, shift=1.0, coat=0.3)
    config.optimizer.learning_rate = 1e-3
    return config
