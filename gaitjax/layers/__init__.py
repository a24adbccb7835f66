"""Building blocks in plain Flax. Activations are (batch, frames, joints, channels) or NHWC."""
