"""What `gaitjax reproduce` can run."""

from gaitjax.experiments import ours, skeleton_paper, slack_gan_paper

EXPERIMENTS = {
    "skeleton_paper": skeleton_paper.EXPERIMENT,
    "slack_gan_paper": slack_gan_paper.EXPERIMENT,
    "slack_gan_readings": slack_gan_paper.READINGS,
    "normalisation": ours.NORMALISATION,
    "xbn": ours.XBN,
    "frames": ours.FRAMES,
}
