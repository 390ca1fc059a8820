"""Whether a picture without a pupil shows a shut eye, or no eye at all."""

import numpy as np

from gazeshift.geometry import from_pixels
from gazeshift.tracking.validity.reading import History, Reading

_SURELY_OPEN = 0.55
_SURE_SPREAD = 0.09  # In iris diameters.
_SAME_FACE = 0.4  # Of the usual match, or a correlation with the last open eye. A shut eye has about 0.8 of both.
_LIDS_REACH = (0.55, 0.7)  # From the pupil, in image points. The face beyond stays as it is in a blink.


def thumbnail_of(image: np.ndarray) -> np.ndarray:
    return image[4::8, 4::8].copy()


class EyeInView:
    def __init__(self, history: History) -> None:
        self._history = history
        self._open_eye: Reading | None = None

    def judge(self, reading: Reading) -> None:
        """A doubtful pupil counts only once an eye has surely been seen, since a tiny eye gives nothing better."""
        if reading.pupil_seen and reading.spread < _SURE_SPREAD:
            if self._open_eye is None:
                for earlier in self._history:
                    earlier.in_view |= earlier.is_placed
            if self._open_eye is None or reading.openness > _SURELY_OPEN:
                self._open_eye = reading
        elif not reading.fit > _SAME_FACE:
            open_eye = self._open_eye
            reading.in_view = open_eye is not None and (
                reading.is_placed or _shows_face_of(reading.thumbnail, open_eye)
            )


def _shows_face_of(thumbnail: np.ndarray, open_eye: Reading) -> bool:
    height, width = thumbnail.shape
    points = from_pixels(np.dstack(np.meshgrid(range(width), range(height))), (width, height))
    is_face = np.linalg.norm((points - (open_eye.pupil_x, open_eye.pupil_y)) / _LIDS_REACH, axis=2) > 1
    now, before = (one[is_face] - one[is_face].mean() for one in (thumbnail, open_eye.thumbnail))
    return bool(now @ before > _SAME_FACE * np.linalg.norm(now) * np.linalg.norm(before))
