"""Runs `extract` or `enroll` in children that are killed, or whose disk fills, at random moments.

Usage: mishaps.py extract|enroll FOLDER. It is a program of its own, because forking is quick but
is not safe in a process where JAX has run.
"""

import os
import resource
import runpy
import shutil
import signal
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

from gaitjax.data.walk import GeiWalk
from gaitjax.io.camera_notes import with_recorded_cameras
from gaitjax.io.pose_csv import read_pose_csv

ROUNDS = 20


def extraction(folder):
    from gaitjax.vision import extract, front_end

    drawing = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("conftest.py"))))
    front_end.open_backend = lambda name: drawing.BrightFigures()
    clips = [
        drawing.write_video(folder / f"{top}.avi", drawing.drawn_frames(8, top), fps=10)
        for top in (5, 15, 25)
    ]
    out = folder / "work" / "walks.csv"

    def stored():
        walks = with_recorded_cameras(out, read_pose_csv(out)[0])
        return {(walk.name, walk.camera, walk.keypoints.tobytes()) for walk in walks}

    return lambda count: extract.extract(clips[:count], out, overlay=out.parent, workers=2), stored


def enrolment(folder):
    from gaitjax.recognition import gallery, recognizer

    recognizer.load_model = lambda name: SimpleNamespace(
        kind="gei", camera=None, fingerprint=name, embed=lambda walks: [w.gei[0] for w in walks]
    )
    walks = [GeiWalk(str(shade), np.full((64, 64), shade, np.uint8)) for shade in range(3)]
    path = folder / "work" / "gallery"

    def stored():
        return {(*entry[:3], *entry.embedding) for entry in gallery.read_gallery(path).entries}

    return lambda count: recognizer.enroll("model", path, "Ann", walks[:count]), stored


def count_calls(command, kill_at=None):
    """Moments are counted in calls of built-in functions, so they do not depend on the clock."""
    calls = 0

    def profile(frame, event, argument):
        nonlocal calls
        calls += event == "c_call"
        if calls == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    threading.setprofile(profile)
    sys.setprofile(profile)
    command(3)
    sys.setprofile(None)
    threading.setprofile(None)
    return calls


def fill_disk(command, size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    command(3)


def fails_in_child(mishap, *arguments):
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] != 0
    try:
        mishap(*arguments)
        os._exit(0)
    finally:
        os._exit(1)


def main(name, folder):
    cv2.setNumThreads(0)
    command, stored = {"extract": extraction, "enroll": enrolment}[name](folder)
    work, start, random = folder / "work", folder / "start", np.random.default_rng(0)
    command(1)
    before = stored()
    shutil.copytree(work, start)
    calls = count_calls(command)
    after, size = stored(), max(file.stat().st_size for file in work.iterdir())
    assert before < after
    for mishap, extent in ((count_calls, calls), (fill_disk, size)):
        failures = 0
        for moment in random.integers(1, extent, ROUNDS):
            shutil.rmtree(work)
            shutil.copytree(start, work)
            failures += fails_in_child(mishap, command, int(moment))
            assert stored() in (before, after)
            command(3)
            assert stored() == after
        print(failures)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
