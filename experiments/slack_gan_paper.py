""" "Multiview Gait Recognition Based on Slack Allocation Generation Adversarial Network".

The text that we have lacks its tables' values, so no cell of them is given as published.
"""

from typing import Any

from gaitjax.experiments.spec import (
    NO_GAN,
    Claim,
    Contrast,
    Controls,
    Experiment,
    Matrices,
    Means,
    PerView,
    Published,
    Run,
    verdicts,
)


def _sized(width: int, steps: int, batch_size: int) -> dict[str, object]:
    widths = {"model.width": width, "loss.discriminator_width": width}
    return widths | {"steps": steps, "batch_size": batch_size}


SIZES = {
    "quick": _sized(4, 20, 8) | {"dataset": "synthetic", "matching.pca_components": 32},
    "cpu": _sized(16, 1000, 16),
    "full": {},
}
_ONE_CYCLE = "GEIs of one cycle are prepared with --one-cycle --name=casia_b_one_cycle."
_HEADLINE = Published("casia_b", ["62/62"], {"slack_gan": {"nm": (None, 98.32)}})

EXPERIMENT = Experiment(
    title="The Slack-GAN paper",
    dataset="casia_b",
    runs=(
        Run("gaitgan", "GaitGAN", "gaitgan"),
        Run("slack_gan", "Slack-GAN", "slack_gan"),
        Run("slack_only", "Slack factor alone", "slack_gan", {"optimizer.decay": False}),
        Run("decay_only", "Decaying rate alone", "slack_gan", {"loss.slack": False}),
        Run("gaitgan_cycle", "GaitGAN, one cycle", "gaitgan", variant="_one_cycle"),
        Run("slack_gan_cycle", "Slack-GAN, one cycle", "slack_gan", variant="_one_cycle"),
        Run("slack_gan_24", "Slack-GAN, 24 subjects", "slack_gan", {"protocol": "24/100"}),
    ),
    sizes=SIZES,
    tables=(
        verdicts(
            "Verdicts",
            Contrast("Slack-GAN beats GaitGAN", "slack_gan", "gaitgan"),
            Contrast("The same, on GEIs of one cycle", "slack_gan_cycle", "gaitgan_cycle"),
            Contrast("The slack factor helps by itself", "slack_only", "gaitgan"),
            Contrast("Slack-GAN beats no GAN", "slack_gan", NO_GAN),
            Contrast("The same, on GEIs of one cycle", "slack_gan_cycle", NO_GAN),
            headlines=True,
        ),
        verdicts(
            "Further verdicts",
            Contrast("The decaying rate adds to the slack factor", "slack_gan", "slack_only"),
            Contrast(
                "Slack-GAN beats GaitGAN in an identical view",
                "slack_gan",
                "gaitgan",
                rate="same_view",
            ),
            Contrast(
                "The same, on GEIs of one cycle",
                "slack_gan_cycle",
                "gaitgan_cycle",
                rate="same_view",
            ),
        ),
        Means(
            "Rank-1",
            (
                "gaitgan",
                "slack_gan",
                "slack_only",
                "decay_only",
                "gaitgan_cycle",
                "slack_gan_cycle",
            ),
            published=_HEADLINE,
            note=_ONE_CYCLE,
        ),
        Claim(
            "Claim: Slack-GAN is better than GaitGAN",
            ("slack_gan", "gaitgan"),
            published=_HEADLINE,
            gains={"nm": 1.5, "bg": 6.5, "cl": 4.52},
            rates=("cross_view", "same_view"),
            note="The paper does not say which rate its gain is in, so both are tested.",
        ),
        Controls("With and without a GAN", ("gaitgan", "slack_gan")),
        Matrices("Tables 4-6", ["slack_gan"]),
        PerView("Table 7: cross-view, 24 training subjects", ["slack_gan_24"]),
    ),
    figures={
        "gei": "Figure 1",
        "losses": "Figures 5 and 6",
        "generated": "Figure 7",
        "bars": "Figures 8 and 9",
        "gallery_views": "Figure 10",
    },
)

_HELD_OUT = {"validation_people": 24}
_READINGS: dict[str, tuple[str, dict[str, Any]]] = {
    "as_read": ("as we read it", {}),
    "longer": ("three times as long", {"scaled": {"steps": 3}}),
    "one_cycle": ("GEIs of one cycle", {"variant": "_one_cycle"}),
}
_READ = [
    Run(f"{config}_{name}", f"{method}, {label}", config, _HELD_OUT)._replace(**changes)
    for config, method in (("slack_gan", "Slack-GAN"), ("gaitgan", "GaitGAN"))
    for name, (label, changes) in _READINGS.items()
]
_SLOWER = Run(
    "slower_slack", "Slack-GAN, slower slack", "slack_gan", _HELD_OUT | {"loss.slack_gamma": 2.5}
)
READINGS = Experiment(
    title="Our readings of the Slack-GAN paper, on held-out training subjects",
    dataset="casia_b",
    runs=[*_READ, _SLOWER],
    sizes=SIZES,
    tables=[
        verdicts(
            "Each reading",
            *(
                Contrast(
                    f"Slack-GAN over {other}, {label}",
                    f"slack_gan_{name}",
                    worse and f"{worse}_{name}",
                )
                for other, worse in (("GaitGAN", "gaitgan"), ("no GAN", NO_GAN))
                for name, (label, _) in _READINGS.items()
            ),
            Contrast(
                "Three times as long, over our length", "slack_gan_longer", "slack_gan_as_read"
            ),
            Contrast(
                "A slack factor with γ = 2.5, over γ = 10", "slower_slack", "slack_gan_as_read"
            ),
        ),
        Means("Rank-1", [run.name for run in (*_READ, _SLOWER)], note=_ONE_CYCLE),
    ],
)
