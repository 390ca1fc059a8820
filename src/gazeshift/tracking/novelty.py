"""How much an embedding's difference from all that calibration saw may cost.

A mapping with no eyeball is known only along the few directions in which the targets moved the embedding. Slip or light
can move it along others, where the mapping is as steep, and its slope is chance.
"""

from dataclasses import dataclass

import numpy as np

from gazeshift.core.graph_builder import Array
from gazeshift.tracking.mapping import GazeMapping

_SLOPE_SHARE = 0.25  # Of the mapping's whole slope, along any one unseen direction. Fitted to simulated eyes.
_SAMPLE_NOISE_DEG = 0.4
_SAMPLES = 30
_SMALL_STEP = 1e-3  # Of the embeddings' spread.


@dataclass(frozen=True)
class Novelty:
    centre: np.ndarray  # (D,)
    to_error_deg: np.ndarray  # (D, D)

    @classmethod
    def of(cls, mapping: GazeMapping) -> "Novelty":
        """This is the predictive deviation of a Bayesian linear fit to the mapping's own samples."""
        embeddings = mapping.anchors / mapping.place_scale
        centre = embeddings.mean(axis=0)
        squares, directions = np.linalg.eigh((embeddings - centre).T @ (embeddings - centre))
        prior_deg = _SLOPE_SHARE * _slope_deg(mapping, embeddings[:: len(embeddings) // _SAMPLES + 1])
        evidence = squares.clip(0) * (prior_deg / _SAMPLE_NOISE_DEG) ** 2
        return cls(centre, directions * prior_deg / np.sqrt(1 + evidence))

    def squared_error(self, embeddings: Array) -> Array:
        """Return it in square degrees, shape (N, 1)."""
        errors_deg = embeddings @ self.to_error_deg + -self.centre @ self.to_error_deg
        return np.square(errors_deg).sum(axis=-1, keepdims=True)


def _slope_deg(mapping: GazeMapping, embeddings: np.ndarray) -> float:
    """Return the root mean square of the Jacobian's norm."""
    step = _SMALL_STEP * np.sqrt(embeddings.var(axis=0).sum())
    gaze_deg = mapping.predict(embeddings)[0]
    changes_deg = [mapping.predict(embeddings + move)[0] - gaze_deg for move in step * np.eye(embeddings.shape[1])]
    return float(np.linalg.norm(changes_deg) / (step * np.sqrt(len(embeddings))))
