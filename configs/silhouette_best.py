"""A small CNN on motion-blurred silhouettes. It is not from a paper.

    gaitjax train --config=silhouette_best --workdir=runs/silhouette_best

The shipped model was trained with it. Its model card has the scores and the run time.
"""

from gaitjax.configs._common import add_norms, part, run_config
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = run_config(task="triplet", steps=16_000, batch_size=32, protocol="74/50")
    config.kind = "silhouettes"
    config.min_training_frames = 15
    config.model = ConfigDict({"name": part("blur_set"), "width": 64, "embedding_size": 64})
    config.model.exposure = 3  # Frames per blurred image.
    add_norms(config.model, "middle", "up", "other")
    config.clips = ConfigDict({"frames": 27, "sampling": "paced"})
    config.test = ConfigDict({"frames": 27, "sampling": "sliding", "unit_length": True})
    config.augment = ConfigDict({"name": part("standard"), "coat": 0.3, "distortion": 0.08})
    config.augment.build = 1.0
    config.loss = ConfigDict({"name": part("joint"), "softmax_weight": 1.0})
    config.loss.update(walks_per_person=4, walk_choice="by_condition")
    config.optimizer = ConfigDict({"name": part("muon"), "schedule": part("linear")})
    config.optimizer.update(learning_rate=0.04, weight_decay=0.025, warmup_share=0.01)
    return config.lock()
