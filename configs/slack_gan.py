"""Slack-GAN: GaitGAN with the slack factor and a decaying learning rate.

    gaitjax train --config=slack_gan --workdir=runs/slack_gan

The paper's headline, 98.32 on CASIA-B, is the identical-view NM rate. docs/results.md has it
beside the measured cross-view rates.
"""

from gaitjax.configs import gaitgan
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = gaitgan.get_config()
    config.loss.slack = True
    config.optimizer.decay = True
    return config
