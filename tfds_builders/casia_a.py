"""CASIA-A: 20 people outdoors, four walks in each of three directions. View 0 is from the side."""

from dataclasses import replace
from typing import ClassVar

from gaitjax.tfds_builders.base import WalkBuilder
from gaitjax.tfds_builders.casia_b import CASIA_PAGE
from gaitjax.tfds_builders.layouts import Layout
from gaitjax.tfds_builders.records import Job

from gaitjax.data.names import casia_a_label
from gaitjax.data.walk import Kind


class CasiaA(WalkBuilder):
    DESCRIPTION = "CASIA Gait Database A, under CASIA's terms."
    CITATION = (
        "Wang, Tan, Ning and Hu. Silhouette Analysis-Based Gait Recognition for Human "
        "Identification. IEEE TPAMI 2003."
    )
    SOURCES: ClassVar[dict[Kind, str]] = {
        "keypoints": f"CASIA-A's RGB frames ({CASIA_PAGE}), or pose files made from them.",
        "gei": f"GaitDatasetA-silh.zip from CASIA ({CASIA_PAGE}) or its unpacked folder, or "
        "CASIA-A's RGB frames.",
    }
    SOURCES["silhouettes"] = SOURCES["gei"]

    def jobs(self) -> list[Job]:
        # Walks go both ways, and not in the same order for everyone.
        reader = replace(self.reader, reading=self.reader.reading._replace(leftward=True))
        layout = Layout(casia_a_label, "fyc-00_1 or fyc/00_1", reader, self.options.camera)
        return layout.jobs(self.source, self.scratch)
