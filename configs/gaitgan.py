"""GaitGAN (Yu et al., 2017): the baseline of the Slack-GAN paper.

    gaitjax train --config=gaitgan --workdir=runs/gaitgan

Published on CASIA-B, NM / BG / CL: cross-view 57.2 / 35.6 / 20.4, and
identical view 98.8 / 72.7 / 41.5.
"""

from gaitjax.configs._common import add_norms, part, run_config
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = run_config(task="gan", steps=6000, batch_size=128, protocol="62/62")
    config.checkpoint_every = 2000
    config.min_training_frames = 15  # Less than a step does not make a GEI worth learning from.

    config.model = ConfigDict({"name": part("generator"), "width": 96})
    add_norms(config.model, "down", "middle", "up")  # Encoder, its last layer, decoder.
    config.target = ConfigDict({"condition": "nm", "view": 90})
    config.matching = ConfigDict({"pca_components": 256, "l2_normalise": True})
    config.augment = ConfigDict({"rotation": 0.0, "scale": 0.0, "shift": 0.0, "coat": 0.0})
    config.augment.name = part("standard")

    config.loss = ConfigDict({"slack": False, "slack_gamma": 10.0, "discriminator_width": 96})
    # Beyond the paper: see slack_gan_plus.
    config.loss.pixel_weight = 0.0
    config.loss.recognition_weight = 0.0
    config.loss.walks_per_person = 4

    config.optimizer = ConfigDict({"name": part("adam"), "learning_rate": 2e-4, "beta1": 0.5})
    config.optimizer.schedule = part("decaying")
    config.optimizer.decay = False
    config.optimizer.decay_alpha = 10.0
    config.optimizer.decay_beta = 0.75
    return config.lock()
