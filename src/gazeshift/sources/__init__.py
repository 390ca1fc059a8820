"""Frames and tables in."""
