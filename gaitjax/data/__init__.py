"""Walks, and the files that hold them."""
