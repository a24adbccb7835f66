"""A trained model: walks in, embeddings out."""

import functools
import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jaxtyping import Array, Float, Shaped, UInt8
from ml_collections import ConfigDict

from gaitjax import kernels
from gaitjax.data.dataset import Dataset
from gaitjax.data.walk import Camera, Kind, Walk
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.matching import Projection, l2_normalise
from gaitjax.evaluation.protocols import CASIA_B_PROTOCOLS, Protocol, protocol_for
from gaitjax.io.storage import read_arrays, write_arrays
from gaitjax.kernels import device
from gaitjax.modalities import MODALITIES
from gaitjax.modalities.base import Modality
from gaitjax.progress import progress
from gaitjax.runs import checkpoints
from gaitjax.runs.config import ConfigSource, essential, flatten, load_config
from gaitjax.runs.folder import RunFolder, RunRecord
from gaitjax.runs.networks import Variables, build_network, input_kind
from gaitjax.runs.settings import Settings
from gaitjax.runs.validation import check_config
from gaitjax.sampling.gei_augmentation import to_grey_levels

logger = logging.getLogger(__name__)
SHIPPED = Path(__file__).parent.parent / "shipped"


@dataclass(eq=False)
class Model:
    record: RunRecord
    config: ConfigDict
    variables: Variables
    step: int
    folder: RunFolder | None = None
    matcher: Projection | None = None

    @property
    def kind(self) -> Kind:
        return input_kind(self.config)

    @property
    def modality(self) -> Modality:
        return MODALITIES[self.kind]

    @functools.cached_property
    def network(self) -> nn.Module:
        """The plain Flax module: `network.apply(variables, inputs)`."""
        return build_network(Settings(self.config))

    @property
    def camera(self) -> Camera | None:
        """That of the keypoints it was trained on, if known."""
        if self.record.camera is None:
            return None
        width, height, fps = self.record.camera
        return Camera(int(width), int(height), fps)

    @property
    def generates_images(self) -> bool:
        return self.config.task == "gan"

    @functools.cached_property
    def fingerprint(self) -> str:
        """Equal for two models that give the same embeddings."""
        fields = self.config.to_dict()
        stored = traverse_util.unflatten_dict(essential(self.record.config), sep=".")
        settings = [stored["model"], fields.get("test"), fields.get("matching")]
        text = json.dumps(settings, sort_keys=True) + checkpoints.digest(self.variables)
        return hashlib.sha256(text.encode()).hexdigest()

    def protocol_for(self, dataset: Dataset) -> Protocol:
        """On its own dataset, that of the training; else what suits the dataset."""
        own, split = self.record.dataset, self.config.protocol
        if own and own["fingerprint"] == dataset.fingerprint and not dataset.protocol:
            return Protocol.from_dict(own["protocol"])
        return protocol_for(dataset, split if split in CASIA_B_PROTOCOLS else "74/50")

    def people_trained_on(self, dataset: Dataset) -> set[str]:
        """The people of this dataset, or of another form of it, that the weights have seen."""
        return {
            person
            for seen in self.record.trained_on
            if seen["fingerprint"] == dataset.fingerprint
            or seen["name"].split("/")[0] == dataset.name.split("/")[0]
            for person in seen["people"]
        }

    def embed(self, walks: Sequence[Walk]) -> Float[np.ndarray, "walks features"]:
        """One row per walk; Euclidean distance ranks them.

        Keypoints whose camera is known, as from a video, are first brought to the model's camera.
        """
        if not all(isinstance(walk, self.modality.walk_type) for walk in walks):
            raise GaitjaxError(f"This model takes walks of the kind {self.kind!r} only.")
        if not self.camera and any(walk.camera for walk in walks):
            logger.warning(
                "The camera of the model's training data is unknown, so these walks keep their "
                "resolution and frame rate. gaitjax prepare --camera states it."
            )
        arrays = [walk.as_seen_by(self.camera).values for walk in walks]
        return self.match_on(self.outputs(arrays))

    def match_on(
        self, outputs: Float[np.ndarray, "walks ..."]
    ) -> Float[np.ndarray, "walks features"]:
        """The network's `outputs` as embeddings: generated images go through PCA + LDA."""
        if not self.generates_images:
            return outputs
        if self.matcher is None:
            raise GaitjaxError(
                f"The matcher of step {self.step} is not fitted yet. Finish the training, or run "
                "gaitjax evaluate on the run."
            )
        projected = self.matcher(outputs)
        return l2_normalise(projected) if self.config.matching.l2_normalise else projected

    def side_views(self, geis: Sequence[np.ndarray]) -> UInt8[np.ndarray, "walks 64 64"]:
        images = self.outputs(geis).reshape(-1, *geis[0].shape)
        return to_grey_levels(images)

    def outputs(self, arrays: Sequence[np.ndarray]) -> Float[np.ndarray, "walks features"]:
        """What the network makes of each walk's keypoints or GEI, with the test-time settings."""
        return self.apply(self.modality.for_testing(arrays, self.config.get("test", {})))

    def apply(self, inputs: Shaped[np.ndarray, "walks ..."]) -> Float[np.ndarray, "walks features"]:
        """The same, for clips of one length or for uint8 GEIs."""
        size = device.embedding_batch()
        batches = [inputs[start : start + size] for start in range(0, len(inputs), size)]
        if len(inputs) % size:
            batches[-1] = np.resize(batches[-1], (size, *inputs.shape[1:]))
        parts = []
        outputs = device.overlapped(self._apply, batches)
        for part in progress(outputs, "Embedding", total=len(batches), leave=False):
            parts.append(part)
            # Keeps one batch in flight, so that the bar shows work done.
            jax.block_until_ready(parts[-2:-1])
        return np.concatenate(jax.device_get(parts))[: len(inputs)]

    @functools.cached_property
    def _apply(self) -> Any:
        test = self.config.get("test", {})

        def apply(variables: Variables, batch: Array) -> Array:
            views = self.modality.test_views(self.modality.as_input(batch), test)
            outputs = kernels.fast(self.network.apply)(variables, jnp.concatenate(views))
            if self.generates_images:  # Nothing is matched that the saved image does not show.
                outputs = jnp.clip(outputs, 0, 1)
            return outputs.reshape(len(views), len(batch), -1).mean(0)

        return functools.partial(kernels.compiled(apply), jax.device_put(self.variables))

    def store_matcher(self, matcher: Projection) -> None:
        self.matcher = matcher
        if self.folder and self.step == checkpoints.steps(self.folder.checkpoints)[-1]:
            weights = checkpoints.digest(self.variables)
            write_arrays(self.folder.matcher, {**matcher._asdict(), "weights": np.array(weights)})

    def export(self, file: str | Path) -> None:
        """Writes one small file that `load_model` opens: no optimiser state, float16 weights."""
        params = jax.tree.map(lambda leaf: leaf.astype(np.float16), self.variables["params"])
        arrays = flatten({"variables": {**self.variables, "params": params}})
        arrays |= flatten({"matcher": self.matcher._asdict()}) if self.matcher else {}
        record = np.array(json.dumps(asdict(self.record)).encode())
        write_arrays(Path(file), arrays | {"record": record, "step": np.array(self.step)})


def load_model(
    model: "str | Path | Model",
    *,
    step: int | None = None,
    config: ConfigSource | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Model:
    """Opens a run folder, an exported .npz file, or a shipped model by name.

    `overrides` changes test-time fields, such as {"test.sampling": "scattered"}. `config` supplies
    the code of a run that was trained with code of its own.
    """
    loaded = model if isinstance(model, Model) else _open(Path(model).expanduser(), step, config)
    if not overrides:
        return loaded
    changeable = ("test.", "matching.l2_normalise", "precision")
    if fixed := [path for path in overrides if not path.startswith(changeable)]:
        raise GaitjaxError(
            f"config.{fixed[0]} is fixed by the training. A trained model takes changes to "
            "test.*, matching.l2_normalise and precision."
        )
    changed = load_config(loaded.config, overrides)
    check_config(changed)
    return replace(loaded, config=changed)


def _open(path: Path, step: int | None, source: ConfigSource | None) -> Model:
    folder = RunFolder(path)
    if folder.exists():
        record = folder.read()
        config = folder.restore_config(record.config, source)
        checkpoint = checkpoints.restore(folder.checkpoints, ["network"], step)
        model = Model(record, config, checkpoint.items["network"], checkpoint.step, folder)
        if folder.matcher.is_file():
            stored = read_arrays(folder.matcher)
            if stored["weights"] == checkpoints.digest(model.variables):
                model.matcher = Projection(stored["mean"], stored["matrix"])
        return model

    shipped = {file.stem: file for file in SHIPPED.glob("*.npz")}
    file = shipped.get(str(path), path)
    if file.suffix == ".pth":
        raise GaitjaxError(f"Import it first: gaitjax import-torch {file} --workdir=DIR")
    arrays = read_arrays(file) if file.is_file() and file.suffix == ".npz" else {}
    if "record" not in arrays:
        raise GaitjaxError(
            f"{path} is not a run folder (it has no run.json), an exported model, or a shipped one "
            f"({', '.join(shipped)})."
        )
    tree = traverse_util.unflatten_dict(arrays, sep=".")
    record = RunRecord.parse(json.loads(tree["record"].item()), file)
    variables = jax.tree.map(lambda leaf: leaf.astype(np.float32), tree["variables"])
    matcher = Projection(**tree["matcher"]) if "matcher" in tree else None
    config = folder.restore_config(record.config, source)
    return Model(record, config, variables, int(tree["step"]), matcher=matcher)
