"""People in ordinary images and video: heads, identities and gaze. Inference only."""
