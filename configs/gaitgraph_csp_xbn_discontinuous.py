"""CSP and XBNBlock on discontinuous frames: the last row of the skeleton paper's Table 4.

    gaitjax train --config=gaitgraph_csp_xbn_discontinuous --workdir=runs/discontinuous

Published on CASIA-B, cross-view NM / BG / CL: 88.2 / 76.6 / 69.6.
"""

from gaitjax.configs import gaitgraph_csp_xbn
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = gaitgraph_csp_xbn.get_config()
    config.clips.frames = config.test.frames = 30
    config.clips.sampling = config.test.sampling = "scattered"
    return config
