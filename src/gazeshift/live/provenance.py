"""How a profile came about. It is kept inside the profile, so that the two never part."""

import json
from dataclasses import asdict, dataclass

import numpy as np
import onnx

from gazeshift.storage.profile import Profile

_METADATA_KEY = "gazeshift.live"


@dataclass(frozen=True)
class Provenance:
    approximate: bool = False  # Fitted on cues, whose true angles are not known.
    frames: str | None = None  # The name of the recording that it was fitted on.
    model: str | None = None  # The name of the model's folder; None for the built-in one.

    @classmethod
    def of(cls, profile: Profile) -> "Provenance":
        try:
            return cls(**json.loads(profile.session.get_modelmeta().custom_metadata_map[_METADATA_KEY]))
        except (KeyError, ValueError, TypeError):
            return cls()

    def stamp(self, profile: Profile, name: str) -> Profile:
        model = onnx.load_from_string(profile.graph)
        model.metadata_props.add(key=_METADATA_KEY, value=json.dumps(asdict(self)))
        return Profile(model.SerializeToString(), name)


def error_deg(profile: Profile) -> float:
    """The mean of the eyes' cross-validated errors."""
    return float(np.mean([eye.error_deg or 0 for eye in profile.settings.eyes.values()]))


def drawbacks(new: Profile, old: Profile | None) -> list[str]:
    """Say in which ways a new calibration is worse than the one in use."""
    if old is None or not old.settings.is_calibrated:
        return []
    found = []
    was_approximate, is_approximate = Provenance.of(old).approximate, Provenance.of(new).approximate
    if is_approximate and not was_approximate:
        found.append("It is approximate, and the one in use is not.")
    if len(new.settings.eyes) < len(old.settings.eyes):
        found.append("It has one eye, and the one in use has two.")
    if error_deg(new) > error_deg(old):
        found.append(f"Its error is {error_deg(new):.2f}°, and that of the one in use is {error_deg(old):.2f}°.")
    return found
