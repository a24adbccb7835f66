"""What several commands' arguments share."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

# Returns the exit status, or None for success.
Run = Callable[[argparse.Namespace], int | None]


def add_command(
    commands: Any, name: str, run: Run, computes: bool = True
) -> argparse.ArgumentParser:
    """`run`'s docstring is the command's help. One that `computes` with JAX tunes the process."""
    parser = commands.add_parser(
        name, help=run.__doc__, description=run.__doc__, allow_abbrev=False
    )
    parser.set_defaults(run=run, computes=computes)
    return parser


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="a run folder, or gei_best or silhouette_best"
    )


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", metavar="INPUT", nargs="+", help="pose files, videos, frames, silhouettes or GEIs"
    )


def add_camera(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--camera",
        type=_camera,
        metavar="WIDTHxHEIGHT[@FPS]",
        help="what filmed the pose files, frames and silhouettes; by default at 25 frames a second",
    )


def _camera(text: str) -> Any:
    from gaitjax.data.camera import stated_camera

    return stated_camera(text)


def add_data_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir", metavar="DIR", help="default: TFDS_DATA_DIR, else ~/tensorflow_datasets"
    )


def take_overrides(parser: argparse.ArgumentParser, example: str) -> None:
    parser.set_defaults(overrides={})
    parser.epilog = f"--config.FIELD=VALUE changes a config field, as in {example}."


def parse_overrides(argv: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Splits off ml_collections flags: --config.a=1, --config.a 1, --config.b, --noconfig.b."""
    rest, overrides, remaining = [], {}, list(argv)
    while remaining:
        word = remaining.pop(0)
        if word.startswith("--noconfig."):
            overrides[word.removeprefix("--noconfig.")] = "false"
        elif word.startswith("--config."):
            path, equals, value = word.removeprefix("--config.").partition("=")
            if not equals:
                value = remaining.pop(0) if remaining and remaining[0][:2] != "--" else "true"
            overrides[path] = value
        else:
            rest.append(word)
    return rest, overrides
