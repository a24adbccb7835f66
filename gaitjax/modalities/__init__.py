"""The kinds of walk that a model can take. A new kind is a module here, and a line below."""

from gaitjax.errors import check_among
from gaitjax.modalities.base import Modality
from gaitjax.modalities.gei import Geis
from gaitjax.modalities.keypoints import Keypoints
from gaitjax.modalities.silhouettes import Silhouettes

MODALITIES: dict[str, Modality] = {
    "keypoints": Keypoints(),
    "gei": Geis(),
    "silhouettes": Silhouettes(),
}


def modality_of(kind: str) -> Modality:
    check_among("kind of walk", [kind], MODALITIES)
    return MODALITIES[kind]
