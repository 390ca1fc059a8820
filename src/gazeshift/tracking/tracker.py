"""The streaming tracker that files, cameras and the Python API all run."""

import logging
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from os import PathLike

import cv2
import numpy as np

from gazeshift.errors import ModelError, RecordingError
from gazeshift.samples import EyeSample, Sample
from gazeshift.sources.framing import prepare, to_grey
from gazeshift.sources.opening import Source, open_recording
from gazeshift.sources.recording import ONE_EYE, OTHER_EYE, Moment, Recording, describe_eyes, split_side_by_side
from gazeshift.sources.stream import Frame
from gazeshift.storage.model import OPEN_AGAIN
from gazeshift.storage.profile import EYE_VALUES, GAZE_VALUES, Profile
from gazeshift.tracking.recentring import recentred

log = logging.getLogger(__name__)

BLINK_BELOW = 0.35
_BLANK_LEVELS = 5
_SETTLING_S = 0.2
_SETTLED_OPENNESS = 0.9
_NO_GAZE = (None, None, False, 0.0)
_BATCH = 24
_MISFIT_MATCH = 0.55  # Of the match at calibration.
_MISFIT_FRAMES = 20
_RECENTRE_S = 1.0


class Tracker:
    """Turns eye frames into gaze. Use each tracker from one thread."""

    def __init__(self, profile: Profile, *, swap: bool = False) -> None:
        """`swap` says that the eyes' sources have been exchanged since calibration."""
        self.profile = profile
        settings = profile.settings
        self.framing = replace(settings.framing, swap=settings.framing.swap != swap)
        self._views_wh = {eye: self.framing.view(eye).size_wh(one.frame_wh) for eye, one in settings.eyes.items()}
        self.eyes = tuple(settings.eyes)
        self._frames_seen = 0
        self._started_s: float | None = None
        self._forget()

    @classmethod
    def load(cls, profile: str | PathLike[str], *, swap: bool = False) -> "Tracker":
        return cls(Profile.load(profile), swap=swap)

    def _forget(self) -> None:
        self._blinking = dict.fromkeys(self._views_wh, False)
        self._settling_until_s = dict.fromkeys(self._views_wh, -np.inf)
        self._misfits = dict.fromkeys(self._views_wh, 0.0)

    def update(
        self,
        image: np.ndarray | None = None,
        *,
        left: np.ndarray | None = None,
        right: np.ndarray | None = None,
        time_s: float | None = None,
    ) -> Sample:
        """Track one frame, grey or BGR: `image` for one eye or two side by side, or else `left` and `right`.

        Without `time_s`, time counts from the first call.
        """
        images: Mapping[str, np.ndarray | None] = {"left": left, "right": right}
        if image is not None:
            images = split_side_by_side(image) if self.framing.side_by_side else {ONE_EYE: image}
        frames = {
            OTHER_EYE.get(eye, eye) if self.framing.swap else eye: Frame(self._frames_seen, to_grey(one))
            for eye, one in images.items()
            if one is not None
        }
        if time_s is None:
            self._started_s = self._started_s or time.monotonic()
            time_s = time.monotonic() - self._started_s
        names = self._match({eye: f.image.shape[::-1] for eye, f in frames.items()}, "The frame")  # type: ignore
        moment = self._prepared(Moment(self._frames_seen, time_s, frames), names)
        self._frames_seen += 1
        return self._sample(moment, self.profile.run(self._inputs([moment]))[0].tolist())

    def open(self, recording: Source | Recording, fps: float | None = None) -> Recording:
        """Open a recording as this profile frames it, and refuse one that it does not fit."""
        opened = recording if isinstance(recording, Recording) else open_recording(recording, self.framing, fps)
        self.names(opened)
        return opened

    def names(self, recording: Recording) -> dict[str, str]:
        """Return the name that samples give to each of a recording's eyes."""
        return self._match(recording.sizes_wh, recording.name)

    def track(self, recording: Source | Recording, fps: float | None = None) -> Iterator[Sample]:
        """Yield a sample for every frame. Memory stays flat, and the network runs while the next frames decode."""
        moments = self._prepared_moments(self.open(recording, fps))
        self._forget()
        return self._batched(moments)

    def recentre(self, recording: Source | Recording, fps: float | None = None, start_s: float = 0) -> None:
        """Correct the profile from one second of looking straight ahead. If that fails, it stays as it was."""
        opened = self.open(recording, fps)
        frames = np.flatnonzero((opened.times_s >= start_s) & (opened.times_s < start_s + _RECENTRE_S))
        if not len(frames):
            raise RecordingError(f"{opened.name} has no frames at {start_s:g} s.")
        moments = list(self._prepared_moments(opened, frames))
        present = {eye for moment in moments for eye in moment.eyes}
        self.profile = recentred(self.profile, self._inputs(moments), present)
        self._forget()

    def _batched(self, moments: Iterator[Moment]) -> Iterator[Sample]:
        pending: deque[tuple[list[Moment], Future[np.ndarray]]] = deque()
        with ThreadPoolExecutor(2) as pool:
            while (batch := list(islice(moments, _BATCH))) or pending:
                if batch:
                    pending.append((batch, pool.submit(self.profile.run, self._inputs(batch))))
                if len(pending) > 2 or not batch:
                    done, values = pending.popleft()
                    yield from map(self._sample, done, values.result().tolist())

    def _match(self, sizes_wh: Mapping[str, tuple[int, ...]], subject: str) -> dict[str, str]:
        """Return the profile's name for each eye of a source. A lone eye of unknown side fits a lone eye."""
        known, names = self.profile.settings.eyes, {}
        for eye, size_wh in sizes_wh.items():
            is_lone = len(known) == len(sizes_wh) == 1 and (eye == ONE_EYE or ONE_EYE in known)
            names[eye] = next(iter(known)) if is_lone else eye
            if names[eye] not in known:
                raise ModelError(
                    f"{self.profile.name} is for {describe_eyes(known)}, but {subject} has {describe_eyes(sizes_wh)}. "
                    "Calibrate on a recording of the same kind."
                )
            if size_wh != (wanted := known[names[eye]].frame_wh):
                raise ModelError(
                    f"{self.profile.name} is for frames of {wanted[0]}x{wanted[1]}, but {subject} has "
                    f"{size_wh[0]}x{size_wh[1]}. Calibrate again with this camera."
                )
        return names

    def _prepared_moments(self, recording: Recording, frames: np.ndarray | None = None) -> Iterator[Moment]:
        names = self.names(recording)
        return (self._prepared(moment, names) for moment in recording.moments(frames))

    def _prepared(self, moment: Moment, names: Mapping[str, str]) -> Moment:
        input_wh = self.profile.settings.input_wh
        eyes = {}
        for eye, (number, image) in moment.eyes.items():
            if image is not None:
                prepared = prepare(image, self.framing.view(names[eye]), input_wh)
                darkest, brightest, _, _ = cv2.minMaxLoc(prepared)
                if brightest - darkest > _BLANK_LEVELS:  # A camera's dropout is no blink.
                    eyes[names[eye]] = Frame(number, prepared)
        return Moment(moment.frame, moment.time_s, eyes)

    def _inputs(self, moments: Sequence[Moment]) -> dict[str, np.ndarray]:
        blank = self.profile.blank
        return {
            eye: np.array([m.eyes[eye].image if eye in m.eyes else blank for m in moments]) for eye in self._views_wh
        }

    def _sample(self, moment: Moment, values: list[float]) -> Sample:
        eyes = {}
        for place, eye in enumerate(self._views_wh):
            if eye in moment.eyes:
                start = len(GAZE_VALUES) + place * len(EYE_VALUES)
                eyes[eye] = self._eye_sample(eye, moment, values[start : start + len(EYE_VALUES)])
        gaze = _gaze(*values[: len(GAZE_VALUES)])
        if len(usable := [one for one in eyes.values() if one.valid]) < 2:  # The graph does not know of settling.
            gaze = usable[0][1:5] if usable else _NO_GAZE
        return Sample(moment.frame, moment.time_s, *gaze, eyes)

    def _eye_sample(self, eye: str, moment: Moment, values: list[float]) -> EyeSample:
        yaw_deg, pitch_deg, valid, confidence, openness, diameter_px, pupil_seen, x, y, match = values
        self._blinking[eye] = openness < (OPEN_AGAIN if self._blinking[eye] else BLINK_BELOW)
        # A rising lid drags the estimate by a few degrees until it is nearly up.
        if self._blinking[eye]:
            self._settling_until_s[eye] = moment.time_s + _SETTLING_S
        elif openness < _SETTLED_OPENNESS and 0 < self._settling_until_s[eye] - moment.time_s <= _SETTLING_S:
            valid = 0
        else:
            self._settling_until_s[eye] = -np.inf
        if valid:
            self._watch_fit(eye, match)
        width, height = self._views_wh[eye]
        pupil = (
            (diameter_px or None, ((x + 1) * width - 1) / 2, ((y + 1) * height - 1) / 2) if pupil_seen else (None,) * 3
        )
        gaze = _gaze(yaw_deg, pitch_deg, valid, confidence)
        return EyeSample(moment.eyes[eye].number, *gaze, openness, self._blinking[eye], *pupil)

    def _watch_fit(self, eye: str, match: float) -> None:
        fits = match > _MISFIT_MATCH * self.profile.settings.eyes[eye].usual_match
        self._misfits[eye] = max(self._misfits[eye] + (-1 if fits else 1), 0)
        if self._misfits[eye] == _MISFIT_FRAMES:
            self._misfits[eye] = np.inf  # Warn once.
            log.warning(
                "%s does not fit the %s that it sees, so gaze may be far off. "
                "If the headset was put on again, recentre. "
                "If the cameras were exchanged, use --swap. For another wearer, calibrate again.",
                self.profile.name,
                eye if eye == ONE_EYE else f"{eye} eye",
            )


def _gaze(
    yaw_deg: float, pitch_deg: float, valid: float, confidence: float
) -> tuple[float | None, float | None, bool, float]:
    return (yaw_deg, pitch_deg, True, confidence) if valid else _NO_GAZE
