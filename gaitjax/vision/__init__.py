"""From videos and their frames to keypoints, silhouettes and gait energy images."""

from gaitjax.vision.keypoints import BACKENDS, video_keypoints
from gaitjax.vision.silhouettes import video_geis, video_silhouettes

__all__ = ["BACKENDS", "video_geis", "video_keypoints", "video_silhouettes"]
