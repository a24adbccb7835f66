"""The commands that make and use models."""

import argparse
import json
import logging
from typing import Any

import gaitjax
from gaitjax.cli.arguments import (
    add_camera,
    add_command,
    add_data_dir,
    add_inputs,
    add_model,
    take_overrides,
)
from gaitjax.errors import GaitjaxError


def train(arguments: argparse.Namespace) -> None:
    """Train or resume a run, then evaluate it."""
    hosts = (arguments.coordinator, arguments.processes, arguments.process_id)
    if any(value is not None for value in hosts) and None in hosts:
        raise GaitjaxError("--coordinator, --processes and --process-id go together.")
    if arguments.distributed or arguments.coordinator:
        from gaitjax import devices

        devices.join_hosts(*hosts)
    results = gaitjax.train(
        arguments.config, arguments.workdir, arguments.overrides, data_dir=arguments.data_dir
    )
    if results:
        print(gaitjax.format_results(results))


def evaluate(arguments: argparse.Namespace) -> None:
    """Restore a checkpoint and print the protocol's tables."""
    results = gaitjax.evaluate(
        arguments.model,
        arguments.dataset,
        protocol=arguments.protocol,
        overrides=arguments.overrides,
        step=arguments.step,
        config=arguments.config,
        data_dir=arguments.data_dir,
    )
    _show(results, arguments.json)


def score(arguments: argparse.Namespace) -> None:
    """Score embeddings from any program."""
    _show(gaitjax.score(arguments.file, arguments.protocol), arguments.json)


def submit(arguments: argparse.Namespace) -> None:
    """Write the file that GREW's organisers score."""
    options = {"config": arguments.config, "data_dir": arguments.data_dir}
    print(f"Wrote {gaitjax.submit(arguments.model, arguments.out, arguments.dataset, **options)}")


def _step(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _show(results: dict[str, Any], as_json: bool) -> None:
    if as_json:
        for note in results["notes"]:
            logging.getLogger(__name__).warning(note)
    print(json.dumps(results) if as_json else gaitjax.format_results(results))


def import_torch(arguments: argparse.Namespace) -> None:
    """Make a run folder from a GaitGraph, GaitSet or OpenGait checkpoint, without PyTorch."""
    print(
        f"Imported {arguments.file} into {gaitjax.import_torch(arguments.file, arguments.workdir)}"
    )


def embed(arguments: argparse.Namespace) -> None:
    """Write one vector per walk."""
    result = gaitjax.embed(
        arguments.model,
        arguments.inputs,
        arguments.out,
        overrides=arguments.overrides,
        config=arguments.config,
        backend=arguments.backend,
        camera=arguments.camera,
    )
    print(f"Wrote {len(result.name)} embeddings to {arguments.out}; skipped {len(result.skipped)}.")


def transform(arguments: argparse.Namespace) -> None:
    """Turn any walk into its side-view GEI in normal clothes."""
    written = gaitjax.transform(arguments.model, arguments.inputs, arguments.out)
    print(f"Wrote {len(written)} images to {arguments.out}")


def _add_own_code(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE.py", help="for a run that has code of its own")
    take_overrides(parser, "--config.test.sampling=scattered --config.test.frames=30")


def register(commands: Any) -> None:
    parser = add_command(commands, "train", train)
    parser.add_argument("--config", required=True, metavar="NAME_OR_FILE", help="such as gaitgraph")
    parser.add_argument("--workdir", required=True, metavar="DIR", help="the run folder")
    add_data_dir(parser)
    take_overrides(parser, "--config.dataset=casia_b --config.steps=1000")
    hosts = parser.add_argument_group("several hosts")
    hosts.add_argument("--distributed", action="store_true", help="find them from Slurm or MPI")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="the address of process 0")
    hosts.add_argument("--processes", type=int, metavar="N")
    hosts.add_argument("--process-id", type=int, metavar="I")

    parser = add_command(commands, "evaluate", evaluate)
    add_model(parser)
    parser.add_argument("--dataset", metavar="NAME", help="default: the one it was trained on")
    parser.add_argument("--protocol", metavar="NAME_OR_FILE", help="such as 74/50-gaitgraph")
    parser.add_argument("--step", type=_step, help="a kept step, or best; default: the newest")
    parser.add_argument("--json", action="store_true")
    add_data_dir(parser)
    _add_own_code(parser)

    parser = add_command(commands, "score", score, computes=False)
    parser.add_argument("file", metavar="FILE.npz", help="with the arrays name and embedding")
    parser.add_argument("--protocol", metavar="NAME_OR_FILE", help="default: by the names' layout")
    parser.add_argument("--json", action="store_true")

    parser = add_command(commands, "submit", submit)
    add_model(parser)
    parser.add_argument("--out", required=True, metavar="FILE.csv")
    parser.add_argument("--dataset", default="grew", metavar="NAME", help="default: grew")
    parser.add_argument("--config", metavar="FILE.py", help="for a run that has code of its own")
    add_data_dir(parser)

    parser = add_command(commands, "import-torch", import_torch, computes=False)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--workdir", required=True, metavar="DIR")

    parser = add_command(commands, "embed", embed)
    add_model(parser)
    add_inputs(parser)
    parser.add_argument("--out", required=True, metavar="FILE.npz")
    parser.add_argument("--backend", default="mediapipe", help="the pose estimator for videos")
    add_camera(parser)
    _add_own_code(parser)

    parser = add_command(commands, "transform", transform)
    add_model(parser)
    add_inputs(parser)
    parser.add_argument("--out", required=True, metavar="DIR")
