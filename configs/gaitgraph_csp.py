"""GaitGraph with CSP: the second row of the skeleton paper's Table 4.

    gaitjax train --config=gaitgraph_csp --workdir=runs/gaitgraph_csp

Published on CASIA-B, cross-view NM / BG / CL: 88.3 / 76.7 / 68.9.
"""

from gaitjax.configs import gaitgraph
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = gaitgraph.get_config()
    config.model.csp = True
    return config
