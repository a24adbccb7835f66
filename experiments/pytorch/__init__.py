"""PyTorch twins of the networks, to compare numbers and speed. They need the extra `torch`."""
