"""Infrared eyes rendered from a 3D model, with known gaze."""
