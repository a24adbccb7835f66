"""One TensorFlow Datasets builder per dataset. Importing this registers them with TFDS."""

from gaitjax.tfds_builders.base import WalkBuilder
from gaitjax.tfds_builders.casia_a import CasiaA
from gaitjax.tfds_builders.casia_b import CasiaB
from gaitjax.tfds_builders.custom import Custom
from gaitjax.tfds_builders.synthetic import Synthetic
from gaitjax.tfds_builders.trees import Ccpg, Gait3d, Grew, Oumvlp, Sustech1k

BUILDERS: dict[str, type[WalkBuilder]] = {
    "casia_b": CasiaB,
    "casia_a": CasiaA,
    "oumvlp": Oumvlp,
    "gait3d": Gait3d,
    "grew": Grew,
    "ccpg": Ccpg,
    "sustech1k": Sustech1k,
    "custom": Custom,
    "synthetic": Synthetic,
}
