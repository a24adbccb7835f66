"""One TensorFlow Datasets builder per dataset. Importing this registers them with TFDS."""

from gaitjax.tfds_builders.base import WalkBuilder
from gaitjax.tfds_builders.casia_a import CasiaA
from gaitjax.tfds_builders.casia_b import CasiaB
from gaitjax.tfds_builders.custom import Custom
from gaitjax.tfds_builders.synthetic import Synthetic

BUILDERS: dict[str, type[WalkBuilder]] = {
    "casia_b": CasiaB,
    "casia_a": CasiaA,
    "custom": Custom,
    "synthetic": Synthetic,
}
