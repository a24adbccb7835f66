"""The COCO-17 skeleton and its graph."""

import numpy as np
from jaxtyping import Float

_PARTS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
JOINTS = ("nose", *(f"{side}_{part}" for part in _PARTS for side in ("left", "right")))
EDGES = (
    (0, 1), (0, 2), (1, 3), (2, 4), (3, 5), (4, 6), (5, 6), (5, 7), (7, 9), (6, 8), (8, 10),
    (5, 11), (6, 12), (11, 12), (11, 13), (13, 15), (12, 14), (14, 16),
)  # fmt: skip
# The next joint toward the head; the shoulders are each other's.
PARENTS = (0, 0, 0, 1, 2, 6, 5, 5, 6, 7, 8, 5, 6, 11, 12, 13, 14)
# Each joint's twin on the other side of the body.
MIRRORED_JOINTS = (0, *(joint + 1 if joint % 2 else joint - 1 for joint in range(1, len(JOINTS))))


def adjacency(normalisation: str = "column", max_hop: int = 3) -> Float[np.ndarray, "hops 17 17"]:
    """One matrix per graph distance, from 0 to `max_hop`.

    "column" divides by the number of joints within `max_hop`, as GaitGraph's code does.
    "symmetric" is the paper's equation 1: Λ^-1/2 A Λ^-1/2 for each distance.
    """
    step = np.eye(len(JOINTS))
    for a, b in EDGES:
        step[a, b] = step[b, a] = 1
    within = np.stack([np.linalg.matrix_power(step, hop) > 0 for hop in range(max_hop + 1)])
    exactly = np.diff(within.astype(np.float32), axis=0, prepend=np.float32(0))
    if normalisation == "column":
        return exactly / exactly.sum((0, 1))
    if normalisation == "symmetric":
        scale = exactly.sum(1) ** -0.5
        return scale[:, :, None] * exactly * scale[:, None, :]
    raise ValueError(f"the graph's normalisation is 'column' or 'symmetric', not {normalisation!r}")
