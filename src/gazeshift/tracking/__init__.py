"""Inference only: eye images to gaze."""
