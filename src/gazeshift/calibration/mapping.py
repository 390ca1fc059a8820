"""From embeddings to gaze: kernel ridge regression, on top of the eyeball's geometry where there is a pupil."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from gazeshift.calibration.eyeball import Eyeball
from gazeshift.geometry import from_pixels
from gazeshift.storage.graph_builder import Array, Value

_BEND_WIDTH_DEG = 24.0
_SAMPLE_NOISE_DEG = 0.3
_TARGET_NOISE_DEG = 0.3  # Shared by the samples of one target, since a wearer misses it by a steady amount.
_REMOTE_NOISE_DEG = 3.0  # Its place for an ordinary camera, where the head and the light change between targets.
_FREE_DEG = 100.0
_TABLE_SIDE = 128


@dataclass(frozen=True)
class Samples:
    embeddings: np.ndarray  # (N, D)
    angles_deg: np.ndarray  # (N, 2)
    groups: np.ndarray  # (N,) the target that each belongs to.

    def __getitem__(self, rows: np.ndarray) -> "Samples":
        return Samples(self.embeddings[rows], self.angles_deg[rows], self.groups[rows])


@dataclass(frozen=True)
class Mapping:
    """gaze = eyeball(pupil) + offset + embedding @ linear + sum_i bends_i exp(-|place - anchor_i|²)"""

    eyeball: Eyeball | None
    offset_deg: np.ndarray
    linear: np.ndarray
    place_scale: float  # A place is the eyeball's gaze or, with no eyeball, the embedding, times this.
    anchors: np.ndarray
    bends_deg: np.ndarray

    def predict(self, embeddings: Array) -> tuple[Array, Array]:
        """Return gaze (N, 2), and the squared distance (N, 1) to the nearest calibration sample, near 1 if far."""
        if self.eyeball is None:
            curved_deg, remoteness = self._bends(embeddings)
        elif isinstance(embeddings, Value):
            curved_deg, remoteness = self._looked_up(self.eyeball, embeddings[..., :2])
        else:
            curved_deg, remoteness = self._on_ball(self.eyeball, embeddings[..., :2])
        return embeddings @ self.linear + curved_deg, remoteness

    def _bends(self, places: Array) -> tuple[Array, Array]:
        distances = _squared_distances(places * self.place_scale, self.anchors)
        return np.exp(-distances) @ self.bends_deg + self.offset_deg, distances.min(axis=-1, keepdims=True)

    def _on_ball(self, eyeball: Eyeball, pupils: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places_deg = eyeball.angles_deg(pupils)
        bends_deg, remoteness = self._bends(places_deg)
        return places_deg + bends_deg, remoteness

    def _looked_up(self, eyeball: Eyeball, pupils: Value) -> tuple[Array, Array]:
        """`_on_ball` takes forty nodes, so a graph reads it from a table. Through tanh, the table covers the plane."""
        graph, to_table = pupils.graph, eyeball.to_radii
        cells = np.arctanh(from_pixels(np.indices((_TABLE_SIDE,) * 2).T.reshape(-1, 2), (_TABLE_SIDE, _TABLE_SIDE)))
        table = np.hstack(self._on_ball(eyeball, eyeball.middle + cells @ np.linalg.inv(to_table)))
        grid = np.tanh(pupils @ to_table + -eyeball.middle @ to_table).reshape(1, 1, -1, 2)
        found = graph.op("GridSample", table.T.reshape(1, 3, _TABLE_SIDE, -1), grid, padding_mode="border")
        columns = graph.op("Transpose", found.reshape(3, -1))
        return columns[..., :2], columns[..., 2:3]


def _squared_distances(places: Array, anchors: np.ndarray) -> Array:
    return np.square(places).sum(axis=-1, keepdims=True) + places @ (-2 * anchors.T) + np.square(anchors).sum(axis=1)


class Regression:
    """Every candidate strength and curvature for one set of samples, judged by leaving out whole targets."""

    def __init__(
        self,
        samples: Samples,
        eyeball: Eyeball | None,
        *,
        linear_only: bool = False,
        is_remote: bool = False,
        has_slip: bool = False,
    ) -> None:
        """`has_slip` says that nothing has taken the headset's slip out of the embeddings."""
        self.samples, self.eyeball = samples, eyeball
        self._mean = samples.embeddings.mean(axis=0)
        self._spread = float(np.sqrt(np.square(samples.embeddings - self._mean).sum(axis=1).mean())) + 1e-9
        self._centred = (samples.embeddings - self._mean) / self._spread
        count = len(self._centred)
        self._strengths: list[tuple[float, ...]]  # Of the linear term and of the bends, in degrees.
        if eyeball is None:
            self._base_deg = np.zeros((count, 2)) + samples.angles_deg.mean(axis=0)
            self._place_scale = 0.4 / self._spread
            self._anchors = samples.embeddings * self._place_scale
            refitting = np.tile(np.eye(2), (count, 1)) * _FREE_DEG
            self._strengths = list(product((3, 10, 30, 100), (0,) if linear_only else (0, 3, 10, 30)))
        else:
            self._base_deg = eyeball.angles_deg(samples.embeddings[:, :2])
            self._place_scale = 1 / _BEND_WIDTH_DEG
            self._anchors = self._base_deg * self._place_scale
            refitting = eyeball.sensitivity_deg(samples.embeddings[:, :2])
            # Keypoints that follow the face move little, so only a strong linear term lets them undo slip.
            linear = (0, 1, 10) if has_slip and samples.embeddings.shape[1] > 2 else (0, 1)
            self._strengths = list(product(linear, (0.4, 1, 2.5)))

        bends = np.exp(-_squared_distances(self._anchors, self._anchors))
        same_target = samples.groups[:, None] == samples.groups
        target_noise_deg = _REMOTE_NOISE_DEG if is_remote else _TARGET_NOISE_DEG
        noise = _SAMPLE_NOISE_DEG**2 * np.eye(count) + target_noise_deg**2 * same_target
        self._kernels = [s**2 * self._centred @ self._centred.T + b**2 * bends + noise for s, b in self._strengths]
        # Leaving a target out refits the base too; to first order that is one more term of the kernel.
        self._inverses = np.linalg.inv([np.kron(k, np.eye(2)) + refitting @ refitting.T for k in self._kernels])
        self.targets, self._target_of = np.unique(samples.groups, return_inverse=True)

    def _held_out_errors_deg(self, angles_deg: np.ndarray) -> np.ndarray:
        """Return each candidate's mean error on each target when fitted without it, shape (candidates, targets)."""
        pulls = self._inverses @ (angles_deg - self._base_deg).ravel()
        errors = []
        for target in range(len(self.targets)):
            rows = np.flatnonzero(np.repeat(self._target_of == target, 2))
            misses = np.linalg.solve(self._inverses[:, rows[:, None], rows], pulls[:, rows, None])
            errors.append(np.linalg.norm(misses.reshape(len(pulls), -1, 2), axis=2).mean(axis=1))
        return np.stack(errors, axis=1)

    def _votes(self, errors_deg: np.ndarray) -> np.ndarray:
        """Few targets cannot tell close candidates apart, so all count, and the best ones most."""
        means = errors_deg.mean(axis=1) + 1e-6
        votes = (means.min() / means) ** min(len(self.targets), 40)
        return votes / votes.sum()

    def target_errors_deg(self, angles_deg: np.ndarray | None = None) -> np.ndarray:
        """Return the cross-validated error of each of `targets`, for the samples' labels or for other ones."""
        errors_deg = self._held_out_errors_deg(self.samples.angles_deg if angles_deg is None else angles_deg)
        return self._votes(errors_deg) @ errors_deg

    def expected_miss_deg(self, target: str) -> float:
        """Return how far the other targets' fit should miss this one. It is more for one that lies far out."""
        rows = np.flatnonzero(np.repeat(self.samples.groups == target, 2))
        variances = np.linalg.inv(self._inverses[:, rows[:, None], rows]).diagonal(axis1=1, axis2=2)
        return float(np.median(np.sqrt(2 * variances.mean(axis=1))))

    def mapping(self) -> Mapping:
        votes = self._votes(self._held_out_errors_deg(self.samples.angles_deg))
        duals = np.linalg.solve(self._kernels, self.samples.angles_deg - self._base_deg)
        linear_duals, bends_deg = np.einsum("c,ck,cnd->knd", votes, np.square(self._strengths), duals)
        linear = self._centred.T @ linear_duals / self._spread
        offset_deg = -self._mean @ linear + (self._base_deg[0] if self.eyeball is None else 0)
        return Mapping(self.eyeball, offset_deg, linear, self._place_scale, self._anchors, bends_deg)
