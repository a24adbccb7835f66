"""The `gaitjax` command. It parses arguments, and imports only what the chosen command needs."""

import argparse
import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

import gaitjax
from gaitjax.cli import data, experiments, models, video
from gaitjax.cli.arguments import parse_overrides
from gaitjax.errors import GaitjaxError, Interrupted


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gaitjax", description="Recognise people by their walk.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    data.register(commands)
    models.register(commands)
    video.register(commands)
    experiments.register(commands)
    return parser


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def _report_unraisable(event: Any) -> None:
    # After a failed checkpoint, TensorStore's other writes report to a loop that Orbax has closed.
    if str(event.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(event)


def _start_jax(alone: bool) -> None:
    # JAX's modules hold no garbage, and searching them for it again and again takes a tenth of
    # a short command.
    if alone:
        gc.disable()
    from gaitjax.kernels import traces

    gaitjax.tune_process()
    if alone:
        gc.freeze()
        gc.enable()
        traces.start()


def command() -> int:
    """The entry point, in a process where no code of the user's has run."""
    # NumPy and SciPy each bring an OpenBLAS, whose waiting threads would slow the other's work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    return main(alone=True)


def main(argv: Sequence[str] | None = None, *, alone: bool = False) -> int:
    """Results go to standard output; progress, warnings and errors go to standard error."""
    parser = build_parser()
    # Searching all of JAX's objects for garbage would only delay the exit.
    atexit.register(gc.freeze)
    sys.unraisablehook = _report_unraisable
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logger = logging.getLogger("gaitjax")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    try:
        rest, overrides = parse_overrides(sys.argv[1:] if argv is None else argv)
        arguments = parser.parse_args(rest)
        if overrides and "overrides" not in arguments:
            raise GaitjaxError(f"This command does not take --config.{next(iter(overrides))}.")
        arguments.overrides = overrides
        if arguments.computes:
            _start_jax(alone)
        return arguments.run(arguments) or 0
    except BrokenPipeError:  # As in `gaitjax evaluate RUN | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (GaitjaxError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        print(str(stop) or "Stopped.", file=sys.stderr)
        return 128 + (stop.signal_number if isinstance(stop, Interrupted) else signal.SIGINT)
