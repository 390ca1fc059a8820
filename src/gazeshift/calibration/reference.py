"""What a profile was calibrated against, kept in the profile."""

from typing import Any

from gazeshift.tables.targets import OWN_GAZE
from gazeshift.tracking.profile import Profile

_KEY = "gazeshift.scene_targets"


def with_scene_targets(profile: Profile, kind: str) -> Profile:
    """Note that the profile's angles are relative to a scene camera, and which targets made them so."""
    return profile.with_metadata(_KEY, kind)


def scene_targets(profile: Profile) -> str | None:
    return profile.metadata.get(_KEY)


def calibration_of(profile: Profile) -> dict[str, Any]:
    """Return a calibrated profile's score, under a name that says what it measures."""
    kind = scene_targets(profile) or "table"
    score_deg = round(profile.settings.error_deg, 3)
    measure = "agreement" if kind == OWN_GAZE else "error"
    if profile.settings.error_is_expected:
        measure = "expected"
    return {"calibrated_on": kind, f"calibration_{measure}_deg": score_deg}
