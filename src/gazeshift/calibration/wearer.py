"""Calibrate a wearer: from a recording and its targets to a profile."""

import logging
from functools import partial
from os import PathLike

import numpy as np

from gazeshift.calibration.coverage import lack_for_free_fit
from gazeshift.calibration.eye import EyeCalibration
from gazeshift.calibration.eye_model.camera_frame import stages_with_axes
from gazeshift.calibration.eye_model.few_targets import calibrate_on_few
from gazeshift.calibration.eye_model.sightings import Sighter
from gazeshift.calibration.legibility import adding_advice, training_advice
from gazeshift.calibration.measuring import Footage
from gazeshift.calibration.reading import trusted_reading
from gazeshift.calibration.reference import with_scene_targets
from gazeshift.calibration.result import Calibration, EyeReport
from gazeshift.core.screen import Screen
from gazeshift.errors import CalibrationError, SettingsError
from gazeshift.sources.framing import Framing
from gazeshift.sources.opening import Source
from gazeshift.sources.stream import frame_period_s
from gazeshift.tables.table import TableSource
from gazeshift.tables.target_choice import describe_targets, device_kind, targets_of
from gazeshift.tables.targets import OWN_GAZE, Targets
from gazeshift.tracking.axis import TARGET_DISTANCE_KEY
from gazeshift.tracking.graph import assemble_profile
from gazeshift.tracking.model import Model
from gazeshift.tracking.opening import open_for_model

log = logging.getLogger(__name__)

_MAX_FRAMES = 3000  # More add time and memory, and no accuracy.
_MAX_OWN_GAZE_TARGETS = 60
_LEAST_DISTANCE_CM = 10
_GOOD_ERROR_DEG = 1.0


def calibrate_wearer(
    recording: Source,
    targets: TableSource,
    *,
    model: str | PathLike[str] | None = None,
    calibrator: str = "default",
    framing: Framing | None = None,
    fps: float | None = None,
    screen: Screen | None = None,
    between_s: tuple[float, float] | None = None,
    distance_cm: float | None = None,
    approximate: bool = False,
) -> Calibration:
    """Fit a profile, and save nothing. `gazeshift.calibrate` describes the arguments, and `check_eye` the last."""
    if calibrator not in ("default", "ridge"):
        raise SettingsError(f"The calibrator must be default or ridge, got {calibrator!r}.")
    if distance_cm is not None and not distance_cm >= _LEAST_DISTANCE_CM:
        raise SettingsError(f"--distance-cm must be {_LEAST_DISTANCE_CM} or more, got {distance_cm:g}.")
    encoder = Model(model)
    opened, framing = open_for_model(recording, encoder, framing, fps)
    kind, device = device_kind(targets), opened.device
    labelled = targets_of(opened, targets, screen, between_s)
    if kind == OWN_GAZE:
        labelled = labelled.spread(_MAX_OWN_GAZE_TARGETS)
    lack = lack_for_free_fit(labelled, describe_targets(targets, device))
    sees_eyeball = encoder.settings.finds_pupil and not encoder.settings.is_remote
    if lack and not (sees_eyeball and encoder.settings.reads_state and calibrator == "default"):
        raise CalibrationError(lack)

    sighter, offset_s = Sighter(opened, encoder.state_reader, framing), 0.0
    notices: list[str] = []
    advise = partial(training_advice, opened, encoder, framing, labelled.frames)
    if lack:
        with adding_advice(advise):
            stages, reports, notices = calibrate_on_few(sighter, labelled)
    else:
        footage, labelled = Footage(opened, encoder, framing), labelled.thinned(_MAX_FRAMES)
        with adding_advice(advise):
            reading = trusted_reading(footage, labelled, linear_only=calibrator == "ridge", approximate=approximate)
        if sees_eyeball:
            stages = stages_with_axes(sighter, reading.eyes)
        else:
            stages = {eye: one.stages() for eye, one in reading.eyes.items()}
        reports, offset_s = {eye: _report(one, labelled) for eye, one in reading.eyes.items()}, reading.offset_s
        notices += [
            f"{footage.subject(eye)} {doubt.cause}. Its error includes {doubt.error_deg:.1f}° for that."
            for eye, one in reading.eyes.items()
            for doubt in one.doubts
        ]
    is_poor = not lack and max(report.error_deg for report in reports.values()) > _GOOD_ERROR_DEG
    if is_poor and (advice := advise()):
        notices.append(advice)
    for notice in notices:
        log.warning("%s", notice)

    profile = assemble_profile(encoder, framing, opened.sizes_wh, stages, frame_period_s=frame_period_s(opened.times_s))
    profile = profile.with_screen(screen)
    if labelled.in_scene:
        profile = with_scene_targets(profile, kind or "table")
    if distance_cm or labelled.in_scene:  # A scene camera does not say how far away its targets are.
        profile = profile.with_metadata(TARGET_DISTANCE_KEY, str(distance_cm or np.nan))
    return Calibration(profile, reports, kind == OWN_GAZE, offset_s, tuple(notices))


def _report(eye: EyeCalibration, shown: Targets) -> EyeReport:
    unseen_targets = np.setdiff1d(shown.groups, eye.targets.groups).tolist()
    return EyeReport(eye.error_deg, len(eye.fit.used), eye.fit.lag_s, eye.fit.bad_targets, unseen_targets)
