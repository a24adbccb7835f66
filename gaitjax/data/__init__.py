"""Walks: their records, the skeleton, silhouettes and their mean, and synthetic walkers."""
