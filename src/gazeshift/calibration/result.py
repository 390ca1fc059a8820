"""What a calibration gives back."""

from dataclasses import dataclass

import numpy as np

from gazeshift.sources.recording import Recording
from gazeshift.tracking.profile import Profile

_LISTED_TARGETS = 5


@dataclass(frozen=True)
class EyeReport:
    """How well one eye was calibrated.

    Attributes:
        error_deg: The mean error on each target of a fit without that target, with any doubt that `Calibration.notices`
            names. With too few targets for that, the mean error to expect within 20° of yaw and 15° of pitch.
        frames_used: How many frames the fit rests on.
        lag_s: How far the eye trails a moving target, beyond `Calibration.offset_s`. None if too few targets move.
        bad_targets: The targets left out because the wearer looked elsewhere, and how many degrees away.
        unseen_targets: The targets left out because the eye was shut, hidden or not recorded.
    """

    error_deg: float
    frames_used: int
    lag_s: float | None
    bad_targets: dict[str, float]
    unseen_targets: list[str]


@dataclass(frozen=True)
class Calibration:
    """A profile that passed calibration's checks, and how well it fits.

    Attributes:
        profile: The profile, for `track`, `Tracker` or `Profile.save`.
        eyes: A report for each eye: "left" and "right", or "eye" if the side is not known.
        is_agreement: The errors are distances from another tracker's estimate, not from true targets.
        offset_s: What was added to the table's times to match the video, reaction time included. It is 0 if the
            table fits as written.
        notices: Sentences for the user: what had to be assumed or stays in doubt, or that training would help.
    """

    profile: Profile
    eyes: dict[str, EyeReport]
    is_agreement: bool = False
    offset_s: float = 0.0
    notices: tuple[str, ...] = ()

    @property
    def error_deg(self) -> float:
        """The mean of the eyes' errors."""
        return float(np.mean([eye.error_deg for eye in self.eyes.values()]))

    @property
    def error_is_expected(self) -> bool:
        """Whether the targets were too few to cross-validate, so that the errors are expected and not measured."""
        return self.profile.settings.error_is_expected

    def describe(self) -> str:
        """Return the lines that `gazeshift calibrate` prints: any offset, each eye's error, and what was left out."""
        lines = []
        if self.offset_s:
            lines.append(
                f"Found an offset and corrected it: {describe_offset(self.offset_s)}. "
                "Other tables on the same clock need the same correction."
            )
        measure = "agreement with Neon (not accuracy)" if self.is_agreement else "error"
        for name, eye in self.eyes.items():
            score = f"cross-validated {measure} {eye.error_deg:.2f}° from {eye.frames_used} frames"
            if self.error_is_expected:
                score = f"expected error {eye.error_deg:.1f}° (too few targets to measure it)"
            lag = "" if eye.lag_s is None else f", lag {1000 * eye.lag_s:.0f} ms"
            lines.append(f"{name.capitalize()}: {score}{lag}")
            for target, error_deg in eye.bad_targets.items():
                cause = f"the wearer looked {error_deg:.1f}° away, or its row is mistyped"
                lines.append(f"  Left out bad target {target}: {cause}.")
            for target in eye.unseen_targets[:_LISTED_TARGETS]:
                lines.append(f"  Left out bad target {target}: the pupil was hidden or not recorded.")
            if len(eye.unseen_targets) > _LISTED_TARGETS:
                lines.append(f"  Left out {len(eye.unseen_targets) - _LISTED_TARGETS} more for the same reason.")
        return "\n".join(lines)


def subject_of(recording: Recording, eye: str) -> str:
    """Name an eye at the start of a message."""
    return f"The {eye} eye of {recording.name}" if len(recording.sizes_wh) > 1 else recording.name


def describe_offset(offset_s: float) -> str:
    direction = "later" if offset_s > 0 else "earlier"
    return f"the eye follows the targets {abs(offset_s):.2f} s {direction} than the table says"
