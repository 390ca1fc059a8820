"""Fit an `EyeModel` to what single frames show, to what is known of eyes, and to any targets.

The pupil's ellipse and the network's guess of the axis both say how far the eye is turned from the line to the camera,
which fixes the centre and the radius in the picture. They cannot say how much of that angle is the near camera's
parallax. The iris does, as a ruler. Each of these has errors that all frames share, which are fitted too.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from gazeshift.calibration.eye_model.sightings import USUAL_RADIUS_IRISES, Camera, Sightings
from gazeshift.geometry import to_vector, unit
from gazeshift.tracking.eye_model import EyeModel

# Ohlendorf and others (2022) put the pivots 15.3 and 12.5 mm behind the cornea, which makes the radius in yaw 1.06 iris
# diameters and the flattening 0.77. The values here lie between those and what real recordings show.
_YAW_RADIUS_IRISES, _YAW_RADIUS_SPREAD, _FLATTENING = 1.1, 0.06, 0.82
_NEARNESS = 0.29  # A camera 3 cm from the cornea.
_NETWORK_IRIS_SPREAD = 0.1
_LEAST_UP_SPREAD, _SURE_UP = np.radians(8), 0.9
_REFRACTION = 0.145  # The cornea shows the pupil as if it were turned towards the camera by about this share.
_AHEAD_SPREAD = np.radians(15)  # Of the usual gaze.
_SHAPE_NOISE, _LEAN_NOISE = 0.025, 0.15
_TARGET_NOISE = np.radians(0.5)
_INDEPENDENT_FRAMES = 12  # All frames together count as this many, since their errors are alike.
_CELL_IRISES = 0.05
_SHARP = (0.3, 0.8)  # An ellipse counts from the first of these confidences, and fully from the second.
_ROUNDS = 12
# The deviation of each parameter before anything is seen.
_SPREADS = {
    "turn": (1, 1, 1),
    "centre": (1, 1),
    "sizes": (0.15, 0.25, 0.05),  # The logarithms of radius, nearness and flattening.
    "shape_error": (0.025, 0.025, 0.08),  # Two offsets and a gain,
    "lean_error": (0.08, 0.08, 0.2),  # as here.
}
_PRIOR_SPREADS = np.concatenate(list(_SPREADS.values()))
_PARTS = np.cumsum([len(spreads) for spreads in _SPREADS.values()])[:-1]


@dataclass(frozen=True)
class Up:
    """The direction of the head's up across the line to the camera, clockwise from the view's x axis."""

    angle_rad: float
    spread_rad: float


@dataclass(frozen=True)
class Looks:
    """Looks at known targets."""

    pupils: np.ndarray  # (N, 2)
    angles_deg: np.ndarray  # (N, 2)
    weights: np.ndarray  # (N,) which add up to 1 for each target.


@dataclass(frozen=True)
class ModelFit:
    model: EyeModel
    cost: float  # The negative logarithm of its probability, up to a constant.
    rivals: list[EyeModel]  # One deviation away, in each direction in which it is uncertain.
    parameters: np.ndarray


@dataclass(frozen=True)
class Evidence:
    """What the pictures of one wearing say of one eye."""

    seen: Sightings
    pupils: np.ndarray  # Those of `seen`, with their slip undone.
    camera: Camera
    measured_irises: np.ndarray | None = None  # Where known, they replace the network's.

    @property
    def iris_diameter(self) -> float:
        return float(np.median(self._irises))

    @cached_property
    def up(self) -> Up:
        """As the network sees it. Its vector shortens with doubt."""
        x, y = self._shares @ self.seen.pose("up_x", "up_y")
        return Up(np.arctan2(y, x), _LEAST_UP_SPREAD + 2 * max(_SURE_UP - np.hypot(x, y), 0))

    @property
    def _irises(self) -> np.ndarray:
        return self.seen.iris_diameters if self.measured_irises is None else self.measured_irises

    @cached_property
    def _shares(self) -> np.ndarray:
        """A long look says little more than a short one."""
        cells = self.pupils * self.camera.scale // (_CELL_IRISES * self.seen.iris_diameter)
        _, cell, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
        shares = 1 / np.sqrt(counts[cell.ravel()])
        return shares / shares.sum()

    @cached_property
    def _middle(self) -> np.ndarray:
        return self._shares @ self.pupils

    def angles_of(self, ups: np.ndarray, model: EyeModel) -> np.ndarray:
        """Turn (N, 3) directions in the camera's frame into angles like `Up`'s."""
        x, y = _across(ups, unit(model.rays(self._middle[None]))).T
        return np.arctan2(y, x)

    def fit(
        self, up: Up, looks: Looks | None = None, *, mirrored: bool = False, like: ModelFit | None = None
    ) -> ModelFit:
        """Starting from `like`, an earlier fit, only saves time."""
        start = self._first_guess(up, mirrored)

        def residuals(parameters: np.ndarray) -> np.ndarray:
            model = self._model(start, parameters)
            up_error = (self.angles_of(model.to_camera[1:2], model) - up.angle_rad + np.pi) % (2 * np.pi) - np.pi
            ahead = model.directions(self._middle[None])[0, :2] / _AHEAD_SPREAD
            parts = [parameters, ahead, up_error / up.spread_rad, *self._picture_residuals(model, parameters)]
            if looks is not None:
                misses = unit(model.directions(looks.pupils)) - to_vector(looks.angles_deg)
                parts.append(misses * np.sqrt(looks.weights)[:, None] / _TARGET_NOISE)
            return np.concatenate([np.ravel(part) for part in parts])

        guess = np.zeros(len(_PRIOR_SPREADS))
        if like is not None:
            guess[_PARTS[0] :] = like.parameters[_PARTS[0] :]
        best, covariance = _least_squares(residuals, guess)
        rivals = [self._model(start, best + step) for step in np.linalg.cholesky(covariance).T]
        return ModelFit(self._model(start, best), float(np.square(residuals(best)).sum() / 2), rivals, best)

    def _first_guess(self, up: Up, mirrored: bool) -> EyeModel:
        scale, radius = self.camera.scale, USUAL_RADIUS_IRISES * self.iris_diameter
        centre = np.median(self.seen.centres(scale), axis=0) / scale
        ball = EyeModel(self._middle, scale, self.camera.principal, centre, radius, _NEARNESS, 1.0, np.eye(3))
        forward = unit(ball.directions(self._middle[None]))[0]
        right = unit(np.cross(forward, [np.cos(up.angle_rad), np.sin(up.angle_rad), 0]))
        to_camera = np.array([-right if mirrored else right, np.cross(right, forward), forward])
        # An axis of unknown direction cannot be the short one.
        return replace(ball, to_camera=to_camera, flattening=_FLATTENING ** np.exp(-2 * up.spread_rad**2))

    def _model(self, start: EyeModel, parameters: np.ndarray) -> EyeModel:
        turn, shift, sizes, _, _ = np.split(parameters * _PRIOR_SPREADS, _PARTS)
        radius, nearness, flattening = np.exp(sizes) * (start.radius, start.nearness, start.flattening)
        centre, to_camera = start.centre + shift * start.radius, cv2.Rodrigues(turn)[0] @ start.to_camera
        return replace(
            start, centre=centre, radius=radius, nearness=nearness, flattening=flattening, to_camera=to_camera
        )

    def _picture_residuals(self, model: EyeModel, parameters: np.ndarray) -> list[np.ndarray]:
        *_, shape_error, lean_error = np.split(parameters * _PRIOR_SPREADS, _PARTS)
        directions = unit(model.directions(self.pupils))
        axes, places = directions @ model.to_camera, model.places(directions)
        rays = unit(places)
        shapes = _seen_shapes(axes, rays) * (1 + shape_error[2]) + shape_error[:2]
        leans = _across(axes, rays) * (1 + lean_error[2]) + lean_error[:2]
        irises = self._irises / model.magnifications(places)
        iris_spread = np.hypot(_YAW_RADIUS_SPREAD, _NETWORK_IRIS_SPREAD if self.measured_irises is None else 0)
        weights = _INDEPENDENT_FRAMES * self._shares
        sharp_weights = weights * np.interp(self.seen.sharpness, _SHARP, (0, 1))
        return [
            _softened((shapes - self.seen.shapes) / _SHAPE_NOISE, sharp_weights),
            _softened((leans - self.seen.pose("axis_x", "axis_y")) / _LEAN_NOISE, weights),
            self._shares @ np.log(np.abs(irises) * _YAW_RADIUS_IRISES) / iris_spread,
        ]


def _seen_shapes(axes: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Return the shapes in the picture of round pupils that face along `axes`, and are seen along unit `rays`."""
    normals = unit(axes - _REFRACTION * rays)
    slopes = rays[:, :2] / rays[:, 2:]
    (slope_x, slope_y), (x, y) = slopes.T, (normals[:, :2] - slopes * normals[:, 2:]).T
    xx, xy, yy = 1 + slope_x**2 - x * x, slope_x * slope_y - x * y, 1 + slope_y**2 - y * y
    return np.c_[xx - yy, 2 * xy] / (xx + yy)[:, None]


def _across(directions: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Return the (N, 2) x and y of directions, for a camera that has turned to look along each unit ray."""
    along = (directions * rays).sum(axis=1, keepdims=True)
    return directions[:, :2] - rays[:, :2] * (along + directions[:, 2:]) / (1 + rays[:, 2:])


def _softened(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A frame that a lid or a glint has spoilt must not pull the fit far."""
    return errors * np.sqrt(weights[:, None] / np.sqrt(1 + np.square(errors).sum(axis=1, keepdims=True) / 2))


def _least_squares(residuals: Callable[[np.ndarray], np.ndarray], guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the best parameters and their covariance. Importing SciPy would take longer than this."""
    best, nudge = guess, 1e-5
    for _ in range(_ROUNDS):
        errors = residuals(best)
        slopes = np.stack([(residuals(best + row) - errors) / nudge for row in nudge * np.eye(len(best))])
        covariance = np.linalg.inv(slopes @ slopes.T)
        step = -covariance @ slopes @ errors
        while np.abs(step).max() > nudge and not np.square(residuals(best + step)).sum() < errors @ errors:
            step /= 2
        best = best + step
        if np.square(step @ slopes).sum() < 0.02:
            break
    return best, covariance
