"""Whether one picture shows enough of the pupil. The profile's graph, calibration and training all ask this."""

import numpy as np

from gazeshift.tracking.model import STATE

BLINK_BELOW = 0.4  # Of the resting or usual openness, if the pupil is hidden.
# Each row weighs the start of the model's `STATE` and ends with the least that the sum must pass.
# As one product, they are few nodes in a graph.
_PUPIL_RULES = np.array(
    [
        (0, 0, 0, 1, 0, 0.12),
        (0, 0, 1, 0, 0, 0.25),
        (0, 0, 1, 1, 0, 1.0),  # Half a pupil will do in an open eye that looks down, but not under a falling lid.
        (0, 0, 0, 0, -1, -0.15),
    ]
)
_WEIGHTS = np.pad(_PUPIL_RULES[:, :-1].T, [(0, len(STATE) - 5), (0, 0)])


def shows_pupil(states: np.ndarray) -> np.ndarray:
    """Say which frames can give gaze, shape (N, 1)."""
    return (states @ _WEIGHTS + -_PUPIL_RULES[:, -1]).min(axis=-1, keepdims=True) > 0
