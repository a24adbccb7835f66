"""GaitGraph with CSP and XBNBlock: the paper's Table 1, and the third row of its Table 4.

    gaitjax train --config=gaitgraph_csp_xbn --workdir=runs/gaitgraph_csp_xbn

Published on CASIA-B, cross-view NM / BG / CL: 90.0 / 77.9 / 70.5.
"""

from gaitjax.configs import gaitgraph_csp
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = gaitgraph_csp.get_config()
    config.model.norm.input = "group"
    config.model.norm.middle = "group"
    return config
