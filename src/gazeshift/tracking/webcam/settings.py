"""What is known of a webcam, and what a profile for a face holds beside its graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gazeshift.errors import SettingsError
from gazeshift.faces.appearance import SHAPE, Appearance

Pair = tuple[float, float]

_FURTHEST_CM = 300


@dataclass(frozen=True)
class Webcam:
    """A camera in the plane of the screen, which sees the face from the front.

    Args:
        place_cm: How far it is right of and below the screen's top left corner, as the person sees it. By default it
            sits on the middle of the top edge, unless calibration finds it far from there.
        fov_deg: Its field of view across the picture's diagonal. By default 66.

    Raises:
        SettingsError: The place or the field of view is implausible.
    """

    place_cm: Pair | None = None
    fov_deg: float | None = None

    def __post_init__(self) -> None:
        if self.place_cm is not None:
            object.__setattr__(self, "place_cm", tuple(map(float, self.place_cm)))
            if len(self.place_cm) != 2 or not all(abs(value) <= _FURTHEST_CM for value in self.place_cm):
                raise SettingsError(f"The camera's place is two numbers within ±{_FURTHEST_CM} cm: {self.place_cm}.")
        if self.fov_deg is not None and not 10 <= self.fov_deg <= 150:
            raise SettingsError(f"The camera's field of view must be 10 to 150 degrees, got {self.fov_deg}.")


def webcam_of(face: bool | Webcam) -> Webcam | None:
    """Return what the argument `face` stands for, or None if the pictures show eyes."""
    if isinstance(face, Webcam):
        return face
    return Webcam() if face else None


@dataclass(frozen=True)
class FaceSettings:
    """Gaze is the sum of the network's gaze and the head's turn, each times its gain, the graph's values and an offset.

    Each pair is yaw and pitch. The defaults leave the network's gaze as it is.
    """

    webcam: Webcam
    frame_wh: tuple[int, int] | None = None  # Of the calibration.
    gaze_gain: Pair = (1, 1)
    head_gain: Pair = (0, 0)
    offset_deg: Pair = (0, 0)
    person: Appearance | None = None  # Who was calibrated.

    def __post_init__(self) -> None:
        pairs = np.array([self.gaze_gain, self.head_gain, self.offset_deg, self.frame_wh or (1, 1)], float)
        if pairs.shape != (4, 2) or not np.isfinite(pairs).all() or pairs[-1].min() <= 0:
            raise ValueError(f"a face's settings must be pairs of finite numbers, got {self}")
        if self.person is not None and not np.isfinite(np.reshape(self.person, SHAPE)).all():
            raise ValueError("a face's appearance must be finite numbers")

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "FaceSettings":
        pairs = {name: tuple(pair) for name, pair in fields.items() if name != "webcam" and pair is not None}
        return cls(Webcam(**fields["webcam"]), **pairs)
