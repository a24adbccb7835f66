"""From a walk to a name: galleries of enrolled people."""

from gaitjax.recognition.gallery import forget
from gaitjax.recognition.recognizer import Recognizer, calibrate, enroll, identify

__all__ = ["Recognizer", "calibrate", "enroll", "forget", "identify"]
