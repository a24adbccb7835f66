"""Attention over joints and long temporal kernels, on discontinuous frames. Not from either paper.

    gaitjax train --config=skeleton_best --workdir=runs/skeleton_best

docs/results.md has its scores on kinect-views, and its run time.
"""

from gaitjax.configs._common import add_norms, metric_learning_config, part
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = metric_learning_config(steps=1500, batch_size=64)
    config.model = ConfigDict({"name": part("skeleton_mixer"), "width": 16, "depth": 2, "heads": 1})
    config.model.taps = 31
    config.model.embedding_size = 64
    # Before attention, in the temporal blocks, and at both ends.
    add_norms(config.model, "down", "middle", "other")
    config.clips = ConfigDict({"frames": 16, "sampling": "scattered"})
    config.test = ConfigDict({"frames": 60, "sampling": "scattered", "reversal": True})
    config.augment = ConfigDict({"mirror_probability": 0.0, "reverse_probability": 0.5})
    config.augment.name = part("standard")
    config.augment.point_noise = 0.0
    config.augment.joint_noise = 0.0
    return config.lock()
