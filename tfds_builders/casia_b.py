"""CASIA-B: 124 people, 11 views, walking normally, with a bag and in a coat."""

from typing import ClassVar

from gaitjax.tfds_builders.base import WalkBuilder
from gaitjax.tfds_builders.layouts import Layout
from gaitjax.tfds_builders.records import Job

from gaitjax.data.names import casia_b_label
from gaitjax.data.walk import CASIA_B_CAMERA, Kind

CASIA_PAGE = "http://www.cbsr.ia.ac.cn/english/Gait%20Databases.asp"


class CasiaB(WalkBuilder):
    DESCRIPTION = "CASIA Gait Database B, under CASIA's terms."
    CITATION = (
        "Yu, Tan and Tan. A Framework for Evaluating the Effect of View Angle, Clothing and "
        "Carrying Condition on Gait Recognition. ICPR 2006."
    )
    SOURCES: ClassVar[dict[Kind, str]] = {
        "keypoints": "data.zip of GaitGraph's v0.1 release "
        "(https://github.com/tteepe/GaitGraph/releases) or its CSV files, FastPoseGait's .pkl "
        f"tree, or CASIA-B's videos ({CASIA_PAGE}).",
        "gei": f"GaitDatasetB-silh.zip from CASIA ({CASIA_PAGE}) or its unpacked folder, "
        "OpenGait's .pkl tree, a folder of ready-made GEIs, or CASIA-B's videos.",
        "silhouettes": f"GaitDatasetB-silh.zip from CASIA ({CASIA_PAGE}) or its unpacked folder, "
        "OpenGait's .pkl tree, or CASIA-B's videos.",
    }

    def jobs(self) -> list[Job]:
        # Other data in this layout was filmed by another camera.
        camera = self.options.camera or (None if self.is_renamed else CASIA_B_CAMERA)
        layout = Layout(casia_b_label, "001-nm-01-090 or 001/nm-01/090", self.reader, camera)
        return layout.jobs(self.source, self.scratch)
