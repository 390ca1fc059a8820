"""Fit a profile to a wearer, or correct one."""

from os import PathLike
from pathlib import Path
from typing import Any

from gazeshift.calibration.result import Calibration
from gazeshift.calibration.wearer import calibrate_wearer
from gazeshift.calibration.webcam.person import calibrate_face
from gazeshift.core.atomic import check_output
from gazeshift.core.screen import Screen
from gazeshift.core.suffixes import check_suffix
from gazeshift.errors import SettingsError
from gazeshift.sources.framing import Framing
from gazeshift.sources.opening import Source
from gazeshift.tables.table import TableSource
from gazeshift.tables.timestamps import TimestampSource, with_timestamps
from gazeshift.tracking.profile import SIGNATURE, Profile
from gazeshift.tracking.tracker import Tracker
from gazeshift.tracking.webcam.opening import naming_a_face
from gazeshift.tracking.webcam.settings import Webcam, webcam_of


def calibrate(
    recording: Source,
    targets: TableSource,
    out: str | PathLike[str] | None = None,
    *,
    model: str | PathLike[str] | None = None,
    calibrator: str = "default",
    framing: Framing | None = None,
    fps: float | None = None,
    timestamps: TimestampSource | None = None,
    screen: Screen | None = None,
    between_s: tuple[float, float] | None = None,
    distance_cm: float | None = None,
    face: bool | Webcam = False,
) -> Calibration:
    """Fit a profile to a wearer who looked at known targets.

    For eye cameras, an offset of up to 10 s between the table and the video is found and corrected. With under five
    targets, or targets on a line, the eye's shape comes from the recording, in which it must also look around. The
    error is then expected and not measured, and no offset is found.

    Args:
        recording: A video, a folder of images, an array of frames, a pair of those, or a device's folder.
        targets: A target table, or a device's own targets: "markers", "player", "validation" or "neon".
        out: Where to save the profile. A calibration that fails leaves this file as it was.
        model: A folder that `train` wrote. By default, the built-in model.
        calibrator: "default", or "ridge" for the paper's linear regression.
        framing: How to crop, turn and mirror the frames. By default, the model's.
        fps: The true frame rate, for images or in place of a video's stated one.
        timestamps: The time of each frame, in place of the recording's clock: a table with `time_s`, an .npy file
            or an array.
        screen: The screen in whose pixels the table is. The profile then gives `x_px` and `y_px` on it.
        between_s: Use only the targets from the first of these times up to the second.
        distance_cm: How far away the targets were, for vergence and depth. By default the screen's distance, or far.
        face: The pictures show a face. It needs a `screen`, and a `model` must be from `train` with `face`.

    Returns:
        The profile, each eye's error, and any offset that was corrected.

    Raises:
        CalibrationError: The targets are too few for the model, an eye hardly moved, was seen at too few of them or
            does not follow them, or their unit or order is in doubt.
        RecordingError: The recording cannot be read.
        TableError: The target table cannot be read, or lies outside the recording.
        ModelError: The model is damaged, or does not fit the frames.
        SettingsError: An argument is invalid.
        OutputError: `out` cannot be written, or holds something other than a profile.
    """
    if out is not None:
        _check_profile_output(Path(out), [recording, targets, timestamps])
    source = with_timestamps(recording, timestamps)
    options: dict[str, Any] = {"model": model, "framing": framing, "fps": fps, "between_s": between_s}
    calibration: Calibration
    if webcam := webcam_of(face):
        if calibrator != "default":
            raise SettingsError("--face has one calibrator. Leave --calibrator out.")
        calibration = calibrate_face(source, targets, screen, webcam, **options)
    else:
        with naming_a_face(source, framing):
            calibration = calibrate_wearer(
                source, targets, calibrator=calibrator, screen=screen, distance_cm=distance_cm, **options
            )
    if out is not None:
        calibration.profile.save(out)
    return calibration


def recentre(
    recording: Source,
    profile: str | PathLike[str],
    out: str | PathLike[str],
    *,
    start_s: float = 0,
    fps: float | None = None,
    timestamps: TimestampSource | None = None,
) -> Profile:
    """Correct a profile for a headset that was put on again, from one second of looking straight ahead.

    For a face, that is a look at the middle of the screen.

    Args:
        recording: The eyes that the profile was calibrated on.
        profile: The profile to correct.
        out: Where to save the result. It may be `profile` itself.
        start_s: When the second of looking ahead begins.
        fps: The true frame rate, for images or in place of a video's stated one.
        timestamps: The time of each frame, in place of the recording's clock: a table with `time_s`, an .npy file
            or an array.

    Returns:
        The corrected profile.

    Raises:
        CalibrationError: An eye is shut, wanders or is not the calibrated one. Nothing is written.
        RecordingError: The recording cannot be read.
        ModelError: The profile is damaged, or does not fit the frames.
        OutputError: `out` cannot be written, or holds something other than a profile.
    """
    _check_profile_output(Path(out), [recording, timestamps])
    tracker = Tracker.load(profile)
    tracker.recentre(with_timestamps(recording, timestamps), fps, start_s)
    tracker.profile.save(out)
    return tracker.profile


def _check_profile_output(out: Path, inputs: list[object]) -> None:
    check_suffix(out, "profile", ".profile", ".onnx")
    check_output(out, "profile", SIGNATURE, inputs)
