"""A part-based CNN on one gait energy image. It is not from either paper.

    gaitjax train --config=gei_best --workdir=runs/gei_best

This size is for a GPU. docs/results.md has the scores of `gei_best_cpu`.
"""

from gaitjax.configs._common import add_norms, metric_learning_config, part
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = metric_learning_config(steps=20_000, batch_size=128)
    config.min_training_frames = 15
    config.model = ConfigDict(
        {"name": part("part_cnn"), "width": 48, "depth": 2, "embedding_size": 64}
    )
    # After a stage's first convolution, after its residual ones, and on the embedding.
    add_norms(config.model, "down", "middle", "other")
    config.augment = ConfigDict({"rotation": 3.0, "scale": 0.03, "shift": 1.0, "coat": 0.3})
    config.augment.name = part("standard")
    # With the test-time mean over both, a walk to the right matches a walk to the left.
    config.augment.mirror_probability = 0.5
    config.test = ConfigDict({"mirror": True})
    return config.lock()
