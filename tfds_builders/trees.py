"""Five data sets, in the trees that OpenGait and FastPoseGait make of them."""

import os
from collections import defaultdict
from functools import partial
from pathlib import Path

from gaitjax.tfds_builders.base import WalkBuilder
from gaitjax.tfds_builders.layouts import labelled_walk, unnamed
from gaitjax.tfds_builders.records import Job

from gaitjax.data.trees import TREES
from gaitjax.data.walk import Kind, Skipped
from gaitjax.io.recordings import ALIGNED_MASKS, POSES, Recording, find_recordings


class TreeBuilder(WalkBuilder, skip_registration=True):  # type: ignore[call-arg]
    @classmethod
    def source_for(cls, kind: Kind) -> str:
        return f"OpenGait's .pkl tree of it, with folders such as {TREES[cls.name].example}."

    def jobs(self) -> list[Job]:
        tree, reader = TREES[self.family], self.reader
        wanted = POSES if reader.takes("poses") else ALIGNED_MASKS
        by_folder: dict[Path, list[Recording]] = defaultdict(list)
        for recording in find_recordings([self.source], self.scratch):
            by_folder[recording.folder].append(recording)
        jobs: list[Job] = []
        for folder, found in by_folder.items():
            labelled = tree.read("/".join(Path(os.path.abspath(folder)).parts[-3:]), "/")
            chosen = [one for one in found if len(found) == 1 or wanted.search(one.path.name)]
            if labelled and len(chosen) == 1:
                jobs.append(
                    partial(labelled_walk, reader, self.options.camera, chosen[0], *labelled)
                )
            elif labelled:
                reason = f"It holds {len(found)} recordings. Keep the one for {self.kind}."
                jobs.append(partial(list, [Skipped(str(folder), reason)]))
            elif any(one.format != "json" for one in found):  # That would be a partition file.
                jobs.append(partial(list, [unnamed(str(folder), tree.example)]))
        return jobs


class Oumvlp(TreeBuilder):
    DESCRIPTION = "OU-MVLP: 10,307 people from 14 views, under Osaka University's terms."
    CITATION = (
        "Takemura, Makihara, Muramatsu, Echigo and Yagi. Multi-view Large Population Gait Dataset "
        "and Its Performance Evaluation for Cross-view Gait Recognition. IPSJ TCVA 2018."
    )


class Gait3d(TreeBuilder):
    DESCRIPTION = "Gait3D: 4,000 people in a supermarket, under its authors' terms."
    CITATION = (
        "Zheng et al. Gait Recognition in the Wild with Dense 3D Representations and A Benchmark. "
        "CVPR 2022."
    )


class Grew(TreeBuilder):
    DESCRIPTION = "GREW: 26,000 people in public places, under its authors' terms."
    CITATION = "Zhu et al. Gait Recognition in the Wild: A Benchmark. ICCV 2021."


class Ccpg(TreeBuilder):
    DESCRIPTION = "CCPG: 200 people in changing clothes, under its authors' terms."
    CITATION = (
        "Li et al. An In-Depth Exploration of Person Re-Identification and Gait Recognition in "
        "Cloth-Changing Conditions. CVPR 2023."
    )


class Sustech1k(TreeBuilder):
    DESCRIPTION = "SUSTech1K: 1,050 people outdoors, under its authors' terms."
    CITATION = (
        "Shen et al. LidarGait: Benchmarking 3D Gait Recognition with Point Clouds. CVPR 2023."
    )
