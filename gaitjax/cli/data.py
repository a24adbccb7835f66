"""The commands that a new user starts with: demo and prepare."""

import argparse
from typing import Any

import gaitjax
from gaitjax.cli.arguments import add_camera, add_command, add_data_dir


def demo(arguments: argparse.Namespace) -> None:
    """Train both methods on synthetic walkers, with no download and no GPU."""
    print(gaitjax.demo(arguments.workdir).summary())


def prepare(arguments: argparse.Namespace) -> None:
    """Build a dataset from the files that you have."""
    options = {
        key: value
        for key, value in vars(arguments).items()
        if key not in ("run", "computes", "overrides")
    }
    print(gaitjax.prepare(**options).summary())


def register(commands: Any) -> None:
    parser = add_command(commands, "demo", demo)
    parser.add_argument("--workdir", metavar="DIR", default="gaitjax-demo")

    parser = add_command(commands, "prepare", prepare, computes=False)
    parser.add_argument(
        "builder",
        metavar="BUILDER",
        help="casia_b, casia_a, oumvlp, gait3d, grew, ccpg, sustech1k, custom or synthetic; "
        "then /keypoints, /gei or /silhouettes",
    )
    parser.add_argument(
        "source", metavar="SOURCE", nargs="?", help="file, folder, archive or manifest"
    )
    parser.add_argument("--name", help="store it under this name: for other data in a CASIA layout")
    add_data_dir(parser)
    parser.add_argument("--replace", action="store_true", help="a dataset from another source")
    parser.add_argument("--protocol", metavar="FILE.json", help="a protocol, or a partition file")
    span = parser.add_mutually_exclusive_group()
    span.add_argument("--cycles", action="store_true", help="average GEIs over whole gait cycles")
    span.add_argument(
        "--one-cycle", dest="cycles", action="store_const", const="one", help="or over one"
    )
    parser.add_argument("--backend", default="mediapipe", help="the pose estimator for videos")
    add_camera(parser)
    parser.add_argument("--people", type=int, metavar="N", help="how many synthetic walkers")
    parser.add_argument("--beam-workers", type=int, default=0, metavar="N", help="read with Beam")
    parser.add_argument(
        "--beam-option",
        dest="beam_options",
        action="append",
        default=[],
        metavar="FLAG",
        help="one of Beam's own flags, as in --beam-option=--runner=FlinkRunner",
    )
