"""Fit a profile to a wearer, or correct one."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from gazeshift.api.inputs import open_for_model
from gazeshift.api.provenance import with_scene_targets
from gazeshift.api.targets import describe_targets, device_kind, targets_of
from gazeshift.calibration.assembly import assemble_profile
from gazeshift.calibration.eye import EyeCalibration, calibrate_eye
from gazeshift.calibration.fitting import check_coverage
from gazeshift.errors import CalibrationError, SettingsError
from gazeshift.sources.framing import Framing, prepare
from gazeshift.sources.opening import Source
from gazeshift.sources.screen import Screen
from gazeshift.sources.table import TableSource
from gazeshift.sources.targets import OWN_GAZE
from gazeshift.storage.atomic import check_output
from gazeshift.storage.model import Model
from gazeshift.storage.profile import SIGNATURE, Profile
from gazeshift.tracking.tracker import Tracker

_MAX_FRAMES = 3000  # More add time and memory, and no accuracy.
_MAX_OWN_GAZE_TARGETS = 60


@dataclass(frozen=True)
class EyeReport:
    error_deg: float  # Cross-validated, by leaving out one target at a time.
    frames_used: int
    lag_s: float | None  # How far the eye's video trails a moving target; None if too few targets move.
    bad_targets: dict[str, float]  # Left out because the wearer looked this many degrees elsewhere.
    unseen_targets: list[str]  # Left out because the pupil was hidden.


@dataclass(frozen=True)
class Calibration:
    profile: Profile
    eyes: dict[str, EyeReport]
    is_agreement: bool = False  # The errors are distances from another tracker's estimate, not from true targets.

    @property
    def error_deg(self) -> float:
        """The mean of the eyes' cross-validated errors."""
        return float(np.mean([eye.error_deg for eye in self.eyes.values()]))


def calibrate(
    recording: Source,
    targets: TableSource,
    out: str | PathLike[str] | None = None,
    *,
    model: str | PathLike[str] | None = None,
    calibrator: str = "default",
    framing: Framing | None = None,
    fps: float | None = None,
    screen: Screen | None = None,
    between_s: tuple[float, float] | None = None,
) -> Calibration:
    """Fit a profile and, if `out` is given, save it. With no `model`, the built-in one is used.

    `calibrator` is "default", or "ridge" for the paper's linear regression. `targets` is a table, in the pixels of
    `screen` if that is given, or a device's own: "markers", "validation" or "neon". Only those `between_s` are used.
    """
    if calibrator not in ("default", "ridge"):
        raise SettingsError(f"The calibrator must be default or ridge, got {calibrator!r}.")
    encoder = Model(model)
    opened, framing = open_for_model(recording, encoder, framing, fps)
    kind, device = device_kind(targets), opened.device
    labelled = targets_of(opened, targets, screen, between_s)
    if kind == OWN_GAZE:
        labelled = labelled.spread(_MAX_OWN_GAZE_TARGETS)
    check_coverage(labelled, describe_targets(targets, device))
    if out is not None:
        check_output(Path(out), "profile", SIGNATURE, [recording, targets])

    labelled = labelled.thinned(_MAX_FRAMES)
    images: dict[str, dict[int, np.ndarray]] = {eye: {} for eye in opened.sizes_wh}
    for row, moment in enumerate(opened.moments(labelled.frames)):
        for eye, (_, image) in moment.eyes.items():
            if image is not None:
                images[eye][row] = prepare(image, framing.view(eye), encoder.settings.input_wh)

    fits: dict[str, EyeCalibration] = {}
    for eye, by_row in images.items():
        subject = f"The {eye} eye of {opened.name}" if len(images) > 1 else opened.name
        if not by_row:
            raise CalibrationError(f"{subject} has no readable frame at any target.")
        frames, aspect = np.stack(list(by_row.values())), opened.aspect(eye)
        rows = labelled[np.array(list(by_row))]
        fits[eye] = calibrate_eye(
            encoder, frames, framing.view(eye), aspect, rows, subject, linear_only=calibrator == "ridge"
        )

    profile = assemble_profile(encoder, framing, opened.sizes_wh, fits)
    if labelled.in_scene:
        profile = with_scene_targets(profile, kind or "table")
    if out is not None:
        profile.save(out)
    reports = {
        eye: EyeReport(one.fit.error_deg, len(one.fit.used), one.fit.lag_s, one.fit.bad_targets, one.unseen_targets)
        for eye, one in fits.items()
    }
    return Calibration(profile, reports, kind == OWN_GAZE)


def recentre(
    recording: Source,
    profile: str | PathLike[str],
    out: str | PathLike[str],
    *,
    start_s: float = 0,
    fps: float | None = None,
) -> Profile:
    """Correct `profile` from the second of `recording` that begins at `start_s`, in which the wearer looks ahead."""
    tracker = Tracker.load(profile)
    check_output(Path(out), "profile", SIGNATURE, [recording])
    tracker.recentre(recording, fps, start_s)
    tracker.profile.save(out)
    return tracker.profile
