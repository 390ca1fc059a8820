"""What a profile was calibrated against, kept in the profile."""

from typing import Any

import numpy as np

from gazeshift.sources.targets import OWN_GAZE
from gazeshift.storage.profile import Profile

_KEY = "gazeshift.scene_targets"


def with_scene_targets(profile: Profile, kind: str) -> Profile:
    """Note that the profile's angles are relative to a scene camera, and which targets made them so."""
    import onnx  # Tracking starts faster without it.

    model = onnx.load_from_string(profile.graph)
    model.metadata_props.add(key=_KEY, value=kind)
    return Profile(model.SerializeToString(), profile.name)


def scene_targets(profile: Profile) -> str | None:
    return profile.session.get_modelmeta().custom_metadata_map.get(_KEY)


def calibration_of(profile: Profile) -> dict[str, Any]:
    """Return a calibrated profile's cross-validated score, under a name that says what it measures."""
    kind = scene_targets(profile) or "table"
    score_deg = round(float(np.mean([eye.error_deg or 0 for eye in profile.settings.eyes.values()])), 3)
    return {"calibrated_on": kind, f"calibration_{'agreement' if kind == OWN_GAZE else 'error'}_deg": score_deg}
