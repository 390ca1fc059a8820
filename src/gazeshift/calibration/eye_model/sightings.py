"""A sample of a recording's frames, and what each shows of the eye's pose."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from itertools import islice
from math import cos, radians, sin

import numpy as np

from gazeshift.calibration.iris_size import with_iris_corrected
from gazeshift.geometry import aspect_scale, pixels_per_unit, to_pixels
from gazeshift.sources.framing import Framing, View, resized
from gazeshift.sources.recording import Recording
from gazeshift.sources.stream import is_blank
from gazeshift.tracking.model import COVARIANCE, POSE, STATE, Model, state_column
from gazeshift.tracking.pupil_edge import Ellipse, outline, refined
from gazeshift.tracking.slip import HEIGHT, WIDTH, detail
from gazeshift.tracking.validity.pupil import shows_pupil

USUAL_RADIUS_IRISES = 0.76  # How large `EyeModel.radius` appears.
_FEWEST_FRAMES, _ENOUGH_FRAMES, _MOST_FRAMES = 64, 160, 1200
_FRAMES_PER_SAMPLE, _FRAMES_PER_EXTRA_SAMPLE = 16, 400
_LEAST_DECODED_FRAMES, _DECODED_SHARE = 2000, 0.1
_BATCH = 32


@dataclass(frozen=True)
class Camera:
    """How one eye's view relates to its camera."""

    view: View
    frame_wh: tuple[int, int]

    @property
    def aspect(self) -> float:
        width, height = self.view.size_wh(self.frame_wh)
        return width / height

    @property
    def scale(self) -> np.ndarray:
        return aspect_scale(self.aspect)

    @property
    def principal(self) -> np.ndarray:
        """The middle of the whole frame, as an image point of the view."""
        x, y, width, height = self.view.crop or (0, 0, *self.frame_wh)
        offset_px = np.divide(self.frame_wh, 2) - (x + width / 2, y + height / 2)
        turn = radians(self.view.rotate_deg)
        turned_px = offset_px @ [[cos(turn), sin(turn)], [-sin(turn), cos(turn)]] * (-1 if self.view.mirror else 1, 1)
        return 2 * turned_px / self.view.size_wh(self.frame_wh)


@dataclass(frozen=True)
class Sightings:
    """One row for each sampled frame that shows the pupil, in order of time."""

    frames: np.ndarray
    images: np.ndarray  # Prepared for the model that read them.
    pupils: np.ndarray
    states: np.ndarray
    poses: np.ndarray
    shapes: np.ndarray  # (N, 2) of the pupil's ellipse: xx - yy and 2 xy of its covariance, over xx + yy.
    sharpness: np.ndarray  # That ellipse's confidence.

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: np.ndarray | slice) -> "Sightings":
        return Sightings(*(getattr(self, column.name)[rows] for column in fields(self)))

    def within(self, span: range) -> "Sightings":
        return self[(self.frames >= span.start) & (self.frames < span.stop)]

    def pose(self, *names: str) -> np.ndarray:
        return self.poses[:, [POSE.index(name) for name in names]]

    @property
    def iris_diameters(self) -> np.ndarray:
        return self.states[:, STATE.index("iris_diameter")]

    @property
    def iris_diameter(self) -> float:
        return float(np.median(self.iris_diameters))

    def centres(self, scale: np.ndarray) -> np.ndarray:
        """Return where each frame by itself puts the eye's centre, in even units. It is off by a tenth of an iris."""
        return self.pupils * scale - USUAL_RADIUS_IRISES * self.iris_diameters[:, None] * self.pose("axis_x", "axis_y")

    def details(self) -> np.ndarray:
        """Return the pictures as the slip estimator sees them."""
        return detail(np.array([[resized(image, (WIDTH, HEIGHT))] for image in self.images], np.float32))[:, 0]

    def usual_step(self, scale: np.ndarray) -> float:
        """Return how far that centre moves from one frame to the next, in iris diameters."""
        steps = np.linalg.norm(np.diff(self.centres(scale), axis=0), axis=1)
        return float(np.median(steps)) / self.iris_diameter if len(steps) else 0.0


def sample_frames(recording: Recording, span: range) -> np.ndarray:
    """Choose frames throughout a span. Where seeking is dear, they come in bursts, to keep decoding a small cost."""
    length = len(span)
    count = np.clip(length // _FRAMES_PER_SAMPLE, _FEWEST_FRAMES, _ENOUGH_FRAMES) + length // _FRAMES_PER_EXTRA_SAMPLE
    count = min(count, _MOST_FRAMES, length)
    budget = max(_LEAST_DECODED_FRAMES, _DECODED_SHARE * length)
    seek_frames = max(stream.facts.seek_frames for stream in recording.streams.values())
    if min(length, count * seek_frames / 2) <= budget:
        return np.linspace(span.start, span.stop - 1, count).astype(int)
    bursts = max(int(budget // seek_frames), 1)
    reach = budget / bursts / 2
    starts = np.linspace(span.start, span.stop - 1 - reach, bursts)
    return np.unique((starts[:, None] + np.linspace(0, reach, -(-count // bursts))).astype(int))


class Sighter:
    """Reads chosen frames of one recording with a model that knows pupils."""

    def __init__(self, recording: Recording, reader: Model, framing: Framing) -> None:
        self.recording, self.reader = recording, reader
        self.cameras: Mapping[str, Camera] = {
            eye: Camera(framing.view(eye), size_wh) for eye, size_wh in recording.sizes_wh.items()
        }

    def sight(self, frames: np.ndarray) -> dict[str, Sightings]:
        """Return what each eye shows in these rising frame numbers."""
        black = {eye: np.zeros(one.view.size_wh(one.frame_wh)[::-1], np.uint8) for eye, one in self.cameras.items()}
        batches: dict[str, list[list[np.ndarray]]] = {eye: [] for eye in self.cameras}
        # A reader that is not run to its end leaves it to tracking to report damaged frames.
        frame_sets = islice(self.recording.frame_sets(frames), len(frames))
        while batch := list(islice(frame_sets, _BATCH)):
            for eye, camera in self.cameras.items():
                images = [one.eyes[eye].image if eye in one.eyes else None for one in batch]
                views = [black[eye] if image is None else camera.view.apply(image) for image in images]
                batches[eye].append(self._read(camera, np.array([one.frame for one in batch]), views))
        return {eye: self._joined(rows, self.cameras[eye]) for eye, rows in batches.items()}

    def _joined(self, batches: list[list[np.ndarray]], camera: Camera) -> Sightings:
        seen = Sightings(*map(np.concatenate, zip(*batches, strict=True)))
        return replace(
            seen, states=with_iris_corrected(self.reader, seen.images, seen.pupils, seen.states, camera.aspect)
        )

    def _read(self, camera: Camera, frames: np.ndarray, views: list[np.ndarray]) -> list[np.ndarray]:
        images = np.stack([resized(view, self.reader.settings.input_wh) for view in views])
        points, states, poses = self.reader.encode_with_poses(images, camera.aspect)
        size_wh = camera.view.size_wh(camera.frame_wh)
        iris_radii_px = state_column(states, "iris_diameter") * pixels_per_unit(size_wh) / 2
        starts = np.c_[to_pixels(points[:, :2], size_wh), state_column(states, *COVARIANCE) * iris_radii_px**2]
        ellipses = refined(views, [outline(*start) for start in starts.tolist()])
        shapes, sharpness = np.array([_shape(one) for one in ellipses]), np.array([one.confidence for one in ellipses])
        usable = shows_pupil(states)[:, 0] & ~np.array([is_blank(image) for image in images])
        return [column[usable] for column in (frames, images, points[:, :2], states, poses, shapes, sharpness)]


def _shape(ellipse: Ellipse) -> tuple[float, float]:
    flatness = (ellipse.major_px**2 - ellipse.minor_px**2) / (ellipse.major_px**2 + ellipse.minor_px**2)
    return flatness * cos(radians(2 * ellipse.angle_deg)), flatness * sin(radians(2 * ellipse.angle_deg))
