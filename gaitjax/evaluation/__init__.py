"""Protocols, metrics and classical matching. They see embeddings and labels only."""
