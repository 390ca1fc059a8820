"""From eye cameras' frames to readings. Nothing here remembers a frame, so workers share one reader."""

from base64 import b64decode
from collections.abc import Iterator, Mapping
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from gazeshift.sources.framing import Framing
from gazeshift.sources.recording import FrameSet
from gazeshift.sources.stream import Frame
from gazeshift.tracking.preprocessing import views_and_inputs
from gazeshift.tracking.profile import EDGE_KEY, GAZE_VALUES, Profile
from gazeshift.tracking.pupil_edge import EdgeFinder, outline
from gazeshift.tracking.validity.reading import Reading
from gazeshift.tracking.validity.view import thumbnail_of

BATCH = 16


class Shown(NamedTuple):
    number: int  # In this eye's own video.
    view: np.ndarray
    thumbnail: np.ndarray


class Row(NamedTuple):
    frame: int
    time_s: float
    shown: dict[str, Shown]


class Measured(NamedTuple):
    frame: int
    time_s: float
    readings: dict[str, Reading]
    fused: list[float]  # The graph's `GAZE_VALUES`.


class EyeReader:
    """`names` give the profile's name for each eye of a source."""

    def __init__(self, profile: Profile, framing: Framing) -> None:
        self._profile, self._framing, self._settings = profile, framing, profile.settings
        self._values_of = {eye: itemgetter(*profile.eye_columns(eye)) for eye in profile.settings.eyes}
        edge_graph = profile.metadata.get(EDGE_KEY)
        self._edge_finder = EdgeFinder(b64decode(edge_graph), profile.name) if edge_graph else None

    def measure(self, frame_sets: Iterator[FrameSet], names: Mapping[str, str], block: int) -> Iterator[Measured]:
        """Prepare a `block` of frame sets, run the graph, and so on."""
        inputs = self.new_inputs(block)
        while rows := self.rows(islice(frame_sets, block), names, inputs):
            for start in range(0, len(rows), BATCH):
                batch = slice(start, min(start + BATCH, len(rows)))
                values = self._profile.run({eye: images[batch] for eye, images in inputs.items()})
                measured = self.read(rows[batch], values)
                self.refine_pupils(rows[batch], measured)
                yield from measured

    def new_inputs(self, count: int) -> dict[str, np.ndarray]:
        width, height = self._settings.input_wh
        return {eye: np.zeros((count, height, width), np.uint8) for eye in self._settings.eyes}

    def rows(
        self, frame_sets: Iterator[FrameSet], names: Mapping[str, str], inputs: Mapping[str, np.ndarray]
    ) -> list[Row]:
        return [
            Row(frame_set.frame, frame_set.time_s, self.fill(frame_set.eyes, names, inputs, row))
            for row, frame_set in enumerate(frame_sets)
        ]

    def fill(
        self, eyes: Mapping[str, Frame], names: Mapping[str, str], inputs: Mapping[str, np.ndarray], row: int
    ) -> dict[str, Shown]:
        """Fill one row of the graph's inputs. An eye that does not show is black."""
        frames = {names[source]: frame for source, frame in eyes.items()}
        pictures, shown = views_and_inputs(frames, self._framing, self._settings.input_wh), {}
        for eye in self._settings.eyes:
            if eye in pictures:
                view, prepared = pictures[eye]
                inputs[eye][row], shown[eye] = prepared, Shown(frames[eye].number, view, thumbnail_of(prepared))
            else:
                inputs[eye][row] = 0
        return shown

    def read(self, rows: list[Row], outputs: np.ndarray) -> list[Measured]:
        """Turn the graph's values into readings."""
        settings, measured = self._settings.eyes, []
        for row, values in zip(rows, outputs.tolist(), strict=True):
            readings = {
                eye: Reading(number, row.time_s, self._values_of[eye](values), thumbnail, settings[eye])
                for eye, (number, _, thumbnail) in row.shown.items()
            }
            measured.append(Measured(row.frame, row.time_s, readings, values[: len(GAZE_VALUES)]))
        return measured

    def refine_pupils(self, rows: list[Row], measured: list[Measured]) -> None:
        """Give the readings their ellipses, which are all fitted together."""
        with_pupils, views, outlines = [], [], []
        for row, one in zip(rows, measured, strict=True):
            for eye, (_, view, _) in row.shown.items():
                reading = one.readings[eye]
                if reading.is_placed and any(reading.covariance_px):
                    with_pupils.append(reading)
                    views.append(view)
                    outlines.append(outline(*reading.pupil_px(view.shape[::-1]), *reading.covariance_px))
        if self._edge_finder:
            for reading, ellipse in zip(with_pupils, self._edge_finder.refined(views, outlines), strict=True):
                reading.ellipse = ellipse
