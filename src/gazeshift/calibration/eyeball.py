"""Gaze from the pupil's position, by geometry: the pupil rides on a ball that the camera sees from some side."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from gazeshift.geometry import to_angles, to_vector
from gazeshift.storage.graph_builder import Array

# A near camera and the cornea's refraction both make the ball look more curved than it is.
_CURVATURE = 1.35
_NOISE_DEG = 0.7
# Rotation vector, the ball's centre (in radii from the usual pupil), log radius, two shears, log curvature.
PRIOR_SIGMAS = np.array([3, 3, 3, 0.5, 0.5, 1, 0.07, 0.07, 0.1])


@dataclass(frozen=True)
class Eyeball:
    middle: np.ndarray  # (2,) the usual pupil position.
    to_radii: np.ndarray  # (2, 2) from image points to rough radii, undoing a mirror.
    parameters: np.ndarray  # In the order of `PRIOR_SIGMAS`.

    def directions(self, pupils: Array) -> Array:
        """Turn (N, 2) image points into (N, 3) gaze vectors of about unit length."""
        turn, centre, (log_radius, stretch, shear, log_curvature) = np.split(self.parameters, [3, 5])
        shape = np.array([[1 + stretch, shear], [shear, 1 - stretch]]) * np.exp(-log_radius)
        across = pupils @ (self.to_radii @ shape) - (self.middle @ self.to_radii + centre) @ shape
        curvature = _CURVATURE * np.exp(log_curvature)
        inside = 1 - curvature * np.square(across).sum(axis=-1, keepdims=True)
        height = np.sqrt(0.5 * (inside + np.sqrt(np.square(inside) + 0.01)))  # Stays smooth past the ball's rim.
        on_ball = np.concatenate([across, height / curvature + (1 - 1 / curvature)], axis=-1)
        return on_ball @ Rotation.from_rotvec(turn).as_matrix().T

    def angles_deg(self, pupils: Array) -> Array:
        return to_angles(self.directions(pupils))

    def with_parameters(self, parameters: np.ndarray) -> "Eyeball":
        return Eyeball(self.middle, self.to_radii, parameters)

    def sensitivity_deg(self, pupils: np.ndarray) -> np.ndarray:
        """Return how the (2N,) flattened angles move with one prior deviation of each parameter, shape (2N, 9)."""
        step = 1e-5
        nudged = [self.with_parameters(self.parameters + step * row) for row in np.diag(PRIOR_SIGMAS)]
        return np.stack([(e.angles_deg(pupils) - self.angles_deg(pupils)).ravel() / step for e in nudged], axis=1)


def fit_eyeball(pupils: np.ndarray, angles_deg: np.ndarray, scale: np.ndarray, start: Eyeball | None = None) -> Eyeball:
    """Fit to (N, 2) image points and their gaze. `scale` is the image's `even_scale`."""
    wanted = to_vector(angles_deg)
    starts = [start] if start else _first_guesses(pupils, wanted, scale)
    weight = min(1, 4 / np.sqrt(len(pupils))) / np.radians(_NOISE_DEG)  # Many close samples share their errors.

    def residuals(parameters: np.ndarray) -> np.ndarray:
        found = starts[0].with_parameters(parameters).directions(pupils)
        misses = (found / np.linalg.norm(found, axis=1, keepdims=True) - wanted) * weight
        # A target that the wearer missed must not bend the ball towards itself.
        softened = misses / (1 + np.square(misses).sum(axis=1, keepdims=True) / 4) ** 0.25
        return np.r_[softened.ravel(), parameters[3:] / PRIOR_SIGMAS[3:]]

    fits = [least_squares(residuals, guess.parameters, method="lm", ftol=1e-5, max_nfev=400) for guess in starts]
    return starts[0].with_parameters(min(fits, key=lambda fit: fit.cost).x)


def _first_guesses(pupils: np.ndarray, wanted: np.ndarray, scale: np.ndarray) -> list[Eyeball]:
    """The pupil's travel is shortest along the line to the camera, which leaves two sides that it can be on."""
    middle = pupils.mean(axis=0)
    ahead = Rotation.align_vectors([0, 0, 1], wanted.mean(axis=0))[0].apply(wanted)[:, :2]
    linear = np.linalg.lstsq(ahead - ahead.mean(axis=0), (pupils - middle) * scale)[0]
    _, reach, axes = np.linalg.svd(linear)
    mirror = np.array([1, 1 if np.linalg.det(linear) > 0 else -1])
    guesses = []
    for side in (-0.4, 0.4):
        parameters = np.r_[0, 0, 0, side * axes[1] * mirror, 0, 0, 0, 0]
        ball = Eyeball(middle, np.diag(scale * mirror) / (1.1 * reach[0] + 1e-6), parameters)
        parameters[:3] = Rotation.align_vectors(wanted, ball.directions(pupils))[0].as_rotvec()
        guesses.append(ball)
    return guesses
