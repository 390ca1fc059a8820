"""Calibrate a person at a webcam: from a recording and its targets on a screen to a profile."""

from dataclasses import dataclass, replace
from os import PathLike

import numpy as np

from gazeshift.calibration.coverage import check_coverage
from gazeshift.calibration.fitting import constant_guess_deg
from gazeshift.calibration.result import Calibration, EyeReport
from gazeshift.calibration.webcam.measuring import Looks, features_of, measure
from gazeshift.calibration.webcam.regression import fit_correction, fit_offset
from gazeshift.core.screen import DESK_DISTANCE_CM, Screen
from gazeshift.errors import CalibrationError, SettingsError
from gazeshift.faces.appearance import Appearance, mirrored
from gazeshift.geometry import angles_to_plane
from gazeshift.sources.framing import Framing
from gazeshift.sources.opening import Source
from gazeshift.sources.recording import ONE_EYE
from gazeshift.sources.stream import frame_period_s
from gazeshift.tables.table import TableSource
from gazeshift.tables.target_choice import describe_targets, targets_of
from gazeshift.tables.targets import Targets
from gazeshift.tracking.model import Model
from gazeshift.tracking.profile import PERIOD_KEY
from gazeshift.tracking.webcam.geometry import camera_place_cm
from gazeshift.tracking.webcam.graph import face_profile
from gazeshift.tracking.webcam.opening import open_face
from gazeshift.tracking.webcam.reading import FaceReader
from gazeshift.tracking.webcam.settings import FaceSettings, Webcam

_MIRRORED_CORRELATION = -0.6
_PLACES_OF_A_PATH = 2  # Targets with more places than this each, on average, are moving ones.
_MOST_BIAS_DEG = 12  # Twice the published network's usual bias for a person.
_MOST_ERROR_SHARE = 0.8  # Of a constant guess's error.


@dataclass(frozen=True)
class FaceCalibration(Calibration):
    """`eyes` has one report, under "face"."""

    findings: tuple[str, ...] = ()

    def describe(self) -> str:
        report, screen = self.eyes["face"], self.profile.screen
        assert screen is not None
        error_cm = screen.known_distance_cm() * np.tan(np.radians(report.error_deg))
        error_px = error_cm * screen.size_px[0] / screen.size_cm[0]
        score = f"{report.error_deg:.2f}°, about {error_cm:.1f} cm or {error_px:.0f} px,"
        lines = [*self.findings, f"Face: cross-validated error {score} from {report.frames_used} frames"]
        if report.unseen_targets:
            lines.append(f"  Left out {len(report.unseen_targets)} of the targets, where the eyes were shut or hidden.")
        return "\n".join(lines)


def calibrate_face(
    recording: Source,
    targets: TableSource,
    screen: Screen | None,
    webcam: Webcam,
    *,
    model: str | PathLike[str] | None = None,
    framing: Framing | None = None,
    fps: float | None = None,
    between_s: tuple[float, float] | None = None,
    person: Appearance | None = None,
) -> FaceCalibration:
    """Fit a profile, and save nothing. `gazeshift.calibrate` describes the arguments, but for whom to follow."""
    framing, encoder = framing or Framing(), None if model is None else Model(model)
    opened = open_face(recording, framing, fps)
    if screen is None:
        raise SettingsError("--face takes targets in x_px and y_px. Give --screen-px and --screen-cm.")
    shown = targets_of(opened, targets, replace(screen, distance_cm=DESK_DISTANCE_CM), between_s)
    check_coverage(shown, describe_targets(targets, None))

    findings = []
    looks = measure(opened, shown, FaceReader(webcam, framing.left, person))
    if _is_mirrored(looks):
        view = replace(framing.left, mirror=not framing.left.mirror)
        mirrored_person = looks.person and mirrored(looks.person)
        framing, looks = Framing(view, view), measure(opened, shown, FaceReader(webcam, view, mirrored_person))
        findings.append("The picture is a mirror image, and the profile allows for that.")
    points_cm = _points_cm(looks.targets, screen)
    if webcam.place_cm is None and (place_cm := _other_place_cm(looks, points_cm, camera_place_cm(webcam, screen))):
        webcam = replace(webcam, place_cm=place_cm)
        place = f"{place_cm[0]:g} cm right of and {place_cm[1]:g} cm below the screen's top left corner"
        findings.append(f"The camera seems to be {place}, not on top.")

    wanted_deg = looks.poses.angles_deg(points_cm, camera_place_cm(webcam, screen))
    groups = np.unique(looks.targets.groups, return_inverse=True)[1]
    features = features_of(looks.crops, encoder)
    if len(np.unique(shown.angles_deg, axis=0)) > _PLACES_OF_A_PATH * len(np.unique(shown.groups)):
        fit = fit_offset(looks.poses, features, wanted_deg)
        findings.append("The target moves, so only an offset is fitted. Still dots correct more.")
    else:
        fit = fit_correction(looks.poses, features, wanted_deg, groups)
    error_deg = float(fit.errors_deg.mean())
    _check_follows(error_deg, constant_guess_deg(wanted_deg), opened.name)

    gaze_gain, head_gain, offset_deg = (tuple(pair.tolist()) for pair in (fit.gaze_gain, fit.head_gain, fit.offset_deg))
    face = FaceSettings(webcam, opened.sizes_wh[ONE_EYE], gaze_gain, head_gain, offset_deg, looks.person)
    seat_cm = screen.distance_cm or round(float(np.median(looks.poses.eyes_cm[:, 2])))
    profile = face_profile(face, framing, encoder, fit.weights, error_deg)
    profile = profile.with_screen(replace(screen, distance_cm=seat_cm))
    profile = profile.with_metadata(PERIOD_KEY, str(frame_period_s(opened.times_s)))
    unseen_targets = np.setdiff1d(shown.groups, looks.targets.groups).tolist()
    report = EyeReport(error_deg, len(groups), None, {}, unseen_targets)
    return FaceCalibration(profile, {"face": report}, findings=tuple(findings))


def _points_cm(targets: Targets, screen: Screen) -> np.ndarray:
    return angles_to_plane(targets.angles_deg) * DESK_DISTANCE_CM + np.divide(screen.size_cm, 2)


def _is_mirrored(looks: Looks) -> bool:
    """Many programs record a webcam as a mirror shows it. Gaze then goes left when the target goes right."""
    yaws_deg = looks.poses.gaze_deg[:, 0]
    return yaws_deg.std() > 0 and np.corrcoef(yaws_deg, looks.targets.angles_deg[:, 0])[0, 1] < _MIRRORED_CORRELATION


def _other_place_cm(looks: Looks, points_cm: np.ndarray, usual_cm: np.ndarray) -> tuple[float, float] | None:
    """Return where the camera is, if the rough gaze misses all targets by more than a person's bias explains."""
    shift_cm = np.nanmedian(points_cm - looks.poses.point_cm(looks.poses.gaze_deg, usual_cm), axis=0)
    is_far = np.abs(shift_cm) > np.median(looks.poses.eyes_cm[:, 2]) * np.tan(np.radians(_MOST_BIAS_DEG))
    return tuple((usual_cm + np.where(is_far, shift_cm, 0)).round().tolist()) if is_far.any() else None


def _check_follows(error_deg: float, guess_deg: float, name: str) -> None:
    if not error_deg < _MOST_ERROR_SHARE * guess_deg:
        raise CalibrationError(
            f"The face in {name} does not follow the targets: the error is {error_deg:.1f}°, and a constant guess has "
            f"{guess_deg:.1f}°. Check that the targets belong to this recording and count from its start, that they "
            "fill the screen, and that the eyes are well lit."
        )
