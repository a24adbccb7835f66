"""`gaitjax diagnose`: how a model bears damage to its probes, and where it fails."""

import base64
import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jaxtyping import Int

from gaitjax.data.dataset import Dataset
from gaitjax.datasets import load_dataset
from gaitjax.errors import GaitjaxError, NotPrepared
from gaitjax.evaluation.distances import between
from gaitjax.evaluation.metrics import Walks
from gaitjax.evaluation.protocols import Protocol
from gaitjax.evaluation.scoring import about, caveats, check_finite, galleries_and_probes
from gaitjax.evaluation.trials import Trials, joined, trials
from gaitjax.io.storage import check_replaceable, mark_of, write_json
from gaitjax.progress import progress
from gaitjax.reporting.diagnoses import FORMAT, SUFFIX, Diagnosis
from gaitjax.reporting.page import check_can_write, report
from gaitjax.runs import Model, load_model
from gaitjax.runs.config import ConfigSource
from gaitjax.sampling.frames import kept_frames
from gaitjax.workflows.evaluation import data_for, walks_to_test

KEPT_PERCENT = (50, 25, 10)
_WORST = 8
_LENGTH_BINS = 5
_WALKS_AT_ONCE = 256
Rows = Int[np.ndarray, " walks"]


def diagnose(
    models: str | Path | Sequence[str | Path],
    dataset: str | None = None,
    *,
    workdir: str | Path | None = None,
    probes: int = 600,
    protocol: str | Path | None = None,
    config: ConfigSource | None = None,
    data_dir: str | Path | None = None,
) -> list[Diagnosis]:
    """One diagnosis per model, on people that it has not seen. See docs/evaluation.md.

    Args:
        models: run folders or shipped models. Folders named seed0, seed1 and so on are one row.
        dataset: by default, the one that each was trained on.
        workdir: gets each diagnosis as JSON, and a report on all that it holds.
        probes: how many probes, drawn at random, are damaged in each way.
        protocol: a protocol's name or a JSON file; by default, the run's or the dataset's own.
        config: supplies the code of runs that were trained with code of their own.
        data_dir: where the datasets are; by default TFDS_DATA_DIR.
    """
    if probes < 1:
        raise GaitjaxError(f"--probes must be at least 1, not {probes}.")
    listed = [models] if isinstance(models, str | Path) else models
    names, folder = [_name_of(model) for model in listed], workdir and Path(workdir).expanduser()
    if twice := [name for name in names if names.count(name) > 1]:
        raise GaitjaxError(f"Two models are called {twice[0][0]}. Rename one's folder.")
    if folder:
        check_can_write(folder / "report.html")
    load, found = functools.cache(functools.partial(load_dataset, data_dir=data_dir)), []
    for source, (row, seed) in zip(listed, names, strict=True):
        model = load_model(source, config=config)
        data, chosen = data_for(model, dataset, protocol, load)
        file = folder and folder / ".".join(
            filter(None, (row, seed, data.name.split("/")[0], SUFFIX))
        )
        if file:
            check_replaceable(file, "diagnose")
        start = {"mark": mark_of("diagnose").decode(), "format": FORMAT, "model": row}
        found.append(start | _Doctor(model, data, chosen, probes).diagnosis(load))
        if file:
            write_json(file, found[-1])
    if folder:
        report(folder, folder / "report.html")
    return found


def _name_of(model: str | Path) -> tuple[str, str]:
    """Its row's, and its seed's."""
    path = Path(model).expanduser().resolve()
    return (path.parent.name, path.name) if re.fullmatch(r"seed\d+", path.name) else (path.name, "")


class _Doctor:
    """The gallery is embedded once, and stays undamaged."""

    def __init__(self, model: Model, dataset: Dataset, protocol: Protocol, probes: int) -> None:
        self.model, self.modality, self.protocol = model, model.modality, protocol
        self.test = walks_to_test(model, dataset, protocol)
        self.about, self.labels = about(dataset, protocol) | {"step": model.step}, self.test.labels
        self.sets, self.notes = galleries_and_probes(self.labels, protocol)
        self.notes += caveats(dataset, protocol)
        self.embeddings = model.match_on(model.outputs(self.test.arrays))
        check_finite(self.embeddings, self.labels)
        self.is_probe = np.any([asked for _, asked in self.sets.values()], axis=0)
        drawn = np.random.default_rng(0).permutation(np.flatnonzero(self.is_probe))
        self.sample = np.sort(drawn[:probes])

    def diagnosis(self, load: Callable[..., Dataset]) -> Diagnosis:
        by_set = self._trials(np.flatnonzero(self.is_probe))
        every = joined(list(by_set.values()))
        return {
            "about": self.about | {"probes": int(self.is_probe.sum()), "damaged": len(self.sample)},
            "rank1": {name: found.rank1 for name, found in by_set.items()},
            "robustness": self._robustness(load),
            "by_person": {
                person: every.select(self.labels.person[every.probe] == person).rank1
                for person in np.unique(self.labels.person[every.probe]).tolist()
            },
            "by_length": self._by_length(every),
            "worst": self._worst(every),
            "notes": self.notes,
        }

    def _trials(self, probes: Rows) -> dict[str, Trials]:
        def walks(rows: Rows) -> Walks:
            return Walks(self.embeddings, rows, self.labels.select(rows))

        return {
            name: trials(
                walks(np.flatnonzero(gallery)), walks(probes[asked[probes]]), self.protocol
            )
            for name, (gallery, asked) in self.sets.items()
            if asked[probes].any()
        }

    def _sampled_rank1(self) -> float:
        return joined(list(self._trials(self.sample).values())).rank1

    def _damaged_rank1(self, damage: Callable[[int], np.ndarray]) -> float:
        """`damage` gives the values of the walk in a row."""
        whole = self.embeddings[self.sample]
        for block in map(list, batched(self.sample.tolist(), _WALKS_AT_ONCE, strict=False)):
            self.embeddings[block] = self.model.match_on(self.model.outputs([*map(damage, block)]))
        rank1 = self._sampled_rank1()
        self.embeddings[self.sample] = whole
        return rank1

    def _hiding(self, part: Any) -> Callable[[int], np.ndarray]:
        return lambda row: self.modality.hidden(self.test.arrays[row], part)

    def _robustness(self, load: Callable[..., Dataset]) -> dict[str, dict[str, float]]:
        modality, frames, random = self.modality, self._frames(load), np.random.default_rng(0)

        def keeping(sampling: str, percent: int) -> Callable[[int], np.ndarray]:
            def damage(row: int) -> np.ndarray:
                assert frames
                all_ = frames(row)
                return modality.of_frames(
                    all_[kept_frames(sampling, len(all_), percent / 100, random)]
                )

            return damage

        def noise(level: float) -> Callable[[int], np.ndarray]:
            return lambda row: modality.noisy(self.test.arrays[row], level, random)

        damages = [
            *(
                (way, kept, keeping(way, kept))
                for way in ("scattered", "bursts")
                if frames
                for kept in KEPT_PERCENT
            ),
            *(("hidden", name, self._hiding(part)) for name, part in modality.thirds.items()),
            *(("noise", level, noise(level)) for level in modality.noise_levels),
            *(("parts", name, self._hiding(part)) for name, part in modality.parts.items()),
        ]
        curves = {"none": {"": self._sampled_rank1()}}
        for kind, amount, damage in progress(damages, "Damaging", unit=" ways"):
            curves.setdefault(kind, {})[str(amount)] = self._damaged_rank1(damage)
        return curves

    def _frames(self, load: Callable[..., Dataset]) -> Callable[[int], np.ndarray] | None:
        """What gives the frames of the walk in a row."""
        if self.modality.has_clips:
            return self.test.arrays.__getitem__
        name, kind = self.test.name.split("/")[0], self.modality.frames_kind
        with contextlib.suppress(NotPrepared):
            if kind:
                source = load(name, kind=kind)
                places = {walk: n for n, walk in enumerate(source.labels.name.tolist())}
                if places.keys() >= set(self.labels.name[self.sample].tolist()):
                    return lambda row: source.arrays[places[self.labels.name[row]]]
        self.notes.append(f"To drop frames, prepare {name}/{kind} with the same walks.")
        return None

    def _by_length(self, every: Trials) -> list[dict[str, float]]:
        """In groups of about equal size."""
        lengths = self.labels.frame_count[every.probe]
        if not lengths.all():
            self.notes.append("The lengths of ready-made GEIs are unknown.")
            return []
        groups = np.digitize(
            lengths, np.quantile(lengths, np.arange(1, _LENGTH_BINS) / _LENGTH_BINS)
        )
        return [
            {
                "shortest": int(lengths[groups == group].min()),
                "longest": int(lengths[groups == group].max()),
                "rank1": every.select(groups == group).rank1,
            }
            for group in np.unique(groups)
        ]

    def _worst(self, every: Trials) -> list[dict[str, Any]]:
        """The worst miss of each of the people who have the worst, and what its margin rests on."""
        misses = every.select((every.margin <= 0) & (every.margin > -1))
        misses = misses.select(np.argsort(misses.margin, kind="stable"))
        firsts = np.unique(self.labels.person[misses.probe], return_index=True)[1]
        worst = misses.select(np.sort(firsts)[:_WORST])
        if not len(worst.probe):
            return []
        margins = {name: self._margins(worst, part) for name, part in self.modality.parts.items()}
        return [
            {
                **{
                    role: self._shown(getattr(worst, role)[n])
                    for role in ("probe", "true", "wrong")
                },
                "margin": round(float(worst.margin[n]), 4),
                "margin_without": {name: each[n] for name, each in margins.items()},
            }
            for n in range(len(worst.probe))
        ]

    def _margins(self, worst: Trials, part: Any) -> list[float]:
        """Between the same three walks, with a part hidden in all of them."""
        rows: Iterable[int] = np.concatenate(worst[:3]).tolist()
        embedded = self.model.match_on(self.model.outputs([*map(self._hiding(part), rows)]))
        probe, *matches = np.split(embedded, 3)
        true, wrong = (np.diag(between(probe, match)) for match in matches)
        return np.round((wrong - true) / np.maximum(wrong + true, 1e-12), 4).tolist()

    def _shown(self, row: int) -> dict[str, str]:
        picture = self.modality.thumbnail(self.test.arrays[row])
        png = b"" if picture is None else cv2.imencode(".png", picture)[1].tobytes()
        return {"name": str(self.labels.name[row]), "png": base64.b64encode(png).decode()}
