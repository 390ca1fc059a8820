"""Unfiltered samples as a Lab Streaming Layer stream."""

import socket
import time

from gazeshift.core.extras import require
from gazeshift.errors import SettingsError
from gazeshift.samples import Sample

DEFAULT_NAME = "GazeShift"

# Each field's type and unit. LSL has no agreed type for angles, so their units state the signs.
_GAZE_CHANNELS = {
    "yaw_deg": ("Yaw", "degrees, positive to the wearer's right"),
    "pitch_deg": ("Pitch", "degrees, positive up"),
    "valid": ("Valid", "boolean"),
    "confidence": ("Confidence", "normalized"),
}
_EYE_CHANNELS = {
    **_GAZE_CHANNELS,
    "openness": ("Openness", "normalized"),
    "blink": ("Blink", "boolean"),
    "pupil_diameter_px": ("Diameter", "pixels"),
    "frame": ("Frame", "count"),
}
_LAST_CHANNELS = {
    "expected_error_deg": ("ExpectedError", "degrees"),
    "x_px": ("ScreenX", "pixels"),
    "y_px": ("ScreenY", "pixels"),
    "vergence_deg": ("Vergence", "degrees, positive converging"),
}
_LAST_EYE_CHANNELS = {"pupil_diameter_mm": ("Diameter", "millimeters")}
_CHANNELS = [  # Whose field each one is, its name, and its type and unit.
    (side, field, facts)
    for pair_fields, eye_fields in ((_GAZE_CHANNELS, _EYE_CHANNELS), (_LAST_CHANNELS, _LAST_EYE_CHANNELS))
    for side, fields in (("both", pair_fields), ("left", eye_fields), ("right", eye_fields))
    for field, facts in fields.items()
]
_UNKNOWN = {"openness": -1, "frame": -1}  # Any other value is 0 where it is not known.
_BUFFERED_HUNDREDS = 100  # Of samples, kept for a reader that falls behind.


class LslOutlet:
    def __init__(self, name: str, origin_s: float) -> None:
        """`origin_s` is when a sample's `time_s` is 0, on `time.perf_counter`."""
        require("lsl", "LSL", "pylsl")
        try:
            import pylsl
        except RuntimeError:
            raise SettingsError("LSL needs the library liblsl. Install it, and name it in PYLSL_LIB.") from None
        if not name:
            raise SettingsError("The LSL stream's name must not be empty.")
        # With a lasting source id, a recorder picks the stream up again after a restart.
        source_id = f"{name}@{socket.gethostname()}"
        info = pylsl.StreamInfo(name, "Gaze", len(_CHANNELS), pylsl.IRREGULAR_RATE, pylsl.cf_double64, source_id)
        described = info.desc().append_child("channels")
        for eye, field, (kind, unit) in _CHANNELS:
            label = field if eye == "both" else f"{eye}_{field}"
            channel = described.append_child("channel")
            for key, value in {"label": label, "eye": eye, "type": kind, "unit": unit}.items():
                channel.append_child_value(key, value)
        self.name = f"LSL stream {name}"
        self._outlet = pylsl.StreamOutlet(info, max_buffered=_BUFFERED_HUNDREDS)
        self._local_clock, self._origin_s = pylsl.local_clock, origin_s

    def send(self, sample: Sample) -> None:
        owners, values = {"both": sample, **sample.eyes}, []
        for side, field, _ in _CHANNELS:
            value = getattr(owners[side], field) if side in owners else None
            values.append(_UNKNOWN.get(field, 0) if value is None else value)
        age_s = time.perf_counter() - self._origin_s - sample.time_s
        self._outlet.push_sample(values, self._local_clock() - age_s)

    def may_have_receiver(self) -> bool:
        return bool(self._outlet.have_consumers())

    def close(self) -> None:
        del self._outlet  # pylsl has no other way to end a stream.
