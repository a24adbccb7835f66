"""GaitGraph (Teepe et al., 2021) as released: the first row of the skeleton paper's Table 4.

    gaitjax train --config=gaitgraph --workdir=runs/gaitgraph

Published on CASIA-B, cross-view NM / BG / CL: 87.7 / 74.8 / 66.3.
"""

from gaitjax.configs._common import add_norms, part, run_config
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    # 400 epochs of CASIA-B's 74 training subjects.
    config = run_config(task="supcon", steps=25_200, batch_size=128, protocol="74/50")

    config.model = ConfigDict({"name": part("resgcn"), "width": 64, "reduction": 8, "csp": False})
    config.model.embedding_size = 128
    config.model.block = part("bottleneck")
    config.model.graph = "column"  # "symmetric" is the paper's equation 1.
    add_norms(config.model, "input", "down", "middle", "up", "other")
    config.model.input_groups = 1

    # "contiguous", "scattered" or "bursts"; at test time also "centre".
    config.clips = ConfigDict({"frames": 60, "sampling": "contiguous"})
    config.test = ConfigDict({"frames": 60, "sampling": "centre", "reversal": True})
    config.augment = ConfigDict({"mirror_probability": 0.5, "reverse_probability": 0.5})
    config.augment.name = part("standard")
    config.augment.point_noise = 0.05
    config.augment.joint_noise = 0.25

    config.loss = ConfigDict({"temperature": 0.01, "base_temperature": 0.07})
    config.loss.name = part("")  # That of the task.
    config.loss.projection_size = 0  # Above 0, the loss is taken after a projection head.

    config.optimizer = ConfigDict(
        {"name": part("adam"), "learning_rate": 1e-2, "weight_decay": 1e-5}
    )
    config.optimizer.schedule = part("one_cycle")
    config.optimizer.warmup_share = 0.3
    config.optimizer.second_phase_share = 0.25
    config.optimizer.second_phase_learning_rate = 1e-5
    return config.lock()
