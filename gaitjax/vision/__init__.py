"""From videos and their frames to keypoints, silhouettes and gait energy images."""

from gaitjax.vision.front_end import BACKENDS
from gaitjax.vision.walks import video_geis, video_keypoints, video_silhouettes

__all__ = ["BACKENDS", "video_geis", "video_keypoints", "video_silhouettes"]
