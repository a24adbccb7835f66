"""A trained model: walks in, embeddings out."""

import functools
import hashlib
import json
import logging
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Float, Shaped, UInt8
from ml_collections import ConfigDict

from gaitjax.data.dataset import Dataset
from gaitjax.data.walk import Camera, Kind, Walk
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.choosing import protocol_for
from gaitjax.evaluation.matching import Projection, l2_normalise
from gaitjax.evaluation.protocols import CASIA_B_PROTOCOLS, Protocol
from gaitjax.io.storage import check_replaceable, read_arrays, write_arrays
from gaitjax.kernels import device
from gaitjax.modalities import MODALITIES
from gaitjax.modalities.base import Modality
from gaitjax.progress import progress
from gaitjax.runs import checkpoints, seen
from gaitjax.runs.code_digests import layers_digest
from gaitjax.runs.config import flatten
from gaitjax.runs.folder import RunFolder, RunRecord
from gaitjax.runs.networks import Variables, build_network, generates_images, input_kind
from gaitjax.runs.own_code import explained
from gaitjax.runs.programs import Programs
from gaitjax.runs.settings import Settings
from gaitjax.runs.stored_config import as_in_format_1
from gaitjax.sampling.gei_augmentation import to_grey_levels

logger = logging.getLogger(__name__)
Embeddings = Float[np.ndarray, "walks *parts features"]
# By norm. Another machine's rounding stays well below this.
PROBE_TOLERANCE = 0.02


@dataclass(eq=False)
class Model:
    """It computes in `precision`, whatever it was trained in."""

    record: RunRecord
    config: ConfigDict
    variables: Variables
    step: int
    folder: RunFolder | None = None
    matcher: Projection | None = None
    precision: str = "float32"

    @property
    def kind(self) -> Kind:
        return input_kind(self.config)

    @property
    def modality(self) -> Modality:
        return MODALITIES[self.kind]

    @functools.cached_property
    def network(self) -> nn.Module:
        """The plain Flax module: `network.apply(variables, inputs)`."""
        return build_network(Settings(self.config), self.precision)

    @property
    def camera(self) -> Camera | None:
        """That of the keypoints it was trained on, if known."""
        if self.record.camera is None:
            return None
        width, height, fps = self.record.camera
        return Camera(int(width), int(height), fps)

    @property
    def generates_images(self) -> bool:
        return generates_images(self.config)

    @functools.cached_property
    def fingerprint(self) -> str:
        """Equal for two models that give the same embeddings."""
        fields = self.config.to_dict()
        stored = as_in_format_1(self.record.config)
        settings = [stored["model"], fields.get("test"), fields.get("matching")]
        text = json.dumps(settings, sort_keys=True) + checkpoints.digest(self.variables)
        return hashlib.sha256(text.encode()).hexdigest()

    @property
    def protocol(self) -> Protocol | None:
        """That of its training."""
        return Protocol.from_dict(self.record.dataset["protocol"]) if self.record.dataset else None

    def protocol_for(self, dataset: Dataset) -> Protocol:
        """That of its training, unless the dataset states its own, or that one does not fit it."""
        own, protocol = self.record.dataset, self.protocol
        if own and protocol:
            if (own["name"], own["fingerprint"]) == (dataset.name, dataset.fingerprint):
                return protocol
            same_layout = own["builder"] == dataset.builder and not dataset.protocol
            if same_layout and not protocol.unmatched(dataset.labels.person.tolist()):
                return protocol
        split = self.config.protocol if self.config.protocol in CASIA_B_PROTOCOLS else "74/50"
        return protocol_for(dataset, split).checked(dataset)

    def people_trained_on(self, dataset: Dataset) -> set[str]:
        return seen.people_seen(self.record.trained_on, dataset)

    def embed(self, walks: Sequence[Walk]) -> Embeddings:
        """One row per walk. Euclidean distance ranks them, or the mean of their parts' distances.

        Keypoints are first brought to the model's camera, or refused if theirs cannot be told.
        """
        if not all(isinstance(walk, self.modality.walk_type) for walk in walks):
            raise GaitjaxError(f"This model takes walks of the kind {self.kind!r} only.")
        if not self.camera and any(walk.camera for walk in walks):
            logger.warning(
                "The camera of the model's training data is unknown, so these walks keep their "
                "resolution and frame rate. gaitjax prepare --camera states it."
            )
        arrays = [walk.placed_for(self.camera).as_seen_by(self.camera).values for walk in walks]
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

    def outputs(self, arrays: Sequence[np.ndarray]) -> Embeddings:
        """What the network makes of each walk's `values`, with the test-time settings."""
        if not len(arrays):
            raise GaitjaxError("Give at least one walk.")
        totals, counts = np.zeros(0, np.float32), np.zeros(len(arrays), np.float32)
        with progress(None, "Embedding", total=len(arrays), unit=" walks", leave=False) as bar:
            for outputs, walks in self._outputs_in_turn(arrays):
                if not totals.size:
                    totals = np.zeros((len(arrays), *outputs.shape[1:]), np.float32)
                walks, firsts, found = np.unique(walks, return_index=True, return_counts=True)
                totals[walks] += np.add.reduceat(outputs, firsts)
                counts[walks] += found
                bar.update(walks[-1] + 1 - bar.n)
        totals /= np.expand_dims(counts, tuple(range(1, totals.ndim)))
        # A mean over clips that disagree is short, and would lie near to everyone.
        return l2_normalise(totals) if self._test.get("unit_length") else totals

    def _outputs_in_turn(self, arrays: Sequence[np.ndarray]) -> Iterator[tuple[Embeddings, Any]]:
        """Blocks of outputs, and which walk each is of."""
        if self._test.get("sampling") == "whole":
            done = 0
            for outputs in self._programs.whole(self._on_device, arrays):
                yield outputs, np.arange(done, done := done + len(outputs))
            return
        for examples in self.modality.test_examples(arrays, self._test):
            yield self.apply(examples.values), examples.walks

    def apply(self, inputs: Shaped[np.ndarray, "walks ..."]) -> Embeddings:
        """The same, for clips of one length or for GEIs. Images are from 0 to 1, or uint8."""
        inputs = self.modality.checked(inputs)
        size = device.embedding_batch(inputs[0].size)
        batches = [inputs[start : start + size] for start in range(0, len(inputs), size)]
        if len(inputs) % size:
            batches[-1] = np.resize(batches[-1], (size, *inputs.shape[1:]))
        parts = []
        run = functools.partial(self._programs.batch, self._on_device)
        for part in progress(device.overlapped(run, batches), "", total=len(batches), leave=False):
            parts.append(part)
            # Keeps one batch in flight, so that the bar shows work done.
            jax.block_until_ready(parts[-2:-1])
        return np.concatenate(jax.device_get(parts))[: len(inputs)]

    @property
    def _test(self) -> Mapping[str, Any]:
        return self.config.get("test", {})

    @functools.cached_property
    def _on_device(self) -> Variables:
        return jax.device_put(self.variables)

    @functools.cached_property
    def _programs(self) -> Programs:
        return Programs(self.network, self.config, self.precision)

    def with_weights(self, variables: Variables, step: int) -> "Model":
        """It shares this one's compiled programs."""
        other = replace(self, variables=variables, step=step, matcher=None)
        vars(other)["_programs"] = self._programs
        return other

    def probe(self, inputs: np.ndarray | None = None) -> dict[str, Any]:
        """What it makes of synthetic walks. Other code would make something else of them."""
        if inputs is None:
            walks = [self.modality.synthetic(n, "nm", 1, 54 * n).values for n in (1, 2)]
            inputs = self.modality.for_testing(walks, self.config.get("test", {}))
        return {"inputs": inputs, "outputs": self.apply(inputs), "layers": layers_digest()}

    def restored(self, step: int | str | None = None) -> "Model":
        """With the weights of a checkpoint in its folder: by default the newest; or "best"."""
        assert self.folder
        checkpoint = checkpoints.restore(
            self.folder.checkpoints, ["network"], self.folder.step_of(step)
        )
        model = self.with_weights(checkpoint.items["network"], checkpoint.step)
        if self.folder.matcher.is_file():
            stored = read_arrays(self.folder.matcher)
            if stored["weights"] == checkpoints.digest(model.variables):
                model.matcher = Projection(stored["mean"], stored["matrix"])
        before, own_code = checkpoint.probe, (self.record.code or {}).get("own")
        if before and (own_code or before["layers"] != layers_digest()):
            model._check_computes(before)
        return model

    def _check_computes(self, before: dict[str, Any]) -> None:
        """Code is told by what it computes, so that a run outlives edits that change nothing."""
        assert self.folder
        with explained(f"The code no longer fits the weights in {self.folder.path}"):
            change = np.linalg.norm(self.probe(before["inputs"])["outputs"] - before["outputs"])
        if not change <= PROBE_TOLERANCE * np.linalg.norm(before["outputs"]):
            raise GaitjaxError(
                f"The network in {self.folder.path} no longer computes what it did in training: a "
                "layer, or something that it reads, has changed. Undo that, or train anew."
            )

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
        path = Path(file).expanduser()
        if not (zipfile.is_zipfile(path) and "record" in read_arrays(path)):
            check_replaceable(path, "export")
        write_arrays(path, arrays | {"record": record, "step": np.array(self.step)})
