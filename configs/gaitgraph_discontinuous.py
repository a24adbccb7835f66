"""GaitGraph on discontinuous frames: the fourth row of the skeleton paper's Table 4.

    gaitjax train --config=gaitgraph_discontinuous --workdir=runs/gaitgraph_discontinuous

Published on CASIA-B, cross-view NM / BG / CL: 73.9 / 62.0 / 54.1.
"""

from gaitjax.configs import gaitgraph
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = gaitgraph.get_config()
    config.clips.frames = config.test.frames = 30
    config.clips.sampling = config.test.sampling = "scattered"
    return config
