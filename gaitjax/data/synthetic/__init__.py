"""Seeded 3D walkers, filmed as CASIA-B's subjects are: 11 views, 320 × 240, 25 frames a second.

The same arguments always give the same walk, and its keypoints and silhouettes show the same
person in the same motion. Conditions are "nm" (normal), "bg" (a bag) and "cl" (a coat).
"""

from gaitjax.data.synthetic.keypoints import keypoint_walk
from gaitjax.data.synthetic.outlines import gei_walk, silhouette_walk, silhouettes

PEOPLE = 40
WALKS = (("nm", 1), ("nm", 2), ("nm", 3), ("nm", 4), ("bg", 1), ("cl", 1))
VIEWS = tuple(range(0, 181, 18))

__all__ = [
    "PEOPLE",
    "VIEWS",
    "WALKS",
    "gei_walk",
    "keypoint_walk",
    "silhouette_walk",
    "silhouettes",
]
