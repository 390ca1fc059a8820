"""Correct a profile for a headset that has been put on again."""

from collections.abc import Collection

import numpy as np

from gazeshift.errors import CalibrationError
from gazeshift.sources.recording import describe_eyes
from gazeshift.tracking.profile import EYE_VALUES, Profile
from gazeshift.tracking.validity.fit import SURE_FIT

_MIN_OPEN_SHARE = 0.5
_MAX_WANDER_DEG = 2.0


def recentred(profile: Profile, images: dict[str, np.ndarray], eyes: Collection[str]) -> Profile:
    """Return a profile for which the prepared `images` of `eyes` look straight ahead.

    The pupil's new place tells the slip model where to start, so that it goes on following later slip from there.
    """
    if not profile.settings.is_calibrated:
        raise CalibrationError("Recentring needs a calibrated profile.")
    if missing := [eye for eye in profile.settings.eyes if eye not in eyes]:
        raise CalibrationError(f"Cannot recentre: there are no frames of {describe_eyes(missing)}. Check the cameras.")

    def measure(candidate: Profile, eye: str, *names: str) -> np.ndarray:
        values = candidate.run(images)[:, profile.eye_columns(eye)]
        valid = values[:, EYE_VALUES.index("valid")] > 0
        if valid.mean() < _MIN_OPEN_SHARE:
            raise CalibrationError(
                f"Cannot recentre: the eye is seen open in only {valid.sum()} of {len(valid)} frames. "
                "Keep both eyes open and look straight ahead."
            )
        return values[valid][:, [EYE_VALUES.index(name) for name in names]]

    starts: dict[str, np.ndarray] = {}
    for eye in eyes:
        shift = np.median(measure(profile, eye, "pupil_x", "pupil_y"), axis=0) - profile.settings.eyes[eye].pupil_ahead
        starts |= {f"{eye}/start_pose": np.r_[np.zeros(4), shift], f"{eye}/offset_deg": np.zeros(2)}
    moved = profile.with_constants(starts)

    offsets = {}
    for eye in eyes:
        usual_match = profile.settings.eyes[eye].usual_match
        if usual_match and np.percentile(measure(moved, eye, "match"), 75) < SURE_FIT * usual_match:
            raise CalibrationError(
                "Cannot recentre: this does not look like the calibrated face. It is another wearer, the cameras are "
                "exchanged, or the headset sits very differently. Calibrate again."
            )
        gaze_deg = measure(moved, eye, "yaw_deg", "pitch_deg")
        offsets[f"{eye}/offset_deg"] = offset_deg = -np.median(gaze_deg, axis=0)
        if (wander_deg := np.median(np.linalg.norm(gaze_deg + offset_deg, axis=1))) > _MAX_WANDER_DEG:
            raise CalibrationError(
                f"Cannot recentre: gaze wandered by {wander_deg:.1f}°. Look at one spot straight ahead."
            )
    return moved.with_constants(offsets)
