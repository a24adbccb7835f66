"""Building blocks. Activations are (batch, frames, joints, channels) or NHWC images."""
