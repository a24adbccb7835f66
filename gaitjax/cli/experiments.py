"""The commands that compare: with the papers, between runs, and with PyTorch."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

import gaitjax
from gaitjax.cli.arguments import add_command, add_data_dir, take_overrides
from gaitjax.errors import GaitjaxError


def reproduce(arguments: argparse.Namespace) -> None:
    """Make every run behind a paper's tables, then the report."""
    page = gaitjax.reproduce(
        arguments.experiment,
        arguments.workdir,
        arguments.overrides,
        size=arguments.size,
        seeds=arguments.seeds,
        only=arguments.only,
        data_dir=arguments.data_dir,
    )
    _show(page)


def sweep(arguments: argparse.Namespace) -> None:
    """Train every combination of some fields' values, and compare each with the first."""
    vary = {}
    for text in arguments.vary:
        path, _, values = text.removeprefix("config.").partition("=")
        if path in vary:
            raise GaitjaxError(f"{path} is varied twice. List all its values in one --vary.")
        # A comma inside brackets is part of a value.
        vary[path] = [v.strip() for v in re.findall(r"(?:[(\[].*?[)\]]|[^,])+", values)]
    options = {"seeds": arguments.seeds, "data_dir": arguments.data_dir}
    _show(gaitjax.sweep(arguments.config, arguments.workdir, vary, arguments.overrides, **options))


def _show(page: Path) -> None:
    from gaitjax.reporting.page import tables_folder

    print((tables_folder(page) / "tables.md").read_text(encoding="utf-8"))
    print(f"Wrote {page}")


def report(arguments: argparse.Namespace) -> None:
    """Write one HTML page on all runs below some folders."""
    page = gaitjax.report(arguments.workdirs, arguments.out, baseline=arguments.baseline)
    if arguments.baseline:
        _show(page)
    else:
        print(f"Wrote {page}")


def diagnose(arguments: argparse.Namespace) -> None:
    """Show how models bear missing frames, hidden parts and noise, and where they fail."""
    options = {
        name: getattr(arguments, name)
        for name in ("workdir", "probes", "protocol", "config", "data_dir")
    }
    gaitjax.diagnose(arguments.models, arguments.dataset, **options)
    _show(Path(arguments.workdir).expanduser() / "report.html")


def compare_torch(arguments: argparse.Namespace) -> int:
    """Check a model against its PyTorch twin."""
    comparison = gaitjax.compare_torch(
        arguments.model, arguments.overrides, export=arguments.export
    )
    print(comparison.summary())
    return 0 if comparison.agrees else 1


def benchmark(arguments: argparse.Namespace) -> None:
    """Time gaitjax beside eager and tuned PyTorch, or count what a GPU would run."""
    if arguments.compile_for:
        from gaitjax.experiments import gpu_counts

        if arguments.contenders or arguments.batch or arguments.frames:
            raise GaitjaxError("--compile-for takes only --work and --json.")
        counts = gpu_counts.count_for_gpu(arguments.compile_for, arguments.work)
        print(json.dumps(counts) if arguments.json else gpu_counts.summary(counts))
        return
    timings = gaitjax.benchmark(
        arguments.work, arguments.contenders, batch_sizes=arguments.batch, frames=arguments.frames
    )
    print(json.dumps(timings._asdict()) if arguments.json else timings.summary())


def register(commands: Any) -> None:
    parser = add_command(commands, "reproduce", reproduce)
    parser.add_argument(
        "experiment",
        metavar="EXPERIMENT",
        help="skeleton_paper, slack_gan_paper, slack_gan_readings, xbn, normalisation, frames",
    )
    parser.add_argument("--workdir", required=True, metavar="DIR")
    parser.add_argument("--size", default="full", help="full, cpu, or quick on synthetic walkers")
    parser.add_argument("--seeds", type=int, metavar="N", help="default: 5, or 1 at the quick size")
    parser.add_argument("--only", nargs="+", default=(), metavar="RUN", help="make only these runs")
    add_data_dir(parser)
    take_overrides(parser, "--config.dataset=kinect_views")

    parser = add_command(commands, "sweep", sweep)
    parser.add_argument("--config", required=True, metavar="NAME_OR_FILE")
    parser.add_argument("--workdir", required=True, metavar="DIR")
    parser.add_argument(
        "--vary", required=True, action="append", metavar="FIELD=A,B", help="repeatable"
    )
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="default: 3")
    add_data_dir(parser)
    take_overrides(parser, "--config.steps=1000")

    parser = add_command(commands, "report", report, computes=False)
    parser.add_argument("workdirs", metavar="WORKDIR", nargs="+")
    parser.add_argument("--out", default="report.html", metavar="FILE.html")
    parser.add_argument("--baseline", metavar="RUN", help="judge each other row's gain over this")

    parser = add_command(commands, "diagnose", diagnose)
    parser.add_argument("models", metavar="MODEL", nargs="+", help="run folders or shipped models")
    parser.add_argument(
        "--workdir", required=True, metavar="DIR", help="for the data and the report"
    )
    parser.add_argument("--dataset", metavar="NAME", help="default: the one each was trained on")
    parser.add_argument("--protocol", metavar="NAME_OR_FILE")
    parser.add_argument(
        "--probes", type=int, default=600, metavar="N", help="to damage; default: 600"
    )
    parser.add_argument("--config", metavar="FILE.py", help="for runs that have code of their own")
    add_data_dir(parser)

    parser = add_command(commands, "compare-torch", compare_torch)
    parser.add_argument("model", metavar="MODEL_OR_CONFIG", help="a run folder, or a config")
    parser.add_argument("--export", metavar="FILE.pth", help="also save the twin's state dict")
    take_overrides(parser, "--config.model.csp=true")

    parser = add_command(commands, "benchmark", benchmark, computes=False)
    parser.add_argument(
        "--work",
        nargs="+",
        default=(),
        help="resgcn, csp_xbn, embed, gan, gaitset, gaitset_embed, silhouette_embed; and only if "
        "named: gaitpart, gaitbase, gaitpart_embed, gaitbase_embed",
    )
    parser.add_argument("--compile-for", metavar="GPU", help="h100: count kernels, and run nothing")
    parser.add_argument("--contenders", nargs="+", default=(), help="gaitjax, eager, tuned")
    parser.add_argument("--batch", nargs="+", type=int, default=(), metavar="N", help="batch sizes")
    parser.add_argument("--frames", nargs="+", type=int, default=(), metavar="N")
    parser.add_argument("--json", action="store_true")
