"""Measure the eyes in a recording's frames: decode, encode and undo slip. No target's place is known here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gazeshift.calibration.iris_size import with_iris_corrected
from gazeshift.calibration.quantise import Quantised
from gazeshift.calibration.result import subject_of
from gazeshift.calibration.slip_fit import Layout, fit_slip_estimator
from gazeshift.errors import CalibrationError
from gazeshift.geometry import aspect_scale
from gazeshift.sources.framing import Framing, View, resized
from gazeshift.sources.recording import Recording
from gazeshift.tracking.model import Model, state_column
from gazeshift.tracking.preprocessing import prepare_eyes
from gazeshift.tracking.slip import SlipEstimator, undo_slip
from gazeshift.tracking.validity.pupil import BLINK_BELOW, shows_pupil

_MIN_OPEN_CROPS = 0.9


@dataclass(frozen=True)
class EyeMeter:
    """What turns one eye's prepared images into numbers."""

    model: Model
    reader: Model  # The model's `state_reader`, as tracking runs it.
    aspect: float
    slip_estimator: SlipEstimator | None = None
    tells_blinks: bool = True


@dataclass(frozen=True)
class Measurements:
    """One row for each frame that shows a usable eye."""

    meter: EyeMeter
    frames: np.ndarray
    embeddings: np.ndarray  # Keypoints have their slip undone, as the pupils have.
    pupils: np.ndarray
    states: np.ndarray
    matches: np.ndarray
    aligned: "Callable[[], Measurements] | None" = None  # Measures again, for a headset that slipped meanwhile.

    def __getitem__(self, rows: np.ndarray) -> "Measurements":
        columns = (self.frames, self.embeddings, self.pupils, self.states, self.matches)
        return Measurements(self.meter, *(column[rows] for column in columns))

    @property
    def iris_diameter(self) -> float:
        return float(np.median(state_column(self.states, "iris_diameter")))


class Footage:
    """A recording as one model sees it."""

    def __init__(self, recording: Recording, model: Model, framing: Framing) -> None:
        self.name, self.times_s = recording.name, recording.times_s
        self._recording, self._model, self._framing = recording, model, framing

    def subject(self, eye: str) -> str:
        return subject_of(self._recording, eye)

    def measure(self, frames: np.ndarray) -> dict[str, Measurements]:
        """Fit a meter for each eye to these frames, and measure them with it."""
        shown = self._prepared_images(frames)
        for eye in self._recording.sizes_wh:
            if eye not in shown:
                raise CalibrationError(f"{self.subject(eye)} has no readable frame at any target.")
        measured = {}
        for eye, (numbers, images) in shown.items():
            other_eye = next((others for name, (_, others) in shown.items() if name != eye), None)
            view, aspect = self._framing.view(eye), self._recording.aspect(eye)
            measured[eye] = _fit_and_measure(self._model, view, aspect, numbers, images, other_eye)
        return measured

    def measure_with(self, meters: Mapping[str, EyeMeter], frames: np.ndarray) -> dict[str, Measurements]:
        """Measure further frames. An eye that has none of them is left out."""
        measured = {}
        for eye, (numbers, images) in self._prepared_images(frames).items():
            meter = meters[eye]
            reader_images = _reader_images(meter.model, images)
            encoded = _encode(meter, numbers, images, reader_images)
            usable = _shows_eye(meter, encoded.states)
            measured[eye] = _without_slip(encoded, reader_images, meter.slip_estimator)[usable]
        return measured

    def _prepared_images(self, frames: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Return each eye's readable frames, as their numbers and (N, H, W) images."""
        images: dict[str, dict[int, np.ndarray]] = {eye: {} for eye in self._recording.sizes_wh}
        for frame_set in self._recording.frame_sets(frames):
            for eye, image in prepare_eyes(frame_set.eyes, self._framing, self._model.settings.input_wh).items():
                images[eye][frame_set.frame] = image
        return {eye: (np.array(list(found)), np.stack(list(found.values()))) for eye, found in images.items() if found}


def _fit_and_measure(
    model: Model, view: View, aspect: float, frames: np.ndarray, images: np.ndarray, other_eye: np.ndarray | None
) -> Measurements:
    reader_images = _reader_images(model, images)
    meter = EyeMeter(model, Quantised(model.state_reader, reader_images, aspect), aspect)
    encoded = _encode(meter, frames, images, reader_images)
    if model.settings.is_remote and _shows_eye(meter, encoded.states).mean() < _MIN_OPEN_CROPS:
        return replace(encoded, meter=replace(meter, tells_blinks=False))
    usable = _shows_eye(meter, encoded.states)
    encoded, reader_images = encoded[usable], reader_images[usable]
    if model.settings.is_remote or not usable.any():
        return encoded
    states = with_iris_corrected(model.state_reader, reader_images, encoded.pupils, encoded.states, aspect)
    encoded = replace(encoded, states=states)
    layout = Layout(aspect_scale(aspect), encoded.pupils.mean(axis=0), encoded.iris_diameter, view.coverage(aspect))
    if other_eye is not None:
        layout = replace(layout, other_eye=_reader_images(model, other_eye))

    def measure(*, slipping: bool) -> Measurements:
        return _without_slip(encoded, reader_images, fit_slip_estimator(reader_images, layout, slipping=slipping))

    aligned = partial(measure, slipping=True) if model.settings.has_keypoints else None
    return replace(measure(slipping=False), aligned=aligned)


def _reader_images(model: Model, images: np.ndarray) -> np.ndarray:
    return np.stack([resized(image, model.state_reader.settings.input_wh) for image in images])


def _encode(meter: EyeMeter, frames: np.ndarray, images: np.ndarray, reader_images: np.ndarray) -> Measurements:
    points, states = meter.reader.encode(reader_images, meter.aspect)
    embeddings = points if meter.model.settings.reads_state else meter.model.encode(images, meter.aspect)[0]
    return Measurements(meter, frames, embeddings, points[:, :2], states, np.ones(len(frames)))


def _shows_eye(meter: EyeMeter, states: np.ndarray) -> np.ndarray:
    if not meter.model.settings.is_remote:
        return shows_pupil(states)[:, 0]
    # The reader knows infrared close-ups. In a crop it often misses the pupil, and in some it misses the lids too.
    return (state_column(states, "openness")[:, 0] > BLINK_BELOW) | (not meter.tells_blinks)


def _without_slip(encoded: Measurements, reader_images: np.ndarray, estimator: SlipEstimator | None) -> Measurements:
    if estimator is None:
        return encoded
    poses, matches = estimator.measure_images(reader_images)
    embeddings = encoded.embeddings
    if encoded.meter.model.settings.has_keypoints:
        embeddings = undo_slip(embeddings, poses, embeddings.shape[1] // 2)
    meter = replace(encoded.meter, slip_estimator=estimator)
    return Measurements(meter, encoded.frames, embeddings, undo_slip(encoded.pupils, poses, 1), encoded.states, matches)
