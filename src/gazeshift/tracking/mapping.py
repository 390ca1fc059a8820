"""From embeddings to gaze: the eyeball's geometry where there is a pupil, a linear term and radial basis functions."""

from dataclasses import dataclass

import numpy as np

from gazeshift.core.graph_builder import Array, Value
from gazeshift.geometry import from_pixels
from gazeshift.tracking.eye_model import EyeModel
from gazeshift.tracking.eyeball import Eyeball

FAR_ERROR_DEG = 0.95  # What one RBF's width from the nearest target adds to the expected error.
_TABLE_SIDE = 128


@dataclass(frozen=True)
class GazeMapping:
    """gaze = eyeball(pupil) + offset + embedding @ linear + sum_i rbf_weights_i exp(-|place - anchor_i|²)"""

    eyeball: Eyeball | EyeModel | None
    offset_deg: np.ndarray
    linear: np.ndarray
    place_scale: float  # A place is the eyeball's gaze or, with no eyeball, the embedding, times this.
    anchors: np.ndarray
    rbf_weights_deg: np.ndarray

    def predict(self, embeddings: Array) -> tuple[Array, Array]:
        """Return gaze (N, 2), and the squared distance (N, 1) to the nearest calibration sample, near 1 if far."""
        if self.eyeball is None:
            curved_deg, remoteness = self._rbf(embeddings)
        elif isinstance(embeddings, Value):
            curved_deg, remoteness = self._looked_up(self.eyeball, embeddings[..., :2])
        else:
            curved_deg, remoteness = self._on_ball(self.eyeball, embeddings[..., :2])
        return embeddings @ self.linear + curved_deg, remoteness

    def _rbf(self, places: Array) -> tuple[Array, Array]:
        distances = squared_distances(places * self.place_scale, self.anchors)
        return np.exp(-distances) @ self.rbf_weights_deg + self.offset_deg, distances.min(axis=-1, keepdims=True)

    def _on_ball(self, eyeball: Eyeball | EyeModel, pupils: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places_deg = eyeball.angles_deg(pupils)
        rbf_deg, remoteness = self._rbf(places_deg)
        return places_deg + rbf_deg, remoteness

    def _looked_up(self, eyeball: Eyeball | EyeModel, pupils: Value) -> tuple[Array, Array]:
        """`_on_ball` takes forty nodes, so a graph reads it from a table. Through tanh, the table covers the plane."""
        graph, to_table = pupils.graph, eyeball.to_radii
        cells = np.arctanh(from_pixels(np.indices((_TABLE_SIDE,) * 2).T.reshape(-1, 2), (_TABLE_SIDE, _TABLE_SIDE)))
        table = np.hstack(self._on_ball(eyeball, eyeball.middle + cells @ np.linalg.inv(to_table)))
        grid = np.tanh(pupils @ to_table + -eyeball.middle @ to_table).reshape(1, 1, -1, 2)
        found = graph.op("GridSample", table.T.reshape(1, 3, _TABLE_SIDE, -1), grid, padding_mode="border")
        columns = graph.op("Transpose", found.reshape(3, -1))
        return columns[..., :2], columns[..., 2:3]


def squared_distances(places: Array, anchors: np.ndarray) -> Array:
    return np.square(places).sum(axis=-1, keepdims=True) + places @ (-2 * anchors.T) + np.square(anchors).sum(axis=1)
