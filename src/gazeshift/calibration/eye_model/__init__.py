"""Fit a model of the eye to the pictures themselves: the optical axis with no target, and gaze with a few."""
