"""The commands that lead from a video to a name."""

import argparse
import json
import logging
import sys
from collections.abc import Iterable
from typing import Any

import gaitjax
from gaitjax.cli.arguments import add_camera, add_command, add_data_dir, add_inputs, add_model

logger = logging.getLogger(__name__)


def extract(arguments: argparse.Namespace) -> None:
    """Find each walker's keypoints in videos or folders of frames."""
    result = gaitjax.extract(
        arguments.inputs,
        arguments.out,
        overlay=arguments.overlay,
        backend=arguments.backend,
        workers=arguments.workers,
        fps=arguments.fps,
    )
    _warn_of(result.skipped)
    print(result.summary())


def enroll(arguments: argparse.Namespace) -> None:
    """Add a person's walks to a gallery."""
    result = _recognizer(arguments).enroll(arguments.person, arguments.inputs, only=arguments.walk)
    _warn_of(result.skipped)
    print(result.summary())


def identify(arguments: argparse.Namespace) -> None:
    """Rank the enrolled people for each walk, or say that it is unknown."""
    result = _recognizer(arguments).identify(arguments.inputs, overlay=arguments.overlay)
    _warn_of(result.skipped)
    if arguments.json:
        print(result.note, file=sys.stderr)
    print(json.dumps(result.to_json()) if arguments.json else result.summary())


def forget(arguments: argparse.Namespace) -> None:
    """Remove a person from a gallery."""
    count = gaitjax.forget(arguments.gallery, arguments.person)
    print(f"Forgot {arguments.person}. Walks removed: {count}.")


def calibrate(arguments: argparse.Namespace) -> None:
    """Set the distance from which a walk is unknown."""
    from gaitjax.recognition.results import describe

    recognizer = _recognizer(arguments)
    people: Any = {path: [path] for path in arguments.people}
    if arguments.dataset:
        from gaitjax.datasets import load_dataset

        people = load_dataset(arguments.dataset, arguments.data_dir, kind=recognizer.model.kind)
    print(describe(recognizer.calibrate(people, arguments.false_accept_rate)))


def _recognizer(arguments: argparse.Namespace) -> Any:
    return gaitjax.Recognizer(
        arguments.model, arguments.gallery, backend=arguments.backend, camera=arguments.camera
    )


def _warn_of(skipped: Iterable[object]) -> None:
    for failure in skipped:
        logger.warning("Skipped %s", failure)


def _add_backend(parser: argparse.ArgumentParser, default: str | None) -> None:
    parser.add_argument(
        "--backend", default=default, help="for videos: mediapipe, hrnet_w48 or hrnet_w32"
    )


def _add_recognizer(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--gallery", required=True, metavar="PATH", help="the gallery's file")
    _add_backend(parser, None)
    add_camera(parser)


def register(commands: Any) -> None:
    parser = add_command(commands, "extract", extract, computes=False)
    parser.add_argument("inputs", metavar="INPUT", nargs="+", help="videos, or folders of frames")
    parser.add_argument("--out", required=True, metavar="FILE.csv", help="written, or added to")
    parser.add_argument("--overlay", metavar="DIR", help="for copies with the skeletons drawn in")
    parser.add_argument("--workers", type=int, metavar="N", help="default: one per core, up to 8")
    parser.add_argument("--fps", type=float, help="the rate of folders of frames; default: 25")
    _add_backend(parser, "mediapipe")

    parser = add_command(commands, "enroll", enroll)
    _add_recognizer(parser)
    add_inputs(parser)
    parser.add_argument("--person", required=True, metavar="NAME")
    parser.add_argument(
        "--walk",
        action="append",
        default=[],
        metavar="NAME",
        help="take only this walker or pass; repeatable",
    )

    parser = add_command(commands, "identify", identify)
    _add_recognizer(parser)
    add_inputs(parser)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--overlay", metavar="DIR", help="for copies with the names drawn in")

    parser = add_command(commands, "forget", forget, computes=False)
    parser.add_argument("model", metavar="MODEL", nargs="?", help="not needed, and not read")
    parser.add_argument("--gallery", required=True, metavar="PATH")
    parser.add_argument("--person", required=True, metavar="NAME")

    parser = add_command(commands, "calibrate", calibrate)
    _add_recognizer(parser)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--people", nargs="+", default=[], metavar="PATH", help="one per person")
    source.add_argument("--dataset", metavar="NAME", help="its test subjects are left out")
    parser.add_argument(
        "--false-accept-rate",
        type=float,
        default=0.01,
        metavar="SHARE",
        help="of strangers who may be accepted as anyone; default: 0.01",
    )
    add_data_dir(parser)
