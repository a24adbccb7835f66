"""`gaitjax demo`: both methods, small, on synthetic walkers."""

from pathlib import Path
from typing import NamedTuple

from gaitjax.evaluation.scoring import Results
from gaitjax.evaluation.text import format_results
from gaitjax.reporting.page import check_can_write, report
from gaitjax.workflows.training import train

# Each is small enough for a minute on two cores.
RUNS = {
    "skeleton": (
        "gaitgraph",
        {
            "steps": 200,
            "batch_size": 32,
            "model.width": 32,
            "model.reduction": 4,
            "clips.frames": 16,
            "test.frames": 32,
            "loss.temperature": 0.07,
            "optimizer.second_phase_share": 0.0,
        },
    ),
    "slack_gan": (
        "slack_gan",
        {
            "steps": 300,
            "batch_size": 16,
            "model.width": 16,
            "loss.discriminator_width": 12,
            "optimizer.learning_rate": 1e-3,
        },
    ),
}


class Demo(NamedTuple):
    results: dict[str, Results]
    report: Path

    def summary(self) -> str:
        parts = []
        for name, results in self.results.items():
            chance = 100 / results["about"]["test_people"]
            parts.append(f"== {self.report.parent / name} (chance is {chance:.1f}) ==")
            parts.append(format_results(results, view_tables=False))
        return "\n\n".join([*parts, f"The view tables and the pictures are in {self.report}"])


def demo(workdir: str | Path = "gaitjax-demo") -> Demo:
    """Trains a skeleton network and a Slack-GAN. Everything, datasets included, is in `workdir`."""
    root = Path(workdir).expanduser()
    check_can_write(root / "report.html")
    results = {}
    for name, (config, changes) in RUNS.items():
        scores = train(
            config, root / name, {"dataset": "synthetic", **changes}, data_dir=root / "data"
        )
        results[name] = scores or {}
    return Demo(results, report([root / name for name in RUNS], root / "report.html"))
