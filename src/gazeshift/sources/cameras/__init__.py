"""Cameras that deliver frames as they happen."""
