"""What a step draws at random: batches, frames and augmentations. All of it can be traced."""
