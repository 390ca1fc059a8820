"""Embeddings and targets to a fitted mapping."""
